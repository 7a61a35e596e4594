"""A process that fetches grows with every sample, until the run is killed.

Pages of files and of shared memory are left out: a memory map fills them, and the system takes them
back. Only Linux tells which those are.
"""

import functools
import math
import mmap
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, NamedTuple

from loaderlab import lesson_links
from loaderlab.draw import size
from loaderlab.findings.finding import STOPS, Code, Finding, Level, rule
from loaderlab.inspecting.reach import walk
from loaderlab.objects import items
from loaderlab.observing.lengths import stored_length
from loaderlab.recording.evidence import Evidence
from loaderlab.recording.fields import Fields

MEMORY_KEEPS_GROWING = Code("memory-keeps-growing", lesson_links.GIL, STOPS)

MIN_READINGS, MAX_READINGS = 12, 32  # evenly spread over the life of a process
MIN_GROWTH = 2**25  # bytes, after the first quarter. An allocator's own ups and downs are smaller.
STEADY = 0.7  # of the highest rate. Two workers that each fill a cache slow down to 0.5.
DANGEROUS = 2**32  # bytes, once every sample has been read
EXPLAINS = 0.02  # of the growth, which a container must seem to hold. Python's objects take more.
ENTRIES, MAX_PARTS = 8, 1000  # of a container, and of each, that are weighed
NEARLY_ALL = 0.9  # of the samples are served in a whole epoch, in spite of `drop_last`


class Reading(NamedTuple):
    epoch: int
    samples: int  # that this process has fetched
    nbytes: int


@dataclass(frozen=True)
class Growth:
    readings: tuple[Reading, ...]  # without the first quarter, in which everything warms up
    holder: str = ""  # the path of a container that grew meanwhile
    in_fetches: float = 0  # the share of the growth that cannot have come between the fetches
    limit: int | None = None  # of that container's entries


class Gauge:
    """Follows the memory of the process that fetches for one loader."""

    def __init__(self) -> None:
        self._readings: list[Reading] = []
        self._fetches = self._samples = self._began = self._in_fetches = 0
        self._stride, self._survey_at = 1, MIN_GROWTH // 4
        self._lengths: dict[str, int] | None = None  # of the containers, once it has begun to grow
        self._holder, self._since = "", Reading(0, 0, 0)
        self._limit: int | None = None
        self._surveyed = 0  # bytes, at the last survey

    def begin(self) -> None:
        if self._lengths is not None:
            self._began = self._private_bytes()

    def end(self, epoch: int, samples: int, batch_bytes: int, roots: Any) -> Growth | None:
        self._fetches += 1
        self._samples += samples
        if self._lengths is not None:  # the batch and its samples are still here
            self._in_fetches += self._private_bytes() - self._began - 2 * batch_bytes
        if self._fetches % self._stride or sys.platform != "linux":
            return None
        self._readings.append(now := Reading(epoch, self._samples, self._private_bytes()))
        if len(self._readings) == MAX_READINGS:
            self._readings, self._stride = self._readings[1::2], 2 * self._stride
        readings = self._readings[len(self._readings) // 4 :]
        if (
            len(self._readings) >= MIN_READINGS // 2
            and now.nbytes - readings[0].nbytes > self._survey_at
        ):
            self._survey_at = (now.nbytes - readings[0].nbytes) * 3 // 2
            self._survey(now, roots)
        if self._lengths is None or len(self._readings) < MIN_READINGS:
            return None
        share = self._in_fetches / max(1, now.nbytes - self._since.nbytes)
        return Growth(tuple(readings), self._holder, share, self._limit)

    def _private_bytes(self) -> int:
        with open("/proc/self/statm", "rb", buffering=0) as file:
            _, resident, shared, *_ = map(int, file.read().split())
        return (resident - shared) * mmap.PAGESIZE

    def _survey(self, now: Reading, roots: Any) -> None:
        held = dict(walk(roots))
        lengths = {path: n for path, thing in held.items() if (n := _length(thing))}
        if (earlier := self._lengths) is None:
            self._since = now
        else:
            gains = {path: n - earlier.get(path, n) for path, n in lengths.items()}
            least = EXPLAINS * (now.nbytes - self._surveyed)
            grown = (p for p, n in gains.items() if n > 1 and n * _entry_bytes(held[p]) > least)
            self._holder = max(grown, key=gains.__getitem__, default="")
            self._limit = _limit(held.get(self._holder))
        self._lengths, self._surveyed = lengths, now.nbytes


def _length(thing: Any) -> int | None:
    if type(thing) is functools._lru_cache_wrapper:
        return thing.cache_info().currsize
    return len(thing) if type(thing) is bytearray else stored_length(thing)


def _limit(thing: Any) -> int | None:
    if type(thing) is functools._lru_cache_wrapper:
        return thing.cache_info().maxsize
    return thing.maxlen if type(thing) is deque else None


def _entry_bytes(container: Any) -> float:
    """Going by a few of its entries. Infinite, if they cannot be read."""
    entries = [Fields.of(entry, room=MAX_PARTS) for _, entry in islice(items(container), ENTRIES)]
    if not any(entries) or any(entry.unread or entry.undecoded for entry in entries):
        return math.inf
    leaves = [leaf for entry in entries for leaf in entry.values()]
    return sum(getattr(leaf, "nbytes", 0) + sys.getsizeof(leaf) for leaf in leaves) / len(entries)


def _steady_rate(readings: tuple[Reading, ...]) -> float:
    """Bytes for each sample, if it grew alike in all three parts of the time. Else 0."""
    ends = [readings[(len(readings) - 1) * i // 3] for i in range(4)]
    rates = [(b.nbytes - a.nbytes) / max(1, b.samples - a.samples) for a, b in pairwise(ends)]
    enough = ends[-1].nbytes - ends[0].nbytes >= MIN_GROWTH
    return sum(rates) / 3 if enough and min(rates) >= STEADY * max(rates) else 0


@rule
def memory_keeps_growing(evidence: Evidence) -> Iterator[Finding]:
    settings, epochs = evidence.settings, evidence.passes("counted")
    for growth in evidence.all(Growth):
        # In the loop's own process, the training step may be the one that keeps things.
        blamed = settings.workers or growth.holder or growth.in_fetches > 0.5
        if not blamed or not (rate := _steady_rate(growth.readings)):
            continue
        first, last = growth.readings[0], growth.readings[-1]
        seen = f"{'A worker' if settings.workers else 'The process'} grew by {size(round(rate))} "
        seen += f"for each sample that it fetched, to {size(last.nbytes)}, and did not level off."
        level: Level = "risk"
        if first.epoch == last.epoch:  # a cache that fills once looks the same so far
            whole = NEARLY_ALL * (evidence.size or 0) / settings.ranks
            read_all = any(epoch.ended and epoch.samples >= whole for epoch in epochs)
            if read_all and not (settings.workers and epochs[1:]):
                continue
            if read_all or (evidence.size and rate * evidence.size < DANGEROUS):
                level = "note"
        if growth.limit and growth.limit * rate < DANGEROUS:
            level = "note"
            seen += f" This container grew with it, and will stop at {growth.limit:,} entries."
        else:
            seen += (
                " This container grew with it." if growth.holder else " Does a read keep something?"
            )
            if evidence.size:
                seen += f" One read of all {evidence.size:,} samples would take "
                seen += f"{size(round(rate * evidence.size))}."
        yield MEMORY_KEEPS_GROWING(
            level,
            growth.holder or "dataset",
            seen,
            "# Keep nothing from a read, or give the cache a limit. In __init__:\n"
            "self.read = functools.lru_cache(maxsize=1000)(self.read)",
        )
        return
