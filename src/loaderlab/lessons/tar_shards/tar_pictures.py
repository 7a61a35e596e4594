"""A tar file and one of its headers, drawn from their bytes."""

import io
import tarfile
from itertools import groupby

from loaderlab import draw
from loaderlab.draw.pieces import Content

Field = tuple[str, int, int, draw.Colour]  # name, start, end, colour

BLOCK = tarfile.BLOCKSIZE
MAX_MEMBERS = 12
_BLOCK_WIDTH = 170  # pixels
_THINNEST = 3  # pixels, so that a single byte still shows
_WIDEST = 3  # blocks: a larger member is drawn at this width
_COLUMNS = 32
_FIELDS: list[Field] = [  # of a ustar header
    ("name", 0, 100, draw.BLUE),
    ("mode, owner, group", 100, 124, draw.GREY),
    ("size, in octal", 124, 136, draw.GREEN),
    ("time of last change", 136, 148, draw.GREY),
    ("checksum of the header", 148, 156, draw.PINK),
    ("type: 0 is a plain file", 156, 157, draw.ORANGE),
    ("format", 257, 263, draw.SKY),
]


def draw_tar(raw: bytes) -> draw.Picture:
    """A row for each member: its header, data and padding, to scale, with their offsets."""
    try:
        with tarfile.TarFile(fileobj=io.BytesIO(raw)) as tar:
            members, end = tar.getmembers(), tar.offset
    except tarfile.ReadError as error:
        raise ValueError(f"These bytes are not a whole, uncompressed tar: {error}.") from None
    rows = [_member_row(raw, member) for member in members[:MAX_MEMBERS]]
    if len(members) > MAX_MEMBERS:
        rows.append(("", draw.muted(f"{draw.count(len(members) - MAX_MEMBERS, 'more member')}")))
    rows.append((draw.muted("end marker"), _end_marker(raw, end)))
    return draw.picture(
        f"A tar file of {len(raw):,} bytes, with one row for each member",
        draw.table(rows),
        note="The small numbers are offsets: bytes from the start of the file. "
        "Dashed boxes hold zeros. Point at a part to see its first bytes.",
    )


def _end_marker(raw: bytes, end: int) -> Content:
    second, rest = end + BLOCK, end + 2 * BLOCK
    if raw[end:rest] != bytes(2 * BLOCK):
        return "missing: the file is cut short or damaged"
    parts = [_part("512 zeros", f"{offset:,}", _BLOCK_WIDTH, None) for offset in (end, second)]
    if more := raw[rest:]:
        kind, colour = ("bytes", draw.GREY) if any(more) else ("zeros", None)
        parts.append(_part(f"{len(more):,} more {kind} …", f"{rest:,}", _BLOCK_WIDTH, colour))
    return _side_by_side(parts)


def _member_row(raw: bytes, member: tarfile.TarInfo) -> tuple[Content, Content]:
    start, size = member.offset_data, member.size
    padding = -size % BLOCK
    scale = _BLOCK_WIDTH / BLOCK * min(1, _WIDEST * BLOCK / max(size + padding, 1))
    hover = repr(raw[member.offset : member.offset + 24])
    blocks = (start - member.offset) // BLOCK  # a long name takes extra ones
    header = "header" if blocks == 1 else f"header: {blocks} blocks"
    parts = [_part(header, f"{member.offset:,}", _BLOCK_WIDTH, draw.BLUE, hover)]
    if size:
        hover = repr(raw[start : start + min(size, 24)])
        parts.append(_part(f"data: {size:,}", f"{start:,}", size * scale, draw.GREEN, hover))
    if padding:
        # Beside very little data there is room for one offset and one label only.
        thin = size * scale < 70
        label = f"◂ data: {size:,}, padding: {padding}" if thin else f"padding: {padding}"
        offset, text = "" if thin else f"{start + size:,}", f"[padding: {padding}]"
        width = (size + padding) * scale - max(size * scale, _THINNEST)
        parts.append(_part(label, offset, width, None, text=text))
    return draw.code(member.name), _side_by_side(parts)


def _part(
    label: str,
    offset: str,
    width: float,
    colour: draw.Colour | None,
    hover: str = "",
    text: str = "",
) -> draw.Piece:
    look = f"border:1px dashed {draw.GREY.css()}"
    if colour:
        look = f"border:1px solid {colour.css()};background-color:{colour.css(0.3)}"
    return draw.element(
        draw.element(offset, style="height:16px;font-size:11px;white-space:nowrap;opacity:0.8"),
        draw.element(
            label,
            style=f"{look};height:24px;line-height:22px;box-sizing:border-box;font-size:12px;"
            "text-align:center;white-space:nowrap;overflow:hidden",
        ),
        style=f"width:{max(width, _THINNEST):.0f}px",
        hover=hover,
        text=text or f"{offset} [{label}]",
    )


def _side_by_side(parts: list[draw.Piece]) -> draw.Piece:
    return draw.element(*parts, style="display:flex", joiner=" ")


def draw_header(block: bytes) -> draw.Picture:
    """A header's 512 bytes, and the slice that holds each of its main fields."""
    if len(block) != BLOCK:
        raise ValueError(f"A tar header is {BLOCK} bytes, and this is {len(block):,}.")
    try:
        tarfile.TarInfo.frombuf(block, "utf-8", "replace")
    except tarfile.HeaderError:
        return draw.picture("These 512 bytes are not a header", _grid(block, []))
    fields = [
        (draw.chip(f"[{start}:{end}]", colour), name, draw.code(_shown(block[start:end][:24])))
        for name, start, end, colour in _FIELDS
    ]
    return draw.picture(
        "The 512 bytes of a header",
        _grid(block, _FIELDS),
        draw.table(fields, header=("slice", "field", "first bytes")),
        note="A dot is a zero byte. The other fields are for links, devices and long names.",
    )


def _grid(block: bytes, fields: list[Field]) -> draw.Piece:
    lines = [(draw.muted(str(at)), _line(block, at, fields)) for at in range(0, BLOCK, _COLUMNS)]
    return draw.element(draw.table(lines), style="line-height:1.1")


def _line(block: bytes, at: int, fields: list[Field]) -> draw.Piece:
    def colour_of(position: int) -> draw.Colour | None:
        return next((colour for _, start, end, colour in fields if start <= position < end), None)

    runs = []
    for colour, run in groupby(range(at, at + _COLUMNS), colour_of):
        fill = f"background-color:{colour.css(0.35)}" if colour else ""
        runs.append(draw.element(_shown(bytes(block[i] for i in run)), tag="span", style=fill))
    return draw.element(*runs, style="font-family:monospace;white-space:pre;letter-spacing:1px")


def _shown(data: bytes) -> str:
    """
    >>> _shown(b"a.jpg\\0\\xff")
    'a.jpg·?'
    """
    return "".join("·" if byte == 0 else chr(byte) if 32 <= byte < 127 else "?" for byte in data)
