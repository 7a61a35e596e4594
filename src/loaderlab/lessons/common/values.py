"""Any sample or batch, as boxes or as single values."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import torch

from loaderlab import draw

MAX_BOXES = 200  # in one row, so that an endless loader can be drawn too
MAX_LABEL = 30  # characters in one box, which then fits on a phone
MAX_COUNTED = 100_000  # values that a picture counts, so that an endless loader stops
ARRAYS = (torch.Tensor, np.ndarray, np.generic)


def sample_box(value: Any, *, hollow: bool = False) -> draw.Piece:
    """A number keeps its colour in every picture. 30, the value of sample 3, has that of 3."""
    value = value.tolist() if isinstance(value, ARRAYS) else value
    if not isinstance(value, int):
        return draw.chip(box_label(value), hollow=hollow)
    return draw.chip(value, draw.tone(value if value % 10 else value // 10), hollow=hollow)


def box_label(value: Any) -> str:
    if isinstance(value, float):
        value = float(f"{value:.6g}")  # the digits that a float32 really holds
    text = " ".join(repr(value).splitlines())
    if " at 0x" in text:
        text = type(value).__name__
    return text if len(text) <= MAX_LABEL else text[: MAX_LABEL - 1] + "…"


def boxes(value: Any, room: int = MAX_BOXES) -> draw.Piece:
    """A box for a single value, and a frame of about ``room`` boxes at most for a collection.

    >>> boxes({"x": torch.tensor([0.1, 2.0]), "name": ("a", "b"), "image": torch.zeros(3, 64, 64)})
    [x: [0.1 2.0] name: ['a' 'b'] image: shape (3, 64, 64)]
    """
    if isinstance(value, ARRAYS):
        if value.ndim > 1 and not 0 < np.prod(value.shape) <= room:
            return draw.chip(f"shape {tuple(value.shape)}")
        value = value.tolist()
    if not isinstance(value, Mapping | list | tuple | range):
        return sample_box(value)
    each = max(room // max(len(value), 1), 1)
    items: list[draw.Piece | str] = [
        draw.row(draw.muted(f"{item}:"), boxes(value[item], each))
        if isinstance(value, Mapping)
        else boxes(item, each)
        for item in islice(value, room)
    ]
    return draw.group(*items, *["…"] * (len(value) > room))


def one_pass(source: Iterable[Any]) -> draw.Piece:
    """Each item is drawn as it arrives, since a source may change it afterwards."""
    items: list[draw.Piece | str] = []
    drawn = 0
    for item in source:
        if drawn >= MAX_BOXES:
            items.append("…")
            break
        items.append(piece := boxes(item))
        drawn += max(len(piece.text.split()), 1)
    return draw.row(*items, gap=5) if items else draw.muted("nothing")


def single_values(items: Iterable[Any]) -> Iterator[Any]:
    """The numbers and other single values in ``items``, with every batch opened.

    >>> list(single_values([0, torch.tensor([[1, 2]]), ("a",)]))
    [0, 1, 2, 'a']
    """
    for item in items:
        item = item.tolist() if isinstance(item, ARRAYS) else item
        if isinstance(item, Mapping | list | tuple | range):
            yield from single_values(item.values() if isinstance(item, Mapping) else item)
        else:
            yield item


def is_index(value: Any, length: int) -> bool:
    return isinstance(value, int | float) and 0 <= value < length and value == int(value)


def count_indices(values: list[Any], length: int) -> tuple[Counter[int], str]:
    """How often each index below ``length`` occurs, and a sentence about any other values."""
    visits = Counter(int(value) for value in values if is_index(value, length))
    others = [value for value in values if not is_index(value, length)]
    if not others:
        return visits, ""
    return visits, (
        f"Not drawn: {draw.count(len(others), 'value')} outside range({length}), "
        f"such as {box_label(others[0])}."
    )
