"""The store of records, and the records that several topics read. A record states a fact."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from loaderlab.inspecting.values import Key
from loaderlab.recording.listener import Sign
from loaderlab.recording.passes import Draw, Pass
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
    positions: bool = False  # its samples count from 0, and ``collate_fn`` fetches the data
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
    """The samples that a copy has read for one batch, and the time that each took."""

    worker: int
    keys: tuple[Key, ...]  # for a stream, positions within the worker
    seconds: tuple[float, ...]
    first: bool = False  # of an epoch


@dataclass(frozen=True)
class Raised:
    stage: Stage
    keys: tuple[Key, ...]
    error: str
    field: str = ""
    detail: str = ""
    cause: str = ""  # of a failed collation, in one word
    file: str = ""  # the last that the read opened
    handle: str = ""  # the path of something open, which the dataset had before workers began


@dataclass(frozen=True)
class Unread:
    """A part that only its own code could read, with the reason."""

    of: Literal["batch", "sample"]
    part: str


@dataclass(frozen=True)
class Operation:
    """Reading asked which worker it is in, took a lock that spans processes, or can shuffle."""

    what: Sign


@dataclass(frozen=True)
class Offered:
    """A method that a training loop may call: ``set_epoch``, ``state_dict``, or one that seeds."""

    what: Literal["epoch", "state", "seed"]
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
            kind = Pass if isinstance(record, Pass) else type(record)
            self._records[kind].append(_with_names_as_text(record))

    def all(self, kind: type[Record]) -> list[Record]:
        return self._records[kind]

    def first(self, kind: type[Record]) -> Record | None:
        return next(iter(self.all(kind)), None)

    @property
    def size(self) -> int | None:
        size = self.first(Size)
        return size.samples if size else None

    def offered(self, what: Literal["epoch", "state", "seed"]) -> list[str]:
        return [one.path for one in self.all(Offered) if one.what == what]

    def passes(self, name: str = "served") -> list[Pass]:
        """One for each epoch. Of an epoch that was tried again, the later."""
        return list({one.epoch: one for one in self.all(Pass) if one.name == name}.values())

    @property
    def reads(self) -> list[Pass]:
        """The epochs of the DataLoader itself, which a wrapper may serve in another form."""
        return self.passes("read") or self.passes()

    @property
    def draws(self) -> list[Draw]:
        return [draw._replace(epoch=one.epoch) for one in self.reads for draw in one.draws]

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
