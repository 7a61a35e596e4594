"""Draw a storage as one row of slots, and under it the path of each tensor's row-by-row read."""

from itertools import accumulate, pairwise

from loaderlab import draw
from loaderlab.draw.pieces import MONO
from loaderlab.tensors.geometry import Offsets
from loaderlab.tensors.sampling import Cell, Sample, Strip

MAX_LANES = 8
_MARGIN = 62  # pixels, for the names of the rows
_LANE = 26
_PAGE = 870  # what fits in a picture's frame
_INK = draw.GREY.css()


def fill(colour: draw.Colour | None) -> str:
    """The look of a value's box. A slot that no shown element reads is hollow."""
    if colour is None:
        return f"border:1px dashed {_INK};border-radius:3px;opacity:0.6"
    return f"border:1px solid {colour.css()};border-radius:3px;background-color:{colour.css(0.3)}"


def draw_strip(strip: Strip, colours: dict[int, draw.Colour], base: int | None) -> draw.Piece:
    used = {cell.position for sample in strip.samples for cell in sample.cells}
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
    widths = [max(32, 8 * len(t[0]) + 10, 6 * max(map(len, t[1:])) + 8) for _, t in columns]
    lefts = list(accumulate(widths, initial=_MARGIN))
    centres = {
        position: left + width // 2
        for (position, _), left, width in zip(columns, lefts, widths, strict=False)
        if position is not None
    }
    boxes = [_column(names, "opacity:0.75", _MARGIN, "left")]
    for (at, texts), width in zip(columns, widths, strict=True):
        look = "" if at is None else fill(colours[at] if at in used else None)
        boxes.append(_column(texts, look, width, "center"))
    plain = draw.table([name, *(t[i] for _, t in columns)] for i, name in enumerate(names))
    paths = [_path(sample, centres, lefts[-1], colours) for sample in strip.samples if sample.rows]
    hint = draw.element(draw.muted("This storage scrolls sideways →"), text="")
    return draw.element(
        *([hint] if lefts[-1] > _PAGE else []),
        draw.element(*boxes, style=f"display:flex;width:{lefts[-1]}px;{MONO}", text=plain.text),
        *paths,
        style="overflow-x:auto",
        joiner="\n",
    )


def _column(texts: list[str], look: str, width: int, align: str) -> draw.Piece:
    top, *under = texts
    return draw.element(
        draw.element(top, style=f"{look};height:24px;line-height:22px;box-sizing:border-box"),
        *(draw.element(text, style="font-size:10px;opacity:0.75;height:14px") for text in under),
        style=f"width:{width}px;padding:0 1px;box-sizing:border-box;text-align:{align};"
        "white-space:nowrap",
    )


def _path(
    sample: Sample, centres: dict[int, int], width: int, colours: dict[int, draw.Colour]
) -> draw.Piece:
    """One lane a row: a solid line along the row, and a dashed one on to the next row."""
    rows = [sample.rows[0]]
    for previous, row in pairwise(sample.rows[:MAX_LANES]):
        if row[0].order != previous[-1].order + 1:
            break
        rows.append(row)
    lines, marks = [], []
    for lane, row in enumerate(rows):
        y = lane * _LANE + _LANE // 2
        first, last = centres[row[0].position], centres[row[-1].position]
        lines.append(_across(first, last, y, "2px solid"))
        if lane + 1 < len(rows):
            following, half = centres[rows[lane + 1][0].position], _LANE // 2
            lines += [_down(last, y), _down(following, y + half)]
            lines.append(_across(last, following, y + half, "1px dashed"))
        stays = len(row) > 1 and first == last
        for cell in row[:1] if stays else row:
            label = f"{cell.order}–{row[-1].order}" if stays else str(cell.order)
            marks.append(_mark(cell, label, centres[cell.position], y, colours[cell.position]))
    caption = f", read row by row: {_steps(sample)}"
    if rows[-1][-1].order + 1 < sample.geometry.numel:
        caption += f" The drawing stops after {draw.count(len(rows), 'row')}."
    return draw.element(
        draw.element(
            draw.bold(sample.name), draw.muted(caption), style=f"margin:6px 0 0 {_MARGIN}px"
        ),
        draw.element(
            *lines,
            *marks,
            style=f"position:relative;width:{width}px;height:{len(rows) * _LANE}px",
            text="  " + " | ".join(_plain_row(row) for row in rows),
        ),
        joiner="\n",
    )


def _plain_row(row: tuple[Cell, ...]) -> str:
    steps = [f"+{cell.position}" for cell in row]
    if row[-1].order - row[0].order >= len(row):
        steps.insert(-1, "…")
    return " → ".join(steps)


def _steps(sample: Sample) -> str:
    """The hop within a row and the jump between the first two rows, in words."""
    geometry, offsets = sample.geometry, Offsets(sample.geometry)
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


def _across(start: int, end: int, y: int, stroke: str) -> draw.Piece:
    return draw.element(
        style=f"position:absolute;left:{min(start, end)}px;top:{y - 1}px;"
        f"width:{abs(end - start)}px;border-top:{stroke} {_INK}"
    )


def _down(x: int, y: int) -> draw.Piece:
    return draw.element(
        style=f"position:absolute;left:{x}px;top:{y}px;height:{_LANE // 2}px;"
        f"border-left:1px dashed {_INK}"
    )


def _mark(cell: Cell, label: str, x: int, y: int, colour: draw.Colour) -> draw.Piece:
    label = label if len(label) <= 5 else "…"
    width = max(18, 7 * len(label) + 4)
    # Opaque, to cover the line: so it is pale with dark text in either theme.
    pale = draw.Colour(*(round(255 - (255 - part) * 0.35) for part in colour))
    return draw.element(
        label,
        style=f"position:absolute;left:{x - width // 2}px;top:{y - 9}px;width:{width}px;"
        f"height:18px;line-height:16px;box-sizing:border-box;border:1px solid {colour.css()};"
        f"border-radius:9px;background-color:{pale.css()};color:black;font-size:10px;"
        "text-align:center;white-space:nowrap",
        hover=f"read {cell.order:,}: {list(cell.index)}",
    )
