"""The drawing kit behind every picture. Internal, except for the few names that lessons use.

A picture is assembled from pieces, and each piece knows its HTML and its plain text. A ``str``
given to any function here is text and gets escaped. The HTML is ``div`` elements with inline
styles, inherited text colour and translucent fills, because that is what JupyterLab keeps in a
notebook it does not trust yet, and it suits the light and the dark theme alike.
"""

from loaderlab.draw.boxes import bars, chip, group, row, stack, table, tree
from loaderlab.draw.lanes import Kind, Lane, Span, lanes
from loaderlab.draw.palette import BLUE, GREEN, GREY, ORANGE, PINK, RED, SKY, YELLOW, Colour, tone
from loaderlab.draw.pieces import (
    Displayable,
    Picture,
    Piece,
    bold,
    code,
    element,
    muted,
    notice,
    picture,
    prose,
    svg_image,
)
from loaderlab.draw.units import count, duration, size
from loaderlab.draw.widget import Choice, Explorer, Slider, explore

__all__ = [
    "BLUE",
    "GREEN",
    "GREY",
    "ORANGE",
    "PINK",
    "RED",
    "SKY",
    "YELLOW",
    "Choice",
    "Colour",
    "Displayable",
    "Explorer",
    "Kind",
    "Lane",
    "Picture",
    "Piece",
    "Slider",
    "Span",
    "bars",
    "bold",
    "chip",
    "code",
    "count",
    "duration",
    "element",
    "explore",
    "group",
    "lanes",
    "muted",
    "notice",
    "picture",
    "prose",
    "row",
    "size",
    "stack",
    "svg_image",
    "table",
    "tone",
    "tree",
]
