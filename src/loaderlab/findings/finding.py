"""A finding, its code, and the marks by which ``judge`` knows the rules."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

from loaderlab.inspecting.values import Key
from loaderlab.recording.fields import Fields
from loaderlab.text import printable

Level = Literal["fault", "risk", "note"]
LEVELS: tuple[Level, ...] = ("fault", "risk", "note")
Function = TypeVar("Function", bound=Callable[..., Any])
STOPS, SPOILS, WEAKENS, SLOWS = range(4)  # what a cause does to a run, the gravest first


@dataclass(frozen=True)
class Finding:
    """A fault is wrong whatever was meant. A risk may be meant, or harmless. A note is advice."""

    code: str
    level: Level
    where: str
    evidence: str
    fix: str  # Python, with its explanation in comments
    lesson: str

    def __post_init__(self) -> None:
        vars(self).update(
            where=printable(self.where),
            evidence=printable(self.evidence),
            fix=printable(self.fix, keep="\n"),
        )


@dataclass(frozen=True)
class Code:
    """One kind of finding. Call it to make one."""

    name: str
    lesson: str
    harm: int
    only_in_training: bool = False  # validation is meant to be the same in every epoch

    def __post_init__(self) -> None:
        CODES[self.name] = self

    def __call__(self, level: Level, where: str, evidence: str, fix: str) -> Finding:
        return Finding(self.name, level, where, evidence, fix, self.lesson)


class Batch(NamedTuple):
    """What a ``look`` gets: the first batches, and a thinning share of the rest."""

    fields: Fields
    size: int
    weight: int  # the batches that it stands for


class Registry(list[Any]):
    def __call__(self, function: Function) -> Function:
        self.append(function)
        return function


CODES: dict[str, Code] = {}
rule = Registry()  # it takes the ``Evidence`` of one loader on one rank
rule_on_ranks = Registry()  # a list, with that of every rank
rule_on_splits = Registry()  # two such lists: the training loader's, and the validation loader's
look = Registry()  # it takes a ``Batch`` where that is built, and yields records for a rule


def place(keys: tuple[Key, ...], stream: bool, inside: str = "") -> str:
    """Where a sample is.

    >>> place((13,), False, "['image']"), place((4, 5), False), place((7,), True)
    ("dataset[13]['image']", 'one of dataset[4], dataset[5]', 'stream[7]')
    """
    names = [f"{'stream' if stream else 'dataset'}[{key}]" for key in keys[:8]]
    if len(keys) == 1:
        return names[0] + inside
    return f"one of {', '.join(names)}{', ...' if len(keys) > 8 else ''}"


def listed(keys: list[Key], most: int = 6) -> str:
    """
    >>> listed([1, 2, 3], most=2)
    '1, 2 and 1 more'
    """
    shown = ", ".join(map(str, keys[:most]))
    return shown if len(keys) <= most else f"{shown} and {len(keys) - most:,} more"
