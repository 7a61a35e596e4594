"""The summary of a trace, as a picture and as a dict."""

import copy
import linecache
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from loaderlab import draw
from loaderlab.draw import count, duration
from loaderlab.lesson_links import pointer
from loaderlab.text import printable
from loaderlab.tracing import pictures
from loaderlab.tracing.advice import Tip
from loaderlab.tracing.hot_spots import HotSpot, Line, rank
from loaderlab.tracing.log import Totals

MIN_LOOKS = 10  # fewer say nothing
SURE_LOOKS = 100  # from here on, chance moves a share by about five points at most
MAX_SHOWN = 6
SMALL_SHARE = 0.02
# For each role of a loader: the name of its loop's step, and what that does with a batch.
STEPS = {
    "training": ("training step", "to train on"),
    "validation": ("validation step", "to evaluate"),
    "unknown": ("step", "to use"),
}


@dataclass(frozen=True, repr=False)
class Summary(draw.Picture):
    _facts: dict[str, Any] = field(compare=False)

    def as_dict(self) -> dict[str, Any]:
        """The same as plain values, ready for JSON. docs/tracing.md lists the keys."""
        return copy.deepcopy(self._facts)


def summarise(totals: Totals, tips: list[Tip], role: str = "training") -> Summary:
    hot, unseen = hot_spots(totals), _unseen(totals)
    whole, work = totals.whole, totals.fetch + totals.collate
    samples = totals.samples * totals.taken / totals.fetches if totals.samples else None
    seconds = {name: getattr(totals, name) for name in ("startup", "wait", "step")}
    facts = {
        "batches": totals.batches,
        "epochs": totals.epochs,
        "workers": len(totals.workers_seen),
        "samples_per_second": samples / whole if samples and whole else None,
        "seconds": seconds,
        "gpu_idle_seconds": totals.idle,
        "loader_seconds": {
            "fetch": totals.fetch,
            "collate": totals.collate,
            "computing": totals.computing,
            "queueing": totals.queueing,
            "waiting": max(0.0, work - totals.computing - totals.queueing),
        },
        "hot": [_as_dict(spot, totals.loop_line) for spot in hot],
        "advice": [tip.text for tip in tips],
        "not_seen": unseen,
    }
    if not totals.batches:
        picture = draw.notice(*map(draw.prose, unseen))
    else:
        parts = [*_loop(totals, facts, role), *_loader(totals, facts, role)]
        parts += [*draw_hot_spots(totals, MAX_SHOWN), *map(draw.prose, unseen)]
        advice = draw.stack(draw.bold("What to try next"), *map(_tip, tips))
        picture = draw.picture("Where the loop's time went", *parts, advice)
    return Summary(picture.html, picture.text, facts)


def hot_spots(totals: Totals) -> list[HotSpot]:
    return rank(totals.places.copy()) if totals.looks >= MIN_LOOKS else []


def _as_dict(spot: HotSpot, loop_line: Line | None) -> dict[str, Any]:
    def written(line: Line | None) -> str | None:
        return line and f"{line[0]}:{line[1]}"

    where = spot.lines[0][0] if spot.lines else loop_line or spot.library
    return {
        "name": spot.name,
        "where": written(where),
        "share": spot.share,
        "library": written(spot.library),
    }


def _unseen(totals: Totals) -> list[str]:
    if not totals.batches:
        return ["The loader gave no batch."] if totals.empty_passes else list(pictures.NOTHING_YET)
    only = "Only the loop's waits and steps were recorded"
    if totals.missing and not totals.fetches:
        names = ", ".join(f"`{name}`" for name in sorted(totals.missing))
        return [f"{only}: this loader, with torch {torch.__version__}, has no {names}."]
    if not totals.taken:
        return [f"{only}: no torch `DataLoader` was seen at work inside this iterable."]
    unseen = []
    if missed := totals.taken - totals.fetches:
        unseen.append(
            f"The building of {count(missed, 'batch', 'batches')} was not seen. The workers had "
            "those orders before the trace began, or they fetch in their own way."
        )
    looked = sum(totals.places.copy().values())
    if totals.fetches and totals.looks < MIN_LOOKS:
        unseen.append("The fetches were too few or too short to find hot spots.")
    elif looked < 0.5 * (totals.fetch + totals.collate):
        unseen.append("Many fetches were too short to look into. The hot spots are of the others.")
    return unseen


def _loop(totals: Totals, facts: dict[str, Any], role: str) -> list[draw.Piece | str]:
    run = (
        f"{count(totals.batches, 'batch', 'batches')} in {count(totals.epochs, 'epoch')} took "
        f"{duration(totals.whole)}"
    )
    if totals.source and totals.fetches:
        run += f", with {count(totals.workers, 'worker')}"
        if (idle := totals.workers - facts["workers"]) > 0:
            run += f" ({idle} delivered nothing)"
    rate, unit = facts["samples_per_second"], "samples"
    if not (rate and totals.source):
        rate, unit = totals.batches / totals.whole, "batches"
    elif not totals.source.batched and totals.samples == totals.fetches:
        unit = "of the dataset's items"  # each may be a whole batch
    names = "starting and stopping", "waiting for data", STEPS[role][0]
    colours = [pictures.STARTUP.colour, pictures.WAIT.colour, pictures.STEP.colour]
    return [
        f"{run}. That is {rate:,.{0 if rate >= 100 else 1}f} {unit} a second.",
        _shares(dict(zip(names, facts["seconds"].values(), strict=True)), colours),
        *filter(None, [describe_idle(totals)]),
    ]


def describe_idle(totals: Totals) -> str:
    if totals.idle is None:
        return ""
    share = totals.idle / totals.whole
    return f"During the waits, the GPU stood idle for {duration(totals.idle)} ({share:.0%})."


def _loader(totals: Totals, facts: dict[str, Any], role: str) -> list[str]:
    if not totals.fetches:
        return []
    seconds, work = facts["loader_seconds"], totals.fetch + totals.collate
    kinds = [
        f"computed for {seconds['computing'] / work:.0%}",
        f"waited (for a disk, a network or a lock) for {seconds['waiting'] / work:.0%}",
    ]
    if seconds["queueing"] > SMALL_SHARE * work:
        kinds.append(f"had no free core for {seconds['queueing'] / work:.0%}")
    return [
        f"An average batch took {duration(totals.fetch / totals.fetches)} to fetch, "
        f"{duration(totals.collate / totals.fetches)} to collate and "
        f"{duration(totals.step / totals.batches)} {STEPS[role][1]}. Of its time, the loader "
        f"{', '.join(kinds[:-1])} and {kinds[-1]}."
    ]


def draw_hot_spots(totals: Totals, limit: int, whose: str = "the loader") -> list[draw.Piece]:
    if not (hot := hot_spots(totals)):
        return []
    shown = [spot for spot in hot[:limit] if spot.share >= SMALL_SHARE] or hot[:1]
    rows = [_hot_spot(spot, totals.loop_line, briefly=limit < MAX_SHOWN) for spot in shown]
    if limit == MAX_SHOWN and (rest := 1 - sum(spot.share for spot in shown)) >= 0.005:
        rows.append(draw.muted(f"Everything else: {rest:.0%}"))
    if totals.looks < SURE_LOOKS:
        rows.append(draw.muted("The run was short, so these shares are rough."))
    return [draw.stack(draw.bold(f"Where {whose}'s time went"), *rows)]


def _hot_spot(spot: HotSpot, loop_line: Line | None, briefly: bool) -> draw.Piece:
    fill = f"width:{spot.share:.1%};height:14px;background-color:{pictures.FETCH.colour.css(0.75)}"
    bar = draw.element(
        draw.element(style=fill),
        style=f"width:120px;background-color:{draw.GREY.css(0.1)}",
        text=f"{'#' * round(20 * spot.share):<20}",
    )
    share = draw.element(f"{spot.share:.0%}", style="min-width:36px", text=f"{spot.share:4.0%}")
    notable = [pair for pair in spot.lines[:3] if pair[1] >= 0.2 * spot.share] or spot.lines[:1]
    lines = []
    for line, part in notable[:1] if briefly else notable:
        of_several = f" ({part:.0%})" if len(notable) > 1 else ""
        source = linecache.getline(*line).strip()[:100]
        lines.append(
            draw.element(draw.muted(short(line) + of_several), "  ", draw.code(printable(source)))
        )
    if spot.library and not lines:
        reached = f", reached from {short(loop_line)}" if loop_line else ""
        lines.append(draw.muted(f"in {short(spot.library)}{reached}"))
    indented = [
        draw.element(line, style="margin-left:16px;font-size:12px", text=" " * 26 + line.text)
        for line in lines
    ]
    return draw.stack(
        draw.row(bar, share, draw.code(printable(spot.name)), gap=8), *indented, gap=0
    )


def short(line: Line) -> str:
    path = Path(line[0])
    in_a_cell = path.parent.name.startswith("ipykernel_") or path.name.startswith("<ipython")
    in_a_cell = in_a_cell or path.name.startswith("loaderlab_cell")
    _, installed, inside = path.as_posix().rpartition("-packages/")
    if in_a_cell:
        return f"line {line[1]} of a cell"
    return printable(f"{inside if installed else path.name}:{line[1]}")


def _shares(seconds: dict[str, float], colours: list[draw.Colour]) -> draw.Piece:
    whole = sum(seconds.values())
    return draw.bars(
        seconds.items(),
        unit=lambda part: f"{part / whole:.0%} ({duration(part)})",
        colours=colours,
        full=whole,
    )


def _tip(tip: Tip) -> draw.Piece:
    link = [draw.muted(pointer(tip.lesson))] if tip.lesson else []
    return draw.element(draw.prose(tip.text), *(part for piece in link for part in (" ", piece)))
