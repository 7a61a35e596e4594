"""Where an address falls in this process's memory map."""

import ctypes
import sys
from _ctypes import CFuncPtr
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal

import psutil

from loaderlab.memory.records import Record
from loaderlab.text import type_name

RegionKind = Literal[
    "code", "constants", "data", "heap", "stack", "anonymous", "shared", "file", "guard", "kernel"
]
_POINTERS = (CFuncPtr, ctypes._Pointer, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_wchar_p)


@dataclass(frozen=True)
class Region:
    """A run of pages with one source and one set of permissions, such as ``r-xp``."""

    start: int
    end: int
    permissions: str
    kind: RegionKind
    path: str  # of the mapped file, or empty

    @property
    def file(self) -> str:
        return PurePath(self.path).name


@dataclass(frozen=True)
class Place:
    """A labelled address. Its region is None when nothing is mapped there."""

    label: str
    address: int
    region: Region | None

    @property
    def kind(self) -> str:
        return self.region.kind if self.region else "unmapped"

    @property
    def permissions(self) -> str:
        return self.region.permissions if self.region else ""

    @property
    def file(self) -> str:
        return self.region.file if self.region else ""


@dataclass(frozen=True, repr=False)
class AddressMap(Record):
    places: tuple[Place, ...] = ()
    regions: tuple[Region, ...] = ()

    def __getitem__(self, label: str) -> Place:
        for place in self.places:
            if place.label == label:
                return place
        raise KeyError(self.unavailable or label)


def address_map(
    objects: Mapping[str, object] | None = None, *, addresses: Mapping[str, Any] | None = None
) -> AddressMap:
    """Find labelled ``objects`` and raw ``addresses`` in the memory map. Nothing is read there.

    An integer in ``objects`` is an object like any other; in ``addresses`` it is an address. A
    ctypes function, in either, stands for its machine code.

    >>> found = address_map({"a list": []}, addresses={"C": ctypes.pythonapi.PyList_New})
    >>> found["a list"].permissions, found["C"].kind
    ('rw-p', 'code')
    """
    wanted = _wanted({} if objects is None else objects, {} if addresses is None else addresses)
    if sys.platform != "linux" or sys.implementation.name != "cpython":
        return AddressMap(unavailable="the memory map is read from /proc, for CPython on Linux.")
    try:
        regions = _regions()
    except (OSError, psutil.Error) as error:
        return AddressMap(unavailable=f"this system hides the memory map ({type(error).__name__}).")
    places = (
        Place(label, address, next((r for r in regions if r.start <= address < r.end), None))
        for label, address in wanted.items()
    )
    return AddressMap(tuple(places), regions)


def _wanted(objects: Mapping[str, object], addresses: Mapping[str, Any]) -> dict[str, int]:
    for given in (objects, addresses):
        if not isinstance(given, Mapping) or not all(isinstance(label, str) for label in given):
            raise TypeError('address_map takes dicts keyed by label, as in {"my list": my_list}.')
    if twice := objects.keys() & addresses.keys():
        raise ValueError(f"The label {min(twice)!r} names both an object and an address.")
    found = {
        label: _address(label, value) if issubclass(type(value), CFuncPtr) else id(value)
        for label, value in objects.items()
    }
    return found | {label: _address(label, value) for label, value in addresses.items()}


def _address(label: str, value: Any) -> int:
    # Not ctypes.cast: it gives its argument a reference to itself, which keeps it alive.
    if isinstance(value, ctypes.Array):
        return ctypes.addressof(value)
    if isinstance(value, _POINTERS):
        return int.from_bytes(bytes(value), sys.byteorder)
    if not isinstance(value, int) or isinstance(value, bool):
        raise TypeError(
            f"The address {label!r} is a {type_name(value)}. Give an int, or a ctypes "
            "function, pointer or array. Python objects belong in the first argument."
        )
    if not 0 <= value < 2**64:
        raise ValueError(f"The address {label!r} must lie between 0 and 2**64 - 1.")
    return value


def _regions() -> tuple[Region, ...]:
    mappings: list[Any] = list(psutil.Process().memory_maps(grouped=False))
    programs = {mapping.path for mapping in mappings if "x" in mapping.perms}
    regions = []
    for mapping in mappings:
        start, end = (int(bound, 16) for bound in mapping.addr.split("-"))
        kind = _kind(mapping.path, mapping.perms, mapping.path in programs)
        path = mapping.path if mapping.path.startswith("/") else ""
        regions.append(Region(start, end, mapping.perms, kind, path))
    return tuple(regions)


def _kind(path: str, permissions: str, is_program: bool) -> RegionKind:
    if permissions.startswith("---"):
        return "guard"
    if permissions.endswith("s") and not is_program:
        return "shared" if "w" in permissions else "file"
    if path == "[heap]":
        return "heap"
    if path == "[stack]":
        return "stack"
    if not path.startswith("/"):
        return "anonymous" if path.startswith("[anon") else "kernel"
    if not is_program:
        return "file"
    return "code" if "x" in permissions else "data" if "w" in permissions else "constants"
