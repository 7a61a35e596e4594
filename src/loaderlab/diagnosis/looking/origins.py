"""Where a sample comes from: its place in the innermost dataset, and what is stored there."""

import bisect
import os
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch.utils.data import ConcatDataset, Dataset, Subset, TensorDataset

from loaderlab.diagnosis.looking.objects import ARRAYS
from loaderlab.diagnosis.looking.rows import SLOT, STORED, whole_fields
from loaderlab.diagnosis.looking.values import DEEPEST, length, plain
from loaderlab.objects import attributes, class_attribute, is_a, items
from loaderlab.observing.lengths import stored_length
from loaderlab.observing.plain import bare, plain_key, row

_TABLES = (list, tuple, range, *ARRAYS)


class Home(NamedTuple):
    """A sample's place in the innermost dataset, and the tables that hold a ``row`` for it."""

    dataset: Any
    slot: int
    tables: dict[str, Any]
    row: int


Known = dict[int, tuple[int | None, Any, dict[str, Any], Any]]  # from ``_insides``, by id
Length = Callable[[Any], int | None]
_known: Known = {}


def origin(dataset: Any, key: Any) -> dict[str, Any]:
    """What ``dataset`` stores for a sample, found without reading it.

    >>> from torch.utils.data import Subset
    >>> origin(Subset(["a", "b", "c"], [2, 0]), 0)["stored:"]
    'c'
    """
    if (home := home_of(dataset, key, _known)) is None:
        return {}
    found: dict[str, Any] = {SLOT: f"{id(home.dataset)} {home.slot}"}
    for name, table in home.tables.items():
        found |= _stored(name, row(table, home.row))
    return found


def home_of(dataset: Any, key: Any, known: Known, length: Length = length) -> Home | None:
    """Apart from ``length``, which is asked about datasets, this runs none of the user's code."""
    index = plain(key)
    for _ in range(DEEPEST):
        if id(dataset) not in known:
            known[id(dataset)] = _insides(dataset, length)
        size, chosen, tables, inner = known[id(dataset)]
        if type(index) is not int or index < 0 or (size is not None and index >= size):
            break
        if type(inner) is list:  # the parts of a ``ConcatDataset``, and where each ends
            part = bisect.bisect_right(chosen, index)
            dataset, index = inner[part], index - (chosen[part - 1] if part else 0)
            continue
        place = index if chosen is None else plain_key(row(chosen, index))
        if inner is None:
            if type(place) is int and all(0 <= place < _rows(one) for one in tables.values()):
                return Home(dataset, index, tables, place if tables else index)
            return Home(dataset, index, {}, index)
        dataset, index = inner[0], place
    return None


def _is_a_table(thing: Any) -> bool:
    """Not a tensor on a GPU: to read one row, we would have to wait for the device."""
    if type(tensor := bare(thing)) is torch.Tensor:
        return bool(tensor.is_cpu and tensor.layout is torch.strided and not tensor.is_nested)
    return is_a(thing, _TABLES) and stored_length(thing) is not None


def _rows(table: Any) -> int:
    return stored_length(table) or 0


def _insides(dataset: Any, length: Length) -> tuple[int | None, Any, dict[str, Any], Any]:
    """Its length, its chosen indices, its tables with a row for each, and the datasets inside."""
    size = length(dataset) if class_attribute(type(dataset), "__getitem__") else 0
    if _is_a_table(dataset):
        return size, None, {"": dataset} if size == _rows(dataset) else {}, None
    held = attributes(dataset)
    if is_a(dataset, ConcatDataset) and (ends := held.get("cumulative_sizes")):
        return ends[-1], ends, {}, [part for _, part in items(held.get("datasets"))]
    if is_a(dataset, Subset) and _is_a_table(held.get("indices")) and "dataset" in held:
        return _rows(held["indices"]), held["indices"], {}, (held["dataset"],)
    if is_a(dataset, TensorDataset):
        held = {f"[{i}]": tensor for i, tensor in items(held.get("tensors"))}
    sizes = {n: _rows(v) for n, v in held.items() if _is_a_table(v)}
    sizes |= {n: length(v) or 0 for n, v in held.items() if is_a(v, Dataset) and n not in sizes}
    longest = max(sizes.values(), default=0)
    lists = [held[n] for n in sizes if sizes[n] == size and _chooses(held[n], longest)]
    wraps = any(is_a(value, Dataset) for value in held.values())
    chosen = lists[0] if len(lists) == 1 and (longest > (size or 0) or wraps) else None
    rows = size if chosen is None else longest
    fit = {n: held[n] for n in sizes if held[n] is not chosen and sizes[n] == rows}
    inner = tuple(value for value in fit.values() if is_a(value, Dataset))
    tables = {name: value for name, value in fit.items() if _is_a_table(value)}
    return size, chosen, tables, inner if len(inner) == 1 else None


def _chooses(table: Any, among: int) -> bool:
    """Whether it is a list of indices, going by some from all over it."""
    rows = _rows(table) if _is_a_table(table) else 0
    some = [bare(row(table, i)) for i in range(0, rows, rows // 256 + 1)]
    if not all(type(key) is int or (type(key) in ARRAYS and not key.ndim) for key in some):
        return False
    keys = set(map(plain_key, some))
    return len(keys) > len(some) / 2 and all(type(k) is int and 0 <= k < among for k in keys)


def _stored(name: str, value: Any) -> dict[str, Any]:
    found = ((path, leaf) for path, leaf in islice(whole_fields(value), 16))
    return {
        STORED + name + path: os.fspath(leaf) if is_a(leaf, os.PathLike) else leaf
        for path, leaf in found
    }


def glimpse(file: str) -> bytes:
    """Stands for a file's contents, so that a copy under another name is known."""
    with suppress(OSError):
        if os.path.isfile(file):
            with open(file, "rb") as stream:
                return b"%d " % os.fstat(stream.fileno()).st_size + stream.read(2**16)
    return b""
