"""A file's pages in the cache."""

import math
import os
from collections.abc import Collection, Mapping
from itertools import groupby
from pathlib import Path

from loaderlab import draw
from loaderlab.memory.pages import PAGE_SIZE

ASKED, EXTRA, ABSENT = "#", "+", "."  # a page's state, and its form in plain text
_SIDE = 256  # pixels


def draw_cache(
    title: str,
    path: Path,
    moments: Mapping[str, Collection[int]],
    asked: Mapping[str, Collection[int]] | None = None,
) -> draw.Picture:
    """A square of the file's pages for each moment, filled where a page is in RAM.

    ``asked`` has the pages that were read by then. The others in RAM are drawn differently.
    """
    total = math.ceil(os.stat(path).st_size / PAGE_SIZE)
    panels, any_extra = [], False
    for name, cached in moments.items():
        wanted = set((asked or {}).get(name, cached))
        states = [ABSENT] * total
        for page in cached:
            states[page] = ASKED if page in wanted else EXTRA
        lines = [f"{len(cached):,} of {draw.count(total, 'page')} in RAM"]
        if asked:
            lines.append(f"{states.count(ASKED):,} asked for, {states.count(EXTRA):,} extra")
        any_extra |= EXTRA in states
        panels.append(draw.stack(draw.bold(name), *lines, _square(states), gap=2))
    note = "Each square is the whole file, line by line from the top left. Filled: in RAM."
    if any_extra:
        note += " Blue (#): asked for. Thin and orange (+): extra."
    elif asked:
        note += " This system loaded no extra pages here."
    return draw.picture(title, draw.row(*panels, gap=10, align="flex-start"), note=note)


def _square(states: list[str]) -> draw.Piece:
    """Neighbours in one state are one box, which keeps the HTML small."""
    side = math.ceil(math.sqrt(len(states))) or 1
    step = _SIDE / side
    lines = [states[start : start + side] for start in range(0, len(states), side)]
    boxes = []
    for y, line in enumerate(lines):
        x = 0
        for state, run in groupby(line):
            length = len(list(run))
            if state != ABSENT:
                colour, height = (draw.BLUE, step) if state == ASKED else (draw.ORANGE, step / 2)
                place = f"left:{x * step:.4g}px;top:{y * step + (step - height) / 2:.4g}px"
                extent = f"width:{length * step:.4g}px;height:{height:.4g}px"
                style = f"position:absolute;{place};{extent};background-color:{colour.css()}"
                boxes.append(draw.element(style=style))
            x += length
    return draw.element(
        *boxes,
        style=f"position:relative;width:{_SIDE}px;height:{len(lines) * step:.4g}px;"
        f"border:1px solid {draw.GREY.css(0.6)};box-sizing:content-box",
        text="".join(next(s for s in (ASKED, EXTRA, ABSENT) if s in line) for line in lines),
    )
