"""The life of a probe, as its journal tells it."""

from dataclasses import dataclass
from typing import Literal

from loaderlab.diagnosis.looking.values import Key

Stage = Literal["start", "sampler", "sample", "collate"]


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
class Declined:
    """The loader cannot be read without the caller losing something. No probe may go on."""

    why: str
    collective: bool = False  # it needs the other ranks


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


@dataclass(frozen=True)
class Unchecked:
    """Something that the report cannot vouch for."""

    what: str
    why: str


@dataclass(frozen=True)
class Crashed(Unchecked):
    """A probe failed, or was refused something, through no fault of the loader."""


@dataclass(frozen=True)
class Misuse:
    """The factory, ``before_epoch`` or ``label`` raised."""

    message: str


@dataclass(frozen=True)
class Assumed(Unchecked):
    """Something that went unchecked because the call did not ask for it."""
