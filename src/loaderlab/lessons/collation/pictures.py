"""Samples and batches as trees, and what padding costs."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

import torch
from torch.utils.data import BatchSampler, default_collate

from loaderlab import draw
from loaderlab.lessons.common.structure import structure


def draw_collation(
    samples: Sequence[Any], collate_fn: Callable[[Any], Any] = default_collate
) -> draw.Picture:
    """The first two samples beside what ``collate_fn`` really makes of them all."""
    shown = [
        draw.stack(draw.muted(f"sample {i}"), structure(sample))
        for i, sample in enumerate(samples[:2])
    ]
    if len(samples) > 2:
        shown.append(draw.muted(f"and {len(samples) - 2} more"))
    return _before_and_after(draw.stack(*shown, gap=8), collate_fn, collate_fn(samples), "batch")


def draw_conversion(sample: Any, convert: Callable[[Any], Any]) -> draw.Picture:
    before = draw.stack(draw.muted("the sample"), structure(sample))
    return _before_and_after(before, convert, convert(sample), "result")


def _before_and_after(before: draw.Piece, function: object, after: Any, noun: str) -> draw.Picture:
    arrow = draw.element("→", style="font-size:26px", text="becomes")
    return draw.picture(
        f"What {getattr(function, '__name__', type(function).__name__)} makes of it",
        draw.row(before, arrow, draw.stack(draw.muted(f"the {noun}"), structure(after)), gap=24),
    )


def draw_padding(
    title: str, lengths: Sequence[int], batches: Iterable[Sequence[int]]
) -> draw.Picture:
    """The first batches as rectangles, a line for each sequence, and the whole epoch's waste."""
    epoch = [[lengths[index] for index in batch] for batch in batches]
    cells = sum(max(batch) * len(batch) for batch in epoch)
    words = sum(map(sum, epoch))
    split = [("words", words), ("padding", cells - words)]
    return draw.picture(
        f"{title}: {1 - words / cells:.0%} of the epoch is padding",
        draw.row(*map(_rectangle, islice(epoch, 6)), gap=12, align="flex-start"),
        draw.bars(split, colours=[draw.BLUE, draw.GREY], full=cells),
        note="Above, the first batches: a line for each sentence, solid for words and empty for "
        "padding. Below, positions in the whole epoch.",
    )


def _rectangle(lengths: list[int]) -> draw.Piece:
    height = max(1, min(8, 128 // len(lengths)))
    fill = f"height:{height}px;background-color:{draw.BLUE.css(0.8)}"
    lines = [draw.element(style=f"width:{3 * length}px;{fill}") for length in lengths]
    frame = draw.element(
        *lines,
        style=f"display:inline-block;border:1px solid {draw.GREY.css()};"
        f"background-color:{draw.GREY.css(0.15)}",
        hover=f"lengths {lengths}",
    )
    label = draw.muted(f"{len(lengths)} × {max(lengths)}")
    return draw.element(draw.element(frame), label, text=f"[{label.text}]")


def explore_buckets(lengths: Sequence[int]) -> draw.Explorer:
    """Shuffle, sort by length inside pools of some batches, cut, and shuffle the batches."""

    def frame(batch_size: int, pool: int) -> draw.Picture:
        generator = torch.Generator().manual_seed(0)
        order = torch.randperm(len(lengths), generator=generator).tolist()
        batches = [
            batch
            for members in BatchSampler(order, batch_size * pool, drop_last=False)
            for batch in BatchSampler(sorted(members, key=lengths.__getitem__), batch_size, False)
        ]
        mixed = [batches[i] for i in torch.randperm(len(batches), generator=generator)]
        return draw_padding(f"Pools of {draw.count(pool, 'batch', 'batches')}", lengths, mixed)

    return draw.explore(
        frame,
        batch_size=draw.Slider(16, 2, 64, step=2),
        pool=draw.Slider(4, 1, 40, label="batches in a pool"),
    )
