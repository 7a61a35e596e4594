"""An object's struct: one row for each field, with its bytes in hexadecimal."""

from loaderlab import draw
from loaderlab.memory.objects import Field, ObjectBytes
from loaderlab.memory.records import pictured

_ROLES = {
    "header": draw.BLUE,
    "bookkeeping": draw.GREY,
    "value": draw.GREEN,
    "pointer": draw.ORANGE,
    "not decoded": draw.GREY,
}


@pictured.register
def draw_object_bytes(found: ObjectBytes) -> draw.Picture:
    cells = [(f"+{f.offset}", f.name, _hex(f), f.role, f.meaning) for f in found.fields]
    text = draw.table(cells, header=("offset", "field", "bytes", "role", "meaning")).text
    notes = [
        "+8 means 8 bytes from the start. Bytes are in hexadecimal, and a number starts with its "
        "lowest byte."
    ]
    if hidden := found.size - sum(len(field.data) for field in found.fields):
        notes.append(f"The last {hidden:,} bytes are not shown.")
    return draw.picture(
        f"{found.label}: {found.size:,} bytes at {found.address:#x}",
        draw.element(*map(_row, found.fields), text=text),
        note=" ".join([*notes, *found.notes]),
    )


def _hex(field: Field) -> str:
    return "\n".join(field.data[i : i + 8].hex(" ") for i in range(0, len(field.data), 8))


def _row(field: Field) -> draw.Piece:
    """On a narrow screen, the three parts go under one another."""
    chips = [draw.chip(f"{byte:02x}", _ROLES[field.role]) for byte in field.data]
    lines = (draw.row(*chips[i : i + 8], gap=2) for i in range(0, len(chips), 8))
    role = f"{field.role}: " if field.meaning else field.role
    return draw.element(
        draw.element(draw.code(f"{f'+{field.offset}':<5}{field.name}"), style="width:140px"),
        draw.element(draw.stack(*lines, gap=2), style="width:236px"),
        draw.element(draw.muted(role), field.meaning, style="flex:1;min-width:220px"),
        style="display:flex;flex-wrap:wrap;align-items:center;gap:2px;padding:4px 0;"
        f"border-top:1px solid {draw.GREY.css(0.2)}",
    )
