"""What the probes saw. Records state facts; the checks decide what they mean."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from loaderlab.diagnosis.values import Key, Prints

Record = TypeVar("Record")
Sign = Literal["worker info", "lock", "shuffle"]
Stage = Literal["start", "sampler", "sample", "collate"]


@dataclass(frozen=True)
class Settings:
    """The loader's arguments, and the caller's."""

    stream: bool
    workers: int
    start_method: str
    persistent: bool
    in_order: bool
    has_before_epoch: bool
    has_label: bool
    has_init: bool

    @property
    def forks(self) -> bool:
        return self.workers > 0 and self.start_method == "fork"


# The life of a probe


@dataclass(frozen=True)
class Busy:
    """Process ``pid`` has entered the user's code, or left it when ``stage`` is None."""

    pid: int
    stage: Stage | None
    keys: tuple[Key, ...] = ()
    first: bool = False  # its first read, which may include one-off set-up


@dataclass(frozen=True)
class Exited:
    pid: int
    status: int  # negative for a signal


@dataclass(frozen=True)
class Finished:
    error: str = ""


@dataclass(frozen=True)
class Misuse:
    """``before_epoch`` or ``label`` raised."""

    message: str


@dataclass(frozen=True)
class Unchecked:
    """Something that the report cannot vouch for."""

    what: str
    why: str


@dataclass(frozen=True)
class Crashed(Unchecked):
    """A probe failed, or was refused something, through no fault of the loader."""


@dataclass(frozen=True)
class Declined:
    """The loader cannot be read without the caller losing something. No probe may go on."""

    why: str


@dataclass(frozen=True)
class Protected:
    """The caller has these files open for writing, and the copy can only read them."""

    files: list[Key]


@dataclass(frozen=True)
class CutOff:
    """A read had to be killed."""

    writing: tuple[str, ...]  # the files that the probe had open for writing


@dataclass(frozen=True)
class Died:
    doing: Busy
    status: int


@dataclass(frozen=True)
class Stalled:
    doing: Busy
    seconds: float


# Samplers


@dataclass(frozen=True)
class Size:
    samples: int | None  # len(dataset)


@dataclass(frozen=True)
class Order:
    """One epoch of the sampler."""

    keys: tuple[Key, ...]
    batch_sizes: tuple[int, ...]
    complete: bool
    promised: tuple[int, ...]  # len(loader), before and after
    left_behind: str  # a variable that still held unserved keys when the sampler stopped


@dataclass(frozen=True)
class SomeKeys:
    """Keys for the other probes to read. Pickled, since they may be any object."""

    pickled: bytes


@dataclass(frozen=True)
class SamplerFacts:
    path: str
    shuffler: str  # path of the sampler that shuffles, if one does
    can_set_epoch: str  # path of a sampler that has ``set_epoch``
    custom: bool  # the user's own code decides which keys are served
    own_batches: bool  # and how they are grouped
    informed: bool  # it holds a table, such as labels, that may guide its choice
    selective: bool  # its settings ask for part of the dataset
    built_for: int | None  # the length of another dataset that it was given


@dataclass(frozen=True)
class Ranks:
    path: str
    ranks: int
    served: int
    repeated: tuple[Key, ...]


@dataclass(frozen=True)
class Weights:
    path: str
    count: int
    direct: bool  # nothing translates its keys on the way to the dataset
    draws_all_once: bool


@dataclass(frozen=True)
class Classes:
    """The weight of each sample read, and its value in every field that could be its class."""

    path: str
    keys: tuple[int, ...]
    weights: tuple[float, ...]
    columns: dict[str, tuple[Key, ...]]


# Epochs in the loader's own configuration


@dataclass(frozen=True)
class Read:
    """One batch's samples. ``contents`` is kept for streams only."""

    epoch: int
    worker: int
    keys: tuple[Key, ...]
    seconds: tuple[float, ...]
    first: bool
    contents: tuple[Prints, ...]


@dataclass(frozen=True)
class Collated:
    """A worker has examined a batch."""


@dataclass(frozen=True)
class StreamEnded:
    epoch: int
    worker: int


@dataclass(frozen=True)
class EpochEnded:
    epoch: int
    complete: bool


@dataclass(frozen=True)
class Raised:
    stage: Stage
    keys: tuple[Key, ...]
    error: str
    epoch: int = 0
    field: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Draw:
    """A generator moved, from one state to another, during a read or a collation."""

    epoch: int
    worker: int
    stage: Stage
    generator: str
    before: int | None  # None: it was made during the call
    after: int
    kind: str  # the generator's class


@dataclass(frozen=True)
class Habit:
    """How a generator behaves when the same call is repeated."""

    stage: Stage
    generator: str
    seeding: Literal["never", "by sample", "constant"]
    matters: bool


@dataclass(frozen=True)
class Noticed:
    """Reading asked which worker it is in, took a lock that spans processes, or can shuffle."""

    what: Sign


@dataclass(frozen=True)
class FileMoved:
    worker: int
    descriptor: int
    path: str
    file: str


@dataclass(frozen=True)
class Overwritten:
    """A sample or a batch changed after it had been handed out."""

    what: Literal["sample", "batch"]
    key: Key
    field: str
    holder: str


@dataclass(frozen=True)
class Field:
    """Something about one field of a batch."""

    trait: Literal["float64", "transposed", "oversized", "unpinned", "unsendable"]
    path: str
    detail: str = ""


# One process on its own


@dataclass(frozen=True)
class Unpicklable:
    path: str
    error: str
    interactive: bool = False  # it pickles, but a new process cannot import it


@dataclass(frozen=True)
class Stored:
    """A piece of the dataset's state that changed while samples were read."""

    path: str
    kind: Literal["array", "container", "scalar", "memo"]
    sizes: tuple[int, ...]  # at the start, half way, after one pass, after further passes
    changed: tuple[bool, ...]  # in the first half, in the second, in further passes
    shared: bool
    blank: bool  # it began empty, or filled with one value
    holds_data: bool  # as opposed to open files


@dataclass(frozen=True)
class Reread:
    """The same samples, read twice from the same random state."""

    keys: tuple[Key, ...]
    first: tuple[Prints, ...]
    again: tuple[Prints, ...]
    written_through: bool  # the objects from the first pass changed too
    saw_everything: bool


@dataclass(frozen=True)
class Update:
    """What an update between epochs changed in private memory."""

    call: str
    paths: tuple[str, ...]


@dataclass(frozen=True)
class Crowd:
    """A container of many Python objects that reading depends on."""

    path: str
    items: int
    nbytes: int


@dataclass(frozen=True)
class Rows:
    """Samples are views of rows of this array, and are fetched one by one."""

    path: str
    batch_size: int


@dataclass(frozen=True)
class WholeStream:
    """The stream as a single process sees it."""

    contents: tuple[Prints, ...]
    complete: bool


class Evidence:
    """Every record, by type."""

    def __init__(self, settings: Settings, records: Iterable[Any] = ()) -> None:
        self.settings = settings
        self.workers_run = settings.workers  # none, where there is no fork
        self._records: defaultdict[type, list[Any]] = defaultdict(list)
        self.add(records)

    def add(self, records: Iterable[Any]) -> None:
        for record in records:
            self._records[type(record)].append(record)

    def all(self, kind: type[Record]) -> list[Record]:
        return self._records[kind]

    def first(self, kind: type[Record]) -> Record | None:
        return next(iter(self.all(kind)), None)

    @property
    def size(self) -> int | None:
        size = self.first(Size)
        return size.samples if size else None
