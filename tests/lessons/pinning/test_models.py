"""The two models give the answers that the lesson states, and stand in for the real thing."""

import inspect
import re

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from loaderlab.lessons.pinning import ModelGPU
from loaderlab.lessons.pinning.transfers import NOBODY, THE_LOOP, THE_THREAD, draw_transfers


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 30), st.booleans()), max_size=8))
def test_events_around_next_measure_the_time_without_work(steps):
    gpu, pairs = ModelGPU(), []
    batches = iter(gpu.loader([loading for loading, _, _ in steps]))
    for _, computing, item in steps:
        pairs.append((gpu.Event(True), gpu.Event(True)))
        pairs[-1][0].record()
        next(batches)
        pairs[-1][1].record()
        gpu.compute(computing)
        if item:
            gpu.synchronize()
    gpu.synchronize()
    idle = gpu.done - sum(computing for _, computing, _ in steps)
    assert sum(a.elapsed_time(b) for a, b in pairs) == gpu.idle_in_next == idle
    assert f"idle for {idle:.0f} ms" in str(gpu)


def test_an_event_has_no_time_before_the_gpu_reaches_it():
    gpu = ModelGPU()
    before, after = gpu.Event(enable_timing=True), gpu.Event(enable_timing=True)
    before.record()
    with pytest.raises(ValueError, match="must be recorded"):
        before.elapsed_time(after)
    gpu.compute(10)
    after.record()
    gpu.compute(10)
    with pytest.raises(RuntimeError, match="must be completed"):
        before.elapsed_time(after)
    after.synchronize()
    assert (gpu.now, before.elapsed_time(after)) == (10, 10)
    assert not gpu.current_stream().query()


def test_the_model_has_the_arguments_of_torch_cuda():
    gpu = ModelGPU()
    for real, model, names in [
        (torch.cuda, gpu, "synchronize current_stream default_stream current_device"),
        (torch.cuda.Event, type(gpu.Event()), "record wait query synchronize elapsed_time"),
        (torch.cuda.Stream, type(gpu.current_stream()), "record_event wait_event query"),
    ]:
        for name in names.split():
            signatures = (inspect.signature(getattr(one, name)) for one in (real, model))
            assert len({tuple(signature.parameters) for signature in signatures}) == 1, name


@pytest.mark.parametrize(
    ("pinned_by", "side_stream", "item", "total"),
    [
        (THE_THREAD, False, False, 5 * (6 + 10)),
        (THE_THREAD, True, False, 6 + 5 * 10),
        (THE_THREAD, True, True, 5 * (6 + 10)),
        (NOBODY, True, False, 5 * (3 + 6 + 10)),
        (NOBODY, False, False, 5 * (3 + 6 + 10)),
        (NOBODY, False, True, 5 * (3 + 6 + 10)),
        (THE_LOOP, False, False, 6 + 5 * (6 + 10)),
        (THE_LOOP, False, True, 5 * (6 + 6 + 10)),
    ],
)
def test_what_overlaps(pinned_by, side_stream, item, total):
    assert f"take {total} ms" in draw_transfers(pinned_by, True, side_stream, item, 6, 10).text


def test_a_blocking_copy_makes_the_loop_wait():
    texts = (draw_transfers(THE_THREAD, flag, False, False, 6, 10).text for flag in (False, True))
    assert [bool(re.search(r"loop +\|.*w", text)) for text in texts] == [True, False]


def test_a_long_step_leaves_little_to_save():
    assert "take 201 ms" in draw_transfers(THE_THREAD, True, True, False, 1, 40).text
    assert "take 210 ms" in draw_transfers(THE_LOOP, False, False, True, 1, 40).text
