"""Let a checker act as a worker in this process, which is instant on every platform."""

import copy
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.utils.data._utils import worker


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
