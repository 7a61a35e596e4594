"""Choose the few elements and slots that a picture shows, and read their values.

The work here depends on how much is shown, never on how large a tensor is.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from loaderlab.tensors.geometry import Geometry, Index, Storage, unravel
from loaderlab.tensors.reading import Reader
from loaderlab.text import printable

# Above these limits a picture is too large to read, so it shows only the first and last items.
MAX_SHOWN_ELEMENTS = 64
MAX_PER_LINE = 24  # rows or columns of a tensor, or slots of a storage


@dataclass(frozen=True)
class Cell:
    index: Index
    order: int  # its number in a row-by-row read
    position: int  # bytes from the start of the block
    label: str


@dataclass(frozen=True)
class Grid:
    """The shown elements of one tensor, as rows along its last dimension."""

    name: str
    geometry: Geometry
    rows: tuple[tuple[Cell, ...], ...]

    @property
    def cells(self) -> list[Cell]:
        return [cell for row in self.rows for cell in row]


@dataclass(frozen=True)
class Strip:
    """The shown slots of a block, as one dtype reads them, and the tensors of that dtype."""

    itemsize: int
    dtype: str
    labels: tuple[tuple[int, str], ...]  # (position, label), in the order of memory
    grids: tuple[Grid, ...]


@dataclass(frozen=True)
class Block:
    """Memory that one or more tensors read."""

    storage: Storage
    strips: tuple[Strip, ...]

    @property
    def grids(self) -> list[Grid]:
        return [grid for strip in self.strips for grid in strip.grids]


def select_blocks(readers: dict[str, Reader]) -> tuple[Block, ...]:
    """One block for each set of tensors whose storages overlap."""
    groups: list[list[str]] = []
    order = list(readers).index
    for name, reader in readers.items():
        overlaps = reader.geometry.storage.overlaps
        joined = [g for g in groups if any(overlaps(readers[n].geometry.storage) for n in g)]
        groups = [group for group in groups if group not in joined]
        groups.append(sorted([name, *(n for group in joined for n in group)], key=order))
    groups.sort(key=lambda group: order(group[0]))
    return tuple(_block({name: readers[name] for name in group}) for group in groups)


def _block(readers: dict[str, Reader]) -> Block:
    parts = [reader.geometry.storage for reader in readers.values()]
    low, high = min(part.address for part in parts), max(part.end for part in parts)
    storage = Storage(parts[0].device, low, high - low, parts[0].identity)
    by_dtype: dict[str, dict[str, Reader]] = {}
    for name, reader in readers.items():
        by_dtype.setdefault(reader.geometry.dtype, {})[name] = reader
    return Block(storage, tuple(_strip(same, storage) for same in by_dtype.values()))


def _strip(readers: dict[str, Reader], storage: Storage) -> Strip:
    grids = tuple(_grid(name, reader, storage.address) for name, reader in readers.items())
    first = grids[0].geometry
    seen = {cell.position: cell.label for grid in grids for cell in grid.cells}

    def label(position: int) -> str:
        stored = (reader.stored(storage.address + position) for reader in readers.values())
        return next((text for text in stored if text is not None), seen.get(position, ""))

    positions = _slots(sorted(seen), first.itemsize, storage.nbytes)
    return Strip(first.itemsize, first.dtype, tuple((p, label(p)) for p in positions), grids)


def _slots(used: list[int], itemsize: int, nbytes: int) -> list[int]:
    """The used positions, with the slots between and around them where there is room.

    >>> _slots([4], itemsize=4, nbytes=12), _slots([400, 408], itemsize=4, nbytes=4000)
    ([0, 4, 8], [0, 400, 404, 408, 3996])
    """
    if itemsize == 0 or any(position % itemsize for position in used):
        return used  # such as one field of an array of packed records
    slots = range(0, nbytes - itemsize + 1, itemsize)
    if len(slots) <= MAX_PER_LINE:
        return list(slots)
    shown = sorted({slots[0], *used, slots[-1]})
    single = [a + itemsize for a, b in pairwise(shown) if b - a == 2 * itemsize]
    return sorted(shown + single)  # one slot is no wider than the "…" that would replace it


def _grid(name: str, reader: Reader, base: int) -> Grid:
    geometry = reader.geometry

    def cell(order: int) -> Cell:
        index = unravel(order, geometry.shape)
        return Cell(index, order, geometry.address(index) - base, reader.element(index))

    cells = tuple(tuple(map(cell, row)) for row in _shown(geometry.shape))
    return Grid(printable(name), geometry, cells)


def _shown(shape: Index) -> Iterator[list[int]]:
    """Row-major positions of the elements to show: all, or the corners of the first and last plane.

    >>> list(_shown((2, 3))), list(_shown((100, 100)))
    ([[0, 1, 2], [3, 4, 5]], [[0, 1, 2, 99], [100, 101, 102, 199], [9900, 9901, 9902, 9999]])
    """
    *leading, height, width = (1, 1, *shape)
    planes = math.prod(leading)
    if height * width * planes == 0:
        return
    limits = (planes, height, width)
    if math.prod(limits) > MAX_SHOWN_ELEMENTS or max(limits) > MAX_PER_LINE:
        limits = (2, 3, 4) if planes == 1 else (2, 3, 3)
        if height == planes == 1:
            limits = (1, 1, 12)
    for plane in _ends(planes, limits[0]):
        for row in _ends(height, limits[1]):
            yield [(plane * height + row) * width + i for i in _ends(width, limits[2])]


def _ends(size: int, limit: int) -> Sequence[int]:
    return range(size) if size <= limit else [*range(limit - 1), size - 1]
