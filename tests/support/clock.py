"""A clock that only the test moves, so that no result depends on the machine's load."""

import sys
import threading
import time

import pytest

from loaderlab.observing import hooks, meter
from loaderlab.observing.places import stack_of
from loaderlab.observing.profiler import Profiler
from loaderlab.watching.following.pulse import Pulse

TICK = 1e-6  # what one reading takes
LOOK = 0.001  # seconds between two looks for hot spots


class Clock:
    """It takes the place of our clocks and of ``time.sleep``. A forked process has a copy."""

    def __init__(self, monkeypatch):
        self.now, self.computed = time.perf_counter(), 0.0
        for name, module in list(sys.modules.items()):
            if name.startswith(("loaderlab.observing", "loaderlab.tracing", "loaderlab.watching")):
                monkeypatch.setattr(module, "perf_counter", self.read, raising=False)
        monkeypatch.setattr(meter, "thread_time", lambda: self.computed)
        monkeypatch.setattr(meter, "process_time", lambda: self.computed)
        monkeypatch.setattr(meter, "seconds_queued", lambda: 0)
        monkeypatch.setattr(time, "sleep", self.sleep)
        monkeypatch.setattr(hooks, "_profiler", Profiler(hooks._fetch.__code__))
        monkeypatch.setattr(Profiler, "_start", lambda _: None)
        monkeypatch.setattr(Pulse, "_run", lambda _: None)

    def read(self):
        self.now += TICK
        return self.now

    def sleep(self, seconds):
        """In a fetch, this also takes the looks that the profiler's thread would take."""
        self.now += seconds
        thread, profiler = threading.get_ident(), hooks._profiler
        if thread in profiler._fetches:
            _, looks, reader = profiler._fetches[thread]
            frames = reader.read(thread, profiler._outermost)
            theirs = [f for f in frames if f.module not in (__name__, type(reader).__module__)]
            looks += [(stack_of(theirs), LOOK)] * round(seconds / LOOK)

    def work(self, seconds):
        self.computed += seconds
        self.sleep(seconds)

    def slow(self, function, seconds):
        """As if ``function``, which is written in C, took so long."""
        return lambda *arguments, **more: self.work(seconds) or function(*arguments, **more)


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)
