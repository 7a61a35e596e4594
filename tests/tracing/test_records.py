"""What a trace records, and what it leaves behind."""

import gc
import itertools
import multiprocessing
import statistics
import time
import tracemalloc
import weakref
from itertools import islice

import pytest
import torch
from torch.utils.data import DataLoader, random_split
from toy_datasets import BadSample, Bulk, Endless, FailsAtFive, Noisy, Slow

from loaderlab import trace
from loaderlab.tracing import log


def run(loader, epochs=1, **options):
    traced = trace(loader, **options)
    for _ in range(epochs):
        for _ in traced:
            pass
    return traced


def test_epoch_worker_and_indices():
    traced = run(DataLoader(range(5), batch_size=2, sampler=[3, 1, 4, 2, 0], num_workers=2), 2)
    one_epoch = [(0, 0, (3, 1)), (1, 1, (4, 2)), (2, 0, (0,))]
    assert [(r.epoch, r.number, r.worker, r.indices) for r in traced.batches] == [
        (epoch, *batch) for epoch in (0, 1) for batch in one_epoch
    ]
    assert [r.startup is not None for r in traced.batches] == [True, True, False] * 2


@pytest.mark.parametrize("workers", [0, 2])
def test_time_lands_in_the_phase_that_spent_it(workers):
    traced = trace(DataLoader(Slow(6), batch_size=2, num_workers=workers))
    for _ in traced:
        time.sleep(0.01)
    assert traced.batches[1].sample_seconds[0] >= 0.05
    for record in traced.batches:
        assert record.step.seconds >= 0.01
        assert sum(record.sample_seconds) == pytest.approx(record.fetch.seconds)
        moments = [0, *record.fetch, *record.collate, record.wait.end, *record.step]
        assert moments == sorted(moments)


def test_samples_are_timed_through_random_split_but_not_inside_getitems():
    through = run(DataLoader(random_split(Noisy(8), [4, 4])[0], batch_size=4)).batches[0]
    inside = run(DataLoader(random_split(Bulk(8), [4, 4])[0], batch_size=4)).batches[0]
    assert (len(through.sample_seconds), inside.sample_seconds) == (4, None)
    assert through.indices == inside.indices == (0, 1, 2, 3)


def test_tensor_keys_are_recorded_as_numbers():
    traced = run(DataLoader(range(4), batch_size=2, sampler=torch.tensor([3, 0])))
    assert [type(index) for index in traced.batches[0].indices] == [int, int]


@pytest.mark.parametrize("workers", [0, 2])
def test_an_exception_passes_through_and_the_loop_can_go_on(workers):
    traced = trace(DataLoader(FailsAtFive(8), batch_size=2, num_workers=workers))
    batches = iter(traced)
    with pytest.raises(BadSample, match="five is broken"):
        for _ in batches:
            pass
    assert [record.indices for record in traced.batches] == [(0, 1), (2, 3)]
    assert next(batches).tolist() == [6, 7]
    assert [record.indices for record in traced.batches] == [(0, 1), (2, 3), (6, 7)]
    assert list(batches) == []


def test_break_stops_the_workers_and_closes_the_step():
    before = set(multiprocessing.active_children())
    traced = trace(DataLoader(Endless(), num_workers=2))
    for _ in traced:
        assert len(set(multiprocessing.active_children()) - before) == 2
        time.sleep(0.01)
        break
    assert set(multiprocessing.active_children()) <= before
    [record] = traced.batches
    assert record.step.seconds >= 0.01


def test_persistent_workers_end_with_their_loader():
    before = set(multiprocessing.active_children())
    traced = run(DataLoader(range(4), num_workers=2, persistent_workers=True))
    assert len(set(multiprocessing.active_children()) - before) == 2
    del traced
    assert set(multiprocessing.active_children()) <= before


def test_batches_are_not_kept():
    batches = iter(trace(DataLoader(range(4), batch_size=2)))
    batch = weakref.ref(next(batches))
    assert batch() is None


def test_memory_is_bounded_on_an_endless_stream(clock):
    traced = trace(DataLoader(Endless(), batch_size=4, collate_fn=len), keep=50)
    batches = iter(traced)
    tracemalloc.start()
    try:
        used = []
        for _ in range(6):
            assert sum(itertools.islice(batches, 500)) == 2000
            assert len(traced.batches) == 51  # those kept, and the one in hand
            gc.collect()
            used.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    # A leak shows in every stretch. A table that grows once, anywhere in the process, shows in one.
    growth = statistics.median(after - before for before, after in itertools.pairwise(used))
    assert growth < 5_000  # 500 more records would take over 250 kB
    del batches
    assert [record.number for record in traced.batches] == list(range(2950, 3000))
    assert "3,000 batches" in str(traced.summary())
    assert "50 of 3,000 batches" in str(traced.timeline())


def test_large_batches_are_bounded_by_their_samples(monkeypatch):
    monkeypatch.setattr(log, "MAX_SAMPLES", 25)
    assert [r.number for r in run(DataLoader(range(100), batch_size=10)).batches] == [8, 9]


def test_it_stands_in_for_the_loader():
    loader = DataLoader(range(6), batch_size=2, num_workers=2)
    traced = trace(loader)
    assert (len(traced), traced.sampler, traced.dataset) == (3, loader.sampler, loader.dataset)
    traced.num_workers, traced.collate_fn = 0, sum
    assert (loader.num_workers, len(iter(traced)), list(traced)) == (0, 3, [1, 5, 9])
    assert trace(traced).loader is loader


def test_misuse_is_named():
    with pytest.raises(TypeError, match="another iterable of batches; got function. Call it"):
        trace(run)
    with pytest.raises(TypeError, match="got str"):
        trace("train.py")
    with pytest.raises(ValueError, match="keep must be"):
        trace(DataLoader(range(3)), keep=0)


def test_the_steps_of_a_last_short_window_count(clock):
    batches = iter(traced := trace(DataLoader(range(6))))
    while window := list(islice(batches, 4)):
        time.sleep(len(window))
    assert traced.summary().as_dict()["seconds"]["step"] == pytest.approx(6, abs=0.1)
