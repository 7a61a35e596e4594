"""Group a shard's members into samples, and keep their offsets in a few flat buffers.

A list of tuples would cost ten times the memory, and every forked worker would end up with its own
copy, because reading a Python object writes to its reference count. A buffer is one object.
"""

import re
import struct
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from operator import eq

import numpy as np

from loaderlab.shards import grouping
from loaderlab.shards.grouping import FieldSet
from loaderlab.shards.headers import BadShard
from loaderlab.shards.links import Links
from loaderlab.shards.members import Members, Numbers, first_equal
from loaderlab.shards.repeats import keep_last, repeated_names, split_into_rounds

_TYPE_CODES = {1: "B", 2: "H", 4: "I", 8: "Q"}  # by size in bytes


@dataclass(frozen=True, slots=True)
class Index:
    """A row for each sample, which describes its first and its last member in offset order.

    A random read spends much of its time waiting for memory. So all that most samples need lies
    together in one row, and only the members between those two are kept in arrays.
    """

    rows: bytes  # their columns are listed in build_index. One more row follows the last sample
    row_format: str  # for struct
    offsets: "array[int]"  # this and the next two have an entry for each middle member
    sizes: "array[int]"
    fields: "array[int]"  # positions in field_names
    keys: str  # all joined
    field_names: list[str]
    field_sets: list[FieldSet]  # the commonest two, which is enough to warn of a difference
    shared_fields: list[str]  # those that every sample has
    runs: int  # of neighbouring files with one key. wids counts each as a sample
    repeated: str  # this and the next are doubts that only the user can settle, or empty
    ambiguous: str

    def __len__(self) -> int:
        return len(self.rows) // struct.calcsize(self.row_format) - 1

    def has_the_keys_of(self, other: "Index") -> bool:
        return len(self) == len(other) and all(map(eq, self.each_key(), other.each_key()))

    def each_key(self) -> Iterator[str]:
        starts = (row[0] for row in struct.iter_unpack(self.row_format, self.rows))
        return (self.keys[start:end] for start, end in pairwise(starts))

    def describe(self, number: int) -> tuple[str, frozenset[str]]:
        """One sample's key and fields."""
        size = struct.calcsize(self.row_format)
        two_rows = self.rows[number * size : (number + 2) * size]
        row, after = struct.iter_unpack(self.row_format, two_rows)
        fields = row[4], *self.fields[row[1] : after[1]], row[7]
        return self.keys[row[0] : after[0]], frozenset(self.field_names[n] for n in fields)


def build_index(members: Members, separate: bool, by_file: bool) -> Index:
    """With ``separate``, a repeated name starts another sample. Without, its last member wins.

    With ``by_file``, each member is a sample of its own.
    """
    repeated = repeated_names(members)
    separate = separate and bool(repeated)
    rows, data_rows, samples = _choose(members, separate, by_file)
    runs, skipped = _survey(members, data_rows)
    field_names, fields = _fields(members, rows)
    in_field_order = _check_fields(members, rows, samples, fields, len(field_names))
    bounds = _starts(np.bincount(samples))

    # The del statements keep the peak low: each of these arrays takes 8 bytes a member.
    order = np.lexsort((members.sizes[data_rows], members.offsets[data_rows], samples))
    del samples
    first, last = bounds[:-1], bounds[1:] - 1
    key_rows = rows[order[first]]
    offsets, sizes = (
        _narrow(column[data_rows[order]]) for column in (members.offsets, members.sizes)
    )
    fields = _narrow(fields[order])
    del rows, data_rows, order
    keys, key_lengths = members.joined_keys(key_rows)
    middle = np.ones(len(offsets), bool)
    middle[first] = middle[last] = False
    row_format, packed = _pack(
        _starts(key_lengths),  # where its key begins
        _starts(np.maximum(last - first, 1) - 1),  # where its middle members begin
        *(column[first] for column in (offsets, sizes, fields)),
        _narrow(offsets[last] - offsets[first]),
        *(column[last] for column in (sizes, fields)),
    )
    sets = [
        FieldSet(sorted(field_names[n] for n in numbers), count, members.key(key_rows[example]))
        for numbers, count, example in _field_sets(in_field_order, bounds)
    ]
    doubts = chain(
        grouping.dotted_base_names(sets),
        () if separate else grouping.chance_pairs(sets),
        grouping.skipped_data(skipped, len(key_rows)),
    )
    return Index(
        rows=packed,
        row_format=row_format,
        offsets=_as_array(offsets[middle]),
        sizes=_as_array(sizes[middle]),
        fields=_as_array(fields[middle]),
        keys=keys,
        field_names=field_names,
        field_sets=sets[:2],
        shared_fields=sorted(set(field_names).intersection(*(each.fields for each in sets))),
        runs=runs,
        repeated=repeated,
        ambiguous=next(doubts, ""),
    )


def _survey(members: Members, data_rows: Numbers) -> tuple[int, list[str]]:
    """Count the runs of keys, and name the files that no sample uses and that are not hidden."""
    files = members.file_rows()
    if files.size and not data_rows.size:
        raise BadShard(
            f"has files, such as {members.name(files[-1])!r}, but no samples. A sample's file "
            "needs a name and an extension, as in 'cats/0007.jpg'."
        )
    unused = files[members.suffix_ids[files] == 0]
    names = map(members.name, unused[~np.isin(unused, data_rows)].data)
    skipped = [name for name in names if not re.search(r"(^|/)(\.[^./]|__MACOSX/)", name)]
    return int(np.count_nonzero(np.diff(members.key_ids[files], prepend=-1))), skipped


def _choose(members: Members, separate: bool, by_file: bool) -> tuple[Numbers, Numbers, Numbers]:
    """For each member of a sample: its row, the row that has its data, and the sample's number."""
    groups: Numbers
    if separate:
        rows, round_ends = split_into_rounds(members)
        data_rows = Links(members, round_ends).data_rows(rows)
        groups = members.key_ids[rows] + len(members) * np.searchsorted(round_ends, rows, "right")
    else:
        rows = keep_last(members)
        data_rows = Links(members).data_rows(rows)
        groups = members.key_ids[rows]
    if by_file:
        groups = rows
    if not (has_data := data_rows >= 0).all():
        rows, data_rows, groups = rows[has_data], data_rows[has_data], groups[has_data]
    # A scattered sample stays where its first member is.
    firsts = first_equal(groups)
    return rows, data_rows, np.cumsum(firsts == np.arange(len(rows)))[firsts] - 1


def _fields(members: Members, rows: Numbers) -> tuple[list[str], Numbers]:
    """The names of the fields, and each row's position among them."""
    names: dict[str, int] = {}
    suffixes = members.suffix_ids[rows]
    field_of = np.zeros(len(members.suffixes), np.int64)
    for suffix in np.flatnonzero(np.bincount(suffixes)).tolist():
        field_of[suffix] = names.setdefault(members.suffixes[suffix].lower(), len(names))
    return list(names), field_of[suffixes]


def _check_fields(
    members: Members, rows: Numbers, samples: Numbers, fields: Numbers, field_count: int
) -> Numbers:
    """Refuse a field that a sample has twice. Return the fields, sorted within each sample."""
    pairs = samples * field_count + fields
    in_order = np.sort(pairs)
    if (twice := in_order[1:][in_order[1:] == in_order[:-1]]).size:
        one, other = (members.name(row) for row in rows[pairs == twice[0]][:2])
        raise BadShard(f"holds both {one!r} and {other!r}, which would be one field. Rename one.")
    return _narrow(in_order % max(field_count, 1))


def _field_sets(fields: Numbers, bounds: Numbers) -> Iterator[tuple[list[int], int, int]]:
    """Each set of fields, commonest first: how many samples have it, and the first one's number."""
    data, width = fields.tobytes(), fields.itemsize
    each_sample = (data[start * width : end * width] for start, end in pairwise(bounds.data))
    firsts: dict[bytes, int] = {}
    counts = Counter(firsts.setdefault(own, number) for number, own in enumerate(each_sample))
    # If each sample is one file, none was merged, and two sets are enough to show a difference.
    for first, count in counts.most_common(2 if len(fields) < len(bounds) else None):
        yield fields[bounds[first] : bounds[first + 1]].tolist(), count, first


def _starts(lengths: Numbers) -> Numbers:
    return _narrow(np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))


def _narrow(numbers: Numbers) -> Numbers:
    """The same numbers in the smallest type that holds them.

    >>> _narrow(np.array([7, 300])).itemsize
    2
    """
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))


def _as_array(numbers: Numbers) -> "array[int]":
    """Python reads one number from an ``array`` faster than from NumPy."""
    return array(_TYPE_CODES[numbers.itemsize], numbers.tobytes())


def _pack(*columns: Numbers) -> tuple[str, bytes]:
    """A struct format, and a row for each number of the first column. Shorter ones end in 0."""
    table = np.zeros(len(columns[0]), [("", f"<u{column.itemsize}") for column in columns])
    for number, column in enumerate(columns):
        table[f"f{number}"][: len(column)] = column
    return "<" + "".join(_TYPE_CODES[column.itemsize] for column in columns), table.tobytes()
