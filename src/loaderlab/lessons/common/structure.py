"""A sample or a batch as a tree of its containers."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from loaderlab import draw

MAX_DEPTH = 6
MAX_CHILDREN = 12


def structure(
    value: Any,
    key: str = "",
    mark: Callable[[Any], draw.Piece | None] = lambda leaf: None,
    depth: int = MAX_DEPTH,
) -> draw.Piece:
    """A tree of ``value``'s containers down to its leaves, each with its ``mark`` if it has one.

    >>> structure({"x": torch.zeros(2, 8), "tags": ["cat"]})
    dict
    ├─ 'x': Tensor (2, 8) float32
    └─ 'tags': list
       └─ str 'cat'
    """
    lead = [draw.code(f"{key}:")] if key else []
    children = _children(value)
    if children is None:
        return draw.row(*lead, *_leaf(value), *filter(None, [mark(value)]), gap=6)
    shown = children[: MAX_CHILDREN if depth else 0]
    branches = [structure(child, name, mark, depth - 1) for name, child in shown]
    if len(shown) < len(children):
        branches.append(draw.muted(f"… {len(children) - len(shown):,} more"))
    return draw.tree(draw.row(*lead, draw.chip(type(value).__name__), gap=6), *branches)


def _children(value: Any) -> list[tuple[str, Any]] | None:
    if isinstance(value, Mapping):
        return [(repr(key), child) for key, child in value.items()]
    if isinstance(value, list | tuple | set):
        names = getattr(value, "_fields", [""] * len(value))
        return list(zip(names, value, strict=True))
    if hasattr(value, "__dataclass_fields__"):
        return [(name, getattr(value, name)) for name in value.__dataclass_fields__]
    return None


def _leaf(value: Any) -> list[draw.Piece]:
    name = type(value).__name__
    if not isinstance(value, torch.Tensor | np.ndarray):
        plain = isinstance(value, str | bytes | int | float)
        return [draw.chip(name, draw.ORANGE), *([draw.code(repr(value)[:40])] * plain)]
    facts = f"{tuple(value.shape)} {str(value.dtype).removeprefix('torch.')}"
    values = [draw.muted(str(value.tolist())[:40])] if np.prod(value.shape) <= 6 else []
    colour = draw.BLUE if isinstance(value, torch.Tensor) else draw.GREEN
    return [draw.chip(name, colour), draw.code(facts), *values]
