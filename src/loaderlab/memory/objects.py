"""An object's header and bytes, read from where it lies."""

import datetime
import gc
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from loaderlab.memory.labels import label
from loaderlab.memory.raw import WORD, is_immortal, number, peek, unknown_layout
from loaderlab.memory.records import Record
from loaderlab.objects import is_a

MAX_BYTES = 128
_HEADER = 2 * WORD
Role = Literal["header", "bookkeeping", "value", "pointer", "not decoded"]
_Slot = tuple[str, int, Role, str]  # name, size, role, meaning


@dataclass(frozen=True)
class Field:
    name: str
    offset: int
    data: bytes
    role: Role
    meaning: str


@dataclass(frozen=True, repr=False)
class ObjectBytes(Record):
    """``references`` leaves out the one that the read itself held, and is None if immortal."""

    label: str = ""
    address: int = 0
    size: int = 0  # of the struct; ``fields`` cover its first MAX_BYTES
    references: int | None = None
    fields: tuple[Field, ...] = ()

    def __getitem__(self, name: str) -> Field:
        for field in self.fields:
            if field.name == name:
                return field
        raise KeyError(self.unavailable or name)


def object_bytes(thing: object) -> ObjectBytes:
    """The bytes of ``thing``, cut into the fields of its C struct.

    >>> struct.unpack("d", object_bytes(1.5)["ob_fval"].data)
    (1.5,)
    """
    if reason := unknown_layout():
        return ObjectBytes(unavailable=reason)
    # Whether an argument is counted depends on the version. An item of a list always is, once.
    held = [thing]
    del thing
    address, size = id(held[0]), _struct_size(held[0])
    data = peek(address, min(size, MAX_BYTES))
    if data is None or number(data, WORD) != id(type(held[0])):
        return ObjectBytes(unavailable="this object's memory does not start with a known header.")
    count = number(data, 0, 4)  # the upper half holds flags from 3.14
    references = None if is_immortal(count) else count - 1
    counted = (
        "immortal: never counted or freed"
        if references is None
        else f"{count:,}: {references:,} in the program, 1 held while reading"
    )
    slots: list[_Slot] = [
        ("ob_refcnt", WORD, "header", counted),
        ("ob_type", WORD, "header", f"→ {label(type(held[0]))}"),
        *_body(held[0], data),
    ]
    fields, offset = [], 0
    for name, width, role, meaning in slots:
        if chunk := data[offset : offset + width]:
            fields.append(Field(name, offset, chunk, role, meaning))
        offset += width
    return ObjectBytes(label(held[0]), address, size, references, tuple(fields))


def _struct_size(thing: Any) -> int:
    """Ask the built-in types, because a class can override ``__sizeof__`` to say anything."""
    if type(thing) in (bool, int):
        return sys.getsizeof(thing)
    if type(thing) in (bytes, tuple):
        return type(thing).__basicsize__ + type(thing).__itemsize__ * len(thing)
    if type(thing) is str:
        return _text_offset(thing) + (len(thing) + 1) * _character_size(thing)
    size = int(vars(type)["__basicsize__"].__get__(type(thing)))
    if type(thing) in (datetime.datetime, datetime.time) and thing.tzinfo is None:
        return size - WORD  # allocated without the pointer to a time zone
    return type.__sizeof__(thing) if type(thing) is type else size


def _text_offset(text: str) -> int:
    return sys.getsizeof("") - 1 if text.isascii() else sys.getsizeof(chr(256) * 2) - 6


def _character_size(text: str) -> int:
    widest = 0 if text.isascii() else ord(max(text))
    return 1 if widest < 2**8 else 2 if widest < 2**16 else 4


def _body(thing: Any, data: bytes) -> Iterator[_Slot]:
    kind = type(thing)
    if kind is float:
        yield "ob_fval", WORD, "value", f"{struct.unpack_from('d', data, _HEADER)[0]!r}, a C double"
    elif kind in (bool, int):
        yield from _integer(data)
    elif kind in (bytes, str):
        yield from _text(thing)
    elif kind is list:
        yield "ob_size", WORD, "bookkeeping", f"slots in use: {number(data, 16):,}"
        array = "→ a separate array of pointers" if number(data, 24) else "null: no array yet"
        yield "ob_item", WORD, "pointer", array
        yield "allocated", WORD, "bookkeeping", f"slots in all: {number(data, 32, signed=True):,}"
    elif kind is tuple:
        yield "ob_size", WORD, "bookkeeping", f"length {len(thing):,}"
        if kind.__basicsize__ > 3 * WORD:  # from 3.14
            yield "ob_hash", WORD, "bookkeeping", "the hash, once computed"
        for i, item in enumerate(thing[: MAX_BYTES // WORD]):
            yield f"ob_item[{i}]", WORD, "pointer", f"→ {label(item)}"
    else:
        yield from _words(thing, data)


def _integer(data: bytes) -> Iterator[_Slot]:
    if sys.version_info >= (3, 12):
        tag = number(data, _HEADER)
        name, digits, negative = "lv_tag", tag >> 3, tag & 3 == 2
    else:
        signed = number(data, _HEADER, signed=True)
        name, digits, negative = "ob_size", abs(signed), signed < 0
    yield name, WORD, "bookkeeping", f"digits: {digits:,}, sign: {'-' if negative else '+'}"
    bits, width = sys.int_info.bits_per_digit, sys.int_info.sizeof_digit
    for i in range(min(digits, MAX_BYTES // width)):
        digit = number(data, 3 * WORD + i * width, width)
        yield f"ob_digit[{i}]", width, "value", f"{digit:,} × 2**{bits * i}"
    if digits == 0:
        yield "ob_digit[0]", width, "bookkeeping", "unused"


def _text(text: str | bytes) -> Iterator[_Slot]:
    names = ("length", "hash") if isinstance(text, str) else ("ob_size", "ob_shash")
    yield names[0], WORD, "bookkeeping", f"length {len(text):,}"
    yield names[1], WORD, "bookkeeping", "the hash, or -1 until it is needed"
    if isinstance(text, bytes):
        yield "ob_sval", len(text) + 1, "value", f"{label(text)}, then a zero"
        return
    width = _character_size(text)
    yield "state", _text_offset(text) - 4 * WORD, "bookkeeping", "flags and cached encodings"
    meaning = f"{label(text)} at {width} B a character, then a zero"
    yield "data", (len(text) + 1) * width, "value", meaning


def _words(thing: object, data: bytes) -> Iterator[_Slot]:
    """For an unknown struct, recognise pointers by their value. None is ever followed."""
    referents = [] if is_a(thing, (dict, set, frozenset, list)) else gc.get_referents(thing)
    known = {id(referent): referent for referent in referents}
    for offset in range(_HEADER, len(data), WORD):
        word = number(data, offset)
        if word in known:
            yield f"word {offset // WORD}", WORD, "pointer", f"→ {label(known[word])}"
        else:
            yield f"word {offset // WORD}", WORD, "not decoded", ""
