"""Draw a storage as one row of slots, and under it the path of each tensor's row-by-row read."""

from itertools import accumulate, pairwise

from loaderlab import draw
from loaderlab.draw.pieces import MONO
from loaderlab.tensors.geometry import Offsets
from loaderlab.tensors.selection import Cell, Grid, Strip

MAX_PATH_ROWS = 8  # enough to show the pattern
_NAMES_WIDTH = 46  # pixels, for the word "address"
_MIN_SLOT_WIDTH = 22  # pixels, so that twelve slots fit on a phone
_MAX_STRETCH = 1.45  # how much wider a strip becomes where there is room
_ROW_HEIGHT = 26
_LINE_COLOUR = draw.GREY.css()


def fill(colour: draw.Colour | None) -> str:
    """The style of a value's box. A slot that no shown element reads has no colour."""
    if colour is None:
        return f"border:1px dashed {_LINE_COLOUR};border-radius:3px;opacity:0.6"
    return f"border:1px solid {colour.css()};border-radius:3px;background-color:{colour.css(0.3)}"


def scrolling(content: draw.Piece) -> draw.Piece:
    """Content that scrolls sideways by itself when the page is too narrow for it."""
    return draw.element(content, style="overflow-x:auto")


def draw_strip(strip: Strip, colours: dict[int, draw.Colour], base: int | None) -> draw.Piece:
    used = {cell.position for grid in strip.grids for cell in grid.cells}
    names = ["storage", "slot", "byte"] + (["address"] if base else [])
    columns: list[tuple[int | None, list[str]]] = []
    for position, label in strip.labels:
        if columns and position - (columns[-1][0] or 0) > strip.itemsize:
            columns.append((None, ["…"] + [""] * (len(names) - 1)))
        slot, misaligned = divmod(position, strip.itemsize or 1)
        texts = [label, "" if misaligned else str(slot), f"+{position}"]
        columns.append(
            (position, texts + ([f"…{(base + position) % 0x10000:04x}"] if base else []))
        )
    # A monospace character is about 0.6 of its font size wide.
    widths = [
        max(_MIN_SLOT_WIDTH, 8 * len(top) + 6, 6 * max(map(len, under)) + 4)
        for _, (top, *under) in columns
    ]
    *lefts, total = accumulate(widths, initial=_NAMES_WIDTH)
    # From here on, a distance along the strip is a percentage, so that it follows the page's width.
    centres = {
        position: 100 * (left + width / 2) / total
        for (position, _), left, width in zip(columns, lefts, widths, strict=True)
        if position is not None
    }
    boxes = [_column(names, "font-size:10px;opacity:0.75", 100 * _NAMES_WIDTH / total, "left")]
    for (at, texts), width in zip(columns, widths, strict=True):
        style = "" if at is None else fill(colours[at] if at in used else None)
        boxes.append(_column(texts, style, 100 * width / total, "center"))
    plain = draw.table([name, *(t[i] for _, t in columns)] for i, name in enumerate(names))
    size = f"min-width:{total}px;max-width:{round(total * _MAX_STRETCH)}px"
    slots = draw.element(*boxes, style=f"display:flex;{size};{MONO}", text=plain.text)
    paths = [_path(grid, centres, size, colours) for grid in strip.grids if grid.rows]
    return draw.element(_scroll_hint(total), scrolling(draw.element(slots, *paths, joiner="\n")))


def _scroll_hint(width: int) -> draw.Piece:
    """A line that shows only on a page narrower than ``width``.

    Notebook output cannot use a media query. So an empty box of that width comes first, on a line
    that is hidden. The hint wraps to the second, visible line when it has no room beside the box.
    """
    box = draw.element(style=f"width:{width - 1}px;height:20px")
    hint = draw.element(
        draw.muted("Scroll sideways to see all the slots →"),
        style="width:1px;height:20px;white-space:nowrap",
    )
    lines = draw.element(box, hint, style="display:flex;flex-wrap:wrap;margin-top:-20px")
    return draw.element(lines, style="overflow:hidden", text="")


def _column(texts: list[str], style: str, width: float, align: str) -> draw.Piece:
    top, *under = texts
    return draw.element(
        draw.element(top, style=f"{style};height:24px;line-height:22px;box-sizing:border-box"),
        *(draw.element(text, style="font-size:10px;opacity:0.75;height:14px") for text in under),
        style=f"width:{width:.2f}%;padding:0 1px;box-sizing:border-box;text-align:{align};"
        "white-space:nowrap",
    )


def _path(
    grid: Grid, centres: dict[int, float], size: str, colours: dict[int, draw.Colour]
) -> draw.Piece:
    """A solid line along each row of the tensor, and a dashed line from there to the next row."""
    rows = [grid.rows[0]]
    for previous, row in pairwise(grid.rows[:MAX_PATH_ROWS]):
        if row[0].order != previous[-1].order + 1:
            break
        rows.append(row)
    lines, circles = [], []
    for number, row in enumerate(rows):
        y = number * _ROW_HEIGHT + _ROW_HEIGHT // 2
        first, last = centres[row[0].position], centres[row[-1].position]
        lines.append(_across(first, last, y, "2px solid"))
        if number + 1 < len(rows):
            following, half = centres[rows[number + 1][0].position], _ROW_HEIGHT // 2
            lines += [_down(last, y), _down(following, y + half)]
            lines.append(_across(last, following, y + half, "1px dashed"))
        in_one_slot = len(row) > 1 and first == last
        for cell in row[:1] if in_one_slot else row:
            label = f"{cell.order}–{row[-1].order}" if in_one_slot else str(cell.order)
            circles.append(_circle(cell, label, centres[cell.position], y, colours[cell.position]))
    caption = f", read row by row: {_steps(grid)}"
    if rows[-1][-1].order + 1 < grid.geometry.numel:
        caption += f" The drawing stops after {draw.count(len(rows), 'row')}."
    return draw.element(
        draw.element(draw.bold(grid.name), draw.muted(caption), style="margin-top:6px"),
        draw.element(
            *lines,
            *circles,
            style=f"position:relative;{size};height:{len(rows) * _ROW_HEIGHT}px",
            text="  " + " | ".join(_plain_row(row) for row in rows),
        ),
        joiner="\n",
    )


def _plain_row(row: tuple[Cell, ...]) -> str:
    steps = [f"+{cell.position}" for cell in row]
    if row[-1].order - row[0].order >= len(row):
        steps.insert(-1, "…")
    return " → ".join(steps)


def _steps(grid: Grid) -> str:
    """The move within a row, and the move from the first row to the second, in words."""
    geometry, offsets = grid.geometry, Offsets(grid.geometry)
    if geometry.numel == 1:
        return "one read."
    length = geometry.shape[-1]
    parts = [f"{_move(offsets[1])} along a row"] if length > 1 else []
    if geometry.numel > length:
        parts.append(f"{_move(offsets[length] - offsets[length - 1])} to the second row")
    return ", then ".join(parts) + "."


def _move(nbytes: int) -> str:
    if nbytes == 0:
        return "no move"
    return f"{abs(nbytes):,} B {'forward' if nbytes > 0 else 'back'}"


def _across(start: float, end: float, y: int, stroke: str) -> draw.Piece:
    return draw.element(
        style=f"position:absolute;left:{min(start, end):.2f}%;top:{y - 1}px;"
        f"width:{abs(end - start):.2f}%;border-top:{stroke} {_LINE_COLOUR}"
    )


def _down(x: float, y: int) -> draw.Piece:
    return draw.element(
        style=f"position:absolute;left:{x:.2f}%;top:{y}px;height:{_ROW_HEIGHT // 2}px;"
        f"border-left:1px dashed {_LINE_COLOUR}"
    )


def _circle(cell: Cell, label: str, x: float, y: int, colour: draw.Colour) -> draw.Piece:
    label = label if len(label) <= 5 else "…"
    width = max(18, 7 * len(label) + 4)
    # It must cover the line, so it is not transparent: pale, with dark text, in both themes.
    pale = draw.Colour(*(round(255 - (255 - part) * 0.35) for part in colour))
    return draw.element(
        label,
        style=f"position:absolute;left:{x:.2f}%;margin-left:-{width // 2}px;top:{y - 9}px;"
        f"width:{width}px;"
        f"height:18px;line-height:16px;box-sizing:border-box;border:1px solid {colour.css()};"
        f"border-radius:9px;background-color:{pale.css()};color:black;font-size:10px;"
        "text-align:center;white-space:nowrap",
        hover=f"read {cell.order:,}: {list(cell.index)}",
    )
