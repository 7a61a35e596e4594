"""What an order of reading does to batches, to a cache of open shards, and to a split."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from loaderlab import draw
from loaderlab.lessons.common.images import CLASSES, GLYPHS

_COLUMN_HEIGHT = 96  # pixels
_READS_SHOWN = 60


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


def explore_buffer(shuffled: Callable[[int], Sequence[int]], samples: int) -> draw.Explorer:
    """``shuffled(size)`` gives the labels as they leave a shuffle buffer of that size."""
    step = 10 if samples >= 100 else 1
    return draw.explore(
        lambda size: draw_class_mix({f"Buffer of {size} samples": shuffled(size)}),
        size=draw.Slider(min(200, samples), step, samples, step, label="buffer size"),
    )


def draw_shard_visits(runs: Mapping[str, Sequence[tuple[int, bool]]]) -> draw.Picture:
    """Each run lists, for every read, its shard's number and whether that had to be opened."""
    parts = []
    for name, reads in runs.items():
        opened = sum(missed for _, missed in reads)
        chips = [
            draw.chip(shard, draw.RED if missed else draw.GREY, hollow=not missed)
            for shard, missed in reads[:_READS_SHOWN]
        ]
        heading = f"{name}: {draw.count(opened, 'opening')} in {draw.count(len(reads), 'read')}"
        if len(reads) > _READS_SHOWN:
            chips.append(draw.muted(f"and {len(reads) - _READS_SHOWN:,} more"))
        parts.append(draw.stack(heading, draw.row(*chips)))
    return draw.picture(
        "The shard that each read used",
        *parts,
        note="Filled: the shard had to be opened and scanned. Dashed: it was still open.",
    )


def draw_split(title: str, readers: Mapping[str, Mapping[int, int]]) -> draw.Picture:
    """Each reader has a count of samples for every shard that it reads."""
    rows = [
        (
            name,
            draw.count(sum(shards.values()), "sample"),
            draw.row(*(draw.chip(n, draw.tone(i)) for n in sorted(shards)) if shards else ["none"]),
        )
        for i, (name, shards) in enumerate(readers.items())
    ]
    kept_whole = [
        (*(draw.element(cell, style="white-space:nowrap") for cell in row[:2]), row[2])
        for row in rows
    ]
    return draw.picture(title, draw.table(kept_whole, header=("reader", "gets", "from shards")))
