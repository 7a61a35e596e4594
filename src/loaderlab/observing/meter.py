"""How a fetch used its time: computing or waiting, and at which places."""

import os
from time import perf_counter, process_time, thread_time

from loaderlab.observing.places import place_of
from loaderlab.observing.profiler import Looks, Profiler
from loaderlab.observing.records import Place
from loaderlab.resources import CPU_TICK

# Metering costs some microseconds. Where an average fetch is quicker than QUICK seconds, nobody
# looks at where it is, and the CPU time of one fetch stands for the SKIPS after it.
QUICK, SKIPS = 100e-6, 28
MEMORY = 256  # fetches that the average remembers
PAUSE = 0.2  # of a fetch, without computing. After one, the scheduler is asked for the reason.
ASK_FOR = 32  # fetches


class Meter:
    """For the fetches of one thread."""

    def __init__(self) -> None:
        self._count = self._began = self._average = self._computed = self._surplus = 0.0
        self._skips = -1  # below 0, this fetch is metered
        self._busy = 1.0  # the share of the last metered fetch that was computing
        self._asking = ASK_FOR
        self._queued: float | None = None
        self._looks: Looks | None = None
        self._cpu_time = thread_time

    def begin(self, profiler: Profiler, interval: float, in_a_worker: bool) -> None:
        self._skips -= 1
        if self._skips < 0:
            # In a worker, all threads work for the loader. Elsewhere, others may be training.
            self._cpu_time = process_time if in_a_worker else thread_time
            if self._average > QUICK or self._count < SKIPS:
                self._queued = seconds_queued() if self._asking > 0 else None
                self._looks = profiler.begin(interval)
            self._computed = self._cpu_time()
        self._began = perf_counter()

    def end(
        self, profiler: Profiler, now: float
    ) -> tuple[float, float, tuple[tuple[Place, float], ...]]:
        """The last three fields of a ``Fetch``."""
        seconds = now - self._began
        if self._count < MEMORY:
            self._count += 1
        self._average += (seconds - self._average) / self._count
        if self._skips >= 0 and seconds < QUICK * SKIPS:
            return self._busy * seconds, 0, ()
        used = self._cpu_time() - self._computed + self._surplus
        computing = min(used, seconds)
        self._surplus = min(used - computing, 4 * CPU_TICK)  # one tick stands for many fetches
        self._busy = computing / seconds if seconds else 1
        looks, self._looks = self._looks, None
        if looks is None:
            self._skips = SKIPS if self._average < QUICK and not CPU_TICK else 0
            return computing, 0, ()
        profiler.end()
        queueing = 0 if self._queued is None else seconds_queued() - self._queued
        self._asking = ASK_FOR if self._busy < 1 - PAUSE else self._asking - 1
        found = [(place_of(stack), time) for stack, time in looks.copy()]
        places = tuple((place, time) for place, time in found if place and time)
        return computing, min(queueing, seconds - computing), places


def seconds_queued(who: int | str = "thread-self") -> float:
    """How long a thread has stood in line for a core, since it started. Only Linux tells."""
    try:
        descriptor = os.open(f"/proc/{who}/schedstat", os.O_RDONLY)
    except OSError:
        return 0
    try:
        return int(os.read(descriptor, 100).split()[1]) / 1e9
    except (OSError, IndexError):  # it has just ended
        return 0
    finally:
        os.close(descriptor)
