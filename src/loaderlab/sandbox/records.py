"""The life of a probe, as its journal tells it."""

from dataclasses import dataclass
from typing import Literal

from loaderlab.inspecting.values import Key
from loaderlab.text import printable

Stage = Literal["start", "sampler", "sample", "collate"]
THE_REST = "the other samples"  # what goes unchecked when only part of an epoch is read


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
    """What the caller has open, and the copy cannot use as the caller does."""

    files: list[Key]  # it can only read these
    pipes: bool  # whether any pipe or socket was cut
    memory: bool  # whether any shared memory became read-only


@dataclass(frozen=True)
class CutOff:
    """A read had to be killed, or a stream was left in the middle."""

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

    def __post_init__(self) -> None:
        vars(self).update(what=printable(self.what), why=printable(self.why))


@dataclass(frozen=True)
class Crashed(Unchecked):
    """A probe failed, or was refused something, through no fault of the loader."""


@dataclass(frozen=True)
class Skipped(Unchecked):
    """A check that this loader needs was left out, so no report on it is "clean"."""


@dataclass(frozen=True)
class Refused(Unchecked):
    """A probe was kept from writing a file. What it recorded after that does not count."""


@dataclass(frozen=True)
class Misuse:
    """The factory, ``before_epoch`` or ``label`` raised."""

    message: str


@dataclass(frozen=True)
class Assumed(Unchecked):
    """Something that went unchecked because the call did not ask for it."""
