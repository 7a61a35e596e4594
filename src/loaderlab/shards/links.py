"""Work out which bytes each name in an archive stands for, as unpacking it would."""

import posixpath
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePosixPath

import numpy as np

from loaderlab.shards.headers import BadShard
from loaderlab.shards.members import HardLink, Kind, Members, Numbers

MAX_LINKS = 40  # in one chain, as on Linux
NO_DATA = -1


class Links:
    """``round_ends`` is given if repeated names are kept apart. Otherwise the last one counts."""

    def __init__(self, members: Members, round_ends: Sequence[int] = ()) -> None:
        self._members = members
        self._round_ends = round_ends
        # A row with data, the path that a link points to, or NO_DATA for a folder or a device.
        self._entries: dict[int, int | str] = {}
        for row, other in members.others.items():
            if isinstance(other, HardLink):
                # A hard link keeps its target's present bytes, even if that name is appended again.
                rows = members.rows_of(other.target)
                earlier = bisect_left(rows, row)
                self._entries[row] = self._entry(rows[earlier - 1]) if earlier else other.target
            elif other is not Kind.SPARSE:
                self._entries[row] = NO_DATA if other is Kind.NO_DATA else other

    def data_rows(self, rows: Numbers) -> Numbers:
        """Where each row's data is. NO_DATA stands for a folder, a device or a link to one."""
        if not self._members.others:
            return rows
        found = rows.copy()
        for at in np.flatnonzero(np.isin(rows, list(self._members.others))):
            found[at] = self._data_row(int(rows[at]))
        return found

    def _entry(self, row: int) -> int | str:
        return self._entries.get(row, row)

    def _data_row(self, row: int) -> int:
        entry = self._entry(row)
        if isinstance(entry, str):
            entry = self._follow(row, entry)
        if self._members.others.get(entry) is Kind.SPARSE:
            raise BadShard(
                f"stores {self._members.name(row)!r} as a sparse file, in pieces. Pack it without "
                "--sparse (with bsdtar, add --no-read-sparse)."
            )
        return entry

    def _follow(self, row: int, target: str) -> int:
        """Go one component at a time, because a folder on the way can be a link too."""
        name = self._members.name(row)
        here, ahead, followed, entry = ".", PurePosixPath(target).parts, 1, None
        while ahead:
            here, ahead = posixpath.normpath(posixpath.join(here, ahead[0])), ahead[1:]
            if isinstance(entry := self._look_up(here, row), str):
                here, ahead, followed = ".", PurePosixPath(entry).parts + ahead, followed + 1
            if followed > MAX_LINKS:
                raise BadShard(f"has a link {name!r} in a loop, or in a chain over {MAX_LINKS}.")
        if isinstance(entry, int):
            return entry
        if here in self._folders:
            return NO_DATA
        raise BadShard(
            f"has a link {name!r} to {here!r}, which is not in the archive. "
            "Pack it with 'tar --dereference'."
        )

    def _look_up(self, name: str, link: int) -> int | str | None:
        """What ``name`` means for the link in row ``link``. None if it is not in the archive."""
        rows = self._members.rows_of(name)
        if len(rows) < 2 or not self._round_ends:
            return self._entry(rows[-1]) if rows else None
        links = self._members.rows_of(self._members.name(link))
        if len(links) == len(rows):  # each copy of the link was written with its own target
            return self._entry(rows[bisect_left(links, link)])
        end = self._round_ends[bisect_right(self._round_ends, link)]
        return self._entry(rows[max(bisect_left(rows, end) - 1, 0)])

    @cached_property
    def _folders(self) -> set[str]:
        """An archive need not have entries for the folders that its files are in."""
        found = {"."}
        for name in map(self._members.key, range(len(self._members))):
            while (name := posixpath.dirname(name)) and name not in found:
                found.add(name)
        return found
