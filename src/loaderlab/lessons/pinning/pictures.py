"""Pages, what pinning reaches, and a model of copies that overlap with computation."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from loaderlab import draw
from loaderlab.draw import Kind, Lane, Span
from loaderlab.lessons.common.structure import structure

MAX_BOXES = 256  # in a row of pages. In a longer row, a box stands for several pages.

STAGE = Kind("CPU copies to a pinned staging area", draw.ORANGE, "low", "s")
BLOCKED = Kind("loop waits", draw.RED, "hollow", ".")
LAUNCH = Kind("loop queues the step", draw.SKY, "block", "q")
COPY = Kind("copy to the GPU", draw.PINK, "block", "c")
COMPUTE = Kind("GPU computes", draw.GREEN, "capped", "T")


def draw_pages(title: str, moments: Mapping[str, Sequence[bool]]) -> draw.Picture:
    """A row of pages for each moment, filled where the page is in RAM."""
    per_box = max(1, math.ceil(max(map(len, moments.values()), default=0) / MAX_BOXES))
    rows = [
        draw.stack(
            f"{moment}: {sum(pages):,} of {len(pages):,} in RAM",
            draw.element(
                *(_box(pages[i : i + per_box]) for i in range(0, len(pages), per_box)),
                style="display:flex;flex-wrap:wrap;gap:2px",
            ),
        )
        for moment, pages in moments.items()
    ]
    note = "Each box is a page. Filled: in RAM. Empty: only addresses, with no RAM."
    if per_box > 1:
        note = f"Each box is {per_box:,} pages. Filled: all in RAM. Half filled: some. Empty: none."
    return draw.picture(title, *rows, note=note)


def _box(pages: Sequence[bool]) -> draw.Piece:
    size, blue = "width:9px;height:18px;box-sizing:border-box", draw.BLUE.css(0.85)
    if all(pages):
        return draw.element(style=f"{size};background-color:{blue}", text="#")
    empty = f"{size};border:1px solid {draw.GREY.css(0.6)}"
    if any(pages):
        return draw.element(style=f"{empty};border-bottom:9px solid {blue}", text="+")
    return draw.element(style=empty, text=".")


def draw_pinned(title: str, batch: Any) -> draw.Picture:
    """A batch's tree, with a mark on every leaf that has ``is_pinned``."""

    def mark(leaf: Any) -> draw.Piece | None:
        if isinstance(leaf, type) or not hasattr(leaf, "is_pinned"):
            return None
        if leaf.is_pinned():
            return draw.chip("✓ pinned", draw.GREEN)
        return draw.chip("✗ not pinned", draw.RED, hollow=True)

    return draw.picture(title, structure(batch, mark=mark))


def model_transfers(
    pinned: bool, non_blocking: bool, side_stream: bool, copy: float, compute: float, steps: int = 5
) -> list[Lane]:
    """The loop, the copy engine and the GPU's cores, by four rules.

    A step needs its batch. A copy waits for the step before it, unless it is pinned and has a
    stream of its own. Pageable memory is first staged by the CPU. The loop waits for a blocking
    copy.
    """
    launch, staging = 0.002, 0 if pinned else copy / 2
    loop: list[Span] = []
    copies: list[Span] = []
    cores: list[Span] = []
    now = copied = computed = 0.0
    for number in range(steps):
        label = str(number)
        stream_free = copied if side_stream and pinned else computed
        start = max(now, stream_free) + staging
        copied = start + copy
        copies.append(Span(start, copied, COPY, label))
        if not pinned:
            loop += [Span(now, start - staging, BLOCKED), Span(start - staging, start, STAGE)]
            now = start
        if not non_blocking:
            loop.append(Span(now, copied, BLOCKED))
            now = copied
        loop.append(Span(now, now + launch, LAUNCH, label))
        began = max(now, copied, computed)
        now, computed = now + launch, began + compute
        cores.append(Span(began, computed, COMPUTE, label))
    loop = [span for span in loop if span.end - span.start > 1e-9]
    return [Lane("Python loop", loop), Lane("copy engine", copies), Lane("GPU cores", cores)]


def draw_transfers(
    pinned: bool = False,
    non_blocking: bool = False,
    side_stream: bool = False,
    copy_ms: int = 6,
    compute_ms: int = 10,
) -> draw.Picture:
    """Five steps of the model. The three switches do not change the axis, so you can compare."""
    if min(copy_ms, compute_ms) < 0:
        raise ValueError(f"A duration cannot be negative; got {copy_ms=} and {compute_ms=}.")
    times = copy_ms / 1000, compute_ms / 1000
    actors = model_transfers(pinned, non_blocking, side_stream, *times)
    slowest = model_transfers(False, False, False, *times)[-1].spans[-1].end
    steps = actors[-1].spans
    busy = sum(step.end - step.start for step in steps) / steps[-1].end
    return draw.picture(
        f"Five steps take {draw.duration(steps[-1].end)}; the GPU computes for {busy:.0%} of that",
        draw.lanes(actors, window=(0, slowest)),
        note="Assumed: staging takes half as long as the copy, and queueing a step takes 2 ms.",
        model=True,
    )


def explore_transfers() -> draw.Explorer:
    return draw.explore(
        draw_transfers,
        pinned=True,
        non_blocking=True,
        side_stream=True,
        copy_ms=draw.Slider(6, 1, 20, label="copy (ms)"),
        compute_ms=draw.Slider(10, 2, 40, label="compute (ms)"),
    )
