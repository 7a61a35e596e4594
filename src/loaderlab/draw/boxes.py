"""Boxes and the ways to arrange them: rows, stacks, tables, trees and bars."""

from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest

from loaderlab.draw.palette import BLUE, GREY, Colour
from loaderlab.draw.pieces import MONO, Content, Piece, as_piece, element, muted

# Tables are made with CSS: Jupyter would right-align and stripe a real <table>.
_CELL = "display:table-cell;vertical-align:middle;padding:3px 14px 3px 0"


def chip(label: object, colour: Colour = GREY, *, hover: str = "", hollow: bool = False) -> Piece:
    """A small labelled box. A hollow one, ``(7)`` in plain text, is absent or out of place.

    >>> row(chip(6), chip(7, hollow=True))
    6 (7)
    """
    look = (
        f"border:1px dashed {colour.css()}"
        if hollow
        else f"border:1px solid {colour.css()};background-color:{colour.css(0.3)}"
    )
    return element(
        str(label),
        style=f"display:inline-block;min-width:16px;padding:1px 4px;border-radius:3px;{look};"
        f"text-align:center;{MONO}",
        hover=hover,
        text=f"({label})" if hollow else None,
    )


def row(*items: Content, gap: int = 3, align: str = "center") -> Piece:
    """Items side by side, wrapping when the page is narrow."""
    return element(
        *(item if isinstance(item, Piece) else element(item) for item in items),
        style=f"display:flex;flex-wrap:wrap;align-items:{align};gap:{gap}px",
        joiner="\n" if any("\n" in as_piece(item).text for item in items) else " ",
    )


def stack(*items: Content, gap: int = 3) -> Piece:
    """Items one under another."""
    return element(
        *(element(item, style=f"margin-top:{gap}px" if i else "") for i, item in enumerate(items)),
        joiner="\n",
    )


def group(*items: Content, colour: Colour = GREY, hover: str = "") -> Piece:
    """Items that belong together, such as the samples of a batch.

    >>> group(chip(0), chip(1))
    [0 1]
    """
    inside = row(*items)
    return element(
        inside,
        style=f"display:inline-block;border:1px solid {colour.css(0.8)};border-radius:6px;"
        "padding:3px",
        hover=hover,
        text=f"[{inside.text}]",
    )


def table(rows: Iterable[Sequence[Content]], *, header: Sequence[str] = ()) -> Piece:
    """Rows of cells in aligned columns.

    >>> table([("fork", "copies"), ("spawn", "pickles")], header=("method", "dataset"))
    method  dataset
    fork    copies
    spawn   pickles
    """
    lines = [[as_piece(cell) for cell in cells] for cells in rows]
    if header:
        lines.insert(0, [muted(name) for name in header])
    return element(
        *(
            element(*(element(cell, style=_CELL) for cell in line), style="display:table-row")
            for line in lines
        ),
        style="display:table",
        text=_align([[cell.text for cell in line] for line in lines]),
    )


def _align(rows: list[list[str]]) -> str:
    lines = [
        line
        for cells in rows
        for line in zip_longest(*(cell.split("\n") for cell in cells), fillvalue="")
    ]
    widths = [max(map(len, column)) for column in zip_longest(*lines, fillvalue="")]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def tree(label: Content, *children: Content) -> Piece:
    """A node with branches to its children, which may be trees themselves.

    >>> tree("dict", tree("list", "int"), "str")
    dict
    ├─ list
    │  └─ int
    └─ str
    """
    stroke = f"1px solid {GREY.css(0.8)}"
    elbow = element(
        style="position:absolute;left:0;top:0;width:13px;height:15px;"
        f"border-left:{stroke};border-bottom:{stroke}"
    )
    trunk = element(style=f"position:absolute;left:0;top:15px;bottom:0;border-left:{stroke}")
    branches = []
    for i, child in enumerate(children):
        last = i == len(children) - 1
        text = as_piece(child).text.replace("\n", "\n   " if last else "\n│  ")
        branches.append(
            element(
                *((elbow,) if last else (elbow, trunk)),
                child,
                style="position:relative;margin-left:10px;padding:4px 0 0 17px",
                text=("└─ " if last else "├─ ") + text,
            )
        )
    return element(element(label), *branches, joiner="\n")


def bars(
    values: Iterable[tuple[str, float]],
    *,
    unit: Callable[[float], str] = "{:,g}".format,
    colours: Sequence[Colour] = (BLUE,),
    full: float | None = None,
) -> Piece:
    """A labelled bar for each value. ``full`` fills a bar, and is the largest value by default.

    >>> bars([("cats", 10), ("dogs", 5)])
    cats  #################### 10
    dogs  ########## 5
    """
    values = list(values)
    full = full or max((value for _, value in values), default=0) or 1
    rows, plain = [], []
    for i, (label, value) in enumerate(values):
        share = min(max(value / full, 0), 1)
        fill = colours[i % len(colours)].css(0.75)
        bar = element(style=f"width:{share:.1%};min-width:1px;height:14px;background-color:{fill}")
        track = element(bar, style=f"min-width:60px;background-color:{GREY.css(0.1)}")
        # A cell's width is only a wish. On a narrow page all tracks shrink alike.
        cells = [
            element(label, style=_CELL if label else "display:table-cell"),
            element(track, style=f"{_CELL};width:320px"),
            element(unit(value), style=f"{_CELL};min-width:36px"),
        ]
        rows.append(element(*cells, style="display:table-row"))
        plain.append([label, f"{'#' * round(share * 20)} {unit(value)}".strip()])
    return element(*rows, style="display:table", text=_align(plain))
