"""What is seen of a loader. Times are readings of ``perf_counter``, which all processes share."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol


class Place(NamedTuple):
    """Where a fetch was at one moment."""

    names: tuple[str, ...]  # the transform or method, then the user's functions that it called
    own: tuple[str, int] | None  # the nearest file and line of the user's own code
    library: tuple[str, int] | None  # if ``names[0]`` is a library's: the innermost line of that


class Fetch(NamedTuple):
    """The building of one batch."""

    indices: tuple[Any, ...] | None  # None: a stream has none
    size: int | None
    marks: tuple[float, ...] | None  # the fetch's start, then each sample's end
    built: tuple[float, float, float]  # fetch starts, collate starts, collate ends
    computing: float  # seconds of CPU time
    queueing: float  # seconds for which it could have computed, but no core was free
    places: tuple[tuple[Place, float], ...]  # each with the seconds that it stands for
    seen: Any = None  # what a ``Visit`` returned
    overhead: float = 0  # seconds that a ``Visit`` added, which are not the loader's


class Visit(Protocol):
    """Someone looks at one fetch, in whichever process runs it. No method may raise."""

    def samples(self, data: Any, keys: tuple[Any, ...] | None) -> None:
        """Just before ``collate_fn`` gets ``data``."""

    def end(self, batch: Any, failed: bool) -> Any: ...


class Probe(Protocol):
    """Travels to the workers with each order, so it must be small and picklable."""

    def visit(self, dataset: Any, collate_fn: Any, keys: Any, batched: bool) -> Visit | None: ...


@dataclass(eq=False)
class Source:
    """One epoch of one DataLoader, with the settings that it really ran with."""

    workers: int
    persistent: bool = False
    in_order: bool = True
    batched: bool = True  # False with batch_size=None, where one item may be a whole batch
    ended: bool = False


class Taken(NamedTuple):
    """A batch left a DataLoader, for the loop or for a wrapper."""

    source: Source
    worker: int | None
    fetch: Fetch | None  # None: it was ordered before anyone observed
    asked: float
    arrived: float  # in this process, before pinning
    received: float
