"""Run work in threads, and record when each of them really had a core."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

from loaderlab.memory.records import Record
from loaderlab.resources import CPU_TICK
from loaderlab.text import printable, type_name

T = TypeVar("T")
MAX_CALLS = 100_000  # each call is recorded, so endless items would fill the memory
MAX_THREADS = 32  # each gets a lane in the picture


@dataclass(frozen=True)
class Call:
    """Seconds from the common start. Of the time from start to end, it computed for ``cpu``."""

    thread: int
    item: int
    start: float
    end: float
    cpu: float


@dataclass(frozen=True, repr=False)
class ThreadTimeline(Record):
    name: str = ""
    threads: int = 0
    calls: tuple[Call, ...] = ()  # in the order of the items

    @property
    def seconds(self) -> float:
        return max((call.end for call in self.calls), default=0)

    @property
    def cores_busy(self) -> float:
        """On average. Work that keeps the GIL cannot go above 1, however many threads run it."""
        return sum(call.cpu for call in self.calls) / self.seconds if self.seconds else 0


def thread_timeline(
    work: Callable[[T], object], items: Iterable[T], threads: int = 2
) -> ThreadTimeline:
    """Call ``work(item)`` for each item, giving the items to the threads in turn.

    The results are dropped. If a call raises, all threads stop and the error is raised here.

    >>> [call.thread for call in thread_timeline(abs, range(5)).calls]
    [0, 1, 0, 1, 0]
    """
    if not callable(work):
        raise TypeError(f"work must be a function of one item, not a {type_name(work)}.")
    if not isinstance(threads, int) or not 1 <= threads <= MAX_THREADS:
        raise ValueError(
            f"threads must be a whole number from 1 to {MAX_THREADS}; got {threads!r}."
        )
    jobs = list(islice(items, MAX_CALLS + 1))
    if not 1 <= len(jobs) <= MAX_CALLS:
        raise ValueError(f"thread_timeline takes from 1 to {MAX_CALLS:,} items.")
    calls: list[Call] = []
    errors: list[BaseException] = []
    go, stop = threading.Event(), threading.Event()

    def run(thread: int) -> None:
        go.wait()
        start = 0.0  # so that waiting for the first turn counts as waiting
        try:
            for i in range(thread, len(jobs), threads):
                if stop.is_set():
                    return
                cpu = time.thread_time()
                work(jobs[i])
                cpu, end = time.thread_time() - cpu, time.perf_counter() - origin
                calls.append(Call(thread, i, start, end, cpu))
                start = end
        except BaseException as error:
            errors.append(error)
            stop.set()

    running = [threading.Thread(target=run, args=(i,), daemon=True) for i in range(threads)]
    try:
        for thread in running:
            thread.start()
        origin = time.perf_counter()
        go.set()
        for thread in running:
            thread.join()
    finally:  # on an interrupt, each thread finishes its call and takes no other
        stop.set()
        go.set()
    if errors:
        raise errors[0]
    name = printable(getattr(work, "__name__", type(work).__name__))
    return ThreadTimeline(name, threads, _evened(sorted(calls, key=lambda call: call.item)))


def _evened(calls: list[Call]) -> tuple[Call, ...]:
    """A coarse clock gives a short call a whole tick or nothing, so short calls share theirs."""
    short = {call.item: call.cpu for call in calls if call.cpu < 2.5 * CPU_TICK}
    share = sum(short.values()) / max(len(short), 1)
    return tuple(
        replace(call, cpu=min(share if call.item in short else call.cpu, call.end - call.start))
        for call in calls
    )
