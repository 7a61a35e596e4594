"""Turn the user's values into built-in ones, without running any of the user's code.

A subclass of ``int``, ``list`` or ``Tensor`` can override whatever we might call on it. So it is
read through its base class, and everything after that deals with plain values only.
"""

import datetime
import decimal
import os
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from types import FunctionType
from typing import Any

import numpy as np
import torch
from xxhash import xxh3_64_hexdigest

from loaderlab.objects import CONTAINERS, attributes, class_attribute, is_a, items
from loaderlab.text import printable

ARRAYS = (torch.Tensor, np.ndarray)
TABLES = (list, tuple, range, *ARRAYS)
SCALARS = frozenset({int, bool, float, str, bytes, type(None)})
# A key may describe a whole batch. One that goes further may hold a whole dataset, or a cycle.
MAX_KEY_DEPTH, MAX_KEY_PARTS = 12, 500
MAX_COLUMNS = 24  # of a table of pandas. Each one takes time in every batch.
MAX_KEY = 120  # characters of a key that a report shows
UNKNOWN = "<unknown "  # begins a key that was not read whole. Different ones may get equal names.

_PATHS = (type(Path()), PurePosixPath, PureWindowsPath)
_SHOWN = (range, datetime.date, datetime.timedelta, decimal.Decimal, torch.dtype)
_BASES: dict[type, Any] = {
    int: int.__int__,
    float: float.__float__,
    complex: complex.__complex__,
    str: str.__str__,
    bytes: bytes.__bytes__,
    bytearray: lambda value: bytes(bytearray.copy(value)),
    np.ndarray: lambda value: np.ndarray.view(value, np.ndarray),
    np.integer: lambda value: np.generic.item(value),
    np.generic: lambda value: np.generic.__array__(value),
}
_KEPT = SCALARS | {*ARRAYS, list, tuple, dict}
_DEFAULT_DISPATCH = class_attribute(torch.Tensor, "__torch_dispatch__")


class WithoutModes:
    """In this block, no ``__torch_function__`` and no mode of the user's hears of what we do."""

    __slots__ = ("_dispatch", "_function")

    def __enter__(self) -> None:
        self._function = torch._C.DisableTorchFunction()
        self._dispatch = torch._C._DisableTorchDispatch()
        self._function.__enter__()
        self._dispatch.__enter__()

    def __exit__(self, *error: Any) -> None:
        self._dispatch.__exit__(*error)
        self._function.__exit__(*error)


def bare(value: Any) -> Any:
    """A number, a text, a path or an array as its built-in type. Anything else stays as it is.

    >>> type(bare(torch.nn.Parameter(torch.ones(2)))), bare(np.float64(2)), bare(Path("a"))
    (<class 'torch.Tensor'>, 2.0, 'a')
    """
    kind = type(value)
    if kind in _KEPT:
        return value
    if issubclass(kind, torch.Tensor):
        if class_attribute(kind, "__torch_dispatch__") is not _DEFAULT_DISPATCH:
            return value  # only its own code knows its values
        with WithoutModes():
            return torch.Tensor.detach(value)
    for base, convert in _BASES.items():
        if issubclass(kind, base):
            return convert(value)
    return os.fspath(value) if issubclass(kind, PurePath) and kind in _PATHS else value


def shown(value: Any) -> str | None:
    """The text of a value that keeps its state in C, such as a date."""
    if type(value) is datetime.datetime:  # its time zone may be the user's
        return repr(value.replace(tzinfo=None))
    return repr(value) if type(value) in _SHOWN else None


def plain_key(key: Any) -> Any:
    """A sampler's key in built-in values. Another object becomes a text of what it stores.

    >>> from types import SimpleNamespace
    >>> plain_key((torch.tensor(3), np.str_("a"))), plain_key(SimpleNamespace(row=1))
    ((3, 'a'), 'SimpleNamespace(row=1)')
    """
    read: list[str] = []  # the objects in it, so far
    try:
        return _plain(key, 0, read)
    except _Unreadable:
        held = [] if is_a(key, type) else [*items(key), *attributes(key).items()]
        near = dict(pair for pair in held if SCALARS.issuperset(map(type, pair)))
        return abridged(f"{UNKNOWN}{printable(type(key).__name__)} {near} {read}>")


class _Unreadable(Exception):
    pass


def _plain(key: Any, depth: int, read: list[str]) -> Any:
    key = bare(key)
    kind = type(key)
    if kind in SCALARS or kind is range:
        return key
    if kind in ARRAYS:
        with WithoutModes():
            return key.tolist() if kind is torch.Tensor else _plain(key.tolist(), depth + 1, read)
    if depth > MAX_KEY_DEPTH:
        raise _Unreadable
    if is_a(key, (list, tuple)):
        parts = [_plain(part, depth + 1, read) for _, part in items(key)]
        return parts if is_a(key, list) else tuple(parts)
    if kind is slice:
        return slice(*_plain((key.start, key.stop, key.step), depth, read))
    if text := shown(key):
        return text
    if is_a(key, (type, FunctionType)) and depth:
        return printable(key.__qualname__)
    held = [] if is_a(key, type) else [*items(key), *attributes(key).items()]
    if len(read) >= MAX_KEY_PARTS or not (held or is_a(key, CONTAINERS)):
        raise _Unreadable
    pairs = ([_plain(one, depth + 1, read) for one in pair] for pair in held)
    text = ", ".join(f"{printable(name)}={part!r}" for name, part in pairs)
    read.append(abridged(f"{printable(kind.__name__)}({text})"))
    return read[-1]


def abridged(text: str) -> str:
    """Long keys often differ only in their ends."""
    if len(text) <= MAX_KEY:
        return text
    return f"{text[: MAX_KEY - 22]}... #{xxh3_64_hexdigest(ascii(text).encode())}"


def plain_keys(index: Any, batched: bool) -> tuple[Any, ...] | None:
    """The keys in one step of a sampler. None if only iterating it would tell.

    Without automatic batching, a list or an array of keys is a batch too.

    >>> plain_keys([1, 2], True), plain_keys((1, 2), False), plain_keys(iter([1]), True)
    ((1, 2), ((1, 2),), None)
    """
    if type(index) is list and SCALARS.issuperset(map(type, index)):
        return tuple(index)
    if batched and type(index) not in TABLES:
        return None
    if type(index) is list or (batched and type(index) is tuple):
        return tuple(map(plain_key, index))
    if type(keys := plain_key(index)) in (list, range):
        return tuple(keys)
    return None if batched else (keys,)


def is_table(value: Any) -> bool:
    """A table or a column of pandas, which keeps its arrays where no attribute leads."""
    if (pandas := sys.modules.get("pandas")) is None or not hasattr(pandas, "api"):
        return False
    return is_a(value, (pandas.Series, pandas.DataFrame, pandas.api.extensions.ExtensionArray))


def is_plain_table(value: Any) -> bool:
    """Of pandas' own classes, so that reading it runs none of the user's code."""
    return type(value).__module__.startswith("pandas") and is_table(value)


def column_arrays(table: Any) -> Iterator[Any]:
    """Of a table or a column of pandas. ``table[name]`` would copy the user's ``attrs``."""
    if is_plain_table(table) and len(table):
        if table.ndim == 2:
            yield from getattr(table, "_iter_column_arrays", tuple)()
        else:
            yield getattr(table, "_values", table)


def columns(table: Any) -> dict[str, Any]:
    """Of a narrow table of pandas. Cells that hold containers are left out."""
    each = list(islice(column_arrays(table), MAX_COLUMNS + 1))
    flat = {f"[{i}]": one for i, one in enumerate(each) if not is_a(one[0], (*CONTAINERS, *ARRAYS))}
    return flat if len(each) <= MAX_COLUMNS else {}


def row(table: Any, number: int) -> Any:
    """What a list, a tuple, a range or an array stores in one place."""
    for base in (list, tuple):
        if is_a(table, base):
            return base.__getitem__(table, number)
    return bare(table)[number]
