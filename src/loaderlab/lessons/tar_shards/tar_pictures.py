"""A tar file, drawn from its bytes."""

import io
import tarfile

from loaderlab import draw
from loaderlab.draw.pieces import Content

BLOCK = tarfile.BLOCKSIZE
MAX_MEMBERS = 12
_BLOCK_WIDTH = 170  # pixels
_THINNEST = 3  # pixels, so that a single byte still shows
_WIDEST = 3  # blocks: a larger member is drawn at this width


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
