"""Where CPython keeps the parts of an object. All of this needs a known layout."""

import datetime
import sys
from contextlib import suppress
from types import MethodDescriptorType
from typing import Any

import numpy as np

from loaderlab.memory.raw import WORD, number, peek, word_at
from loaderlab.objects import is_a

_MANAGED_DICT = 1 << 4  # a class's flag: the pointer to `__dict__` lies before the object
_HEAP_TYPE = 1 << 9  # a class's flag: it was made at run time
_ASCII_HEADER = (5 if sys.version_info >= (3, 12) else 6) * WORD
_MAX_SHARED_NAMES = 30  # CPython's limit. An instance with more attributes gets a real dict.
_ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}


def of_class(kind: type, name: str) -> Any:
    """A field of the class's own struct, whatever its metaclass says."""
    return vars(type)[name].__get__(kind)


def text_at(address: int) -> tuple[int, int, int | None]:
    """A ``str``'s length, its bytes a character, and their offset (None in a separate buffer)."""
    state = word_at(address + 4 * WORD)  # bits 2 to 4: the width; 5: one piece; 6: ASCII
    offset = _ASCII_HEADER if state & 64 else str.__basicsize__ - WORD
    return word_at(address + 2 * WORD), state >> 2 & 7, offset if state & 32 else None


def sizes(thing: Any) -> tuple[int, int]:
    """The bytes of the object's struct, and of the separate buffers that its type reports.

    >>> sizes(1.5), sizes([1.5])
    ((24, 0), (40, 8))
    """
    kind, reported = type(thing), _reported_size(thing)
    size = of_class(kind, "__basicsize__")
    if is_a(thing, str):
        length, width, offset = text_at(id(thing))
        if offset is None:
            return size, reported - str.__basicsize__
        size = offset + (length + 1) * width
    elif is_a(thing, type):
        size = min(size, reported)  # a built-in class has a shorter struct
    elif of_class(kind, "__itemsize__"):  # the items follow in the same piece of memory
        size = reported
    elif kind in (datetime.datetime, datetime.time) and thing.tzinfo is None:
        return size - WORD, 0  # allocated without the pointer to a time zone
    return size, max(reported - size, 0)


def _reported_size(thing: Any) -> int:
    """Ask the nearest ``__sizeof__`` that is written in C. One in Python could say anything."""
    for kind in of_class(type(thing), "__mro__"):
        method = of_class(kind, "__dict__").get("__sizeof__")
        # NumPy's scalars count their value twice.
        if is_a(method, MethodDescriptorType) and kind is not np.generic:
            with suppress(Exception):
                return int(method(thing))
    return object.__sizeof__(thing)


def dict_address(thing: Any) -> int:
    """The address of the object's ``__dict__``, or 0 if Python has not made one yet.

    Python makes that dict only when somebody asks for it, so asking would change the object.
    """
    kind = type(thing)
    offset = of_class(kind, "__dictoffset__")
    if of_class(kind, "__flags__") & _MANAGED_DICT:
        offset = -3 * WORD
    elif offset < 0:  # counted from the end of the items, on 3.11
        items = abs(number(peek(id(thing) + 2 * WORD, WORD) or b"", 0, signed=True))
        end = of_class(kind, "__basicsize__") + items * of_class(kind, "__itemsize__")
        offset += -(-end // WORD) * WORD
    address = word_at(id(thing) + offset) if offset else 0
    return 0 if address % 2 else address  # on 3.12, an odd address stands for "no dict yet"


def attribute_names(kind: type) -> list[str]:
    """The names that instances of ``kind`` have used for attributes.

    An instance with no ``__dict__`` yet stores only values. Its class keeps one table of names.

    >>> class Point:
    ...     def __init__(self):
    ...         self.x, self.y = 1, 2
    >>> point = Point()
    >>> attribute_names(Point)
    ['x', 'y']
    """
    table = _name_table(kind)
    if not (header := peek(table, 4 * WORD)):
        return []
    entries = table + 4 * WORD + 2 ** header[9]  # after the table's header and its hash index
    count = min(number(header, 3 * WORD), _MAX_SHARED_NAMES)
    return [_string_at(word_at(entries + 2 * WORD * i)) for i in range(count)]


def _name_table(kind: type) -> int:
    """In a class's struct, the table comes after its name, its slots and its qualified name."""
    if not of_class(kind, "__flags__") & _HEAP_TYPE:
        return 0
    data = peek(id(kind), type.__basicsize__) or b""
    words = [number(data, at) for at in range(0, len(data), WORD)]
    names = [id(of_class(kind, name)) for name in ("__name__", "__qualname__")]
    return next((words[i + 3] for i in range(len(words) - 3) if words[i : i + 3 : 2] == names), 0)


def _string_at(address: int) -> str:
    length, width, offset = text_at(address)
    if word_at(address + WORD) != id(str) or offset is None:
        return ""
    return (peek(address + offset, length * width) or b"").decode(_ENCODINGS[width], "replace")
