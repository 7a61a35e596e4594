"""Let a checker act as a worker in this process, which is instant on every platform."""

import copy
import io
import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.utils.data._utils import worker

from loaderlab.course.checking import NotYet, trying


@contextmanager
def as_worker(dataset: Any, number: int, workers: int, base_seed: int = 0) -> Iterator[Any]:
    """Give a copy of ``dataset`` the seeds and the worker info that a new worker would have.

    The global generators stay seeded afterwards. ``check`` restores the learner's.
    """
    own = copy.deepcopy(dataset)
    seed = base_seed + number
    random.seed(seed)
    torch.manual_seed(seed)
    np.random.seed(seed % 2**32)
    before = worker._worker_info
    worker._worker_info = worker.WorkerInfo(id=number, num_workers=workers, seed=seed, dataset=own)
    try:
        yield own
    finally:
        worker._worker_info = before


class _WithoutTheNotebook(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module == "__main__":
            raise NotYet(f"A spawned worker could not find `{name}`. Keep the `%%importable` line.")
        return super().find_class(module, name)


def sent_to_a_worker(value: Any) -> Any:
    """The copy of ``value`` that a spawned worker would get, or feedback on why it gets none."""
    hints: dict[type[BaseException], str] = {
        TypeError: "Pickle cannot send an open file, a lock or a running generator.",
        Exception: "Pickle sends code by name: never a lambda or a nested function or class.",
    }
    with trying("Pickling it for a spawned worker", hints):
        message = pickle.dumps(value)
    with trying("Unpickling it in a spawned worker"):
        return _WithoutTheNotebook(io.BytesIO(message)).load()
