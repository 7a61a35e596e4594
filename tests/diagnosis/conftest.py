"""Here the clock of ``diagnose`` stands still, so on any machine it ends by counting samples."""

import gc
import os
import time
from types import SimpleNamespace

import pytest

from loaderlab.diagnosis import bench, job, on_ranks
from loaderlab.diagnosis.experiments import epochs, samplers
from loaderlab.sandbox import forking

GIVE_UP = 600  # real seconds, after which the clock runs, so that a broken test ends too


class Clock:
    """Kept in files, since a probe shares nothing else with the test. A byte is a millisecond."""

    def __init__(self, folder):
        self.folder, self.start = str(folder), time.monotonic()
        self.advance(0)

    def now(self):
        passed = os.stat(f"{self.folder}/time").st_size / 1000
        return max(self.start, time.monotonic() - GIVE_UP) + passed

    def advance(self, seconds):
        with open(f"{self.folder}/time", "ab") as file:
            file.write(bytes(round(seconds * 1000)))

    def hang(self):
        os.mkdir(f"{self.folder}/{os.getpid()}")
        time.sleep(GIVE_UP)

    def seconds_queued(self, pid):
        """A second passes at each look at a process that hangs. No other one is ever to blame."""
        if not os.path.exists(f"{self.folder}/{pid}"):
            return self.now()
        self.advance(1)
        return 0


@pytest.fixture(autouse=True)
def clock(monkeypatch, tmp_path_factory):
    clock = Clock(tmp_path_factory.mktemp("clock"))
    stand_in = SimpleNamespace(monotonic=clock.now, sleep=time.sleep)
    for module in (bench, job, on_ranks, forking):
        monkeypatch.setattr(module, "time", stand_in)
    monkeypatch.setattr(forking, "seconds_queued", clock.seconds_queued)
    return clock


@pytest.fixture(autouse=True, scope="module")
def small_heap():
    """Each diagnosis looks through the collector's objects. Spare it those of the other tests."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def smaller_budgets(monkeypatch):
    """A tenth of the samples, so that a "large" or endless dataset is read in a moment."""
    for module, name in (
        (epochs, "SWEEP"),
        (epochs, "STREAM_SWEEP"),
        (job.Job, "MANY_ROWS"),
        (samplers, "MAX_KEYS"),
    ):
        monkeypatch.setattr(module, name, getattr(module, name) // 10)
