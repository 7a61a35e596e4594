"""What an order of reading does to the classes in each batch."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from loaderlab import draw
from loaderlab.lessons.common.images import CLASSES, GLYPHS

_COLUMN_HEIGHT = 96  # pixels


def draw_class_mix(orders: Mapping[str, Iterable[int]], batch_size: int = 30) -> draw.Picture:
    """For each named sequence of labels, a column for each batch, divided by class."""
    epochs = {name: [int(label) for label in labels] for name, labels in orders.items()}
    classes = sorted(set(range(len(CLASSES))).union(*epochs.values()))
    names = dict(enumerate(CLASSES))
    legend = [draw.chip(f"{_glyph(c)} {names.get(c, f'class {c}')}", draw.tone(c)) for c in classes]
    return draw.picture(
        f"The classes in each batch of {batch_size}, from left to right",
        *(_epoch(name, labels, batch_size, len(classes)) for name, labels in epochs.items()),
        draw.row(*legend, gap=6),
    )


def _glyph(label: int) -> str:
    return GLYPHS[label] if 0 <= label < len(GLYPHS) else f"({label})"


def _epoch(name: str, labels: Sequence[int], batch_size: int, classes: int) -> draw.Piece:
    batches = [Counter(labels[at : at + batch_size]) for at in range(0, len(labels), batch_size)]
    mixed = sum(len(batch) == classes for batch in batches)
    return draw.stack(
        f"{name}: {mixed} of {len(batches)} batches hold every class",
        draw.row(*(_column(batch, batch_size) for batch in batches), align="flex-end"),
    )


def _column(batch: Counter[int], batch_size: int) -> draw.Piece:
    parts, words = [], []
    for label, count in sorted(batch.items()):
        height = count / batch_size * _COLUMN_HEIGHT
        words.append(f"{_glyph(label)}{count}")
        parts.append(
            draw.element(
                words[-1] if height >= 12 else "",
                style=f"height:{height:.1f}px;line-height:{height:.0f}px;"
                f"background-color:{draw.tone(label).css(0.5)}",
            )
        )
    return draw.element(
        *parts,
        style="width:29px;margin-bottom:8px;font-size:11px;text-align:center",
        hover=" ".join(words),
        text=f"[{' '.join(words)}]",
    )
