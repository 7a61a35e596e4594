"""All that one process keeps about one loader. It stays small, however long the run is."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from loaderlab.diagnosis.evidence import Draw, Settings
from loaderlab.diagnosis.looking.values import Key
from loaderlab.diagnosis.topics.contents import NotFinite
from loaderlab.tracing.log import Log
from loaderlab.watching.recording.marks import Layout, scatter, text_print

MAX_EPOCHS = 200  # whose steps are counted
MAX_EXAMINED = 8  # epochs whose samples are marked. Two good ones are enough.
HEAD, HEAD_BATCHES = 4096, 8  # an epoch's first samples are all kept, up to both of these
SHARE = 1024  # samples of the rest, for each field
MAX_SHARED = 2_000_000  # samples from which a loader's share is chosen
MAX_REPEATS = 4  # of one value in a share
MAX_NOT_FINITE = 1000  # samples
MAX_UNREAD = 8  # parts that are named as unread; one is enough to say so
LATEST = 32  # batches whose shapes are kept: enough to show which of them vary

Marked = tuple[Key | None, Layout, tuple[int, ...], int]  # a key, a mark, and the worker


class Share:
    """For each field, the samples with the smallest fingerprints in it.

    So a sample that two ranks or two splits have in common is kept by both or by neither, whatever
    their order is, and even if its other fields are augmented.

    >>> one, other = Share(), Share()
    >>> for key in range(50_000):
    ...     one.add((key, (), (), 0))
    ...     other.add((49_999 - key, (), (), 0))
    >>> len(one.samples()), set(one.samples()) == set(other.samples())
    (1024, True)
    """

    def __init__(self) -> None:
        self._limits: dict[str, int] = {}
        self._chosen: dict[str, list[tuple[int, Marked]]] = {}

    def add(self, sample: Marked) -> None:
        key, layout, prints, _ = sample
        if key is not None:
            self._offer("key", scatter(key) if isinstance(key, int) else text_print(key), sample)
        for (name, _), mark in zip(layout, prints, strict=True):
            self._offer(name, mark, sample)

    def _offer(self, name: str, mark: int, sample: Marked) -> None:
        if mark <= self._limits.get(name, mark) and (
            name in self._chosen or len(self._chosen) < 32
        ):
            (chosen := self._chosen.setdefault(name, [])).append((mark, sample))
            if len(chosen) > 2 * SHARE:
                self._thin(name)

    def _thin(self, name: str) -> None:
        repeats, kept = Counter[int](), []
        for entry in sorted(self._chosen[name], key=lambda entry: entry[0]):
            repeats[entry[0]] += 1
            if repeats[entry[0]] <= MAX_REPEATS:
                kept.append(entry)
        self._chosen[name] = kept[:SHARE]
        if len(kept) > SHARE:
            self._limits[name] = kept[SHARE - 1][0]

    def samples(self) -> list[Marked]:
        for name in self._chosen:
            self._thin(name)
        return list({id(s): s for chosen in self._chosen.values() for _, s in chosen}.values())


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
    head: list[list[Marked]] = field(default_factory=list)
    in_head: int = 0
    share: Share | None = None
    draws: list[Draw] = field(default_factory=list)
    collated: list[int] = field(default_factory=list)  # fingerprints of the first batches

    @property
    def head_is_full(self) -> bool:
        return self.in_head >= HEAD and len(self.head) >= HEAD_BATCHES

    def add(self, batch: list[Marked]) -> None:
        if not self.head_is_full:
            self.head.append(batch)
            self.in_head += len(batch)
        elif not self.chooses:
            return
        else:
            earlier = [] if self.share else self.head
            self.share = self.share or Share()
            for sample in (sample for samples in (*earlier, batch) for sample in samples):
                self.share.add(sample)
        self.marked += len(batch)


class Batch(NamedTuple):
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
    cuda: bool = False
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
    contents: list[Any] = field(default_factory=list)  # of ``topics.contents``
    served: int = 0  # samples
    latest: deque[Batch] = field(default_factory=lambda: deque(maxlen=LATEST))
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
            self.contents += [record] * (len(self.contents) < 2 * MAX_NOT_FINITE)
        elif self.not_finite < MAX_NOT_FINITE:
            self.not_finite += len(record.keys) or 1
            self.contents.append(record)
