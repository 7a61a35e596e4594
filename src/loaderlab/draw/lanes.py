"""Timelines: one lane for each actor, with spans on a shared time axis."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from loaderlab.draw.boxes import row, stack, table
from loaderlab.draw.palette import GREY, Colour
from loaderlab.draw.pieces import Piece, element, muted
from loaderlab.draw.units import duration

MAX_SPANS = 1200  # past this the spans are thinner than a pixel, so lanes show shares of time
_MAX_SLICES = 900  # over all lanes, which keeps a crowded timeline well under 1 MB
_TEXT_COLUMNS = 64
_BLOCK = 22  # pixels
_LINE_ROWS = 4
_TICK_LABEL = 48  # pixels that the longest label of the axis needs


class Kind(NamedTuple):
    """What a span means. Kinds differ in shape and letter as well as in colour.

    A "line" runs under the lane's blocks, for something that goes on beside them.
    """

    name: str
    colour: Colour
    shape: Literal["block", "capped", "low", "hollow", "dotted", "line"]
    letter: str


class Span(NamedTuple):
    """``kind`` from ``start`` to ``end``, in seconds."""

    start: float
    end: float
    kind: Kind
    label: str = ""
    hover: str = ""


@dataclass(frozen=True)
class Lane:
    name: str
    spans: Sequence[Span]
    colour: Colour = GREY
    # More spans, too many for objects: for each kind, an array with rows of start and end.
    bulk: Mapping[Kind, Any] = field(default_factory=dict)


def lanes(actors: Sequence[Lane], *, window: tuple[float, float] | None = None) -> Piece:
    """Draw the lanes over ``window``, by default from the first span to the last.

    >>> work = Kind("work", GREY, "block", "w")
    >>> print(lanes([Lane("a", [Span(0, 1, work)]), Lane("b", [Span(1, 8, work)])]))
    a  |wwwwwwww                                                        |
    b  |        wwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwww|
    time runs from 0 to 8 s
    w work
    """
    spans = [span for lane in actors for span in lane.spans]
    bulk = [(kind, rows) for lane in actors for kind, rows in lane.bulk.items() if len(rows)]
    extents = [span[:2] for span in spans] + [(rows.min(), rows.max()) for _, rows in bulk]
    start, end = window or (
        min((extent[0] for extent in extents), default=0),
        max((extent[1] for extent in extents), default=0),
    )
    axis = _Axis(start, max(end, start + 1e-9))
    crowded = len(spans) > MAX_SPANS or bool(bulk)
    slices = max(1, min(150, _MAX_SLICES // max(len(actors), 1)))
    drawn = [
        _labelled(lane, _shares(lane, axis, slices) if crowded else _blocks(lane, axis))
        for lane in actors
    ]
    text = table((lane.name, _letters(lane, axis)) for lane in actors).text
    kinds = dict.fromkeys(span.kind for span in spans if span.end > span.start)
    legend = [_key(kind, crowded) for kind in kinds | dict(bulk)]
    parts = [element(*drawn, text=text), _ticks(axis), row(*legend, gap=14)]
    if crowded:
        parts.append(muted("Too many spans to draw singly: heights are shares of each time slice."))
    return stack(*parts, gap=2)


class _Axis(NamedTuple):
    start: float
    end: float

    def share(self, time: float) -> float:
        return min(max((time - self.start) / (self.end - self.start), 0), 1)


def _look(kind: Kind) -> str:
    solid, soft = kind.colour.css(), kind.colour.css(0.45)
    return {
        "block": f"height:{_BLOCK}px;background-color:{soft};border-left:1px solid {solid}",
        "capped": f"height:{_BLOCK}px;background-color:{soft};border-left:1px solid {solid};"
        f"border-bottom:4px solid {solid}",
        "low": f"margin-top:8px;height:{_BLOCK - 8}px;background-color:{solid}",
        "hollow": f"height:{_BLOCK}px;border:1px solid {solid}",
        "dotted": f"height:{_BLOCK}px;border:1px dotted {solid};"
        f"background-color:{kind.colour.css(0.12)}",
        "line": f"height:3px;background-color:{solid}",
    }[kind.shape] + ";box-sizing:border-box"


def _blocks(lane: Lane, axis: _Axis) -> Piece:
    boxes = []
    line_ends: list[float] = []
    for span in sorted(lane.spans, key=lambda span: span.start):
        left = axis.share(span.start) * 100
        width = axis.share(span.end) * 100 - left
        if width <= 0:
            continue
        top = _BLOCK + 2 + 4 * _line_row(span, line_ends) if span.kind.shape == "line" else 0
        style = f"position:absolute;left:{left:.2f}%;width:{width:.2f}%;top:{top}px;"
        label = []
        if span.kind.shape not in ("low", "line") and width > 0.5 + len(span.label):
            label = [_where_it_fits(span.label, height=_BLOCK - 1)]
            style += "text-align:center;"
        hover = f"{span.kind.name}, {duration(span.end - span.start)}\n{span.hover}".strip()
        boxes.append(element(*label, style=style + _look(span.kind), hover=hover))
    return _track(boxes, _BLOCK + 2 + 4 * len(line_ends))


def _where_it_fits(text: str, *, height: int, needs: int = 0) -> Piece:
    """A label that shows whole or not at all, however wide the page is.

    An empty word comes first, so a label that is too wide moves to a second line, which is hidden.
    """
    word = "display:inline-block;white-space:nowrap;vertical-align:top"
    return element(
        element(style=f"{word};height:{height}px"),
        element(text, style=f"{word};min-width:{needs}px"),
        style=f"height:{height}px;line-height:{height}px;overflow:hidden;font-size:11px",
    )


def _line_row(span: Span, ends: list[float]) -> int:
    """Give an underline the first row that is free, so that lines which overlap can be counted."""
    free = next((i for i, end in enumerate(ends) if end <= span.start), len(ends))
    free = min(free, _LINE_ROWS - 1)
    ends[free : free + 1] = [span.end]
    return free


def _cover(lane: Lane, axis: _Axis, slices: int) -> list[dict[Kind, float]]:
    """For each slice of the axis, how much of it each kind covers."""
    times: defaultdict[Kind, list[tuple[float, float]]] = defaultdict(list)
    for span in lane.spans:
        times[span.kind].append(span[:2])
    edges = np.linspace(axis.start, axis.end, slices + 1)
    cover: list[dict[Kind, float]] = [{} for _ in range(slices)]
    for kind in {**times, **lane.bulk}:
        parts = [np.reshape(rows, (-1, 2)) for rows in (times[kind], lane.bulk.get(kind, ()))]
        starts, ends = np.concatenate(parts).T.copy()
        so_far = [np.minimum(ends, edge).sum() - np.minimum(starts, edge).sum() for edge in edges]
        for shares, share in zip(cover, np.diff(so_far) / np.diff(edges), strict=True):
            if share > 1e-6:
                shares[kind] = round(float(share), 6)
    return cover


def _shares(lane: Lane, axis: _Axis, slices: int) -> Piece:
    height = 2 * _BLOCK
    first_in: dict[int, Span] = {}
    for span in lane.spans:
        if span.hover:
            first_in.setdefault(int(axis.share(span.start) * slices), span)
    order = list(dict.fromkeys([*(span.kind for span in lane.spans), *lane.bulk]))
    columns = []
    for i, shares in enumerate(_cover(lane, axis, slices)):
        parts, words, floor = [], [], 5.0
        for kind in filter(shares.__contains__, order):
            share = min(shares[kind], 1)
            words.append(f"{kind.name} {share:.0%}")
            if kind.shape == "line":
                place, opacity = "bottom:0;height:3px", round(share, 1)
            else:
                place, opacity = f"bottom:{floor:.1f}px;height:{share * height:.1f}px", 0.7
                floor += share * height
            fill = f"background-color:{kind.colour.css(opacity)}"
            parts.append(element(style=f"position:absolute;width:100%;{place};{fill}"))
        hover = ", ".join(words) + (f"\nfrom {first_in[i].hover}" if i in first_in else "")
        place = f"left:{100 * i / slices:.2f}%;width:{100 / slices:.2f}%;height:100%"
        columns.append(element(*parts, style=f"position:absolute;{place}", hover=hover[:200]))
    return _track(columns, height + 5)


def _track(boxes: list[Piece], height: int) -> Piece:
    return element(*boxes, style=f"position:relative;flex-grow:1;height:{height}px")


def _labelled(lane: Lane, track: Piece) -> Piece:
    name = element(
        lane.name,
        style=f"width:96px;box-sizing:border-box;padding-left:6px;line-height:{_BLOCK}px;"
        f"font-size:12px;border-left:4px solid {lane.colour.css()}",
    )
    return element(name, track, style="display:flex;margin-bottom:5px")


def _letters(lane: Lane, axis: _Axis) -> str:
    def letter(shares: dict[Kind, float]) -> str:
        solid = {kind: share for kind, share in shares.items() if kind.shape != "line"}
        shown = solid if sum(solid.values()) > 0.25 else shares
        return max(shown, key=shown.__getitem__).letter if shown else " "

    return "|" + "".join(map(letter, _cover(lane, axis, _TEXT_COLUMNS))) + "|"


def _ticks(axis: _Axis) -> Piece:
    length = axis.end - axis.start
    power = 10.0 ** math.floor(math.log10(length / 8))
    step = next(power * m for m in (1, 2, 5, 10) if length / (power * m) <= 8)
    ticks = [
        element(
            element(style=f"height:4px;border-left:1px solid {GREY.css()}"),
            # On a narrow page every second label gives its room to the one before it.
            _where_it_fits(duration(i * step), height=15, needs=_TICK_LABEL * (i % 2)),
            style=f"position:absolute;left:{i * step / length:.2%};"
            f"width:{min((2 - i % 2) * step, length - i * step) / length:.2%}",
        )
        for i in range(int(0.94 * length / step) + 1)
    ]
    return element(
        *ticks,
        style=f"position:relative;height:20px;margin-left:96px;border-top:1px solid {GREY.css()}",
        text=f"time runs from 0 to {duration(length)}",
    )


def _key(kind: Kind, crowded: bool) -> Piece:
    filled = crowded and kind.shape != "line"
    look = f"height:14px;background-color:{kind.colour.css(0.7)}" if filled else _look(kind)
    return row(element(style=f"width:20px;{look}", text=kind.letter), muted(kind.name), gap=5)
