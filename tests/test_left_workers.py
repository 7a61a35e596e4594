"""Workers that one test leaves behind do not reach the next."""

import pytest
from torch.utils.data import DataLoader

import conftest


def test_the_teardown_stops_them():
    batches = iter(DataLoader(range(99), num_workers=1))
    next(batches)
    teardown = conftest.pytest_runtest_teardown()
    next(teardown)
    with pytest.raises(StopIteration):
        next(teardown)
    assert not any(worker.is_alive() for worker in batches._workers)
