"""Names on the left, objects in columns by their distance from a name, and arrows between."""

from collections import Counter
from html import escape
from typing import NamedTuple
from unicodedata import east_asian_width

from loaderlab import draw
from loaderlab.memory.labels import shorten
from loaderlab.memory.records import pictured
from loaderlab.memory.references import Edge, Node, ReferenceGraph
from loaderlab.text import printable

_GUTTER, _HEAD, _ROW, _GAP, _LANE, _MARGIN = 52, 38, 20, 14, 7, 12  # pixels
_LETTER, _STATUS_LETTER = 7.3, 6.2  # pixels, at most
_MAX_TITLE = 28  # letters. The names on the arrows are never shortened.
_DASHES = {"counted": "none", "weak": "5 4", "torch": "1.5 2.5"}
# An image cannot know the theme. Mid grey has a contrast of 4 on a white page and on a dark one.
_ARROW = "#7a7a7a"


class _Box(NamedTuple):
    column: int
    x: int
    y: int
    width: int
    rows: list[Edge]
    height: int


@pictured.register
def draw_reference_graph(graph: ReferenceGraph) -> draw.Picture:
    svg, width = _svg(graph)
    # A long chain scrolls sideways, where shrinking would make it unreadable.
    image = draw.element(
        draw.svg_image(svg, text=_text(graph)), style=f"min-width:{round(width * 0.75)}px"
    )
    notes = ["Each solid arrow is one reference, and adds one to the count of its target."]
    if any(edge.in_cycle for edge in graph.edges):
        notes.append("Thick arrows form a cycle.")
    if any(edge.kind == "weak" for edge in graph.edges):
        notes.append("A dashed arrow is a weak reference, which is not counted.")
    if any(edge.kind == "torch" for edge in graph.edges):
        notes.append(
            "A dotted arrow is kept by torch in C++. It keeps its target alive, and all such "
            "arrows together add at most one to the count."
        )
    if any(_status(node) == "shared value" for node in graph.nodes):
        notes.append("A shared value has more references than are drawn.")
    if any(node.is_cut for node in graph.nodes):
        notes.append("… stands for references that are not drawn.")
    notes += dict.fromkeys(node.note for node in graph.nodes if node.note)
    return draw.picture("Names, objects and references", image, note=" ".join(notes))


def _status(node: Node) -> str:
    if node.is_value and (node.count is None or node.elsewhere):
        return "shared value"
    if node.count is None:
        return "immortal"
    if node.elsewhere:
        return f"count {node.count:,} ({node.elsewhere:,} not drawn)"
    return f"count {node.count:,}" + (", unreachable" if node.is_garbage else "")


def _text(graph: ReferenceGraph) -> str:
    def arrows(source: int | None) -> list[str]:
        return [
            f"{printable(e.label)} → #{e.target}" + " (dotted)" * (e.kind == "torch")
            for e in graph.edges
            if e.source == source
        ]

    rows = [
        (
            f"#{i}",
            node.label,
            _status(node) + (", in a cycle" if node.in_cycle else ""),
            ", ".join(arrows(i) + ["…"] * node.is_cut),
        )
        for i, node in enumerate(graph.nodes)
    ]
    return ", ".join(arrows(None)) + "\n" + draw.table(rows).text


def _columns(graph: ReferenceGraph) -> dict[int | None, int]:
    columns: dict[int | None, int] = {None: 0}
    for edge in graph.edges:  # they are in breadth-first order
        columns.setdefault(edge.target, columns[edge.source] + 1)
    return columns


def _lines(graph: ReferenceGraph, key: int | None) -> list[str]:
    """A box's title, its status, and a line for each arrow that leaves it."""
    names = [shorten(edge.label, len(edge.label)) for edge in graph.edges if edge.source == key]
    if key is None:
        return ["names", "not objects", *names]
    node = graph.nodes[key]
    return [shorten(node.label, _MAX_TITLE), _status(node), *names, *["…"] * node.is_cut]


def _width(lines: list[str]) -> int:
    def letters(text: str) -> int:
        return sum(2 if east_asian_width(letter) in "WF" else 1 for letter in text)

    title, status, *names = lines
    with_dots = (_LETTER * (letters(name) + 2) for name in names)  # where the arrows start
    return 14 + round(max(_LETTER * letters(title), _STATUS_LETTER * len(status), *with_dots))


def _place(graph: ReferenceGraph, top: int) -> dict[int | None, _Box]:
    columns = _columns(graph)
    boxes: dict[int | None, _Box] = {}
    x = _MARGIN
    for column in range(max(columns.values()) + 1):
        lines = {key: _lines(graph, key) for key in columns if columns[key] == column}
        y, width = top, max(map(_width, lines.values()))
        for key, (_, _, *names) in lines.items():
            rows = [edge for edge in graph.edges if edge.source == key]
            boxes[key] = _Box(column, x, y, width, rows, _HEAD + _ROW * len(names))
            y += boxes[key].height + _GAP
        x += width + _GUTTER
    return boxes


def _svg(graph: ReferenceGraph) -> tuple[str, int]:
    columns = _columns(graph)
    # An arrow to an earlier column goes over the top, in a lane that it shares by target.
    lanes = list(
        dict.fromkeys(e.target for e in graph.edges if columns[e.target] < columns[e.source])
    )
    boxes = _place(graph, _MARGIN + _LANE * len(lanes))
    parts = [_box(box, _lines(graph, key), _colour(graph, key)) for key, box in boxes.items()]
    arriving, arrived = Counter(edge.target for edge in graph.edges), Counter[int]()
    for box in boxes.values():
        for row, edge in enumerate(box.rows):
            arrived[edge.target] += 1
            entry = round(_HEAD * arrived[edge.target] / (arriving[edge.target] + 1))
            lane = lanes.index(edge.target) if edge.target in lanes else 0
            parts.append(_arrow(edge, box, row, boxes[edge.target], entry, lane))
    width = max(box.x + box.width for box in boxes.values()) + _GUTTER
    height = max(box.y + box.height for box in boxes.values()) + _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="monospace" font-size="12" fill="#222">'
        f"{''.join(parts)}</svg>",
        width,
    )


def _colour(graph: ReferenceGraph, key: int | None) -> draw.Colour:
    if key is None:
        return draw.GREY
    node = graph.nodes[key]
    return draw.RED if node.is_garbage else draw.GREEN if node.is_value else draw.BLUE


def _box(box: _Box, lines: list[str], colour: draw.Colour) -> str:
    title, status, *names = lines
    frame = f'x="{box.x}" y="{box.y}" width="{box.width}" rx="4"'
    parts = [
        f'<rect {frame} height="{box.height}" fill="#f4f4f4"/>',
        f'<rect {frame} height="{_HEAD}" fill="{colour.hex}" fill-opacity="0.18"/>',
        f'<rect {frame} height="{box.height}" fill="none" stroke="{colour.hex}"/>',
        _words(box.x, box.y + 15, title, 'font-weight="bold"'),
        _words(box.x, box.y + 31, status, 'font-family="sans-serif" font-size="11"'),
    ]
    parts += (_words(box.x, box.y + _HEAD + _ROW * i + 14, name) for i, name in enumerate(names))
    return "".join(parts)


def _words(x: int, y: int, text: str, look: str = "") -> str:
    return f'<text x="{x + 6}" y="{y}" {look}>{escape(text)}</text>'


def _arrow(edge: Edge, source: _Box, row: int, target: _Box, entry: int, lane: int) -> str:
    x = source.x + source.width
    y, end_y = source.y + _HEAD + _ROW * row + _ROW // 2, target.y + entry
    tip, back = target.x, -7  # where the arrowhead points, and where its base lies from there
    if target.column > source.column:
        route = f"C{x + 26} {y} {tip - 30} {end_y} {tip + back} {end_y}"
    elif target.column == source.column:
        tip, back = x, 7
        bulge = x + min(28 + abs(y - end_y) // 5, _GUTTER)
        route = f"C{bulge} {y} {bulge} {end_y} {tip + back} {end_y}"
    else:
        side = 12 + 4 * (lane % 4)
        route = f"H{x + side}V{_MARGIN - 4 + _LANE * lane}H{tip - side - 4}V{end_y}H{tip + back}"
    colour = draw.RED.hex if edge.in_cycle else _ARROW
    look = f'stroke-dasharray="{_DASHES[edge.kind]}" stroke-width="{2.4 if edge.in_cycle else 1}"'
    return (
        f'<circle cx="{x - 9}" cy="{y}" r="3" fill="{colour}"/>'
        f'<path d="M{x - 9} {y}H{x}{route}" fill="none" stroke="{colour}" {look} '
        'stroke-linejoin="round"/>'
        f'<path d="M{tip} {end_y}l{back} -4v8z" fill="{colour}"/>'
    )
