"""What a trace knows about one batch."""

from itertools import pairwise
from typing import Any, NamedTuple

from loaderlab.draw import duration

WRAPPER = -1  # in place of a worker: a wrapper had the batch built in the loop's process


class Interval(NamedTuple):
    """From ``start`` to ``end``, in seconds since the trace was made."""

    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start


class BatchRecord(NamedTuple):
    """One batch's journey. A field is None where the trace could not see it.

    One is made for every batch, inside the user's loop. So it is a flat tuple of clock readings,
    and the intervals are worked out only when someone asks.
    """

    epoch: int
    number: int  # its place in the epoch, as the loop received it
    worker: int | None  # None: built in the loop's own process
    indices: tuple[Any, ...] | None  # None: a stream has none
    size: int | None
    origin: float
    opened: tuple[float, float] | None  # iter(), on the first batch of an epoch or a worker
    marks: tuple[float, ...] | None  # the fetch's start, then each sample's end
    built: tuple[float, float, float] | None  # fetch starts, collate starts, collate ends
    served: tuple[float, float, float]  # the loop asks, receives, and asks again or leaves

    @property
    def fetch(self) -> Interval | None:
        return self._interval(*self.built[:2]) if self.built else None

    @property
    def collate(self) -> Interval | None:
        return self._interval(*self.built[1:]) if self.built else None

    @property
    def ready(self) -> Interval | None:
        """From being finished in a worker to reaching the loop: travel, pinning and queueing."""
        if self.worker is None or not self.built:
            return None
        return self._interval(self.built[2], self.served[1])

    @property
    def wait(self) -> Interval:
        """The loop's call to ``next()``."""
        return self._interval(*self.served[:2])

    @property
    def step(self) -> Interval:
        """What the loop did with the batch."""
        return self._interval(*self.served[1:])

    @property
    def opening(self) -> Interval | None:
        """On an epoch's first batch: the call to ``iter()``."""
        return self._interval(*self.opened) if self.opened and self.number == 0 else None

    @property
    def startup(self) -> Interval | None:
        """On a worker's first batch of an epoch: from ``iter()`` until it began to fetch."""
        if self.worker is None or not (self.opened and self.built):
            return None
        if self.built[0] < self.opened[0]:  # a wrapper keeps its workers busy between epochs
            return None
        return self._interval(self.opened[0], self.built[0])

    @property
    def sample_seconds(self) -> tuple[float, ...] | None:
        """Each sample's share of the fetch. None if they were all fetched in one call."""
        return tuple(end - start for start, end in pairwise(self.marks)) if self.marks else None

    def _interval(self, start: float, end: float) -> Interval:
        return Interval(start - self.origin, end - self.origin)

    def __repr__(self) -> str:
        phases = {name: getattr(self, name) for name in ("fetch", "collate", "wait", "step")}
        times = [f"{name} {duration(span.seconds)}" for name, span in phases.items() if span]
        builder = "" if self.worker is None else f"; worker {self.worker}"
        return f"<{self.describe(limit=8)}{builder}; {', '.join(times)}>"

    def describe(self, limit: int = 16) -> str:
        """Name the batch and its first ``limit`` indices."""
        name = f"epoch {self.epoch}, batch {self.number}"
        if self.indices is None:
            return name if self.size is None else f"{name}, {self.size} from the stream"
        shown = ", ".join(repr(index)[:40] for index in self.indices[:limit])
        more = f" and {len(self.indices) - limit:,} more" if len(self.indices) > limit else ""
        return f"{name}, indices {shown}{more}"


def builder_of(record: BatchRecord, served: bool) -> int | None:
    """A worker, ``WRAPPER``, or None if the loop built the batch while it waited for it."""
    if record.worker is not None or record.built is None:
        return record.worker
    return None if served and record.built[0] >= record.served[0] else WRAPPER


def lane_title(builder: int | None) -> str:
    return {None: "loop", WRAPPER: "wrapper"}.get(builder, f"worker {builder}")
