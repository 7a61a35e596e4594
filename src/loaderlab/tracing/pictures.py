"""Draw a trace's timeline."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from loaderlab import draw
from loaderlab.draw import Kind, Lane, Span, count
from loaderlab.tracing.records import WRAPPER, BatchRecord, builder_of, lane_title

STARTUP = Kind("start-up", draw.GREY, "dotted", "s")
FETCH = Kind("fetch", draw.BLUE, "block", "f")
COLLATE = Kind("collate", draw.ORANGE, "low", "c")
READY = Kind("ready, not yet taken", draw.PINK, "line", "_")
WAIT = Kind("loop waits", draw.RED, "hollow", ".")
STEP = Kind("training step", draw.GREEN, "capped", "T")

NOTHING_YET = (
    "No batch has been traced yet. Loop over the traced loader, not over the original.",
    "A framework may also have built its own loader from this one's parts, and the trace cannot "
    "follow that. Trace the loader that the framework returns, or run the script under "
    "`loaderlab watch`.",
)
MAX_DETAILED = 2000  # records. Of more, the picture shows only shares, and those need no labels.
_UNSEEN = (math.nan,) * 3


def timeline(
    records: Sequence[BatchRecord],
    workers: int,
    total: int,
    inner: Sequence[BatchRecord] = (),
    zoom: bool = True,
    step: Kind = STEP,
) -> draw.Picture:
    if not records:
        return draw.notice(*map(draw.prose, NOTHING_YET))
    shown = count(len(records), "batch", "batches")
    if len(records) < total:
        shown = f"{len(records):,} of {total:,} batches"
    epochs = count(len({record.epoch for record in records}), "epoch")
    note = "Numbers are batches, in the order the loop got them. Hover for indices and times."
    if len(records) > 100 and zoom:
        note = "Hover for details. To zoom in: timeline(epoch=0, batches=slice(0, 40))."
    title = f"Who did what, when: {shown} in {epochs}"
    return draw.picture(title, draw.lanes(lanes(records, workers, inner, step)), note=note)


def lanes(
    records: Sequence[BatchRecord],
    workers: int,
    inner: Sequence[BatchRecord] = (),
    step: Kind = STEP,
) -> list[Lane]:
    """A lane for each worker, idle or not, then the loop's. The loop never got ``inner``."""
    spans: defaultdict[int | None, list[Span]] = defaultdict(list)
    bulk: defaultdict[int | None, dict[Kind, Any]] = defaultdict(dict)
    every = math.ceil((len(records) + len(inner)) / MAX_DETAILED) | 1
    rest = []
    for served, group in ((True, records), (False, inner)):
        for i, record in enumerate(group):
            if i % every == 0 or record.opened:
                _add_spans(spans, record, step if served else None)
            else:
                times = (*(record.built or _UNSEEN), *record.served)
                rest.append((builder_of(record, served), served, record.origin, *times))
    if rest:
        _add_bulk(bulk, np.array(rest, dtype=float), step)
    found = {*range(workers), *spans, *bulk} - {None}
    ids = sorted(found, key=lambda lane: (lane == WRAPPER, lane))
    return [Lane(lane_title(i), spans[i], _colour(i), bulk[i]) for i in (*ids, None)]


def _colour(lane: int | None) -> draw.Colour:
    return draw.GREY if lane is None or lane == WRAPPER else draw.tone(lane)


def _add_spans(spans: dict[int | None, list[Span]], record: BatchRecord, step: Kind | None) -> None:
    served = step is not None
    label = str(record.number) if served else ""
    hover = record.describe() if served else f"{record.describe()}, as the wrapper got it"
    builder, loop = spans[builder_of(record, served)], spans[None]
    if served and record.opening:
        loop.append(Span(*record.opening, STARTUP, hover="the call to iter()"))
    if record.startup:
        builder.append(Span(*record.startup, STARTUP))
    if record.fetch and record.collate:
        builder.append(Span(*record.fetch, FETCH, label, hover))
        builder.append(Span(*record.collate, COLLATE, hover=hover))
    if ready := record.ready:
        builder.append(Span(*ready, READY, hover=hover))
    if step is None:
        return
    if builder is loop and record.fetch and record.collate:
        # The loop is its own worker. What is left of its wait is sampling and pinning.
        loop.append(Span(record.wait.start, record.fetch.start, WAIT, hover=hover))
        loop.append(Span(record.collate.end, record.wait.end, WAIT, hover=hover))
    else:
        loop.append(Span(*record.wait, WAIT, hover=hover))
    loop.append(Span(*record.step, step, label, hover))


def _add_bulk(bulk: dict[int | None, dict[Kind, Any]], rows: Any, step: Kind) -> None:
    """The same spans as ``_add_spans`` makes, for a whole table of records at once."""
    lane, served = rows[:, 0], rows[:, 1] > 0
    times = rows[:, 3:] - rows[:, 2:3]  # fetch, collate, built; asked, received, left
    seen = ~np.isnan(times[:, 0])
    own = np.isnan(lane) & seen
    waits = times[served & ~own][:, 3:5], times[own][:, [3, 0]], times[own][:, [2, 4]]
    bulk[None] |= {WAIT: np.concatenate(waits), step: times[served][:, 4:]}
    builders = [(int(i), (lane == i) & seen) for i in np.unique(lane[~np.isnan(lane)])]
    for builder, chosen in [(None, own), *builders]:
        built = times[chosen]
        bulk[builder] |= {FETCH: built[:, :2], COLLATE: built[:, 1:3]}
        if builder not in (None, WRAPPER):
            bulk[builder][READY] = built[:, [2, 4]]
