"""The rule that decides whether strides exist for a new shape. It needs no tensor.

Two neighbouring dimensions can *merge* when the outer stride equals the inner size times the inner
stride. Dimensions that can merge form a *chunk*, in which the elements are evenly spaced. A new
shape may split a chunk in any way, but none of its dimensions may cross from one chunk to the next.
Where any stride would work (sizes 0 and 1), this module chooses the one that torch chooses.
"""

import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from loaderlab.tensors.geometry import Index


@dataclass(frozen=True)
class Conflict:
    """Two dimensions that would have to merge, and the stride that ``outer`` would need."""

    outer: int
    inner: int
    needed: int


@dataclass(frozen=True)
class _Chunk:
    first: int  # its outermost dimension
    numel: int
    stride: int


def resolve(shape: Any, numel: int) -> Index:
    """``shape`` as a tuple without -1. It must have room for exactly ``numel`` elements.

    >>> resolve((2, -1), 12), resolve(-1, 12)
    ((2, 6), (12,))
    """
    try:
        sizes = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    except TypeError:
        raise TypeError(f"A shape is whole numbers, such as (2, -1), and not {shape!r}.") from None
    if min(sizes, default=0) < -1 or sizes.count(-1) > 1:
        raise ValueError(
            f"Shape {sizes} is invalid: only one size may be -1, and none may be lower."
        )
    known = math.prod(size for size in sizes if size != -1)
    if -1 in sizes and known == numel == 0:
        raise ValueError(f"Shape {sizes} is ambiguous: with a size of 0, -1 could be any size.")
    resolved = tuple(numel // (known or 1) if size == -1 else size for size in sizes)
    if math.prod(resolved) != numel:
        raise ValueError(
            f"Shape {sizes} cannot hold exactly {numel:,} elements, so neither view nor reshape "
            "can give it."
        )
    return resolved


def strides_for(shape: Index, strides: Index, new_shape: Index) -> Index | Conflict:
    """The strides that read the same elements, in the same order, as ``new_shape``.

    >>> strides_for((4, 3), (1, 4), (2, 2, 3))
    (2, 1, 4)
    >>> strides_for((4, 3), (1, 4), (12,))
    Conflict(outer=0, inner=1, needed=12)
    """
    if 0 in shape and shape == new_shape:
        return strides
    if 0 in shape or not shape:  # no two elements, so no step is ever taken
        sizes = [max(size, 1) for size in new_shape]
        return tuple(math.prod(sizes[dim + 1 :]) for dim in range(len(sizes)))
    remaining, found = list(new_shape), []
    for chunk in _chunks(shape, strides):
        covered = 1
        while remaining and (covered < chunk.numel or remaining[-1] == 1):
            found.append(chunk.stride * covered)
            covered *= remaining.pop()
        if covered != chunk.numel:  # a new dimension crosses from this chunk into the next
            inner = next(dim for dim in range(chunk.first, len(shape)) if shape[dim] > 1)
            return Conflict(chunk.first - 1, inner, chunk.stride * chunk.numel)
    return tuple(reversed(found))


def _chunks(shape: Index, strides: Index) -> list[_Chunk]:
    """The evenly spaced chunks, innermost first."""
    chunks = [_Chunk(len(shape) - 1, shape[-1], strides[-1])]
    for dim in reversed(range(len(shape) - 1)):
        chunk = chunks[-1]
        if shape[dim] == 1 or strides[dim] == chunk.stride * chunk.numel:
            chunks[-1] = _Chunk(dim, chunk.numel * shape[dim], chunk.stride)
        else:
            chunks.append(_Chunk(dim, shape[dim], strides[dim]))
    return chunks
