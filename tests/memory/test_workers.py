import gc
import itertools
import multiprocessing
import subprocess
import sys

import psutil
import pytest
import worker_memory_grows
from torch.utils.data import DataLoader, IterableDataset

from loaderlab import memory

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")


class Stream(IterableDataset):
    def __init__(self, stop):
        self.stop = stop

    def __iter__(self):
        return itertools.islice(itertools.count(), self.stop)


def forked(dataset, **options):
    return DataLoader(dataset, num_workers=2, multiprocessing_context="fork", **options)


@on_linux
def test_a_list_is_copied_and_an_array_stays_shared():
    gc.collect()
    copied, shared = (
        memory.worker_memory(forked(make().dataset, batch_size=2))
        for make in (worker_memory_grows.broken, worker_memory_grows.fixed)
    )
    assert copied.growth > 5e6 and shared.growth < copied.growth / 3
    assert [worker.readings[-1].batches for worker in copied.workers] == [200, 200]
    assert all(worker.readings[-1].shared > 20e6 for worker in shared.workers)
    assert "started by fork" in repr(copied) and "worker 1: private" in repr(copied)


@on_linux
def test_an_endless_stream_is_cut_and_its_workers_stop():
    before = set(multiprocessing.active_children())
    found = memory.worker_memory(forked(Stream(None)), batches=50)
    assert found.workers[0].readings[-1].batches == 50
    assert set(multiprocessing.active_children()) <= before


@on_linux
def test_a_short_stream_gets_several_readings():
    assert len(memory.worker_memory(forked(Stream(20))).workers[0].readings) >= 3


@on_linux
@pytest.mark.parametrize("length", [1, 7])
def test_an_epoch_shorter_than_the_limit_is_read_at_its_last_batch(length):
    found = memory.worker_memory(forked(range(length)), batches=120)
    assert [worker.readings[-1].batches for worker in found.workers] == [length, length]


@on_linux
@pytest.mark.parametrize("length", [1, 8])
def test_one_reading_is_not_passed_off_as_no_growth(length):
    assert ("only one reading" in repr(memory.worker_memory(forked(range(length))))) == (
        length == 1
    )


@on_linux
def test_persistent_workers_are_found_and_left_usable():
    loader = forked(range(8), batch_size=2, persistent_workers=True)
    list(loader)
    assert len(memory.worker_memory(loader, batches=2).workers) == 2
    assert [batch.tolist() for batch in loader] == [[0, 1], [2, 3], [4, 5], [6, 7]]


@on_linux
def test_spawned_workers_are_found():
    loader = DataLoader(range(4), num_workers=1, multiprocessing_context="spawn")
    found = memory.worker_memory(loader)
    assert found.start_method == "spawn" and found.workers[0].readings[0].private > 0


@on_linux
def test_a_refusal_is_explained(monkeypatch):
    def refuse(_):
        raise psutil.AccessDenied

    monkeypatch.setattr(psutil.Process, "memory_full_info", refuse)
    assert "another process's memory" in repr(memory.worker_memory(forked(range(4))))


@on_linux
def test_a_datasets_error_passes_through():
    with pytest.raises(KeyError):
        memory.worker_memory(forked({"a": 1}))


def test_bad_input_is_named():
    with pytest.raises(TypeError, match="needs a DataLoader"):
        memory.worker_memory([1])
    with pytest.raises(ValueError, match="no workers"):
        memory.worker_memory(DataLoader([1]))
    with pytest.raises(ValueError, match="batches must"):
        memory.worker_memory(DataLoader([1], num_workers=1), batches=0)


def test_the_package_imports_without_torch_or_unix_modules():
    script = (
        "import psutil, sys; sys.modules.update(torch=None, resource=None, fcntl=None); "
        "from loaderlab import memory; print(len(memory.__all__))"
    )
    assert int(subprocess.check_output([sys.executable, "-c", script])) == len(memory.__all__)
