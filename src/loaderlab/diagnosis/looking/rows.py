"""Reduce a sample to a ``Row``: enough to know it again in another epoch, rank or split.

A row's fields are the sample's own, and those that tell where it came from. The second kind stays
the same when the sample is augmented.
"""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from PIL.Image import Image
from torch.utils.data import get_worker_info

from loaderlab.diagnosis.looking.objects import ARRAYS, SCALARS
from loaderlab.diagnosis.looking.values import (
    DEEPEST,
    MAX_FIELDS,
    Key,
    Prints,
    Sample,
    array_bytes,
    as_class,
    fingerprint,
    leaves,
    parts,
)
from loaderlab.objects import Named, is_a

FILE, STORED, SLOT = "file:", "stored:", "slot:"  # what a field of the second kind begins with
RICH_BYTES = 12  # different ones in an array, from which on it will not recur by chance
_PROSE = 20  # characters


class Row(NamedTuple):
    key: Key | None
    prints: Prints
    bulk: dict[str, bool]  # fields beyond a number or a name; True if too varied to recur by chance
    classes: dict[str, Key]  # the values that could be its class
    worker: int = 0
    lengths: tuple[str, ...] = ()  # those of ``classes`` that equal the length of another field


@dataclass(frozen=True)
class Pass:
    """What a loop got in one epoch, or in a part of one."""

    name: str  # of the experiment
    epoch: int
    batches: tuple[tuple[Row, ...], ...]
    complete: bool = True
    prints: tuple[int, ...] = ()  # of each collated batch
    fetched: bool = True  # by this process and its workers, and not by another rank
    error: str = ""

    @property
    def rows(self) -> list[Row]:
        return [row for batch in self.batches for row in batch]


def row_of(sample: Any, key: Key | None = None, origin: Mapping[str, Any] | None = None) -> Row:
    """
    >>> row = row_of({"x": torch.rand(9), "y": 3, "length": 9})
    >>> row.bulk, row.classes, row.lengths
    ({"['x']": True}, {"['y']": 3, "['length']": 9}, ("['length']",))
    """
    own = dict(islice(whole_fields(sample), MAX_FIELDS))
    found = own | dict(origin or {})
    bulk = {path: rich for path, leaf in found.items() if (rich := _is_rich(leaf)) is not None}
    sizes = {leaf.shape[0] for leaf in own.values() if is_a(leaf, ARRAYS) and leaf.ndim}
    classes = {
        path: value
        for path, leaf in own.items()
        if path not in bulk and (value := as_class(leaf)) is not None
    }
    lengths = tuple(path for path, value in classes.items() if value in sizes)
    info = get_worker_info()
    marks = {path: fingerprint(leaf) for path, leaf in found.items()}
    marks |= {path: fingerprint(value) for path, value in classes.items()}  # 3 equals tensor(3)
    return Row(key, marks, bulk, classes, info.id if info else 0, lengths)


def whole_numbers(row: Row) -> frozenset[str]:
    return frozenset(field for field, value in row.classes.items() if isinstance(value, int))


def whole_fields(value: Any, path: str = "", depth: int = 0) -> Iterator[Named]:
    """Like ``values.fields``, but a list of numbers or words, such as tokens, is one field."""
    if is_a(value, Sample):
        yield from value.items()
        return
    inside = parts(value) if depth < DEEPEST else []
    plain_list = is_a(value, list) and len(value) > 2 and is_a(value[0], SCALARS)
    if plain_list and len({type(item) for item in value}) == 1:
        value, inside = np.array(value), []
    if not inside:
        yield path, value
    for step, part in inside:
        yield from whole_fields(part, path + step, depth + 1)


def _is_rich(leaf: Any) -> bool | None:
    """None for a number or a name."""
    if is_a(leaf, str):
        return is_rich_text(leaf) or None
    if is_a(leaf, (bytes, Image)):
        return not is_a(leaf, bytes) or len(leaf) >= _PROSE
    if not is_a(leaf, ARRAYS) or math.prod(leaf.shape) < 2:
        return None
    return len(set(array_bytes(leaf)[:4096])) >= RICH_BYTES


def is_rich_text(text: str) -> bool:
    return os.path.isabs(text) or (len(text) >= _PROSE and " " in text)


def samples_in(data: Any, batched: bool, keys: int) -> list[Any]:
    """The samples in what ``collate_fn`` gets for so many keys. A stream has no keys."""
    if batched and is_a(data, list):
        return cast(list[Any], data)
    if batched or keys > 1:
        return split(data, keys or None) or [data]
    # With batch_size=None, an item may be a sample or a whole batch.
    dimensions = {leaf.ndim if is_a(leaf, ARRAYS) else 0 for _, leaf in leaves(data)}
    return (split(data) if len(dimensions) > 1 and 0 not in dimensions else None) or [data]


def split(batch: Any, size: int | None = None) -> list[Any] | None:
    """The samples of a collated batch, as dicts by field. None if it does not look like a batch.

    >>> split((torch.zeros(2, 3), ["a", "b"]))[1]["[1]"]
    'b'
    """
    columns = dict(_columns(batch))
    lengths = {len(column) for column in columns.values()}
    if size is None and len(lengths) != 1:
        return None
    size = lengths.pop() if size is None else size
    columns = {path: column for path, column in columns.items() if len(column) == size}
    return (
        [Sample({path: column[i] for path, column in columns.items()}) for i in range(size)]
        if columns
        else None
    )


def _columns(value: Any, path: str = "", depth: int = 0) -> Iterator[Named]:
    if is_a(value, ARRAYS):
        if (
            value.ndim
            and getattr(value, "layout", torch.strided) == torch.strided
            and not getattr(value, "is_nested", False)
        ):
            yield path, value
    elif is_a(value, (list, tuple)) and value and all(is_a(item, SCALARS) for item in value):
        yield path, value
    elif depth < DEEPEST:
        for step, part in parts(value):
            yield from _columns(part, path + step, depth + 1)
