"""Which pages of a buffer are in RAM."""

import math
from collections.abc import Mapping, Sequence

from loaderlab import draw

MAX_BOXES = 256  # in a row of pages. In a longer row, a box stands for several pages.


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
