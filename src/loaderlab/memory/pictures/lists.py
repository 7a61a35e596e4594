"""A list's slots, and the steps by which their number grows."""

from loaderlab import draw
from loaderlab.memory.labels import shorten
from loaderlab.memory.lists import MAX_LABELS, ListCapacity, ListGrowth, Resize
from loaderlab.memory.raw import WORD
from loaderlab.memory.records import pictured

_MAX_ROWS = 14


@pictured.register
def draw_list_capacity(found: ListCapacity) -> draw.Picture:
    spare = found.capacity - found.length
    slots = [draw.chip(f"→{shorten(text, 8)}", draw.ORANGE, hover=text) for text in found.labels]
    if found.length > MAX_LABELS:
        slots.append(draw.muted(f"… {found.length - MAX_LABELS:,} more in use"))
    slots += [draw.chip("·", hollow=True, hover="spare")] * min(spare, MAX_LABELS)
    if spare > MAX_LABELS:
        slots.append(draw.muted(f"… {spare - MAX_LABELS:,} more spare"))
    head = draw.row(
        draw.chip("header", draw.BLUE),
        draw.chip(f"ob_size {found.length:,}"),
        draw.chip("ob_item ↓" if found.capacity else "ob_item null", draw.ORANGE),
        draw.chip(f"allocated {found.capacity:,}"),
    )
    array = draw.group(*slots) if slots else draw.muted("none yet")
    return draw.picture(
        f"A list of {found.length:,}, with room for {found.capacity:,}",
        draw.stack(draw.muted("the list object, which never moves"), head),
        draw.stack(draw.muted(f"its array of pointers, {draw.size(found.capacity * WORD)}"), array),
        note="A slot holds the address of an item, not the item. Dashed slots are spare. "
        + (f"Appends left before a resize: {spare:,}." if spare else "The next append resizes."),
    )


@pictured.register
def draw_list_growth(found: ListGrowth) -> draw.Picture:
    if len(found.resizes) > _MAX_ROWS:
        half = _MAX_ROWS // 2
        gap = draw.muted(f"{len(found.resizes) - _MAX_ROWS} more resizes, then on a new scale:")
        rows = [*_rows(found.resizes[:half]), ("⋮", "", gap, ""), *_rows(found.resizes[-half:])]
    else:
        rows = _rows(found.resizes)
    moves = sum(resize.moved for resize in found.resizes)
    return draw.picture(
        f"{draw.count(found.length, 'append')}, {draw.count(len(found.resizes), 'resize')}",
        draw.table(rows, header=("at length", "capacity", "slots in use, and spare", "the array")),
        note=f"The array moved {draw.count(moves, 'time')}. The list object and its items did not.",
    )


def _rows(resizes: tuple[Resize, ...]) -> list[tuple[str, str, draw.Piece, str]]:
    return [_resize(resize, resizes[-1].capacity) for resize in resizes]


def _resize(resize: Resize, most: int) -> tuple[str, str, draw.Piece, str]:
    def part(slots: int, look: str, letter: str) -> draw.Piece:
        style = f"width:{100 * slots / most:.1f}%;height:13px;box-sizing:border-box;{look}"
        return draw.element(style=style, text=letter * round(30 * slots / most))

    bar = draw.element(
        part(resize.length, f"background-color:{draw.ORANGE.css(0.75)}", "#"),
        part(resize.capacity - resize.length, f"border:1px dashed {draw.GREY.css()}", "."),
        style="display:flex;min-width:70px",
    )
    fate = "created" if resize.length == 1 else "moved" if resize.moved else "grew in place"
    return f"{resize.length:,}", f"{resize.capacity:,}", bar, fate
