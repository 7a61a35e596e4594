"""Draw each tensor's grid over the storage that it reads."""

from collections.abc import Sequence
from itertools import groupby

from loaderlab import draw
from loaderlab.draw.pieces import MONO, Content
from loaderlab.tensors.geometry import Geometry
from loaderlab.tensors.selection import Block, Cell, Grid
from loaderlab.tensors.strip_picture import draw_strip, fill, scrolling

_ELLIPSIS = draw.element("⋯", style="text-align:center;opacity:0.6", text="…")
_GAP_ROW = draw.element("⋮", style="text-align:center;opacity:0.6", text="⋮")


def draw_blocks(blocks: Sequence[Block], *, addresses: bool) -> draw.Picture:
    grids = [grid for block in blocks for grid in block.grids]
    title = f"{draw.count(len(grids), 'tensor')} on {draw.count(len(blocks), 'storage')}"
    note = "Under each value is its byte in the storage. The circles show the reading order."
    if any(len(grid.cells) < grid.geometry.numel for grid in grids):
        note += " A large tensor shows only its corners."
    return draw.picture(title, *block_sections(blocks, addresses=addresses), note=note)


def block_sections(blocks: Sequence[Block], *, addresses: bool) -> list[draw.Piece]:
    return [_section(number, block, addresses) for number, block in enumerate(blocks)]


def _section(number: int, block: Block, addresses: bool) -> draw.Piece:
    storage, grids = block.storage, block.grids
    base = storage.address if addresses and storage.address else None
    words = f": {draw.size(storage.nbytes)}"
    words += f" on {storage.device}" if storage.device != "cpu" else ""
    words += f" at {base:#x}" if base else ""
    if len(grids) > 1:
        *others, last = (grid.name for grid in grids)
        words += f", shared by {', '.join(others)} and {last}"
    colours = _colours(block)
    cards = [_card(grid, colours, base) for grid in grids]
    return draw.element(
        draw.stack(
            draw.element(draw.bold(f"Storage {number}"), words),
            draw.element(*cards, style="display:flex;flex-wrap:wrap;gap:12px 20px", joiner="\n"),
            *(draw_strip(strip, colours, base) for strip in block.strips if strip.labels),
            gap=10,
        ),
        style=f"border-left:4px solid {draw.tone(number).css()};padding:2px 0 2px 12px;"
        "margin-bottom:14px",
    )


def _colours(block: Block) -> dict[int, draw.Colour]:
    """A colour for each used position. It belongs to the memory, so all views use the same one.

    One colour covers as many bytes as the second smallest stride: one row of a plain matrix.
    """
    run = 4 * max(block.strips[0].itemsize, 1)  # four slots, if no tensor has two different strides
    for grid in block.grids:
        sizes_and_strides = zip(grid.geometry.shape, grid.geometry.strides, strict=True)
        strides = sorted({abs(stride) for size, stride in sizes_and_strides if size > 1 and stride})
        if len(strides) > 1:
            run = strides[1]
            break
    used = sorted({cell.position for grid in block.grids for cell in grid.cells})
    runs = groupby(used, key=lambda position: position // run)
    return {p: draw.tone(number) for number, (_, members) in enumerate(runs) for p in members}


def _card(grid: Grid, colours: dict[int, draw.Colour], base: int | None) -> draw.Piece:
    geometry = grid.geometry
    flags = [geometry.dtype, *geometry.flags, *_overlap_flags(grid)]
    planes = [
        _plane(list(rows), colours, base)
        for _, rows in groupby(grid.rows, key=lambda row: row[0].index[:-2])
    ]
    if len(geometry.shape) > 2 and planes:
        skipped = geometry.numel // (geometry.shape[-1] * geometry.shape[-2]) - len(planes)
        planes[1:1] = [draw.muted(f"⋯ {skipped:,} more ⋯")] if skipped else []
    card = draw.stack(
        draw.row(draw.bold(grid.name), draw.muted(", ".join(flags)), gap=8, align="baseline"),
        draw.element(draw.code(_metadata(geometry)), style="font-size:12px"),
        draw.row(*planes, gap=12) if planes else draw.muted("no elements"),
    )
    return scrolling(card)


def _metadata(geometry: Geometry) -> str:
    """Shape, strides and offset, in the unit of the tensor's own library."""
    if geometry.is_numpy:
        return f"shape {geometry.shape}  strides {geometry.strides} B  offset {geometry.start} B"
    strides = tuple(stride // geometry.itemsize for stride in geometry.strides)
    offset = geometry.start // geometry.itemsize
    return f"shape {geometry.shape}  strides {strides}  offset {offset}"


def _overlap_flags(grid: Grid) -> list[str]:
    geometry, cells = grid.geometry, grid.cells
    if not cells:
        return []
    if any(n > 1 and s == 0 for n, s in zip(geometry.shape, geometry.strides, strict=True)):
        return ["expanded"]
    too_many = geometry.numel * geometry.itemsize > geometry.span
    repeated = len({cell.position for cell in cells}) < len(cells)
    return ["overlapping"] if too_many or repeated else []


def _plane(
    rows: list[tuple[Cell, ...]], colours: dict[int, draw.Colour], base: int | None
) -> draw.Piece:
    lines: list[list[draw.Piece]] = []
    for number, row in enumerate(rows):
        line = [_cell(cell, colours[cell.position], base) for cell in row]
        if len(row) > 1 and row[-1].index[-1] >= len(row):
            line.insert(-1, _ELLIPSIS)
        if number and row[0].index[-2] > number:
            lines.append([_GAP_ROW] * len(line))
        lines.append(line)
    style = "display:table-cell;vertical-align:middle;padding:1px"
    table = draw.element(
        *(
            draw.element(*(draw.element(c, style=style) for c in line), style="display:table-row")
            for line in lines
        ),
        style="display:table",
        text=draw.table([[cell.text for cell in line] for line in lines]).text,
    )
    leading = rows[0][0].index[:-2]
    heading: list[Content] = [draw.muted(str(list(leading)))] if leading else []
    return draw.stack(*heading, table, gap=0)


def _cell(cell: Cell, colour: draw.Colour, base: int | None) -> draw.Piece:
    hover = f"{list(cell.index)}: read {cell.order:,}, byte {cell.position:,} of the storage"
    return draw.element(
        draw.element(cell.label),
        draw.element(f"+{cell.position}", style="font-size:10px;opacity:0.75"),
        style=f"{fill(colour)};{MONO};min-width:24px;padding:2px 3px;text-align:center;"
        "line-height:1.2;white-space:nowrap",
        hover=hover + (f", address {base + cell.position:#x}" if base else ""),
        text=cell.label,
    )
