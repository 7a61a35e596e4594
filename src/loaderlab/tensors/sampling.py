"""Choose the few elements and slots that a picture shows, and read their values.

The work here depends on how much is shown, never on how large a tensor is.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from loaderlab.tensors.geometry import Geometry, Index, Storage, unravel
from loaderlab.tensors.reading import Source

MAX_ELEMENTS = 64  # a tensor with more is elided
MAX_PER_LINE = 24  # and so is one with more rows or columns, or a storage with more slots


@dataclass(frozen=True)
class Cell:
    index: Index
    order: int  # its turn in a row-by-row read
    position: int  # bytes from the start of the block
    label: str


@dataclass(frozen=True)
class Sample:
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
    samples: tuple[Sample, ...]


@dataclass(frozen=True)
class Block:
    """Memory that one or more tensors read."""

    storage: Storage
    strips: tuple[Strip, ...]

    @property
    def samples(self) -> list[Sample]:
        return [sample for strip in self.strips for sample in strip.samples]


def sample_blocks(sources: dict[str, Source]) -> tuple[Block, ...]:
    """One block for each set of tensors whose storages overlap."""
    groups: list[list[str]] = []
    order = list(sources).index
    for name, source in sources.items():
        touches = source.geometry.storage.overlaps
        joined = [g for g in groups if any(touches(sources[n].geometry.storage) for n in g)]
        groups = [group for group in groups if group not in joined]
        groups.append(sorted([name, *(n for group in joined for n in group)], key=order))
    groups.sort(key=lambda group: order(group[0]))
    return tuple(_block({name: sources[name] for name in group}) for group in groups)


def _block(sources: dict[str, Source]) -> Block:
    parts = [source.geometry.storage for source in sources.values()]
    low, high = min(part.address for part in parts), max(part.end for part in parts)
    storage = Storage(parts[0].device, low, high - low, parts[0].identity)
    by_dtype: dict[str, dict[str, Source]] = {}
    for name, source in sources.items():
        by_dtype.setdefault(source.geometry.dtype, {})[name] = source
    return Block(storage, tuple(_strip(alike, storage) for alike in by_dtype.values()))


def _strip(sources: dict[str, Source], storage: Storage) -> Strip:
    samples = tuple(_sample(name, source, storage.address) for name, source in sources.items())
    first = samples[0].geometry
    seen = {cell.position: cell.label for sample in samples for cell in sample.cells}

    def label(position: int) -> str:
        stored = (source.stored(storage.address + position) for source in sources.values())
        return next((text for text in stored if text is not None), seen.get(position, ""))

    positions = _slots(sorted(seen), first.itemsize, storage.nbytes)
    return Strip(first.itemsize, first.dtype, tuple((p, label(p)) for p in positions), samples)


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
    lone = [a + itemsize for a, b in pairwise(shown) if b - a == 2 * itemsize]
    return sorted(shown + lone)  # one slot is no wider than the "…" that would replace it


def _sample(name: str, source: Source, base: int) -> Sample:
    geometry = source.geometry

    def cell(order: int) -> Cell:
        index = unravel(order, geometry.shape)
        return Cell(index, order, geometry.address(index) - base, source.element(index))

    return Sample(name, geometry, tuple(tuple(map(cell, row)) for row in _shown(geometry.shape)))


def _shown(shape: Index) -> Iterator[list[int]]:
    """Row-major positions of the elements to show: all, or the corners of the first and last plane.

    >>> list(_shown((2, 3))), list(_shown((100, 100)))
    ([[0, 1, 2], [3, 4, 5]], [[0, 1, 2, 99], [100, 101, 102, 199], [9900, 9901, 9902, 9999]])
    """
    *leading, height, width = (1, 1, *shape)
    planes = math.prod(leading)
    if height * width * planes == 0:
        return
    most = (planes, height, width)
    if math.prod(most) > MAX_ELEMENTS or max(most) > MAX_PER_LINE:
        most = (2, 3, 4) if planes == 1 else (2, 3, 3)
        if height == planes == 1:
            most = (1, 1, 12)
    for plane in _ends(planes, most[0]):
        for row in _ends(height, most[1]):
            yield [(plane * height + row) * width + i for i in _ends(width, most[2])]


def _ends(size: int, most: int) -> Sequence[int]:
    return range(size) if size <= most else [*range(most - 1), size - 1]
