"""Let a checker play a worker's part in this process, which is instant on every platform."""

import copy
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
    """Give a copy of ``dataset`` the seeds and the worker info that a new worker would."""
    seed = base_seed + number
    random.seed(seed)
    torch.manual_seed(seed)
    np.random.seed(seed % 2**32)
    own = copy.deepcopy(dataset)
    worker._worker_info = worker.WorkerInfo(id=number, num_workers=workers, seed=seed, dataset=own)
    try:
        yield own
    finally:
        worker._worker_info = None


def sent_to_a_worker(value: Any) -> Any:
    local = "Pickle sends a function by its name, which a lambda or a nested function lacks."
    with trying("Pickling it for a spawned worker", {Exception: local}):
        message = pickle.dumps(value)
    if b"__main__" in message:
        raise NotYet("A spawned worker could not find this code. Keep the `%%importable` line.")
    return pickle.loads(message)
