"""A sample or a batch as a tree of its containers."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import fields, is_dataclass
from itertools import islice
from numbers import Number
from typing import Any

import numpy as np
import torch

from loaderlab import draw

# These limits keep a picture to about one screen. Whatever they cut is marked with "…".
MAX_DEPTH = 6
MAX_CHILDREN = 12
MAX_CHARACTERS = 40
MAX_VALUES = 6  # a larger tensor shows only its shape and dtype


def structure(
    value: Any,
    key: str = "",
    mark: Callable[[Any], draw.Piece | None] = lambda leaf: None,
    depth: int = MAX_DEPTH,
) -> draw.Piece:
    """A tree of ``value``'s containers down to its leaves. A value with a ``mark`` is a leaf.

    >>> structure({"x": torch.zeros(2, 8), "tags": ["cat"]})
    dict
    ├─ 'x': Tensor (2, 8) float32
    └─ 'tags': list
       └─ str 'cat'
    """
    lead = [draw.code(f"{_short(key)}:")] if key else []
    marked = mark(value)
    if marked or (found := _children(value)) is None:
        return draw.row(*lead, *_leaf(value), *filter(None, [marked]), gap=6)
    children, count = found
    shown = islice(children, MAX_CHILDREN if depth else 0)
    branches = [structure(child, name, mark, depth - 1) for name, child in shown]
    if len(branches) < count:
        branches.append(draw.muted(f"… {count - len(branches):,} more"))
    empty = [] if count else [draw.muted("empty")]
    return draw.tree(draw.row(*lead, draw.chip(type(value).__name__), *empty, gap=6), *branches)


def _children(value: Any) -> tuple[Iterable[tuple[str, Any]], int] | None:
    """What a container holds, with names, and how many there are. None for a leaf."""
    if isinstance(value, torch.Tensor | np.ndarray | str | bytes | Number) or callable(value):
        return None
    if isinstance(value, Mapping):
        return ((repr(key), child) for key, child in value.items()), len(value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return zip(value._fields, value, strict=True), len(value)
    if isinstance(value, Sequence | Set):
        return (("", child) for child in value), len(value)
    if is_dataclass(value):
        names = [field.name for field in fields(value) if hasattr(value, field.name)]
    else:
        names = [name for name in getattr(value, "__dict__", ()) if not name.startswith("_")]
    return ([(name, getattr(value, name)) for name in names], len(names)) if names else None


def _leaf(value: Any) -> list[draw.Piece]:
    name = type(value).__name__
    if isinstance(value, torch.Tensor | np.ndarray):
        colour = draw.BLUE if isinstance(value, torch.Tensor) else draw.GREEN
        return [draw.chip(name, colour), *_array_facts(value)]
    chip = draw.chip(name, draw.ORANGE)
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str | bytes | Number):
        return [chip, draw.code(_short(repr(value)))]
    if isinstance(value, Iterator):
        return [chip, draw.muted("items not shown: reading would remove them")]
    return [chip]


def _array_facts(array: Any) -> list[draw.Piece]:
    dtype, is_tensor = str(array.dtype).removeprefix("torch."), isinstance(array, torch.Tensor)
    if is_tensor and array.is_nested:
        return [draw.code(f"nested {dtype}")]
    facts = [draw.code(f"{tuple(array.shape)} {dtype}")]
    readable = not is_tensor or (array.layout == torch.strided and not array.is_meta)
    if readable and math.prod(array.shape) <= MAX_VALUES:
        facts.append(draw.muted(_short(str(array.tolist()))))
    return facts


def _short(text: str) -> str:
    return text if len(text) <= MAX_CHARACTERS else text[:MAX_CHARACTERS] + "…"
