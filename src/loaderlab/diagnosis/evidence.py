"""The store of records, and the records that several topics read. A record states a fact."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from loaderlab.diagnosis.looking.values import Key, Prints
from loaderlab.diagnosis.looking.watching import Sign
from loaderlab.diagnosis.sandbox.records import Stage

Record = TypeVar("Record")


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


@dataclass(frozen=True)
class Collated:
    """A worker has examined a batch."""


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
class Noticed:
    """Reading asked which worker it is in, took a lock that spans processes, or can shuffle."""

    what: Sign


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
