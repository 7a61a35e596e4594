"""All that one process keeps about one loader. It stays small, however long the run is."""

import threading
from collections import deque
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, NamedTuple

from loaderlab.findings.growth import Growth
from loaderlab.findings.values import NotFinite, SteppedOn
from loaderlab.recording.evidence import Settings
from loaderlab.recording.passes import Pass, Seen
from loaderlab.recording.rows import Table
from loaderlab.tracing.log import Log

MAX_EPOCHS = 200  # whose steps are counted
MAX_EXAMINED = 8  # epochs whose samples are marked. Peeks and short passes use some up.
COMPARED_IN_TRAINING = 3  # a seed that validation sets makes only the later epochs repeat
HEAD, HEAD_BATCHES = 4096, 8  # an epoch's first samples are all kept, up to both of these
SHARE = 1024  # samples of the rest, for each field
PILE = 16 * SHARE  # are gathered before they are thinned, which is quicker for many
MAX_SHARED = 2_000_000  # samples from which a loader's share is chosen
MAX_RECORDS = 1000  # of each kind, and of each field in ``not_finite``
MAX_NOT_FINITE = 16  # fields, after which the weights are looked at
LATEST = 32  # batches whose shapes are kept: enough to show which of them vary


@dataclass(eq=False)
class EpochRecord(Pass):
    """Beside its first batches, it keeps a share of the rest."""

    examined: bool = False
    chooses: bool = False  # a share
    began: float = 0
    marked: int = 0
    updates: int = 0  # of its steps, those that ended in an optimizer's
    skipped: int = 0  # batches that the loop can have done nothing with
    optimizers: set[int] = field(default_factory=set)  # that stepped on its batches
    rest: Table = field(default_factory=Table)  # from which the share is chosen
    thinned: int = 0  # its length after that was last done

    @property
    def head_is_full(self) -> bool:
        return max(len(self.table.keys), self.steps) >= HEAD and self.steps >= HEAD_BATCHES

    def add(self, seen: Seen, worker: int) -> None:
        table, full = seen.table, self.head_is_full
        super().add(seen._replace(table=None) if full and table else seen, worker)
        if table and (self.chooses or not full):
            self.marked += len(table.keys)
            if full:
                self.rest.extend(table)
                self.thin(PILE)

    def thin(self, allowed: int) -> None:
        if len(self.rest.keys) > self.thinned + allowed:
            self.rest = self.rest.take(self.rest.share(SHARE))
            self.thinned = len(self.rest.keys)

    def __getstate__(self) -> dict[str, Any]:
        self.thin(SHARE)
        return vars(self)


class Shapes(NamedTuple):
    """Of one batch."""

    size: int
    shapes: tuple[tuple[str, tuple[int, ...]], ...]


@dataclass(frozen=True)
class Description:
    """What could be told of a loader without iterating it."""

    dataset: str  # its class
    size: int | None
    line: tuple[str, int] | None  # the user's, which built it or else first iterated it
    settings: Settings
    likeness: int  # equal for datasets that seem to hold the same
    records: tuple[Any, ...]  # evidence about its sampler and its dataset


@dataclass
class Process:
    pid: int
    began: float
    rank: int = 0
    ranks: int = 1
    job: str = ""  # equal for the ranks of one job
    joins: bool = False
    replicates: bool | None = None  # it has a ``DistributedDataParallel``
    collectives: int = 0  # of the whole job, by its latest step
    # The main thread, and those in which an optimizer has stepped.
    threads: set[int | None] = field(default_factory=lambda: {threading.main_thread().ident})
    updated: float = 0  # when one last did
    stepped_on: dict[str, SteppedOn] = field(default_factory=dict)  # by field
    finished: bool = False  # it wrote its ledgers for the last time

    @property
    def name(self) -> str:
        """The pid is not enough: it stays the same through an ``exec``, and is used again."""
        return f"{self.pid}_{self.began:.6f}"


@dataclass(eq=False)
class Ledger:
    process: Process
    number: int
    about: Description
    log: Log
    begun: int = 0  # epochs
    epochs: list[EpochRecord] = field(default_factory=list)
    records: dict[tuple[type, str | None], list[Any]] = field(default_factory=dict)
    growth: dict[int, Growth] = field(default_factory=dict)  # the latest of each worker
    served: int = 0  # samples
    latest: deque[Shapes] = field(default_factory=lambda: deque(maxlen=LATEST))
    searched: int = 0  # samples, for as long as each ``NotFinite`` could be kept
    lost_some: bool = False  # of those
    not_finite: dict[str, int] = field(default_factory=dict)  # fields, and the steps since then
    thread: int = 0  # that last asked for a batch
    answered: float = 0  # when it last gave a batch, or its end
    ours: float = 0  # seconds that we added to its waits
    others: float = 0  # seconds of its steps, in which the loop waited for other loaders
    was_asked: bool = False  # for a batch. Frameworks also start epochs that they never use.
    trains: bool = False
    judged: set[int] = field(default_factory=set)  # the loaders that had trained just before it ran
    looks: int = 0  # at the loop, in a job of several ranks
    together: int = 0  # of them, those that found it in a collective or a backward pass

    @property
    def is_read_ahead(self) -> bool:
        """By another thread than the loop's, whose own wait we then cannot see."""
        return self.thread not in self.process.threads

    def begin(self) -> EpochRecord:
        """Samples are marked until enough epochs can be compared. A peek at a batch is no epoch."""
        examined = [epoch for epoch in self.epochs if epoch.examined and epoch.steps]
        good = [
            e
            for e in examined
            if (e.optimizers and (e.steps > 1 or e.ended) if self.trains else e.ended)
        ]
        enough = len(good) >= (COMPARED_IN_TRAINING if self.trains else 2)
        wanted = not enough and len(examined) < MAX_EXAMINED and self.begun < MAX_EPOCHS
        chooses = wanted and not any(epoch.chooses and epoch.ended for epoch in good)
        epoch = EpochRecord("counted", self.begun, examined=wanted, chooses=chooses)
        self.begun, epoch.began = self.begun + 1, perf_counter()
        if self.begun <= MAX_EPOCHS:
            self.epochs.append(epoch)
        return epoch

    def add(self, seen: Seen, worker: int) -> None:
        self.served += seen.size
        self.latest.append(Shapes(seen.size, seen.shapes))
        for record in seen.records:
            if type(record) is Growth:
                self.growth[worker] = record
                continue
            name = record.field if type(record) is NotFinite else None
            if name is not None and len(self.not_finite) < MAX_NOT_FINITE:
                self.not_finite.setdefault(name, 0)
            kind = type(record), name if name in self.not_finite else None
            kept = self.records.setdefault(kind, [])
            if len(kept) < MAX_RECORDS:
                kept.append(record)
            elif name is not None:
                self.lost_some = True
        if not self.lost_some:
            self.searched = self.served
