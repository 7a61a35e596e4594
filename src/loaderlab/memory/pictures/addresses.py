"""The memory map as a tower, with high addresses at the top."""

from itertools import groupby

from loaderlab import draw
from loaderlab.memory.addresses import AddressMap, Place, Region
from loaderlab.memory.records import pictured
from loaderlab.text import printable

_KINDS = {
    "code": (draw.BLUE, "machine code"),
    "constants": (draw.SKY, "read-only data"),
    "data": (draw.GREEN, "global variables of C code"),
    "heap": (draw.ORANGE, "grown by malloc"),
    "stack": (draw.PINK, "the main thread's C stack"),
    "anonymous": (draw.YELLOW, "belongs to no file"),
    "shared": (draw.RED, "other processes can map it"),
    "file": (draw.SKY, "a mapped file"),
    "guard": (draw.GREY, "reserved, with no access"),
    "kernel": (draw.GREY, "provided by the kernel"),
}
_BOX = "max-width:560px;box-sizing:border-box;padding:4px 10px"
_FACT = "display:inline-block;margin-right:10px;overflow-wrap:break-word"


@pictured.register
def draw_address_map(found: AddressMap) -> draw.Picture:
    occupied = {place.region for place in found.places}
    occupied |= {region for region in found.regions if region.kind in ("stack", "heap")}
    rows = []
    for shown, run in groupby(reversed(found.regions), lambda region: region in occupied):
        regions = list(run)
        rows += [_region(region, found.places) for region in regions] if shown else [_gap(regions)]
    if lost := [place for place in found.places if place.region is None]:
        style = f"{_BOX};border:1px dashed {draw.RED.css()}"
        rows.append(
            draw.element("unmapped (in no region)", _labels(lost), style=style, joiner="\n")
        )
    return draw.picture(
        "Where things are in this process's memory",
        draw.stack(*rows),
        note="Each box gives the address where its region starts. High addresses are at the top, "
        "and the sizes are not to scale. "
        "Permissions: r read, w write, x execute, p private, s shared.",
    )


def _region(region: Region, places: tuple[Place, ...]) -> draw.Piece:
    colour, meaning = _KINDS[region.kind]
    facts: list[draw.Piece | str] = [
        draw.code(f"{region.start:#014x}"),
        draw.code(region.permissions),
        draw.size(region.end - region.start),
        region.file,
    ]
    inside = [place for place in places if place.region == region]
    return draw.element(
        draw.row(draw.bold(region.kind), draw.muted(f"({meaning})"), gap=6),
        draw.element(*(draw.element(f, tag="span", style=_FACT) for f in facts if f), joiner=" "),
        *([_labels(inside)] if inside else []),
        style=f"{_BOX};border:1px solid {colour.css()};background-color:{colour.css(0.22)}",
        joiner="\n  ",
    )


def _gap(regions: list[Region]) -> draw.Piece:
    words = draw.muted(f"⋮ {draw.count(len(regions), 'other region')}")
    return draw.element(words, style="padding-left:10px")


def _labels(places: list[Place]) -> draw.Piece:
    chips = [draw.chip(printable(place.label), hover=f"{place.address:#x}") for place in places]
    text = f"holds: {', '.join(chip.text for chip in chips)}"
    return draw.element(draw.row(draw.muted("holds"), *chips), style="margin:3px 0", text=text)
