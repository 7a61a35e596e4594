"""Four ways to make batches of documents, and the padding that each needs."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from loaderlab import draw

T = TypeVar("T")
POOL = 16  # batches that bucketing sorts together
WIDTH, HEIGHT = 150, 96  # pixels of a batch whose rows have max_length


@dataclass(frozen=True)
class Batch:
    rows: list[list[int]]  # for each row, the lengths of the pieces in it
    width: int


def in_groups(items: list[T], size: int) -> list[list[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def first_fit(pieces: list[int], max_length: int) -> list[list[int]]:
    """Put each piece in the first row that has room for it.

    >>> first_fit([5, 4, 3, 2], 8)
    [[5, 3], [4, 2]]
    """
    rows: list[list[int]] = []
    free: dict[int, int] = {}  # for each row that is not full, its room
    for piece in pieces:
        number = next((n for n, room in free.items() if room >= piece), len(rows))
        if number == len(rows):
            rows.append([])
        rows[number].append(piece)
        free[number] = max_length - sum(rows[number])
        if not free[number]:
            del free[number]
    return rows


def epochs(lengths: Sequence[int], max_length: int, batch_size: int) -> dict[str, list[Batch]]:
    """One shuffled epoch in each way. A document longer than ``max_length`` is cut into pieces."""
    rng = random.Random(0)
    pieces = [min(max_length, n - start) for n in lengths for start in range(0, n, max_length)]
    rng.shuffle(pieces)
    plain = in_groups([[piece] for piece in pieces], batch_size)
    pools = in_groups([[piece] for piece in pieces], POOL * batch_size)
    buckets = [rows for pool in pools for rows in in_groups(sorted(pool), batch_size)]
    rng.shuffle(buckets)
    packed = in_groups(first_fit(pieces, max_length), batch_size)
    return {
        "pad to max_length": [Batch(rows, max_length) for rows in plain],
        "pad to the longest": [Batch(rows, max(map(sum, rows))) for rows in plain],
        "bucket": [Batch(rows, max(map(sum, rows))) for rows in buckets],
        "pack": [Batch(rows, max_length) for rows in packed],
    }


def padding(epoch: list[Batch]) -> float:
    """The share of all positions that hold no token."""
    tokens = sum(sum(row) for batch in epoch for row in batch.rows)
    return 1 - tokens / sum(batch.width * len(batch.rows) for batch in epoch)


def explore_packing(lengths: Sequence[int]) -> draw.Explorer:
    """``lengths`` holds the number of tokens of each document."""
    if not any(lengths):
        raise ValueError("explore_packing needs a document with at least one token.")

    def frame(max_length: int, batch_size: int) -> draw.Picture:
        ways = epochs(lengths, max_length, batch_size)
        panels = (_panel(name, epoch, max_length) for name, epoch in ways.items())
        wasted = [(name, padding(epoch)) for name, epoch in ways.items()]
        return draw.picture(
            f"{sum(lengths):,} tokens, in rows of at most {max_length}",
            draw.row(*panels, gap=14, align="flex-start"),
            draw.bars(wasted, unit="{:.0%} padding".format, colours=[draw.GREY], full=1),
            note="Above, one batch: each coloured bar is a document or a piece of one, and "
            "the grey is padding. Below, the whole epoch.",
        )

    return draw.explore(
        frame,
        max_length=draw.Slider(256, 32, 1024, step=32),
        batch_size=draw.Slider(8, 2, 32, step=2),
    )


def _panel(name: str, epoch: list[Batch], max_length: int) -> draw.Piece:
    batch = max(epoch, key=lambda batch: len(batch.rows))  # the first one that is full
    scale = WIDTH / max_length
    lines = (
        draw.element(
            *(_bar(piece * scale, draw.tone(n)) for n, piece in enumerate(row)),
            style=f"display:flex;height:{max(HEIGHT // len(batch.rows) - 1, 2)}px;margin-top:1px",
        )
        for row in batch.rows
    )
    frame = draw.element(
        *lines,
        style=f"width:{batch.width * scale:.4g}px;border:1px solid {draw.GREY.css()};"
        f"background-color:{draw.GREY.css(0.2)}",
    )
    label = draw.muted(f"{draw.count(len(epoch), 'batch', 'batches')} in an epoch")
    text = f"[{name}: {len(epoch)} batches]"
    return draw.element(draw.element(name), frame, label, style=f"width:{WIDTH + 2}px", text=text)


def _bar(pixels: float, colour: draw.Colour) -> draw.Piece:
    edge = "box-sizing:border-box;border-right:1px solid black"  # not only colour marks a border
    return draw.element(style=f"width:{pixels:.4g}px;background-color:{colour.css(0.85)};{edge}")
