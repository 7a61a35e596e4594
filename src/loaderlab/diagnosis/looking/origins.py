"""Where a sample comes from: its place in the innermost dataset, and what is stored there."""

import bisect
import os
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import ConcatDataset, Dataset, Subset, TensorDataset

from loaderlab.diagnosis.looking.objects import ARRAYS
from loaderlab.diagnosis.looking.rows import SLOT, STORED, whole_fields
from loaderlab.diagnosis.looking.values import DEEPEST, length, plain
from loaderlab.objects import attributes, is_a

_TABLES = (list, tuple, range, *ARRAYS)


class Home(NamedTuple):
    """A sample's place in the innermost dataset, and the tables that hold a ``row`` for it."""

    dataset: Any
    slot: int
    tables: dict[str, Any]
    row: int


Known = dict[int, tuple[int, Any, dict[str, Any], Any]]  # what ``_insides`` found, by id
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
        found |= _stored(name, table[home.row])
    return found


def home_of(dataset: Any, key: Any, known: Known) -> Home | None:
    index = plain(key)
    for _ in range(DEEPEST):
        if id(dataset) not in known:
            known[id(dataset)] = _insides(dataset)
        size, chosen, tables, inner = known[id(dataset)]
        if not isinstance(index, int) or not 0 <= index < size:
            break
        if isinstance(dataset, ConcatDataset):
            part = bisect.bisect_right(dataset.cumulative_sizes, index)
            index -= dataset.cumulative_sizes[part - 1] if part else 0
            dataset = dataset.datasets[part]
            continue
        row = index if chosen is None else plain(chosen[index])
        if inner is None:
            if chosen is None or all(row in range(len(table)) for table in tables.values()):
                return Home(dataset, index, tables, int(row) if tables else index)
            return Home(dataset, index, {}, index)
        dataset, index = inner, row
    return None


def _insides(dataset: Any) -> tuple[int, Any, dict[str, Any], Any]:
    """Its length, its chosen indices, its tables with a row for each, and a dataset inside."""
    size = (hasattr(type(dataset), "__getitem__") and length(dataset)) or 0
    if is_a(dataset, _TABLES):
        return size, None, {"": dataset}, None
    if is_a(dataset, Subset):
        return size, dataset.indices, {}, dataset.dataset
    held = attributes(dataset)
    if is_a(dataset, TensorDataset):
        held = {f"[{i}]": tensor for i, tensor in enumerate(dataset.tensors)}
    sizes = {n: length(v) or 0 for n, v in held.items() if is_a(v, (*_TABLES, Dataset))}
    longest = max(sizes.values(), default=0)
    lists = [held[n] for n in sizes if sizes[n] == size and _chooses(held[n], longest)]
    wraps = any(is_a(value, Dataset) for value in held.values())
    chosen = lists[0] if len(lists) == 1 and (longest > size or wraps) else None
    rows = size if chosen is None else longest
    fit = {n: held[n] for n in sizes if held[n] is not chosen and sizes[n] == rows}
    inner = [value for value in fit.values() if is_a(value, Dataset)]
    tables = {name: value for name, value in fit.items() if is_a(value, _TABLES)}
    return size, chosen, tables, inner[0] if len(inner) == 1 else None


def _chooses(table: Any, among: int) -> bool:
    """Whether it is a list of indices, going by some from all over it."""
    if not is_a(table, _TABLES) or not len(table) or getattr(table[0], "ndim", 0) > 0:
        return False
    some = table[:: len(table) // 256 + 1]
    if not all(is_a(key, (int, np.integer, torch.Tensor)) for key in some):
        return False
    keys = {plain(key) for key in some}
    return len(keys) > len(some) / 2 and all(isinstance(k, int) and 0 <= k < among for k in keys)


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
