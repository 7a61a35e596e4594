"""Find containers of many Python objects that reading goes through.

Touching an object writes its reference count, so a forked worker ends up with its own copy of
every page that holds one. Sizes are estimated from a sample: a process's measured growth depends
on how much of the epoch was read and on what else it allocated.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from mmap import PAGESIZE
from typing import Any

import numpy as np
from torch.utils.data import Subset

from loaderlab import lesson_links
from loaderlab.draw import size
from loaderlab.findings.finding import SLOWS, Code, Finding, Level, rule
from loaderlab.inspecting.reach import SCALARS, walk
from loaderlab.objects import CONTAINERS, attributes, is_a
from loaderlab.observing.plain import ARRAYS
from loaderlab.recording.evidence import Evidence

WORKER_MEMORY_GROWS = Code("worker-memory-grows", lesson_links.GIL, SLOWS)

SMALLEST = 2**22
_SAMPLE = 64
MIN_ITEMS = 100  # fewer cannot touch that many pages
MAX_EMPTIED = 2_000_000  # items. To free more would take seconds.
MAX_DEPTH = 4  # of a record's containers


@dataclass(frozen=True)
class LargeContainer:
    """A container of many Python objects that reading depends on."""

    path: str
    items: int
    nbytes: int
    of_a_subset: bool


def in_use(roots: Mapping[str, Any], read: Callable[[], Any]) -> Iterator[LargeContainer]:
    """Empty each large container, and see whether ``read`` notices. This ruins the dataset."""
    large: list[tuple[LargeContainer, Any]] = []
    held = list(walk(roots))
    indices = {id(attributes(thing).get("indices")) for _, thing in held if is_a(thing, Subset)}
    for path, thing in held:
        inside = path.startswith(tuple(found.path + "[" for found, _ in large))
        if (
            not inside
            and _count(thing) >= MIN_ITEMS
            and (nbytes := page_bytes(thing, set())) >= SMALLEST
        ):
            large.append((LargeContainer(path, _count(thing), nbytes, id(thing) in indices), thing))
    usual = read() if large else None
    for found, thing in sorted(large, key=lambda entry: -entry[0].nbytes):
        if is_a(thing, np.ndarray) and thing.flags.writeable:
            thing.fill(None)
        elif hasattr(thing, "clear") and found.items < MAX_EMPTIED:
            thing.clear()
        else:  # it cannot be emptied, or not in good time
            usual = None
        if read() != usual:
            yield found
            return


def _count(thing: Any) -> int:
    if is_a(thing, np.ndarray):
        return int(thing.size) if thing.dtype == object else 0
    return len(thing) if is_a(thing, CONTAINERS) else 0


def page_bytes(thing: Any, seen: set[int], depth: int = 0) -> int:
    """Bytes on pages that hold reference counts. A large object has its count on one page.

    >>> page_bytes([b"x" * 10**6], set()) < 2 * PAGESIZE
    True
    """
    if id(thing) in seen or depth > MAX_DEPTH:
        return 0
    seen.add(id(thing))
    count = _count(thing)
    if is_a(thing, SCALARS) or (is_a(thing, ARRAYS) and not count):
        return min(sys.getsizeof(thing), PAGESIZE)
    most = _SAMPLE if depth == 0 else 8
    if is_a(thing, dict):
        items = [part for pair in islice(dict.items(thing), most) for part in pair]
        count *= 2
    elif is_a(thing, (list, tuple, np.ndarray)):
        flat = thing.flat if is_a(thing, np.ndarray) else thing
        items = list(flat[:: count // most + 1])
    else:
        items = list(islice(thing, most) if count else attributes(thing).values())
        count = count or len(items)
    sizes = [page_bytes(item, seen, depth + 1) for item in items]
    if depth == 0:  # objects that recur, such as class names, turn up early in the sample
        sizes = sizes[len(sizes) // 4 * 2 :]
    return min(sys.getsizeof(thing), PAGESIZE) + sum(sizes) * count // max(1, len(sizes))


@rule
def memory_grows(evidence: Evidence) -> Iterator[Finding]:
    for found in evidence.all(LargeContainer):
        # random_split makes such a list, and is nobody's mistake.
        level: Level = "note" if found.of_a_subset else "risk"
        yield WORKER_MEMORY_GROWS(
            level,
            found.path,
            f"It holds {found.items:,} Python objects on about {size(found.nbytes)} of pages. "
            "Reading an object writes its reference count, so each forked worker comes to own a "
            "copy of the pages that it reads.",
            "# Keep each column in one array, whose items have no reference counts:\n"
            "self.paths, self.labels = np.array(paths), np.array(labels)",
        )
