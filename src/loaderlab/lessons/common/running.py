"""Run an answer as its user would: with real workers, or in a second run of Python."""

import io
import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import cloudpickle
from torch.utils.data import DataLoader

from loaderlab.course import waiting
from loaderlab.course.checking import NotYet, take, trying

T = TypeVar("T")
PATIENCE = 120  # seconds; only an answer that hangs waits this long

_SECOND_RUN = """
import pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
function, arguments = pickle.load(sys.stdin.buffer)
result = function(*arguments)
import cloudpickle
with open(sys.argv[1], "wb") as file:
    cloudpickle.dump(result, file)
"""


def epoch_of(
    loader: DataLoader[Any], what: str, hints: dict[type[BaseException], str] | None = None
) -> list[Any]:
    """The batches of one epoch, from the loader's own workers. An error becomes feedback.

    Without fork, each start of workers takes seconds. So try the cheap cases first.

    >>> epoch_of(DataLoader("abc", 2), "An epoch")
    [['a', 'b'], ['c']]
    """
    if loader.num_workers:
        loader.timeout = loader.timeout or PATIENCE
        if (loader.multiprocessing_context or multiprocessing).get_start_method() != "fork":
            _refuse_notebook_code((loader.dataset, loader.collate_fn, loader.worker_init_fn))
    with trying(what, hints):
        return take(loader, what)


def in_a_second_run(what: str, function: Callable[..., T], *arguments: Any) -> T:
    """``function(*arguments)`` in a new Python, where strings and bytes have other hashes."""
    waiting.say(f"{what}, in a second run of Python")
    hash_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result")
        run = subprocess.run(
            [sys.executable, "-c", _SECOND_RUN, result],
            input=pickle.dumps(sys.path) + cloudpickle.dumps((function, arguments)),
            env=os.environ | {"PYTHONHASHSEED": hash_seed, "PYTHONIOENCODING": "utf-8"},
            capture_output=True,
            timeout=PATIENCE,
        )
        if not result.exists() or run.returncode:
            lines = run.stderr.decode(errors="replace").replace("`", "'").splitlines()
            cause = lines[-1] if lines else f"exit status {run.returncode}"
            raise NotYet(f"{what}, in a second run of Python, ended with `{cause}`.")
        returned: T = pickle.loads(result.read_bytes())
        return returned


def sent_to_a_worker(value: T) -> T:
    """The copy of ``value`` that a spawned worker would get, or feedback on why it gets none."""
    hints: dict[type[BaseException], str] = {
        TypeError: "Pickle cannot send an open file, a lock or a running generator.",
        Exception: "Pickle sends code by name: never a lambda or a nested function or class.",
    }
    with trying("Pickling it for a spawned worker", hints):
        _Sender(message := io.BytesIO()).dump(value)
    with trying("Unpickling it in a spawned worker"):
        copy: T = pickle.loads(message.getvalue())
    return copy


def _refuse_notebook_code(value: object) -> None:
    """Torch would only say that a worker has died. Any other error is left for it to report.

    A shared value or a lock, for example, can be pickled only while a worker starts.
    """
    with suppress(RuntimeError, TypeError, AttributeError, pickle.PicklingError):
        _Sender(io.BytesIO()).dump(value)


class _Sender(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        in_a_cell = isinstance(value, type | FunctionType) and value.__module__ == "__main__"
        if in_a_cell and "<" not in (name := value.__qualname__):  # pickle refuses a lambda itself
            raise NotYet(f"A spawned worker could not find `{name}`. Keep the `%%importable` line.")
        return NotImplemented
