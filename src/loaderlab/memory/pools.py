"""The arenas, pools and blocks in which given objects lie.

A pool is aligned to its own size, so rounding an object's address down finds the pool's header.
That is also how pymalloc finds it when the object is freed.
"""

import struct
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from loaderlab.memory.allocator import SizeClasses, size_classes
from loaderlab.memory.labels import label
from loaderlab.memory.raw import number, peek, unknown_layout
from loaderlab.memory.records import Record
from loaderlab.text import type_name

MAX_OBJECTS = 5_000_000
_POOL_HEADER = struct.Struct("<I4xQ16xIIII")  # struct pool_header, in CPython's obmalloc
_STEP = 16
BlockState = Literal["yours", "used", "freed", "untouched"]


@dataclass(frozen=True)
class Pool:
    """An empty pool belongs to no size class, and its ``block_size`` is 0."""

    address: int
    block_size: int = 0
    capacity: int = 0
    used: int = 0
    yours: int = 0


@dataclass(frozen=True)
class Arena:
    number: int  # pymalloc's own
    pools: tuple[Pool, ...]

    @property
    def yours(self) -> int:
        return sum(pool.yours for pool in self.pools)


@dataclass(frozen=True, repr=False)
class ArenaMap(Record):
    arenas: tuple[Arena, ...] = ()
    outside: int = 0  # objects in no pool: large ones, and the interpreter's static ones
    pool_size: int = 0
    arena_size: int = 0


@dataclass(frozen=True, repr=False)
class PoolBlocks(Record):
    """``blocks`` is empty when the object lies in no pool."""

    label: str = ""
    block_size: int = 0
    pool_size: int = 0
    blocks: tuple[BlockState, ...] = ()


class _Header(NamedTuple):
    used: int
    first_free: int
    arena: int
    size_class: int
    next_offset: int
    last_offset: int

    @property
    def block_size(self) -> int:
        return (self.size_class + 1) * _STEP


def arena_map(objects: Collection[object]) -> ArenaMap:
    """Every pool of each arena that holds one of ``objects``.

    >>> found = arena_map([bytes(100), bytes(1000)])
    >>> found.arenas[0].yours, found.outside
    (1, 1)
    """
    addresses = _addresses(objects)
    sizes = size_classes()
    if reason := unknown_layout() or sizes.unavailable:
        return ArenaMap(unavailable=reason)
    yours = Counter(address - address % sizes.pool_size for address in addresses)
    arenas: dict[int, Arena] = {}
    for address in sorted(yours):
        header = _header(peek(address, _POOL_HEADER.size), sizes)
        if header and header.arena not in arenas:
            pools = _pools_around(address, header.arena, yours, sizes)
            arenas[header.arena] = Arena(header.arena, tuple(pools))
    outside = len(addresses) - sum(arena.yours for arena in arenas.values())
    ordered = tuple(arenas[key] for key in sorted(arenas))
    return ArenaMap(ordered, outside, sizes.pool_size, sizes.arena_size)


def pool_blocks(thing: object, among: Collection[object] = ()) -> PoolBlocks:
    """Each block of the pool that holds ``thing``. It and those ``among`` count as yours.

    >>> found = pool_blocks(bytes(479))
    >>> found.block_size, found.blocks.count("yours")
    (512, 1)
    """
    addresses = _addresses(among) | {id(thing)}
    sizes = size_classes()
    if reason := unknown_layout() or sizes.unavailable:
        return PoolBlocks(unavailable=reason)
    start = id(thing) - id(thing) % sizes.pool_size
    data = peek(start, sizes.pool_size)
    header = _header(data, sizes)
    if data is None or header is None:
        return PoolBlocks(label(thing))
    offsets = range(_POOL_HEADER.size, header.last_offset + 1, header.block_size)
    blocks: list[BlockState] = [
        "used" if at < header.next_offset else "untouched" for at in offsets
    ]
    free = header.first_free - start
    while free in offsets and blocks[offsets.index(free)] == "used":
        blocks[offsets.index(free)] = "freed"
        free = number(data, free) - start  # a free block holds the address of the next one
    for address in addresses:
        if offsets.start <= address - start < offsets[-1] + header.block_size:
            blocks[(address - start - offsets.start) // header.block_size] = "yours"
    return PoolBlocks(label(thing), header.block_size, sizes.pool_size, tuple(blocks))


def _addresses(objects: Collection[object]) -> set[int]:
    # Other iterables may make their items on the spot, and those would be gone when we look.
    if not isinstance(objects, list | tuple | set | frozenset):
        raise TypeError(f"Give the objects in a list, tuple or set, not a {type_name(objects)}.")
    if len(objects) > MAX_OBJECTS:
        raise ValueError(f"At most {MAX_OBJECTS:,} objects can be located; got {len(objects):,}.")
    return set(map(id, objects))


def _header(data: bytes | None, sizes: SizeClasses) -> _Header | None:
    """The pool header that ``data`` starts with, if its fields agree with one another."""
    if data is None:
        return None
    header = _Header(*_POOL_HEADER.unpack_from(data))
    is_pool = (
        header.block_size <= sizes.threshold
        and header.last_offset == sizes.pool_size - header.block_size
        and header.next_offset % header.block_size == _POOL_HEADER.size % header.block_size
        and header.used * header.block_size < sizes.pool_size
    )
    return header if is_pool else None


def _pools_around(
    start: int, arena: int, yours: Counter[int], sizes: SizeClasses
) -> Iterator[Pool]:
    def header_at(address: int) -> _Header | None:
        header = _header(peek(address, _POOL_HEADER.size), sizes)
        return header if header and header.arena == arena else None

    while header_at(start - sizes.pool_size):  # pools are carved in order, from the arena's start
        start -= sizes.pool_size
    last = start + sizes.arena_size - sizes.pool_size
    for address in range(start, last + 1, sizes.pool_size):
        header = header_at(address)
        if header and header.used:
            capacity = (sizes.pool_size - _POOL_HEADER.size) // header.block_size
            yield Pool(address, header.block_size, capacity, header.used, yours[address])
        elif header or address < last:  # an arena that starts off a boundary has no last pool
            yield Pool(address)
