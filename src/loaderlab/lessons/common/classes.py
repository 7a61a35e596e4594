"""How an epoch's samples fall into the shape classes."""

from collections.abc import Iterable

import torch

from loaderlab import draw
from loaderlab.lessons.common.images import CLASSES, GLYPHS

CLASS_COLOURS = [draw.tone(label) for label in range(len(CLASSES))]
CLASS_NAMES = [f"{glyph} {name}" for glyph, name in zip(GLYPHS, CLASSES, strict=True)]


def draw_classes(title: str, labels: torch.Tensor, indices: Iterable[int]) -> draw.Picture:
    """How an epoch's ``indices`` fall into the shape classes, and how often samples repeat."""
    order = torch.tensor(list(indices))
    first = [
        draw.chip(GLYPHS[label], CLASS_COLOURS[label]) for label in labels[order[:25]].tolist()
    ]
    draws = labels[order].bincount(minlength=len(CLASSES)).tolist()
    seen = labels[order.unique()].bincount(minlength=len(CLASSES)).tolist()
    exist = labels.bincount(minlength=len(CLASSES)).tolist()
    rows = [
        (
            name,
            draw.bars([("", drawn)], colours=[colour], full=len(order)),
            f"{different} of {total}",
            f"{drawn / different:.1f}" if different else "never",
        )
        for name, colour, drawn, different, total in zip(
            CLASS_NAMES, CLASS_COLOURS, draws, seen, exist, strict=True
        )
    ]
    return draw.picture(
        title,
        draw.row(draw.muted("the first draws"), *first),
        draw.table(rows, header=("class", "draws in the epoch", "different images", "times each")),
    )
