"""The memory that a block takes. Python's and NumPy's count, but not torch's or Pillow's."""

import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Allocated:
    """In bytes, and filled in when the block ends."""

    peak: int = 0
    kept: int = 0


@contextmanager
def allocations() -> Iterator[Allocated]:
    """
    >>> with allocations() as allocated:
    ...     size = len(bytes(1_000_000))
    >>> allocated.kept < size / 2 < allocated.peak
    True
    """
    allocated, was_tracing = Allocated(), tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        before, _ = tracemalloc.get_traced_memory()
        yield allocated
        allocated.kept, allocated.peak = (n - before for n in tracemalloc.get_traced_memory())
    finally:
        if not was_tracing:
            tracemalloc.stop()
