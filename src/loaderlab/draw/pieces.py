"""Pieces of a picture, and the one place where text is escaped."""

import re
from abc import ABC, abstractmethod
from base64 import b64encode
from dataclasses import dataclass
from html import escape
from typing import Any

from loaderlab.draw.palette import GREY, Colour
from loaderlab.text import for_stdout, printable

MONO = "font-family:monospace"
_QUANTITY = re.compile(r"\b\d[\d,.]{0,30} (?:[KMGT]iB|[kMG]?B|[nµm]?s)\b")


@dataclass(frozen=True, repr=False)
class Piece:
    """Part of a picture, in both of its forms."""

    html: str
    text: str

    def __repr__(self) -> str:
        return for_stdout(self.text)


Content = Piece | str


class Displayable(ABC):
    """A result that shows itself: as HTML in a notebook, and as plain text in a terminal.

    A dataclass that inherits from this needs ``repr=False``.
    """

    @abstractmethod
    def picture(self) -> "Picture": ...

    def __repr__(self) -> str:
        return for_stdout(self.picture().text)

    def _repr_mimebundle_(self, **_: Any) -> Any:
        picture = self.picture()
        return {"text/html": picture.html, "text/plain": picture.text}


class Picture(Piece, Displayable):
    """A finished picture."""

    def picture(self) -> "Picture":
        return self


def as_piece(content: Content) -> Piece:
    """Turn text into a piece that stays text. Lines stay too, so put a name through ``printable``.

    >>> as_piece("<b>").html
    '&lt;b&gt;'
    """
    if isinstance(content, Piece):
        return content
    text = printable(content, keep="\n\t")
    # MathJax would typeset whatever lies between two dollar signs of one text node.
    html = escape(text).replace("$", "<span>$</span>")
    html = _QUANTITY.sub(r'<span style="white-space:nowrap">\g<0></span>', html)
    return Piece(html.replace("\\(", "<span>\\</span>(").replace("\\[", "<span>\\</span>["), text)


def element(
    *children: Content,
    tag: str = "div",
    style: str = "",
    hover: str = "",
    text: str | None = None,
    joiner: str = "",
) -> Piece:
    """One HTML element. Its plain form is ``text``, or the children's joined by ``joiner``."""
    pieces = [as_piece(child) for child in children]
    attributes = f' style="{escape(style)}"' if style else ""
    if hover:
        attributes += f' title="{escape(as_piece(hover).text)}"'
    html = f"<{tag}{attributes}>{''.join(piece.html for piece in pieces)}</{tag}>"
    if text is None:
        text = joiner.join(piece.text for piece in pieces if piece.text)
    return Piece(html, as_piece(text).text)


def code(text: str) -> Piece:
    return element(text, tag="span", style=f"{MONO};white-space:pre-wrap")


def bold(content: Content) -> Piece:
    return element(content, tag="b")


def muted(content: Content) -> Piece:
    return element(content, tag="span", style="opacity:0.75;font-size:12px")


def prose(text: str) -> Piece:
    """Our own sentences, in which `backticks` mark code."""
    parts = text.split("`")
    children = (element(part, tag="code") if i % 2 else part for i, part in enumerate(parts))
    return element(*children, tag="span", text=text)


def picture(title: str, *parts: Content, note: str = "", model: bool = False) -> Picture:
    """Frame ``parts`` under a title. ``model=True`` labels figures that are computed, not measured.

    >>> picture("Two lines", "one", "two", note="That is all.")
    Two lines
    one
    two
    That is all.
    """
    heading: list[Content] = [bold(title)]
    if model:
        badge = f"border:1px solid {GREY.css()};border-radius:9px;padding:1px 8px;margin-left:10px"
        label = "A model, not a measurement"
        heading.append(
            element(label, tag="span", style=f"{badge};font-size:12px", text=f" [{label}]")
        )
    body = [element(part, style="margin-top:8px") for part in parts]
    if note:
        body.append(element(muted(note), style="margin-top:8px"))
    frame = element(
        element(*heading),
        *body,
        style=f"border:1px solid {GREY.css(0.35)};border-radius:6px;padding:10px 14px;"
        "margin:4px 0;max-width:920px;font-size:13px;line-height:1.45;overflow-x:auto",
        joiner="\n",
    )
    return Picture(frame.html, frame.text)


def notice(*lines: Content, colour: Colour = GREY) -> Picture:
    """A short message with a coloured edge."""
    box = element(
        *(element(line, style="margin:3px 0") for line in lines),
        style=f"border-left:4px solid {colour.css()};background-color:{colour.css(0.1)};"
        "padding:6px 12px;margin:4px 0;max-width:920px;line-height:1.5",
        joiner="\n",
    )
    return Picture(box.html, box.text)


def svg_image(svg: str, *, text: str) -> Piece:
    """SVG for what boxes cannot draw, such as arrows. Escape its labels, and put them on a fill.

    It travels inside an ``<img>``: an untrusted notebook loses inline ``<svg>``.
    """
    source = "data:image/svg+xml;base64," + b64encode(svg.encode(errors="replace")).decode()
    text = as_piece(text).text
    return Piece(f'<img src="{source}" alt="{escape(text)}" style="max-width:100%">', text)
