"""One tar file: its index, saved or scanned, and its descriptor while it has one."""

import os
import stat
import warnings
import weakref
from collections import deque
from contextlib import closing, suppress
from pathlib import Path
from struct import calcsize, unpack_from
from typing import Any

from loaderlab.shards import saved
from loaderlab.shards.files import (
    OpenFile,
    Stamp,
    open_file_budget,
    pread,
    read_fully,
    settled_stamp,
    stamp_of,
)
from loaderlab.shards.grouping import GroupBy, later_dots
from loaderlab.shards.headers import BadShard, walk
from loaderlab.shards.index import Index, build_index
from loaderlab.shards.members import Members
from loaderlab.shards.progress import Progress
from loaderlab.shards.repeats import Repeats
from loaderlab.shards.sample import Sample
from loaderlab.text import printable

_ONE_READ = 32 * 1024  # up to here, one read and some slicing is quicker than a read a member

# Oldest first, over all datasets, since the limit on open files is the process's. Closing a shard
# keeps its index, so opening it again is one system call and a full shuffle cannot thrash.
_opened: deque["weakref.ref[Shard]"] = deque()


class Shard:
    def __init__(
        self,
        path: Path,
        encoding: str,
        index_dir: Path,
        progress: Progress,
        repeats: Repeats = None,
        group_by: GroupBy = None,
    ) -> None:
        self.path, self.name = path, printable(path)
        self._encoding = encoding
        self._repeats = repeats
        self._group_by = group_by
        # Options that form other samples have an index of their own.
        options = ["separate"] * (repeats == "separate")
        options += [str(group_by)] * bool(later_dots(group_by))
        self._place = saved.place_for(path, encoding, index_dir, *options)
        self._file: OpenFile | None = None
        self._adopt(*self._load_or_scan(progress))

    @property
    def index(self) -> Index:
        return self._known[0]

    def read(self, number: int) -> dict[str, Any]:
        """This shard's sample ``number``. It runs for every sample, so it calls few functions."""
        index, stamp, row_format, row_size = self._known
        file = self._file or self._open()
        descriptor = file.descriptor  # `file` keeps it open, even if the shard is closed meanwhile
        (
            key_start, middle, start, first_size, first_field, last_at, last_size, last_field,
            key_end, middle_end,
        ) = unpack_from(row_format, index.rows, number * row_size)  # fmt: skip
        names = index.field_names
        sample = Sample()
        sample["__key__"] = key = index.keys[key_start:key_end]

        span = last_at + last_size
        if span <= _ONE_READ and len(data := pread(descriptor, span, start)) == span:
            sample[names[first_field]] = data[:first_size]
            while middle < middle_end:
                at = index.offsets[middle] - start
                sample[names[index.fields[middle]]] = data[at : at + index.sizes[middle]]
                middle += 1
            sample[names[last_field]] = data[last_at:]
        else:
            extents = {first_field: (start, first_size)}  # a dict: the first may also be the last
            for member in range(middle, middle_end):
                extents[index.fields[member]] = index.offsets[member], index.sizes[member]
            extents[last_field] = start + last_at, last_size
            for field, (offset, size) in extents.items():
                sample[names[field]] = data = read_fully(descriptor, size, offset)
                if len(data) < size and stamp_of(os.fstat(descriptor)) == stamp:
                    raise OSError(f"{self.name} gave too few bytes for {key!r}. Is it truncated?")

        # Checked after reading, so that it vouches for the very bytes that were read.
        if stamp_of(os.fstat(descriptor)) != stamp:
            self._catch_up()
            return self.read(number)
        return sample

    def close(self) -> None:
        self._file = None

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker gets the index, and opens the file for itself."""
        return vars(self) | {"_file": None}

    def _adopt(self, index: Index, stamp: Stamp) -> None:
        # A read also takes the next row's first two columns, where its key and middle members end.
        row_format = index.row_format + index.row_format[1:3]
        # One attribute, so that a thread never gets one index with another's stamp.
        self._known = index, stamp, row_format, calcsize(index.row_format)

    def _open(self) -> OpenFile:
        budget = open_file_budget()
        with suppress(IndexError):  # another thread took the last one
            while len(_opened) >= budget:
                if oldest := _opened.popleft()():
                    oldest.close()
        file = self._file = OpenFile(self.path)
        _opened.append(weakref.ref(self))
        return file

    def _catch_up(self) -> None:
        """The file changed while in use. Go on only if every index still means the same sample."""
        self.close()
        old = self.index
        with closing(Progress(self.path.stat().st_size)) as progress:
            new, stamp = self._load_or_scan(progress)
        if not new.has_the_keys_of(old):
            raise RuntimeError(
                f"{self.name} changed while in use, and no longer holds the same samples in the "
                f"same order ({len(old):,} before, {len(new):,} now). Make a new TarDataset."
            )
        self._adopt(new, stamp)

    def _load_or_scan(self, progress: Progress) -> tuple[Index, Stamp]:
        if not stat.S_ISREG(self.path.stat().st_mode):  # opening a pipe would wait for ever
            raise ValueError(f"{self.name} is not a regular file, so it has no offsets to read at.")
        with self.path.open("rb") as file:
            stamp = settled_stamp(file.fileno())
            index = saved.load(self._place, stamp)
            if index is None:
                try:
                    found = walk(file, self._encoding, progress.reach)
                    members = Members(found, later_dots(self._group_by))
                    separate, by_file = self._repeats == "separate", self._group_by == "file"
                    index = build_index(members, separate, by_file)
                except BadShard as problem:
                    raise ValueError(f"{self.name} {problem}") from None
                if stamp_of(os.fstat(file.fileno())) != stamp:
                    raise RuntimeError(f"{self.name} changed during the scan. Is it being written?")
                self._save(index, stamp)
        progress.finish_shard(stamp[0])
        self._refuse_doubts(index)
        return index, stamp

    def _refuse_doubts(self, index: Index) -> None:
        """Every index comes this way: scanned, saved, or rebuilt under an open dataset."""
        if index.repeated and self._repeats is None:
            raise ValueError(f"{self.name} {index.repeated}")
        if index.ambiguous and self._group_by is None:
            raise ValueError(f"{self.name} {index.ambiguous}")
        if index.repeated and self._repeats == "warn":
            warnings.warn(f"{self.name} {index.repeated}", stacklevel=1)

    def _save(self, index: Index, stamp: Stamp) -> None:
        try:
            saved.save(index, stamp, self._place)
        except OSError as error:
            warnings.warn(
                f"Tar indexes cannot be saved in {printable(self._place.parent)} "
                f"({error.strerror}), so the next run will scan again. Pass an index_dir that you "
                "can write to.",
                stacklevel=1,  # the same line and text for every shard, so Python shows it once
            )
