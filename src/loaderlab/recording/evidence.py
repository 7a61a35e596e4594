"""The store of records, and the records that several topics read. A record states a fact."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from loaderlab.inspecting.values import Key
from loaderlab.recording.fingerprints import Prints
from loaderlab.recording.listener import Sign
from loaderlab.recording.rows import Pass
from loaderlab.sandbox.records import Stage
from loaderlab.text import printable

Record = TypeVar("Record")


@dataclass(frozen=True)
class Settings:
    """The loader's arguments, and the caller's."""

    stream: bool = False
    workers: int = 0
    batch_size: int | None = None
    drop_last: bool = False
    start_method: str = "fork"
    persistent: bool = False
    in_order: bool = True
    has_init: bool = False
    library: str = ""  # the package of the dataset's class
    loaders: int = 1  # the DataLoaders in what the loop iterates
    wrapped: bool = False  # by a subclass or a wrapper, which may change the batches
    has_before_epoch: bool = False
    has_label: bool = False
    has_factory: bool = False
    role: Literal["training", "validation", "unknown"] = "unknown"
    rank: int = 0
    ranks: int = 1
    watched: bool = False  # the records are of the real loop, and no experiment was made

    @property
    def forks(self) -> bool:
        return self.workers > 0 and self.start_method == "fork"


@dataclass(frozen=True)
class Size:
    samples: int | None  # len(dataset)


@dataclass(frozen=True)
class Read:
    """One batch's samples. ``contents`` is kept for streams only."""

    epoch: int
    worker: int
    keys: tuple[Key, ...]
    seconds: tuple[float, ...]
    first: bool
    contents: tuple[Prints, ...]
    members: tuple[Key, ...] = ()  # if a key stands for a whole batch, the keys in it


@dataclass(frozen=True)
class Collated:
    """A worker has examined a batch."""


@dataclass(frozen=True)
class EpochEnded:
    epoch: int
    complete: bool


@dataclass(frozen=True)
class Steps:
    """How far a real loop got in one epoch. These are kept for many epochs, and rows for two."""

    epoch: int
    steps: int
    samples: int
    ended: bool  # it was not left early
    workers: frozenset[int] = frozenset()  # that gave a batch


@dataclass(frozen=True)
class Raised:
    stage: Stage
    keys: tuple[Key, ...]
    error: str
    epoch: int = 0
    field: str = ""
    detail: str = ""
    file: str = ""  # the last that the read opened
    handle: str = ""  # the path of something open, which the dataset had before workers began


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
    reseeder: str = ""  # the path of a method by which its owner wants to be seeded
    keys: tuple[Key, ...] = ()  # what was read, if the call cannot be repeated to learn its seeding


@dataclass(frozen=True)
class Operation:
    """Reading asked which worker it is in, took a lock that spans processes, or can shuffle."""

    what: Sign


@dataclass(frozen=True)
class Offered:
    """A method that a training loop may call: ``set_epoch`` or ``state_dict``."""

    what: Literal["epoch", "state"]
    path: str


class Evidence:
    """Every record about one loader on one rank, by type."""

    def __init__(self, settings: Settings, records: Iterable[Any] = ()) -> None:
        self.settings = settings
        self.workers_run = settings.workers  # none, where there is no fork
        self._records: defaultdict[type, list[Any]] = defaultdict(list)
        self.add(records)

    def add(self, records: Iterable[Any]) -> None:
        for record in records:
            self._records[type(record)].append(_with_names_as_text(record))

    def all(self, kind: type[Record]) -> list[Record]:
        return self._records[kind]

    def first(self, kind: type[Record]) -> Record | None:
        return next(iter(self.all(kind)), None)

    @property
    def size(self) -> int | None:
        size = self.first(Size)
        return size.samples if size else None

    def offered(self, what: Literal["epoch", "state"]) -> list[str]:
        return [one.path for one in self.all(Offered) if one.what == what]

    def passes(self, name: str = "served") -> list[Pass]:
        return [one for one in self.all(Pass) if one.name == name]

    @property
    def everything(self) -> list[Any]:
        return [record for records in self._records.values() for record in records]


def _with_names_as_text(record: Any) -> Any:
    """A fix has several lines. Once a name is in it, nobody can tell whose line breaks they are.

    >>> _with_names_as_text(Offered("epoch", "dataset.a\\nb")).path
    'dataset.a\\\\nb'
    """
    stored = getattr(record, "__dict__", {}).items()
    odd = {name: printable(v) for name, v in stored if type(v) is str and not v.isprintable()}
    return replace(record, **odd) if odd else record


def by_role(gathered: list[Evidence]) -> tuple[list[Evidence], list[Evidence]]:
    """The training loader's evidence from each rank, and the validation loader's."""
    held = [evidence for evidence in gathered if evidence.settings.role == "validation"]
    return [evidence for evidence in gathered if evidence not in held], held
