"""Run probes without fork, as on Windows.

Starting Python and importing torch takes seconds, so one helper process runs all the probes, each
on a freshly unpickled subject, which shares no memory with the caller. cloudpickle also takes
lambdas, and the classes that a notebook defines.
"""

import math
import multiprocessing.context
import multiprocessing.spawn
import os
import pickle
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any, Self

import cloudpickle
import psutil
import torch

from loaderlab.inspecting.reach import is_proxy
from loaderlab.inspecting.values import explain
from loaderlab.objects import is_a
from loaderlab.observing import rehearsal
from loaderlab.sandbox import forking, gate, ties, writes
from loaderlab.sandbox.journal import Follower, Journal
from loaderlab.sandbox.records import CutOff, Declined, Finished

_HELPER = "LOADERLAB_DIAGNOSIS_HELPER"
_START = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer);"
    f"from {__name__} import serve; serve()"
)


class Spawner:
    def __init__(self, subject: Any) -> None:
        if _HELPER in os.environ:
            raise RuntimeError("call diagnose and tune under `if __name__ == '__main__':`")
        self.subject, self.ready, self.holds_a_map = subject, False, False
        self.process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.scratch = tempfile.TemporaryDirectory(prefix="llab-", ignore_cleanup_errors=True)
        self.folder = Path(self.scratch.name)
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        self.scratch.cleanup()

    def start(self, until: float) -> str:
        """Hand the subject to a helper. If that fails, return why."""
        self.holds_a_map = any(ties.is_a_writable_map(one) for _, one in ties.held_by(self.subject))
        try:
            with (self.folder / "job").open("wb") as file:
                _Copying(file).dump(self.subject)
        except Exception as error:
            return explain(error)
        problem = self._launch(until)
        self.ready = not problem
        return problem

    def run(
        self, probe: forking.Probe, *, until: float, patience: float = math.inf, waits: bool = True
    ) -> list[Any]:
        """As ``Keeper.run``, though it only ever waits for a call that writes."""
        if self.process is None and (problem := self._launch(until)):
            return [Finished(problem)]
        self._send((probe, self.holds_a_map))
        return self._watch(until, patience)

    def _launch(self, until: float) -> str:
        self._stop()
        (self.folder / "journal").unlink(missing_ok=True)
        self.follower = Follower(self.folder / "journal")
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | dict.fromkeys((_HELPER, "TMPDIR"), str(self.folder)),
        )
        self._send(sys.path)
        self._send(_main_module())
        end = (self._watch(until, until) or [None])[-1]
        return end.error if isinstance(end, Finished) else "time ran out while it started"

    def _send(self, message: Any) -> None:
        if self.process and self.process.stdin:
            with suppress(OSError):  # it has died, which watching will show
                self.process.stdin.write(pickle.dumps(message))
                self.process.stdin.flush()

    def _watch(self, until: float, patience: float) -> list[Any]:
        poll = self.process.poll if self.process else lambda: 0
        records = forking.watch(self.follower, until=until, patience=patience, status=poll)
        if poll() is None and records and isinstance(records[-1], Finished):
            return records
        deadline = time.monotonic() + gate.GRACE
        while self._writing(perhaps=True) and time.monotonic() < deadline:
            time.sleep(0.01)
        writing = self._writing()
        self._stop()
        return [CutOff(writing), *records] if writing else records

    def _writing(self, perhaps: bool = False) -> tuple[str, ...]:
        with suppress(psutil.Error):
            if self.process is not None and self.ready:
                helper = psutil.Process(self.process.pid)
                processes = [helper, *helper.children(recursive=True)]
                return tuple(gate.files_being_written(processes, self.folder, perhaps=perhaps))
        return ()

    def _stop(self) -> None:
        if self.process is not None:
            with suppress(psutil.Error):
                for child in psutil.Process(self.process.pid).children(recursive=True):
                    child.kill()
            self.process.kill()
            with suppress(OSError):
                self.process.communicate()
            self.process = None


class _Copying(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, thing: Any) -> Any:
        if is_proxy(thing):
            raise pickle.PicklingError("a copy would share its manager's objects with you")
        if is_a(thing, (rehearsal.LoaderIterator, multiprocessing.context.BaseContext)):
            return type(None), ()  # the helper starts its own workers, if any
        named = is_a(thing, (type, FunctionType)) and "<" not in thing.__qualname__
        if named and thing.__module__ == "__main__" and _main_module():
            return NotImplemented  # by its name, which a worker of the helper needs too
        return super().reducer_override(thing)


def _main_module() -> dict[str, str]:
    """How the helper finds classes that the caller's script defines, as spawn would."""
    main = sys.modules["__main__"]
    if name := getattr(main.__spec__, "name", None):
        return {"init_main_from_name": name}
    file = getattr(main, "__file__", None)
    return {"init_main_from_path": os.path.abspath(file)} if file else {}


def serve() -> None:
    folder = Path(os.environ[_HELPER])
    journal, data = Journal(folder / "journal"), (folder / "job").read_bytes()
    main = pickle.load(sys.stdin.buffer)
    torch.set_num_threads(1)
    try:
        if b"__main__" in data:
            multiprocessing.spawn.prepare(main)
        _load(data)
    except Exception as error:
        journal.write(Finished(explain(error)))
        return
    journal.write(Finished())
    while True:
        probe, holds_a_map = pickle.load(sys.stdin.buffer)
        try:
            writes.allow()
            if holds_a_map:
                writes.forbid(lambda _: journal.write(Declined(ties.HALF_DIVERTED)))
            probe(_load(data), journal)
            journal.write(Finished())
        except Exception as error:
            journal.write(Finished(explain(error)))


def _load(data: bytes) -> Any:
    writes.disarm(ties.held_by(subject := pickle.loads(data)))
    return subject
