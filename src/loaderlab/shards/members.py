"""A table of an archive's members: a row for each, in archive order, and an array for each column.

An object for each member, or a dict of all names, would take hundreds of bytes a row. So equal
names are found by sorting their hashes.
"""

import io
import posixpath
import tarfile
from array import array
from collections.abc import Iterable
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from loaderlab.shards.plain import Member

Numbers = NDArray[np.integer[Any]]


class Kind(Enum):
    NO_DATA = auto()  # a folder or a device
    SPARSE = auto()


class HardLink(NamedTuple):
    target: str


def split_name(name: str, later_dots: int = 0) -> tuple[str, str]:
    """A member's key and suffix, cut at the first dot of its last component.

    The cut moves on by up to ``later_dots``; -1 is as far as it can. A name that is not part of a
    sample has no suffix.

    >>> split_name("v1.2/0007.depth.PNG")
    ('v1.2/0007', '.depth.PNG')
    >>> split_name("cat.0.seg.png", 1), split_name("cat.0.seg.png", -1)
    (('cat.0', '.seg.png'), ('cat.0.seg', '.png'))
    >>> [split_name(name)[1] for name in ("README", "cats/._0007.jpg", "__MACOSX/0007.jpg")]
    ['', '', '']
    """
    base = name.rfind("/") + 1 if "/" in name else 0
    dot = name.find(".", base)
    if base < dot < len(name) - 1 and not (base and "/__MACOSX/" in f"/{name}"):
        while later_dots and (later := name.find(".", dot + 1, -1)) >= 0:
            dot, later_dots = later, later_dots - 1
        return name[:dot], name[dot:]
    return name, ""


class Members:
    def __init__(self, members: Iterable[Member], later_dots: int = 0) -> None:
        # The rows that are not ordinary files. A str is the path that a symbolic link points to.
        self.others: dict[int, Kind | HardLink | str] = {}
        # Keys are stored joined, and once for each run of rows that share one.
        text, text_ends, hashes = io.StringIO(), array("q", [0]), array("q")
        previous, run = None, -1
        offsets, sizes, runs, suffix_ids = array("q"), array("q"), array("I"), array("I")
        suffixes = {"": 0}
        for name, offset, size, header in members:
            if "/" in name or not name:
                name = posixpath.normpath(name)  # './a.jpg' is 'a.jpg'
            if header:
                self.others[len(runs)], size = _describe(name, header), 0
            key, suffix = split_name(name, later_dots)
            if key != previous:
                previous, run = key, run + 1
                text_ends.append(text_ends[-1] + text.write(key))
                hashes.append(hash(key))
            if suffix not in suffixes:
                suffixes[suffix] = len(suffixes)
            runs.append(run)
            suffix_ids.append(suffixes[suffix])
            offsets.append(offset)
            sizes.append(size)
        self._text, self._text_ends, self._runs = text.getvalue(), text_ends, runs
        text.close()
        self.suffixes = list(suffixes)
        self.suffix_ids = np.asarray(suffix_ids)  # positions in suffixes, so 0 if it has none
        self.offsets: Numbers = np.asarray(offsets)
        self.sizes: Numbers = np.asarray(sizes)
        self.key_ids = self._first_equal_runs(np.asarray(hashes))[np.asarray(runs)]
        self._repeated_rows: dict[str, list[int]] = {}

    def __len__(self) -> int:
        return len(self._runs)

    def key(self, row: int) -> str:
        return self._key_of_run(self._runs[row])

    def name(self, row: int) -> str:
        return self.key(row) + self.suffixes[int(self.suffix_ids[row])]

    def joined_keys(self, rows: Numbers) -> tuple[str, Numbers]:
        """The keys of these rows as one string, and the length of each."""
        runs = np.asarray(self._runs)[rows]
        text = io.StringIO()  # str.join would hold all the keys as objects at once
        text.writelines(map(self._key_of_run, runs.data))
        return text.getvalue(), np.diff(self._text_ends)[runs]

    def file_rows(self) -> Numbers:
        """The files and links, without the folders and devices."""
        no_data = [row for row, other in self.others.items() if other is Kind.NO_DATA]
        return np.delete(np.arange(len(self)), no_data)

    def rows_of(self, name: str) -> list[int]:
        if name in self._repeated_rows:
            return self._repeated_rows[name]
        hashes, order = self._by_hash
        alike = order[hashes.searchsorted(hash(name)) : hashes.searchsorted(hash(name), "right")]
        rows = [row for row in alike.tolist() if self.name(row) == name]
        if len(rows) > 8:  # or many links to a much repeated name would take quadratic time
            self._repeated_rows[name] = rows
        return rows

    def _key_of_run(self, run: int) -> str:
        return self._text[self._text_ends[run] : self._text_ends[run + 1]]

    def _first_equal_runs(self, hashes: Numbers) -> Numbers:
        firsts = first_equal(hashes)
        colliding: dict[str, int] = {}  # different keys can have one hash
        for run in np.flatnonzero(firsts != np.arange(len(firsts))).data:
            if (key := self._key_of_run(run)) != self._key_of_run(firsts.item(run)):
                firsts[run] = colliding.setdefault(key, run)
        return firsts

    @cached_property
    def _by_hash(self) -> tuple[Numbers, Numbers]:
        """Only an archive with links needs this."""
        hashes = np.fromiter(map(hash, map(self.name, range(len(self)))), np.int64, len(self))
        order = np.argsort(hashes, kind="stable")
        return hashes[order], order


def first_equal(numbers: Numbers) -> Numbers:
    """For each number, the position where it first occurs.

    >>> first_equal(np.array([7, 3, 7, 7, 5, 3])).tolist()
    [0, 1, 0, 0, 4, 1]
    """
    order = np.argsort(numbers, kind="stable")
    work = numbers[order]  # sorted now, and used again for the result, to save memory
    work[order] = order[work.searchsorted(work)]
    return work


def _describe(name: str, header: tarfile.TarInfo) -> Kind | HardLink | str:
    if header.issym():
        return posixpath.join(posixpath.dirname(name), header.linkname)
    if header.islnk():
        return HardLink(posixpath.normpath(header.linkname))
    return Kind.SPARSE if header.isreg() else Kind.NO_DATA
