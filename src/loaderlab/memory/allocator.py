"""pymalloc's own report on its size classes, pools and arenas."""

import os
import re
import sys
import tempfile
from dataclasses import dataclass

from loaderlab.memory.records import Record

NO_PYMALLOC = (
    "this interpreter does not use pymalloc (it is free-threaded, or PYTHONMALLOC is set)."
)


@dataclass(frozen=True)
class SizeClass:
    block_size: int
    pools: int
    used: int
    free: int


@dataclass(frozen=True, repr=False)
class SizeClasses(Record):
    classes: tuple[SizeClass, ...] = ()  # all of them, the empty ones included
    threshold: int = 0  # the largest request that a pool serves
    pool_size: int = 0
    arena_size: int = 0
    arenas: int = 0

    def gained(self, before: "SizeClasses", at_least: int = 1) -> dict[int, int]:
        """For each block size that has gained ``at_least`` so many blocks, how many."""
        pairs = zip(self.classes, before.classes, strict=True)
        gains = {now.block_size: now.used - then.used for now, then in pairs}
        return {size: gain for size, gain in gains.items() if gain >= at_least}


def size_classes() -> SizeClasses:
    """How many blocks of each size the whole interpreter is using.

    >>> size_classes().threshold
    512
    """
    if not hasattr(sys, "_debugmallocstats"):
        return SizeClasses(unavailable="only CPython reports on its allocator.")
    report = _report()
    limits = re.search(r"Small block threshold = (\d+), in (\d+) size classes", report)
    arenas = re.search(r"(\d+) arenas \* (\d+) bytes/arena", report)
    pools = re.search(r"unused pools \* (\d+) bytes", report)
    if not (limits and arenas and pools):
        return SizeClasses(unavailable=NO_PYMALLOC)
    threshold, step = int(limits[1]), int(limits[1]) // int(limits[2])
    rows = re.findall(r"^ *\d+ +(\d+) +(\d+) +(\d+) +(\d+) *\r?$", report, flags=re.M)
    used = {int(row[0]): SizeClass(*map(int, row)) for row in rows}
    classes = (
        used.get(size, SizeClass(size, 0, 0, 0)) for size in range(step, threshold + 1, step)
    )
    return SizeClasses(tuple(classes), threshold, int(pools[1]), int(arenas[2]), int(arenas[1]))


def _report() -> str:
    """C code prints it to descriptor 2, where replacing ``sys.stderr`` would not catch it."""
    with tempfile.TemporaryFile() as file:
        saved = os.dup(2)
        try:
            os.dup2(file.fileno(), 2)
            sys._debugmallocstats()
        finally:
            os.dup2(saved, 2)
            os.close(saved)
        file.seek(0)
        written = file.read()
    if report := re.search(rb"Small block threshold.*bytes each = +[\d,]+\r?\n", written, re.S):
        os.write(2, written.replace(report[0], b""))  # what other threads wrote meanwhile
    return written.decode(errors="replace")
