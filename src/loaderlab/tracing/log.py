"""Keep the latest records and the totals of all of them, in bounded memory."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any
from weakref import WeakSet

from loaderlab.observing import Fetch, Place, Source, Taken
from loaderlab.tracing.idle import IdleTimer, Wait
from loaderlab.tracing.payload import Payload
from loaderlab.tracing.records import BatchRecord

MAX_SAMPLES = 2_000_000  # each kept sample costs an index and a time


@dataclass
class Totals:
    """Sums over every batch, kept or not. Times are in seconds."""

    epochs: int = 0
    empty_passes: int = 0
    batches: int = 0
    # These three make up the loop's time.
    startup: float = 0  # starting an epoch and its workers, and stopping them
    wait: float = 0
    step: float = 0
    longest_step: float = 0
    # A worker's first batch of an epoch may warm it up, and cannot be built ahead. The same holds
    # for the very first batch without workers. All others are "steady".
    first_batches: int = 0
    first_wait: float = 0  # the part of ``wait`` for them
    first_start: float = 0  # ``startup`` and ``first_wait`` of the first epoch
    # CPU time meanwhile: of the loop's own thread without our work, and of its process's others.
    own_cpu: float = 0
    other_cpu: float = 0
    threads: int = 1  # on which torch computes there
    idle: float | None = None  # of the GPU, during the waits. None: no event told.
    steady_timed: float = 0  # the part of ``steady_wait`` that events were read for
    steady_idle: float = 0
    # The rest is about the DataLoaders inside. A wrapper may make more or fewer batches of theirs.
    source: Source | None = None  # the latest
    workers: int = 0  # that were started
    workers_seen: set[int] = field(default_factory=set)
    taken: int = 0
    inner_wait: float = 0  # in their own ``next()``
    handover: float = 0  # the part of that during which the batch was built, but not yet here
    payload: Payload = field(default_factory=Payload)  # of a recent batch
    fetches: int = 0  # the taken batches whose building was seen
    samples: int = 0
    fetch: float = 0  # with workers, this and the following run in parallel
    collate: float = 0
    computing: float = 0
    queueing: float = 0
    steady_fetches: int = 0
    steady_work: float = 0  # fetching and collating
    steady_squares: float = 0  # of each one's seconds, which tells how uneven they are
    first_epoch: tuple[float, int] = 0, 0  # its ``steady_work`` and ``steady_fetches``
    slowest: Fetch | None = None  # of the steady ones
    longest_fetch: float = 0
    places: defaultdict[Place, float] = field(default_factory=lambda: defaultdict(float))
    looks: int = 0
    loop_line: tuple[str, int] | None = None  # the user's line that asked for the latest epoch
    missing: set[str] = field(default_factory=set)  # private names of torch

    @property
    def whole(self) -> float:
        return self.startup + self.wait + self.step

    @property
    def steady_wait(self) -> float:
        return self.wait - self.first_wait

    @property
    def lost(self) -> float:
        """The part of ``steady_wait`` in which no GPU is known to have worked."""
        return self.steady_wait * (self.steady_idle / self.steady_timed if self.steady_timed else 1)

    def add_idle(self, wait: Wait) -> None:
        idle = min(wait.idle, wait.seconds)
        self.idle = (self.idle or 0) + idle
        if not wait.is_first:
            self.steady_timed += wait.seconds
            self.steady_idle += idle

    def add_taken(self, taken: Taken, worker: int | None, is_first: bool) -> None:
        source, own_id, fetch, asked, arrived, received = taken
        self.source = source
        self.taken += 1
        self.inner_wait += received - asked
        if fetch is None:
            return
        began, fetched, collated = fetch.built
        if worker is not None and own_id is not None:
            self.workers_seen.add(worker)
            self.workers = max(self.workers, worker - own_id + source.workers)
        self.fetches += 1
        self.samples += fetch.size or 0
        self.fetch += fetched - began
        self.collate += collated - fetched
        self.computing += fetch.computing
        self.queueing += fetch.queueing
        for place, seconds in fetch.places:
            self.places[place] += seconds
            self.looks += 1
        if is_first:
            return
        self.steady_fetches += 1
        self.steady_work += collated - began
        self.steady_squares += (collated - began) ** 2
        if worker is not None:
            self.handover += max(0, arrived - max(collated, asked))
        if collated - began > self.longest_fetch:
            self.slowest, self.longest_fetch = fetch, collated - began


class Latest(deque[BatchRecord]):
    """The latest ``keep`` records, or fewer if their batches are large."""

    keep = samples = 0

    def add(self, record: BatchRecord) -> None:
        self.append(record)
        self.samples += record.size or 0
        while len(self) > (self.keep if self.samples <= MAX_SAMPLES else 1):
            self.samples -= self.popleft().size or 0


class Log:
    def __init__(self, keep: int) -> None:
        self.origin = perf_counter()
        self.totals = Totals()
        self.records = Latest()
        self.inner = Latest()  # a wrapper's own batches, which match none that the loop got
        self.records.keep = self.inner.keep = keep
        self.gpu = IdleTimer()
        self.open: WeakSet[Any] = WeakSet()  # the recorders of passes that are under way

    def __getstate__(self) -> dict[str, Any]:
        self.totals_so_far()
        return vars(self) | {"open": None, "gpu": IdleTimer()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, open=WeakSet())

    def add(self, record: BatchRecord) -> None:
        step = record.served[2] - record.served[1]
        self.totals.step += step
        if step > self.totals.longest_step:
            self.totals.longest_step = step
        self.records.add(record)

    def read_events(self) -> None:
        """Only in the loop's own thread: another could spoil a graph that is being captured."""
        for wait in self.gpu.done():
            self.totals.add_idle(wait)

    def totals_so_far(self) -> Totals:
        for recorder in list(self.open):
            recorder.catch_up()
        return self.totals

    def records_so_far(self) -> list[BatchRecord]:
        self.totals_so_far()
        records = [*self.records, *filter(None, (recorder.held() for recorder in self.open))]
        return sorted(records, key=lambda record: record.served[0])

    def inner_beside(self, records: Sequence[BatchRecord]) -> list[BatchRecord]:
        """The unmatched inner batches that a wrapper took in the time of ``records``."""
        if not records:
            return []
        start, end = (records[0].opened or records[0].served)[0], records[-1].served[2]
        waiting = [item.record for rec in self.open for item in rec.unmatched.copy().values()]
        return [record for record in (*self.inner, *waiting) if start <= record.served[1] <= end]
