"""How the step is timed, with a made-up clock and a modelled accelerator."""

import os
import pickle
from types import SimpleNamespace

import pytest
import torch
from torch.utils.data import DataLoader

from loaderlab import tune
from loaderlab.tuning import steps

BATCHES = [pickle.dumps(0)]


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(steps, "perf_counter", lambda: clock.now)
    return clock


@pytest.fixture
def accelerator(monkeypatch, clock):
    """Its work takes time only when someone waits for it."""

    def make(kind):
        device = SimpleNamespace(started=False, queued=0, events=[])

        def start():
            device.started = True
            device.events.append("start")

        def work(_):
            start()
            device.queued += 0.25

        def synchronize():
            start()
            clock.now, device.queued = clock.now + device.queued, 0

        def fork(real=os.fork):
            device.events.append("fork")
            return real()

        module = {"is_initialized": lambda: device.started} if kind == "cuda" else {}
        monkeypatch.setattr(torch, "get_device_module", lambda _: SimpleNamespace(**module))
        monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda: torch.device(kind))
        monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
        monkeypatch.setattr(torch.accelerator, "synchronize", synchronize)
        monkeypatch.setattr(steps.rehearsal, "pin", lambda batch: batch)
        monkeypatch.setattr(os, "fork", fork)
        device.work = work
        return device

    return make


@pytest.mark.parametrize("slow", [[], [1.5], [64, 1.5, 1.5], [1.5] * 5, [1 / 64, 8]])
def test_warm_up_does_not_count(clock, slow):
    times = iter(slow)

    def step(_):
        clock.now += next(times, 1 / 64)

    assert steps.time_step(step, BATCHES, 2)[False].seconds == 1 / 64


@pytest.mark.parametrize(("kind", "pinned"), [("cuda", [False, True]), ("mps", [False])])
def test_it_waits_for_the_accelerator_in_use(accelerator, kind, pinned):
    times = steps.time_step(accelerator(kind).work, BATCHES, 2)
    assert {pin: time.seconds for pin, time in times.items()} == dict.fromkeys(pinned, 0.25)


@pytest.mark.parametrize("uses_it", [False, True])
def test_cuda_starts_only_in_the_step_and_after_the_last_fork(accelerator, uses_it, monkeypatch):
    monkeypatch.setattr(steps.StepTime, "play", lambda _: None)
    device = accelerator("cuda")
    result = tune(DataLoader([1]), step=device.work if uses_it else 0.001, seconds=3600)
    assert device.events[0] == "fork" and set(device.events[1:]) == (
        {"start"} if uses_it else set()
    )
    assert ("pin_memory" in result.settings) == uses_it
