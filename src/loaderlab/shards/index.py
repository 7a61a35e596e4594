"""Group a shard's members into samples, and keep their offsets in a few flat buffers.

A list of tuples would cost ten times the memory, and every forked worker would end up with its own
copy, because reading a Python object writes to its reference count. A buffer is one object.
"""

import struct
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from operator import indexOf
from typing import NamedTuple

import numpy as np

from loaderlab.shards.headers import BadShard
from loaderlab.shards.links import Links
from loaderlab.shards.members import Members, Numbers, first_equal
from loaderlab.shards.repeats import Repeated, count_repeats, keep_last, split_into_rounds

_TYPE_CODES = {1: "B", 2: "H", 4: "I", 8: "Q"}  # by size in bytes


class FieldSet(NamedTuple):
    """A set of fields, how many samples have exactly these, and the first one's key."""

    fields: list[str]
    samples: int
    example: str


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
    repeated: Repeated | None

    def __len__(self) -> int:
        return len(self.rows) // struct.calcsize(self.row_format) - 1

    def has_the_keys_of(self, other: "Index") -> bool:
        return self.keys == other.keys and self._key_starts() == other._key_starts()

    def _key_starts(self) -> "array[int]":
        return array("Q", (row[0] for row in struct.iter_unpack(self.row_format, self.rows)))


def build_index(members: Members, separate: bool) -> Index:
    """With ``separate``, a repeated name starts another sample. Without, its last member wins."""
    repeated = count_repeats(members)
    rows, data_rows, samples = _choose(members, separate and repeated is not None)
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
    return Index(
        rows=packed,
        row_format=row_format,
        offsets=_as_array(offsets[middle]),
        sizes=_as_array(sizes[middle]),
        fields=_as_array(fields[middle]),
        keys=keys,
        field_names=field_names,
        field_sets=[
            FieldSet(sorted(field_names[n] for n in numbers), count, members.key(key_rows[example]))
            for numbers, count, example in _commonest_field_sets(in_field_order, bounds)
        ],
        repeated=repeated,
    )


def _choose(members: Members, separate: bool) -> tuple[Numbers, Numbers, Numbers]:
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


def _commonest_field_sets(fields: Numbers, bounds: Numbers) -> Iterator[tuple[Numbers, int, int]]:
    """Two sets of fields, each with how many samples have it and the number of the first."""
    data, width = fields.tobytes(), fields.itemsize

    def each_sample() -> Iterator[bytes]:
        return (data[start * width : end * width] for start, end in pairwise(bounds.data))

    for common, count in Counter(each_sample()).most_common(2):
        yield np.frombuffer(common, fields.dtype), count, indexOf(each_sample(), common)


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
