"""Where a tensor's elements are, worked out from its metadata alone."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

Index = tuple[int, ...]


@dataclass(frozen=True)
class Storage:
    """A range of memory. If it is empty or on "meta", it has no address, only an ``identity``."""

    device: str
    address: int
    nbytes: int
    identity: int

    @property
    def end(self) -> int:
        return self.address + self.nbytes

    def overlaps(self, other: "Storage") -> bool:
        # Comparing first addresses is not enough: torch.from_numpy(a[2:]) makes a storage of its
        # own that starts in the middle of a's memory.
        if self.identity == other.identity:
            return True
        real = self.device == other.device and self.address != 0 and other.address != 0
        return real and max(self.address, other.address) < min(self.end, other.end)


@dataclass(frozen=True)
class Geometry:
    """A tensor or array without its values. All distances are in bytes, as in NumPy."""

    shape: Index
    strides: Index
    start: int  # from the start of the storage to element [0, 0, ...]
    itemsize: int
    dtype: str
    storage: Storage
    is_numpy: bool
    flags: tuple[str, ...]  # such as "contiguous" and "requires grad"

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    def distance(self, index: Index) -> int:
        """The address formula: how far element ``index`` lies from the first element."""
        return sum(i * stride for i, stride in zip(index, self.strides, strict=True))

    def address(self, index: Index) -> int:
        return self.storage.address + self.start + self.distance(index)

    @property
    def span(self) -> int:
        """From the lowest byte of any element to the highest, gaps included."""
        steps = zip(self.shape, self.strides, strict=True)
        return sum((n - 1) * abs(s) for n, s in steps) + self.itemsize if self.numel else 0


def unravel(position: int, shape: Index) -> Index:
    """The index of the element at ``position`` in row-major order, which is row by row.

    >>> unravel(7, (4, 3))
    (2, 1)
    """
    index = []
    for size in reversed(shape):
        position, i = divmod(position, size)
        index.append(i)
    return tuple(reversed(index))


class Offsets(Sequence[int]):
    """Each element's distance in bytes from the first, in row-major order.

    Like ``range``, it computes an item when asked. It equals a list or tuple of the same numbers.
    """

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry

    def __len__(self) -> int:
        return self._geometry.numel

    @overload
    def __getitem__(self, position: int) -> int: ...
    @overload
    def __getitem__(self, position: slice) -> list[int]: ...
    def __getitem__(self, position: int | slice) -> int | list[int]:
        if isinstance(position, slice):
            return [self[i] for i in range(len(self))[position]]
        position = operator.index(position)
        if not -len(self) <= position < len(self):
            raise IndexError(f"There is no element {position} among {len(self):,}.")
        return self._geometry.distance(unravel(position % len(self), self._geometry.shape))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Offsets | list | tuple | range):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def __repr__(self) -> str:
        if len(self) <= 200:
            return repr(list(self))
        return f"[{', '.join(map(str, self[:12]))}, ..., {self[-1]}] ({len(self):,} offsets)"
