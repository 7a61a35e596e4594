"""A modelled GPU: it has a queue, and an event is done when all the work before it is."""

import time
from types import SimpleNamespace

import pytest
import torch
from clock import clock  # noqa: F401
from diagnosis_cases import Made
from torch.utils.data import DataLoader
from watched import new_optimizer

from loaderlab import trace, watch
from loaderlab.tracing import idle

BATCHES, FETCH = 50, 0.02


class Device:
    def __init__(self, clock):  # noqa: F811
        self.clock, self.busy_until, self.idle, self.events = clock, None, 0.0, 0
        self.reserved, self.capturing, self.broken = 1, False, False

    def queue(self, seconds):
        start = max(self.clock.now, self.busy_until or 0)
        self.idle += start - (self.busy_until or start)
        self.busy_until = start + seconds

    def synchronize(self):
        self.clock.now = max(self.clock.now, self.busy_until)

    def event(self, enable_timing):
        def record():
            if self.broken:
                raise RuntimeError("CUDA error: device-side assert triggered")
            event.at = max(self.clock.now, self.busy_until or 0)

        def elapsed_time(other):
            assert enable_timing and event.query() and other.query()
            return (other.at - event.at) * 1000

        self.events += 1
        event = SimpleNamespace(record=record, elapsed_time=elapsed_time)
        event.query = lambda: event.at <= self.clock.now
        return event


@pytest.fixture
def device(clock, monkeypatch):  # noqa: F811
    device = Device(clock)
    cuda = SimpleNamespace(
        is_initialized=lambda: True,
        memory_reserved=lambda: device.reserved,
        is_current_stream_capturing=lambda: device.capturing,
        Event=device.event,
    )
    monkeypatch.setattr(idle, "torch", SimpleNamespace(cuda=cuda))
    return device


def train(loader, device, step, synchronizes=False):
    optimizer = new_optimizer()
    for _ in loader:
        device.queue(step)
        optimizer.step()
        device.synchronize() if synchronizes else time.sleep(0.001)
    device.synchronize()


def slow_loader():
    return DataLoader(Made(lambda i: time.sleep(FETCH) or torch.tensor([i, 0.5]), BATCHES))


def traced(device, *loop):
    train(loader := trace(slow_loader()), device, *loop)
    return loader.summary().as_dict(), str(loader.summary())


def watched(device, *loop):
    with watch() as run:
        train(slow_loader(), device, *loop)
    return run.as_dict()["loaders"][0], str(run)


@pytest.mark.parametrize("instrument", [traced, watched])
@pytest.mark.parametrize(
    ("step", "synchronizes", "starved"),
    [(0.022, False, False), (0.005, False, True), (0.022, True, True)],
)
def test_advice_follows_the_idle_time_and_not_the_wait(
    device, instrument, step, synchronizes, starved
):
    facts, text = instrument(device, step, synchronizes)
    assert facts["seconds"]["wait"] == pytest.approx(BATCHES * FETCH, rel=0.02)
    assert facts["gpu_idle_seconds"] == pytest.approx(device.idle + FETCH, abs=2 * FETCH)
    assert ("num_workers" in text) == starved and "GPU stood idle" in text


@pytest.mark.parametrize("instrument", [traced, watched])
@pytest.mark.parametrize("state", [{"reserved": 0}, {"capturing": True}, {"broken": True}])
def test_without_events_nothing_is_said_about_a_gpu(device, instrument, state):
    vars(device).update(state)
    facts, text = instrument(device, 0.022)
    assert facts["gpu_idle_seconds"] is None and "GPU" not in text
    assert device.events == 0 or device.broken
