"""Where a sample comes from: its place in the innermost dataset, and what is stored there."""

import bisect
import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from torch.utils.data import ConcatDataset, Dataset, Subset, TensorDataset

from loaderlab.diagnosis.looking.objects import ARRAYS
from loaderlab.diagnosis.looking.rows import SLOT, STORED, whole_fields
from loaderlab.diagnosis.looking.values import DEEPEST, length, plain
from loaderlab.objects import attributes, is_a

_TABLES = (list, tuple, range, *ARRAYS)


_known: dict[int, tuple[Any, dict[str, Any], Any]] = {}


def origin(dataset: Any, key: Any) -> dict[str, Any]:
    """What ``dataset`` stores for a sample, found without reading it.

    >>> from torch.utils.data import Subset
    >>> origin(Subset(["a", "b", "c"], [2, 0]), 0)["stored:"]
    'c'
    """
    found: dict[str, Any] = {}
    index = plain(key)
    for _ in range(DEEPEST):
        size = _length(dataset)
        if not isinstance(index, int) or not 0 <= index < size:
            break
        if is_a(dataset, _TABLES):
            return found | {SLOT: f"{id(dataset)} {index}", **_stored("", dataset[index])}
        if is_a(dataset, ConcatDataset):
            part = bisect.bisect_right(dataset.cumulative_sizes, index)
            index -= dataset.cumulative_sizes[part - 1] if part else 0
            dataset = dataset.datasets[part]
            continue
        chosen, tables, inner = _insides(dataset, size)
        if inner is None:
            found[SLOT] = f"{id(dataset)} {index}"
        if chosen is not None:
            index = plain(chosen[index])
        if inner is None:
            for name, table in tables.items():
                found |= _stored(name, table[index])
            break
        dataset = inner
    return found


def _insides(dataset: Any, size: int) -> tuple[Any, dict[str, Any], Any]:
    """Its list of chosen indices, its tables with a row for each, and a dataset that it wraps."""
    if id(dataset) not in _known:
        held = attributes(dataset)
        if is_a(dataset, TensorDataset):
            held = {f"[{i}]": tensor for i, tensor in enumerate(dataset.tensors)}
        sizes = {name: _length(value) for name, value in held.items()}
        longest = max(sizes.values(), default=0)
        lists = [v for n, v in held.items() if sizes[n] == size and _chooses(v, longest)]
        wraps = any(is_a(value, Dataset) for value in held.values())
        chosen = lists[0] if len(lists) == 1 and (longest > size or wraps) else None
        chosen = dataset.indices if is_a(dataset, Subset) else chosen
        fit = {
            n: v
            for n, v in held.items()
            if v is not chosen and sizes[n] == (size if chosen is None else longest)
        }
        inner = [value for value in fit.values() if is_a(value, Dataset)]
        inner = [dataset.dataset] if is_a(dataset, Subset) else inner
        tables = {name: value for name, value in fit.items() if is_a(value, _TABLES)}
        _known[id(dataset)] = chosen, tables, inner[0] if len(inner) == 1 else None
    return _known[id(dataset)]


def _chooses(table: Any, among: int) -> bool:
    keys = [plain(key) for key in islice(table, 256)] if is_a(table, _TABLES) else []
    if not all(isinstance(key, int) and 0 <= key < among for key in keys):
        return False
    return len(set(keys)) > len(keys) / 2 > 0 and all(0 <= int(key) < among for key in table)


def _length(thing: Any) -> int:
    if is_a(thing, (str, bytes, Mapping)) or not hasattr(type(thing), "__getitem__"):
        return 0
    return length(thing) or 0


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
