"""These tests fork thousands of workers, from a process that has imported a great deal."""

import gc

import pytest
import torch


@pytest.fixture(autouse=True)
def cheap_forks():
    """A full collection would walk, and in a worker also copy, all that pytest holds.

    And on tiny tensors, torch's threads only wait for each other.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    gc.freeze()
    yield
    gc.unfreeze()
    torch.set_num_threads(threads)
