"""Small datasets for the tracer's tests, in a module so that spawned workers can import them."""

import itertools
import multiprocessing
import random
import time

import numpy as np
import torch
from torch.utils.data import IterableDataset, get_worker_info


def draws():
    """One number from each global generator, so that a disturbed stream shows in the batch."""
    return torch.rand(()), random.random(), np.random.random()


def forked(workers):
    """Arguments for a loader whose dataset a new Python could not import."""
    if workers and "fork" not in multiprocessing.get_all_start_methods():
        import pytest

        pytest.skip("needs fork")
    return {"num_workers": workers, "multiprocessing_context": "fork" if workers else None}


class Noisy:
    def __init__(self, length):
        self.length = length

    def __len__(self):
        return self.length

    def __getitem__(self, key):
        return str(key), *draws()


class Bulk(Noisy):
    def __getitems__(self, keys):
        return [(f"bulk {key}", *draws()) for key in keys]


class Stream(IterableDataset):
    """Sharded by `take_share`, which edits the worker's dataset as torch's documentation does."""

    def __init__(self, length):
        self.positions = range(length)

    def __iter__(self):
        offset = random.random()  # drawn by iter(), not by the first next()
        return ((i + offset, *draws()) for i in self.positions)


def take_share(worker_id):
    info = get_worker_info()
    if isinstance(info.dataset, Stream):
        info.dataset.positions = info.dataset.positions[worker_id :: info.num_workers]


class Endless(IterableDataset):
    def __iter__(self):
        return itertools.count()


class Slow(Noisy):
    def __getitem__(self, key):
        time.sleep(0.05 if key == 2 else 0.001)
        return key


class BadSample(LookupError):
    pass


class FailsAtFive(Noisy):
    def __getitem__(self, key):
        if key == 5:
            raise BadSample("five is broken")
        return key


class Pinnable:
    def __init__(self, samples, pinned=False):
        self.samples, self.pinned = samples, pinned

    def pin_memory(self):
        return Pinnable(self.samples, pinned=True)
