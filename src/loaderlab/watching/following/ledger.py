"""All that one process keeps about one loader. It stays small, however long the run is."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from loaderlab.findings.growth import Growth
from loaderlab.findings.values import NotFinite
from loaderlab.recording.evidence import Draw, Settings
from loaderlab.recording.rows import Table
from loaderlab.tracing.log import Log

MAX_EPOCHS = 200  # whose steps are counted
MAX_EXAMINED = 8  # epochs whose samples are marked. Two good ones are enough.
HEAD, HEAD_BATCHES = 4096, 8  # an epoch's first samples are all kept, up to both of these
SHARE = 1024  # samples of the rest, for each field
PILE = 16 * SHARE  # are gathered before they are thinned, which is quicker for many
MAX_SHARED = 2_000_000  # samples from which a loader's share is chosen
MAX_NOT_FINITE = 1000  # samples
MAX_CONTENTS = 2000  # other records about batches
MAX_UNREAD = 8  # parts that are named as unread; one is enough to say so
LATEST = 32  # batches whose shapes are kept: enough to show which of them vary


@dataclass(eq=False)
class EpochRecord:
    number: int
    examined: bool
    chooses: bool  # a share
    steps: int = 0
    samples: int = 0
    marked: int = 0
    skipped: int = 0  # batches that the loop can have done nothing with
    ended: bool = False  # it was not left early
    workers: set[int] = field(default_factory=set)  # that gave a batch
    optimizers: set[int] = field(default_factory=set)  # that stepped on its batches
    head: Table = field(default_factory=Table)
    batches: list[tuple[int, int]] = field(default_factory=list)  # of it: each size and worker
    rest: Table = field(default_factory=Table)  # from which the share is chosen
    thinned: int = 0  # its length after that was last done
    draws: list[Draw] = field(default_factory=list)
    collated: list[int] = field(default_factory=list)  # fingerprints of the first batches

    @property
    def head_is_full(self) -> bool:
        return len(self.head.keys) >= HEAD and len(self.batches) >= HEAD_BATCHES

    def add(self, batch: Table, worker: int) -> None:
        if not self.head_is_full:
            self.head.extend(batch)
            self.batches.append((len(batch.keys), worker))
        elif not self.chooses:
            return
        else:
            self.rest.extend(batch)
            self.thin(PILE)
        self.marked += len(batch.keys)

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
    shapes: dict[str, tuple[int, ...]]  # of its first tensors and arrays, by path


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
    records: set[Any] = field(default_factory=set)
    contents: list[Any] = field(default_factory=list)  # what ``judge.examine`` gave
    growth: dict[int, Growth] = field(default_factory=dict)  # the latest of each worker
    served: int = 0  # samples
    latest: deque[Shapes] = field(default_factory=lambda: deque(maxlen=LATEST))
    unread: set[str] = field(default_factory=set)  # parts of batches, each with the reason
    unmarked: set[str] = field(default_factory=set)  # the same of samples
    not_finite: int = 0
    served_until_full: int = 0  # when the last ``NotFinite`` could be kept
    trains: bool = False
    judged: set[int] = field(default_factory=set)  # the loaders that had trained just before it ran
    looks: int = 0  # at the loop, in a job of several ranks
    together: int = 0  # of them, those that found it in a collective or a backward pass

    def begin(self) -> EpochRecord:
        """Samples are marked until two epochs can be compared. A peek at a batch is no epoch."""
        examined = [epoch for epoch in self.epochs if epoch.examined and epoch.steps]
        good = [e for e in examined if (e.optimizers if self.trains else e.ended)]
        wanted = len(good) < 2 and len(examined) < MAX_EXAMINED and self.begun < MAX_EPOCHS
        chooses = wanted and not any(epoch.chooses and epoch.ended for epoch in good)
        epoch = EpochRecord(self.begun, wanted, chooses)
        self.begun += 1
        if self.begun <= MAX_EPOCHS:
            self.epochs.append(epoch)
        return epoch

    def add_contents(self, record: Any) -> None:
        if not isinstance(record, NotFinite):
            self.contents += [record] * (len(self.contents) < MAX_CONTENTS)
        elif self.not_finite < MAX_NOT_FINITE:
            self.not_finite += len(record.keys) or 1
            self.contents.append(record)
