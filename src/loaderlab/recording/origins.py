"""Where a sample comes from: its place in the innermost dataset, and what is stored there."""

import bisect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch.utils.data import ConcatDataset, Dataset, Subset, TensorDataset

from loaderlab.objects import attributes, class_attribute, is_a, items
from loaderlab.observing.lengths import MAX_DEPTH, stored_length
from loaderlab.observing.plain import ARRAYS, TABLES, bare, columns, plain_key, row
from loaderlab.recording.fields import as_array

PROBES = 256  # entries that tell whether a table is a list of indices
_AS_IN_NUMPY = (torch.uint8, torch.int64, torch.float32)

Length = Callable[[Any], int | None]


class Home(NamedTuple):
    """Some samples of a batch that one innermost dataset holds."""

    dataset: Any
    positions: Sequence[int]  # in the batch
    slots: list[int]  # the indices that this dataset gets
    tables: dict[str, Any]  # its attributes with an entry for each sample
    rows: list[int]  # in those


class Origins:
    """Apart from ``length``, which is asked about datasets, this runs none of the user's code.

    >>> [home] = Origins(Subset(["a", "b", "c"], [2, 0]), len).homes([0])
    >>> entries(home.tables[""], home.rows)
    ['c']
    """

    def __init__(self, dataset: Any, length: Length) -> None:
        self._dataset, self._length = dataset, length
        self._known: dict[int, tuple[int | None, Any, dict[str, Any], Any]] = {}  # by id

    def homes(self, keys: list[Any]) -> Iterator[Home]:
        return self._homes(self._dataset, range(len(keys)), keys, 0)

    def _homes(
        self, dataset: Any, positions: Sequence[int], keys: list[Any], depth: int
    ) -> Iterator[Home]:
        if id(dataset) not in self._known:
            self._known[id(dataset)] = _insides(dataset, self._length)
        size, chosen, tables, inner = self._known[id(dataset)]
        if depth == MAX_DEPTH or not _are_below(keys, size):
            return
        if type(inner) is list:  # the parts of a ``ConcatDataset``, and where each ends
            parts = [bisect.bisect_right(chosen, key) for key in keys]
            for part in set(parts):
                own = [i for i, other in enumerate(parts) if other == part]
                inside = [keys[i] - (chosen[part - 1] if part else 0) for i in own]
                yield from self._homes(inner[part], [positions[i] for i in own], inside, depth + 1)
            return
        rows = keys if chosen is None else entries(chosen, keys)
        if rows is not keys and not (type(rows) is list and _are_below(rows, None)):
            rows = plain_key(rows)
        if inner is not None:
            yield from self._homes(inner[0], positions, rows, depth + 1)
        else:
            fit = chosen is None or all(_are_below(rows, _rows(one)) for one in tables.values())
            yield Home(dataset, positions, keys, tables if fit else {}, rows)


def entries(table: Any, rows: list[int]) -> Any:
    """Of an array, as an array. Else a list."""
    if type(table := bare(table)) is torch.Tensor and table.dtype in _AS_IN_NUMPY:
        table = as_array(table)  # which takes a few rows several times as fast
    if type(table) in ARRAYS:
        return table[rows]
    if type(table) in (list, tuple, range):
        return [table[i] for i in rows]
    return [row(table, i) for i in rows]


def _are_below(keys: list[Any], size: int | None) -> bool:
    return set(map(type, keys)) == {int} and min(keys) >= 0 and (size is None or max(keys) < size)


def _is_a_table(thing: Any) -> bool:
    """Not a tensor on a GPU: to read one row, we would have to wait for the device."""
    if type(tensor := bare(thing)) is torch.Tensor:
        return bool(tensor.is_cpu and tensor.layout is torch.strided and not tensor.is_nested)
    return is_a(thing, TABLES) and stored_length(thing) is not None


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
    may_choose = longest > (size or 0) or any(is_a(value, Dataset) for value in held.values())
    lists = [
        held[n] for n in sizes if may_choose and sizes[n] == size and _chooses(held[n], longest)
    ]
    chosen = lists[0] if len(lists) == 1 else None
    rows = size if chosen is None else longest
    fit = {n: held[n] for n in sizes if held[n] is not chosen and sizes[n] == rows}
    inner = tuple(value for value in fit.values() if is_a(value, Dataset))
    tables = {name: value for name, value in fit.items() if _is_a_table(value)}
    for name, value in held.items():
        tables |= {name + step: one for step, one in columns(value).items() if len(one) == rows}
    return size, chosen, tables, inner if len(inner) == 1 else None


def _chooses(table: Any, among: int) -> bool:
    """Whether it is a list of indices, going by some from all over it."""
    rows = _rows(table) if _is_a_table(table) else 0
    some = [bare(row(table, i)) for i in range(0, rows, rows // PROBES + 1)]
    if not all(type(key) is int or (type(key) in ARRAYS and not key.ndim) for key in some):
        return False
    keys = set(map(plain_key, some))
    return len(keys) > len(some) / 2 and all(type(k) is int and 0 <= k < among for k in keys)
