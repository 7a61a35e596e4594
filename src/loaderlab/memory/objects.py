"""An object's header and bytes, read from where it lies."""

import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from loaderlab.memory.arrays import data_pointers, is_tensor
from loaderlab.memory.labels import label
from loaderlab.memory.links import links
from loaderlab.memory.raw import WORD, number, peek, references_in, unknown_layout
from loaderlab.memory.records import Record
from loaderlab.memory.structs import dict_address, of_class, sizes, text_at
from loaderlab.objects import is_a

MAX_BYTES = 128
_HEADER = 2 * WORD
_HASH = "the hash, or -1 until it is needed"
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
    separate: int = 0  # bytes in other buffers, as far as the type reports them
    notes: tuple[str, ...] = ()  # on what lies outside the struct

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
    address, (size, separate) = id(held[0]), sizes(held[0])
    data = peek(address, min(size, MAX_BYTES))
    if data is None or number(data, WORD) != id(type(held[0])):
        return ObjectBytes(unavailable="this object's memory does not start with a known header.")
    count = number(data, 0, 4)  # the upper half holds flags from 3.14
    references = references_in(count - 1)
    slots: list[_Slot] = [
        ("ob_refcnt", WORD, "header", _explain_count(count, references)),
        ("ob_type", WORD, "header", f"→ {label(type(held[0]))}"),
        *_body(held[0], data),
    ]
    slots += _words(held[0], data, start=sum(width for _, width, _, _ in slots))
    fields, offset = [], 0
    for name, width, role, meaning in slots:
        if chunk := data[offset : offset + width]:
            fields.append(Field(name, offset, chunk, role, meaning))
        offset += width
    notes = tuple(_notes(held[0], separate))
    return ObjectBytes(label(held[0]), address, size, references, tuple(fields), separate, notes)


def _explain_count(count: int, references: int | None) -> str:
    if references is None:
        return "immortal: never counted or freed"
    text = f"{count:,}: {references:,} in the program, 1 held while reading"
    if start := count - references - 1:
        text += f", and {start:,} that Python added so that it is never freed"
    return text


def _notes(thing: Any, separate: int) -> Iterator[str]:
    if separate:
        yield f"It owns {separate:,} more bytes at other addresses."
    if is_tensor(thing):
        yield "The values are not here. They lie in the tensor's storage."
    elif of_class(type(thing), "__dictoffset__"):
        yield "Attributes, except for slots, are stored outside these bytes."


def _body(thing: Any, data: bytes) -> Iterator[_Slot]:
    """The fields of the built-in types. A subclass starts with the fields of its base."""
    if is_a(thing, float):
        yield "ob_fval", WORD, "value", f"{struct.unpack_from('d', data, _HEADER)[0]!r}, a C double"
    elif is_a(thing, int):
        yield from _integer(data)
    elif is_a(thing, str):
        yield from _string(thing)
    elif is_a(thing, bytes):
        length = number(data, _HEADER)
        yield "ob_size", WORD, "bookkeeping", f"length {length:,}"
        yield "ob_shash", WORD, "bookkeeping", _HASH
        yield "ob_sval", length + 1, "value", f"{label(thing)}, then a zero"
    elif is_a(thing, list):
        yield "ob_size", WORD, "bookkeeping", f"slots in use: {number(data, 16):,}"
        array = "→ a separate array of pointers" if number(data, 24) else "null: no array yet"
        yield "ob_item", WORD, "pointer", array
        yield "allocated", WORD, "bookkeeping", f"slots in all: {number(data, 32, signed=True):,}"
    elif is_a(thing, tuple):
        yield "ob_size", WORD, "bookkeeping", f"length {number(data, _HEADER):,}"
        if tuple.__basicsize__ > 3 * WORD:  # from 3.14
            yield "ob_hash", WORD, "bookkeeping", _HASH
        for i, item in enumerate(islice(tuple.__iter__(thing), MAX_BYTES // WORD)):
            yield f"ob_item[{i}]", WORD, "pointer", f"→ {label(item)}"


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


def _string(text: str) -> Iterator[_Slot]:
    length, width, offset = text_at(id(text))
    yield "length", WORD, "bookkeeping", f"length {length:,}"
    yield "hash", WORD, "bookkeeping", _HASH
    end_of_state = offset or str.__basicsize__ - WORD
    yield "state", end_of_state - 4 * WORD, "bookkeeping", "flags and cached encodings"
    characters = f"{label(text)} at {width} B a character, then a zero"
    if offset is None:
        yield "data", WORD, "pointer", f"→ {characters}"
    else:
        yield "data", (length + 1) * width, "value", characters


def _words(thing: object, data: bytes, start: int) -> Iterator[_Slot]:
    """The rest of the struct. Pointers are recognised by their value, and never followed."""
    if padding := -start % WORD:
        yield "padding", padding, "bookkeeping", "unused"
    if start >= len(data):
        return
    known = {id(link.target): label(link.target) for link in islice(links(thing), MAX_BYTES)}
    known |= data_pointers(thing) | {dict_address(thing): "its __dict__"}
    for offset in range(start + padding, len(data), WORD):
        word = number(data, offset)
        if word and word in known:
            yield f"word {offset // WORD}", WORD, "pointer", f"→ {known[word]}"
        else:
            yield f"word {offset // WORD}", WORD, "not decoded", ""
