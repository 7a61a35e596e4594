"""A list's array of pointers: how many slots it has, and when it is resized."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from loaderlab.memory.labels import label
from loaderlab.memory.raw import WORD, unknown_layout, word_at
from loaderlab.memory.records import Record
from loaderlab.text import type_name

MAX_APPENDS = 2_000_000
MAX_LABELS = 128
_OB_ITEM = 3 * WORD  # where a list keeps the address of its array


@dataclass(frozen=True, repr=False)
class ListCapacity(Record):
    length: int = 0
    capacity: int = 0
    array: int = 0  # the address of the pointer array
    labels: tuple[str, ...] = ()  # of the first MAX_LABELS items


@dataclass(frozen=True)
class Resize:
    """The append that brought the list to ``length`` found it full."""

    length: int
    capacity: int
    moved: bool  # the array got a new address, so its pointers were copied or remapped


@dataclass(frozen=True, repr=False)
class ListGrowth(Record):
    length: int = 0
    resizes: tuple[Resize, ...] = ()


def list_capacity(items: list[Any]) -> ListCapacity:
    """The used and spare slots of your list, which is left as it is.

    >>> items = []
    >>> items.append("first")
    >>> found = list_capacity(items)
    >>> found.length, found.capacity
    (1, 4)
    """
    if not issubclass(type(items), list):
        raise TypeError(f"list_capacity needs a list, and got a {type_name(items)}.")
    if reason := unknown_layout():
        return ListCapacity(unavailable=reason)
    labels = tuple(label(item) for item in list.__getitem__(items, slice(MAX_LABELS)))
    return ListCapacity(list.__len__(items), _capacity(items), _array(items), labels)


def list_growth(items: Iterable[Any]) -> ListGrowth:
    """Append ``items`` to a new list one by one, and record each resize.

    >>> [resize.capacity for resize in list_growth(range(20)).resizes]
    [4, 8, 16, 24]
    """
    if not isinstance(items, Iterable) and not hasattr(items, "__getitem__"):
        raise TypeError("list_growth needs the items to append, as in list_growth(range(100)).")
    if reason := unknown_layout():
        return ListGrowth(unavailable=reason)
    grown: list[Any] = []
    resizes, size, array = [], sys.getsizeof(grown), 0
    for item in items:
        if len(grown) == MAX_APPENDS:
            raise ValueError(f"list_growth appends at most {MAX_APPENDS:,} items.")
        grown.append(item)
        if sys.getsizeof(grown) != size:
            size, before, array = sys.getsizeof(grown), array, _array(grown)
            resizes.append(Resize(len(grown), _capacity(grown), moved=before not in (0, array)))
    return ListGrowth(len(grown), tuple(resizes))


def _capacity(items: list[Any]) -> int:
    return (list.__sizeof__(items) - type(items).__basicsize__) // WORD


def _array(items: list[Any]) -> int:
    return word_at(id(items) + _OB_ITEM)
