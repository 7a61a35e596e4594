"""A finding: one thing that is wrong with a loader, or may be."""

from dataclasses import dataclass, field
from typing import Literal

from loaderlab.diagnosis.looking.values import Key
from loaderlab.lesson_links import LESSONS
from loaderlab.text import printable

Level = Literal["fault", "risk", "note"]
LEVELS: tuple[Level, ...] = ("fault", "risk", "note")


@dataclass(frozen=True)
class Finding:
    """A fault is wrong whatever was meant. A risk may be meant, or harmless. A note is advice.

    >>> Finding("straggler", "note", "dataset[0]", "It is slow.", "# Make it faster.").lesson
    '04_workers_and_seeds'
    """

    code: str
    level: Level
    where: str
    evidence: str
    fix: str  # Python, with its explanation in comments
    lesson: str = field(init=False)

    def __post_init__(self) -> None:
        vars(self).update(
            where=printable(self.where),
            evidence=printable(self.evidence),
            fix=printable(self.fix, keep="\n"),
            lesson=LESSONS[self.code],
        )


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
