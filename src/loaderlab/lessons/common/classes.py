"""How an epoch's samples fall into classes."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch.utils.data import DataLoader

from loaderlab import draw
from loaderlab.lessons.common.images import CLASSES, GLYPHS
from loaderlab.lessons.common.values import MAX_COUNTED, count_indices, is_index, single_values

CLASS_COLOURS = [draw.tone(label) for label in range(len(CLASSES))]
CLASS_NAMES = [f"{glyph} {name}" for glyph, name in zip(GLYPHS, CLASSES, strict=True)]
FIRST_DRAWS = 20  # drawn one by one; they fill one line of a notebook


class Look(NamedTuple):
    glyph: str
    name: str
    colour: draw.Colour


def class_looks(labels: Iterable[Any]) -> dict[Any, Look]:
    """How to draw each class that occurs. Labels other than the shapes' get no shape's name."""
    classes = sorted(set(labels))
    if all(is_index(label, len(CLASSES)) for label in classes):
        return {n: Look(GLYPHS[n], CLASS_NAMES[n], CLASS_COLOURS[n]) for n in map(int, classes)}
    return {c: Look(str(c), f"class {c}", draw.tone(n)) for n, c in enumerate(classes)}


def draw_classes(title: str, labels: torch.Tensor, indices: Iterable[Any]) -> draw.Picture:
    """How an epoch's ``indices`` fall into the classes, and how often samples repeat."""
    if isinstance(indices, DataLoader):  # its pixels and labels would be counted as indices
        raise TypeError("draw_classes needs indices, and a loader serves samples. Pass a sampler.")
    class_of = list(single_values(labels))
    if len(class_of) != len(labels):
        raise ValueError("draw_classes needs one label for each sample, and these have several.")
    looks, sizes = class_looks(class_of), Counter(class_of)
    served = list(islice(single_values(indices), MAX_COUNTED + 1))
    visits, note = count_indices(served[:MAX_COUNTED], len(class_of))
    if len(served) > MAX_COUNTED:
        note += f" Only the first {MAX_COUNTED:,} draws were counted."
    drawn = Counter(class_of[index] for index in visits.elements())
    different = Counter(class_of[index] for index in visits)

    def box(index: Any) -> draw.Piece:
        if not is_index(index, len(class_of)):
            return draw.chip("?", hollow=True)
        look = looks[class_of[int(index)]]
        return draw.chip(look.glyph, look.colour)

    first = [*map(box, served[:FIRST_DRAWS])] or [draw.muted("nothing")]
    rows = [
        (
            draw.element(look.name, style="white-space:nowrap"),
            draw.bars([("", drawn[label])], colours=[look.colour], full=drawn.total()),
            f"{different[label]} of {sizes[label]}",
            f"{drawn[label] / different[label]:.1f}" if different[label] else "never",
        )
        for label, look in looks.items()
    ]
    return draw.picture(
        title,
        draw.row(draw.muted("the first draws"), *first),
        draw.table(rows, header=("class", "draws in the epoch", "different images", "times each")),
        note=note.strip(),
    )
