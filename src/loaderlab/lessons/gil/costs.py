"""What a container costs, counted without a clock: its objects, and the work of one read."""

import gc
import sys
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from loaderlab.lessons.common.allocations import allocations
from loaderlab.objects import Named, is_a, walk


def count_objects(root: object, limit: int) -> int:
    """How many Python objects ``root`` holds, itself included, up to ``limit``.

    >>> count_objects(np.arange(1000), limit=50), count_objects(list(range(1000)), limit=50)
    (1, 50)
    """
    return sum(1 for _ in walk([("", root)], _held, limit=limit))


def _held(name: str, thing: Any) -> Iterator[Named]:
    if is_a(thing, FunctionType):  # its globals are the whole notebook
        held = [thing.__closure__, thing.__defaults__]
    else:
        held = gc.get_referents(thing)
    if is_a(thing, np.ndarray):  # NumPy hides its objects from the collector
        held += [thing[field] for field in thing.dtype.names or ()]
        held += thing.ravel().tolist() if thing.dtype == object else []
    return ((name, item) for item in held if not is_a(item, (type, ModuleType)))


def peak_bytes(work: Callable[[], object]) -> int:
    """The most memory that ``work`` takes. The least of three runs: other threads allocate too."""
    peaks = []
    for _ in range(3):
        with allocations() as allocated:
            work()
        peaks.append(allocated.peak)
    return min(peaks)


def count_calls(work: Callable[[], object]) -> int:
    """How many functions, in Python or in C, this thread calls during ``work``."""
    events: list[str] = []
    before = sys.getprofile()
    sys.setprofile(lambda frame, event, argument: events.append(event))
    try:
        work()
    finally:
        sys.setprofile(before)
    return events.count("call") + events.count("c_call")
