"""A thread that looks, at random moments, where the fetches of this process are.

A timer signal could do this too. But it works only in the main thread, it would take the user's
alarm, and it cuts short a sleep inside C code. A thread has one weakness: it needs the GIL. It
would get it mostly where the fetch lets go of it, and so overlook Python code. That is why the
switch interval is very short during a fetch, and only then.
"""

import sys
import threading
from bisect import bisect
from contextlib import suppress
from pathlib import Path
from random import Random
from time import perf_counter, sleep
from types import CodeType

from loaderlab.observing.background import Background
from loaderlab.observing.places import TRANSFORM_METHODS, Stack, stack_of
from loaderlab.observing.stacks import StackReader

# Python's default is 5 ms. Below about 10 µs, asking for the GIL would itself take a whole core.
SWITCH_INTERVAL = 25e-6
LATE = 100e-6

Looks = list[tuple[Stack, float]]


class Profiler:
    def __init__(self, outermost: CodeType) -> None:
        self._outermost = outermost
        self._fetches: dict[int, tuple[float, Looks, StackReader]] = {}  # by thread
        self._interval = self._began = 0.0  # of the latest fetch
        self._due = 0.0  # the next look
        self._usual_switch = sys.getswitchinterval()
        self._thread: Background | None = None
        self._busy = threading.Event()
        self._running = threading.Lock()  # released to stop the thread, even in its sleep

    def begin(self, interval: float) -> Looks:
        """Look at this thread once in each ``interval``, until ``end``."""
        looks: Looks = []
        if self._thread is not None and self._busy.is_set() and perf_counter() > self._due + LATE:
            sleep(SWITCH_INTERVAL)  # short fetches let go of the GIL too briefly for it to wake
        if not self._fetches:
            self._usual_switch = sys.getswitchinterval()
        self._interval, self._began = interval, perf_counter()
        self._fetches[threading.get_ident()] = self._began, looks, StackReader(TRANSFORM_METHODS)
        sys.setswitchinterval(SWITCH_INTERVAL)
        if not self._busy.is_set():
            self._busy.set()
            self._start()
        return looks

    def end(self) -> None:
        self._fetches.pop(threading.get_ident(), None)
        if not self._fetches and sys.getswitchinterval() < 2 * SWITCH_INTERVAL:
            sys.setswitchinterval(self._usual_switch + 1e-7)  # it is rounded down to microseconds

    def end_all(self) -> None:
        if self._fetches:
            self._fetches.clear()
            self.end()

    def stop(self) -> None:
        thread, self._thread = self._thread, None
        if thread is not None:
            self._running.release()
            self._busy.set()
            thread.join()
            self._busy.clear()

    def _start(self) -> None:
        # Without a GIL, another thread's frames change while we read them.
        has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
        if has_gil and self._running.acquire(blocking=False):
            with suppress(RuntimeError):  # no thread can be had, so there are no hot spots
                self._thread = Background(self._run)

    def _run(self) -> None:
        with suppress(OSError):  # Linux would let each of our timers run 50 µs late
            Path(f"/proc/{threading.get_native_id()}/timerslack_ns").write_bytes(b"1")
        # One random moment in each interval: a fixed beat could fall in step with the samples.
        random = Random().random
        slot = self._due = perf_counter()
        while not self._running.acquire(timeout=max(0, self._due - perf_counter())):
            now, interval, moments = perf_counter(), self._interval, []
            while self._due <= now:  # after a C call that held the GIL, several are overdue
                moments.append(self._due)
                slot += interval
                self._due = slot + random() * interval
            if self._fetches or self._began > now - interval:
                self._look(moments, interval)
                continue
            self._busy.clear()  # sleep through the training step
            if self._fetches:
                self._busy.set()
            elif self._running.locked():
                self._busy.wait()
            slot = min(
                (began for began, *_ in self._fetches.copy().values()), default=perf_counter()
            )
            self._due = slot + random() * self._interval
        self._running.release()

    def _look(self, moments: list[float], interval: float) -> None:
        for thread, (began, looks, reader) in self._fetches.copy().items():
            stack = stack_of(reader.read(thread, self._outermost))
            looks.append((stack, interval * (len(moments) - bisect(moments, began))))
