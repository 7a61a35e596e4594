"""A ``Row`` is enough of a sample to know it again in another epoch, rank or split.

Its fields are the sample's own, and those that tell where it came from. The second kind stays the
same when the sample is augmented. While a loader runs, rows are kept in columns, as a ``Table``.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from loaderlab.inspecting.values import Key
from loaderlab.recording.fingerprints import (
    ABSENT,
    KIND,
    LENGTH,
    NUMBER,
    POOR,
    RICH,
    WORD,
    Marks,
    Prints,
    fingerprints,
    marks_of,
    number_in,
)

FILE, STORED, SLOT = "file:", "stored:", "slot:"  # what a field of the second kind begins with
MAX_COLUMNS = 256  # of a table. Samples that hold a list of boxes, say, have ever new fields.
MAX_REPEATS = 4  # of one value in a share


class Row(NamedTuple):
    key: Key | None
    prints: Prints
    bulk: dict[str, bool]  # fields beyond a number or a name; True if too varied to recur by chance
    classes: dict[str, Key]  # the values that could be its class
    lengths: tuple[str, ...] = ()  # those of ``classes`` that equal the length of another field


def kind_of(field: str) -> str:
    return next((kind for kind in (FILE, STORED, SLOT) if field.startswith(kind)), "")


@dataclass
class Table:
    """For each field, the fingerprint of each sample, or ``ABSENT``."""

    keys: list[Key | None] = field(default_factory=list)
    columns: dict[str, Marks] = field(default_factory=dict)

    def put(self, name: str, positions: Sequence[int], marks: Marks) -> None:
        if len(marks) == len(self.keys):
            self.columns[name] = marks
        elif name in self.columns or len(self.columns) < MAX_COLUMNS:
            column = self.columns.setdefault(name, self._absent())
            for position, mark in zip(positions, marks, strict=True):
                column[position] = mark

    def extend(self, other: "Table") -> None:
        for name in other.columns:
            if name not in self.columns and len(self.columns) < MAX_COLUMNS:
                self.columns[name] = self._absent()
        for name, column in self.columns.items():
            column += other.columns.get(name) or other._absent()
        self.keys += other.keys

    def _absent(self) -> Marks:
        return marks_of([ABSENT]) * len(self.keys)

    def share(self, count: int) -> list[int]:
        """For each field, the positions of the ``count`` samples with the smallest fingerprints.

        So a sample that two ranks or two splits have in common is chosen by both or by neither,
        whatever their order is, and even if its other fields are augmented.

        >>> up, down = Table([*range(500)]), Table([*range(499, -1, -1)])
        >>> {up.keys[i] for i in up.share(9)} == {down.keys[i] for i in down.share(9)}
        True
        """
        chosen, keys = np.zeros(len(self.keys), bool), np.array(self.keys)
        by_key = (
            []
            if None in self.keys
            else [fingerprints(keys if keys.dtype.kind == "i" else self.keys)]
        )
        for column in (*self.columns.values(), *by_key):
            marks = np.array(column, np.uint64)
            marks = marks[order := np.argsort(marks)]
            wanted = marks != ABSENT
            wanted[MAX_REPEATS:] &= marks[MAX_REPEATS:] != marks[:-MAX_REPEATS]
            chosen[order[wanted][:count]] = True
        return list(np.flatnonzero(chosen).tolist())

    def take(self, positions: Sequence[int]) -> "Table":
        columns = {
            name: marks_of([one[i] for i in positions]) for name, one in self.columns.items()
        }
        return Table([self.keys[i] for i in positions], columns)

    def rows(self) -> list[Row]:
        rows = []
        for position, key in enumerate(self.keys):
            marks, bulk, classes, lengths = {}, {}, dict[str, Key](), []
            for name, column in self.columns.items():
                if (kind := (mark := column[position]) & KIND) == LENGTH:
                    lengths.append(name)
                    kind, mark = NUMBER, mark - LENGTH + NUMBER
                if kind >= POOR:
                    bulk[name] = kind == RICH
                elif kind in (NUMBER, WORD) and not kind_of(name):
                    classes[name] = number_in(mark) if kind == NUMBER else f"{mark:x}"
                if kind != ABSENT:
                    marks[name] = mark
            rows.append(Row(key, marks, bulk, classes, tuple(lengths)))
        return rows
