"""Samples and batches as trees, and what padding costs."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch.utils.data import BatchSampler, DataLoader, default_collate

from loaderlab import draw
from loaderlab.lessons.common.structure import structure

MAX_SAMPLES = 2  # enough to show what is merged with what
MAX_BATCHES = 6  # one row on a wide screen
MAX_LINES = 128  # of one batch, since a line needs a pixel
MAX_WIDTH = 180  # pixels of the widest batch, which must fit on a phone


def draw_collation(
    samples: Iterable[Any], collate_fn: Callable[[Any], Any] = default_collate
) -> draw.Picture:
    """The first two samples, above what ``collate_fn`` really makes of them all."""
    samples = list(samples)  # as the loader passes them
    shown = [
        draw.stack(draw.muted(f"sample {i}"), structure(sample))
        for i, sample in enumerate(samples[:MAX_SAMPLES])
    ]
    if len(samples) > MAX_SAMPLES:
        shown.append(draw.element(draw.muted(f"and {len(samples) - MAX_SAMPLES:,} more")))
    before = draw.row(*shown, gap=20, align="flex-start") if shown else draw.muted("no samples")
    # From top to bottom, so that the arrow points at the batch on a screen of any width.
    name = getattr(collate_fn, "__name__", type(collate_fn).__name__)
    arrow = draw.row(draw.element("↓", style="font-size:24px"), draw.code(name), gap=8)
    after = draw.stack(draw.muted("the batch"), structure(collate_fn(samples)))
    return draw.picture(f"Before and after {name}", before, arrow, after)


def draw_padding(
    title: str, lengths: Sequence[int], batches: Iterable[Sequence[int]]
) -> draw.Picture:
    """The first batches as rectangles, a line for each sequence, and the whole epoch's waste."""
    if isinstance(batches, DataLoader):  # its tokens would be read as indices
        raise TypeError("draw_padding needs batches of indices. Pass the loader's batch sampler.")
    epoch = [[int(lengths[index]) for index in batch] for batch in batches if len(batch)]
    cells = sum(max(batch) * len(batch) for batch in epoch)
    if not cells:
        return draw.picture(title, draw.muted("There are no words to draw."))
    words = sum(map(sum, epoch))
    scale = min(3, MAX_WIDTH / max(map(max, epoch)))
    rectangles = [_rectangle(batch, scale) for batch in epoch[:MAX_BATCHES]]
    split = [("words", words), ("padding", cells - words)]
    return draw.picture(
        f"{title}: {1 - words / cells:.0%} of the epoch is padding",
        draw.row(*rectangles, gap=12, align="flex-start"),
        draw.bars(split, colours=[draw.BLUE, draw.GREY], full=cells),
        note="Above, the first batches: a line for each sentence, solid for words and empty for "
        "padding. Below, positions in the whole epoch.",
    )


def _rectangle(lengths: list[int], scale: float) -> draw.Piece:
    drawn = lengths[:MAX_LINES]
    fill = f"height:{min(8, MAX_LINES // len(drawn))}px;background-color:{draw.BLUE.css(0.8)}"
    frame = draw.element(
        *(draw.element(style=f"width:{scale * length:.4g}px;{fill}") for length in drawn),
        style=f"display:inline-block;min-width:{scale * max(lengths):.4g}px;"
        f"border:1px solid {draw.GREY.css()};background-color:{draw.GREY.css(0.15)}",
        hover=f"lengths {drawn}",
    )
    cut = f", the first {len(drawn)} drawn" if len(drawn) < len(lengths) else ""
    label = draw.muted(f"{len(lengths)} × {max(lengths)}{cut}")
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
