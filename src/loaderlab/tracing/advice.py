"""Judge a trace's totals: what holds the loop up, and what to try next."""

import math
from itertools import pairwise
from typing import NamedTuple

from loaderlab.draw import count, duration, size
from loaderlab.lesson_links import COLLATION, GIL, WORKERS
from loaderlab.observing import Source
from loaderlab.text import printable
from loaderlab.tracing.estimates import (
    HANDOVER_SECONDS,
    best_workers,
    seconds_to_send,
    seconds_to_start,
    start_of,
    threads_beside,
    usual_work,
)
from loaderlab.tracing.hot_spots import HotSpot
from loaderlab.tracing.log import Totals

WORTH_MENDING = 0.1  # of the loop's time
MIN_BATCHES = 5  # steady ones. Among fewer, a hiccup cannot be told from a slow loader.
NOTICEABLE_SECONDS = 0.02  # for starting one epoch
PAUSE = 3  # times all the other steps together: such a step is a compilation or a validation
STRAGGLER = 5  # times as long as the other fetches. Photos of mixed sizes differ less.
UNEVEN = 4  # the work is as if one batch in so many did all of it. Workers cannot share that out.
LARGE_BATCH = 2**20  # bytes; below this, a batch's size hardly affects its journey
MANY_TENSORS = 16  # each travels in a piece of shared memory of its own
MANY_OBJECTS = 1000
MAX_WORKERS = 32  # beyond the cores, for a loader that waits. Each costs memory.


class Tip(NamedTuple):
    text: str
    lesson: str | None = None
    lost: float = 0  # the seconds that it is about. 0 for a remark, which asks for no change.


def advise(totals: Totals, hot: list[HotSpot], cores: float) -> list[Tip]:
    """The weightiest advice comes first."""
    if totals.batches <= MIN_BATCHES:
        return [Tip("These are too few batches to judge the speed.")] if totals.batches else []
    step, remarks = _without_a_pause(totals)
    worth_mending = WORTH_MENDING * (totals.startup + totals.wait + step)
    tips = [tip for tip in _on_startup(totals) if tip.lost > worth_mending]
    if totals.lost > worth_mending and is_long_enough(totals):
        step += totals.steady_wait - totals.lost  # the GPU was still at it
        tips += [t._replace(lost=totals.lost) for t in _on_waiting(totals, step, hot, cores)]
    elif not tips and is_long_enough(totals):
        remarks.insert(0, "Once an epoch is under way, the loader keeps up.")
    elif not tips:
        remarks.insert(0, "The epochs are too short to judge: most batches are a worker's first.")
    tips[:0] = _on_needless_workers(totals, tips)
    if step < 0.02 * totals.whole and totals.idle is None:
        remarks.append("The loop did almost nothing with its batches, so this is the loader alone.")
    return [*sorted(tips, key=lambda tip: -tip.lost), *map(Tip, remarks)]


def is_long_enough(totals: Totals) -> bool:
    return totals.batches - totals.first_batches >= MIN_BATCHES


def _without_a_pause(totals: Totals) -> tuple[float, list[str]]:
    """One pause, or one validation in mid-epoch, must not hide that the loop is starved."""
    others = totals.step - totals.longest_step
    if totals.longest_step < max(PAUSE * others, 0.1):
        return totals.step, []
    remark = (
        f"One step took {duration(totals.longest_step)}, far more than all the others together. "
        "The advice leaves it out."
    )
    return others, [remark]


def _on_startup(totals: Totals) -> list[Tip]:
    """Only what later epochs pay again counts. The first one also warms up."""
    if totals.epochs < 2:
        return []
    again = (totals.startup + totals.first_wait - totals.first_start) / (totals.epochs - 1)
    if totals.workers:  # any worker needs this long for its first batch
        again -= usual_work(totals)
    cure = "Look at `__iter__`, also the sampler's."
    if totals.source and totals.source.workers and not totals.source.persistent:
        cure = (
            "With `persistent_workers=True`, a loader pays that once. Its workers then miss what "
            "you change in the dataset between epochs."
        )
        if _is_a_stream(totals):
            cure = (
                "Look at the stream's `__iter__`, which runs in each. `persistent_workers=True` "
                "saves only the workers' own start, and they then miss changes to the dataset."
            )
    if totals.batches == totals.epochs:
        cure = f"If each step calls `next(iter(loader))`, keep one iterator instead. {cure}"
    text = f"Starting and ending an epoch takes {duration(again)}. {cure}"
    return [Tip(text, WORKERS, again * totals.epochs)] if again > NOTICEABLE_SECONDS else []


def _on_needless_workers(totals: Totals, tips: list[Tip]) -> list[Tip]:
    """Only what the workers themselves cost counts: a slow sampler stays slow without them."""
    lost, work = sum(tip.lost for tip in tips), totals.fetch + totals.collate - totals.queueing
    starts = totals.epochs if totals.source and not totals.source.persistent else 0
    starting = min(totals.startup, starts * start_of(totals.workers))
    if not totals.workers or not 0 < work < min(lost, totals.handover + starting) / 2:
        return []
    text = f"The workers cost more than they save: all their work took {duration(work)}."
    return [Tip(f"{text} Try `num_workers=0`.", WORKERS, max(tip.lost for tip in tips))]


def _is_a_stream(totals: Totals) -> bool:
    return totals.slowest is not None and totals.slowest.indices is None


def _on_waiting(totals: Totals, step: float, hot: list[HotSpot], cores: float) -> list[Tip]:
    source, wait, usual = totals.source, totals.steady_wait, usual_work(totals)
    if source is None or not usual:
        return [Tip("The loop waits for data. The trace could not see how that is made.")]
    if totals.inner_wait < 0.5 * wait and wait > totals.batches * HANDOVER_SECONDS:
        return [Tip("Most of the wait is outside the `DataLoader`. Look at the code around it.")]
    if tip := _on_first_epoch(totals) or _on_straggler(totals, source):
        return [tip]
    if source.workers and totals.handover > 0.5 * wait and (tip := _on_handover(totals)):
        return [tip]
    if totals.steady_work + totals.handover < 0.5 * wait - totals.fetches * HANDOVER_SECONDS:
        return [
            Tip("Most of the wait is neither fetch nor collate. That leaves sampling and pinning.")
        ]
    if usual < HANDOVER_SECONDS:
        text = "Each batch is cheap to build, so the wait comes from the many small calls. Try "
        if source.workers:
            text = "Each batch is so cheap that workers cost more than they save. Try "
            text += "`num_workers=0`, "
        return [Tip(f"{text}larger batches, or `__getitems__`.", COLLATION)]
    tips = [_on_workers(totals, step, source, cores)]
    work = totals.fetch + totals.collate
    warm_up = work - usual * totals.fetches
    if hot and warm_up < 0.5 * hot[0].share * work:
        name = printable(hot[0].name).replace("`", "'")
        where = "one line of " if name.endswith("__") else ""
        tips.append(
            Tip(f"{hot[0].share:.0%} of the loader's work is {where}`{name}`: start there.")
        )
    return tips


def _on_handover(totals: Totals) -> Tip | None:
    nbytes, float_images, tensors, others = totals.payload
    if nbytes >= LARGE_BATCH and float_images > 0.5 * nbytes:
        cure = (
            f"It holds {size(float_images)} of floats. If they are images, send them as `uint8`, "
            "and convert them in the loop."
        )
    elif tensors >= MANY_TENSORS:
        cure = f"It holds {count(tensors, 'tensor')}, which travel one by one. Join them."
    elif others >= MANY_OBJECTS:
        cure = f"It holds at least {others:,} Python objects. Put them into a tensor."
    elif nbytes >= LARGE_BATCH:
        cure = f"It holds {size(nbytes)}. Send only what the step needs."
    elif totals.handover < 5 * HANDOVER_SECONDS * totals.fetches:
        return None
    else:
        cure = "It is small. Look for an object that is slow to pickle, or for a busy machine."
    return Tip(f"A batch is built in time, but is slow to reach the loop. {cure}", GIL)


def _on_first_epoch(totals: Totals) -> Tip | None:
    """Workers that restart would lose a cache, and make the run slower."""
    work, fetches = totals.first_epoch
    if not 0 < fetches < totals.steady_fetches or UNEVEN * totals.longest_fetch > work:
        return None
    first, later = work / fetches, (totals.steady_work - work) / (totals.steady_fetches - fetches)
    text = f"A batch took {duration(first)} to build in the first epoch and {duration(later)} "
    text += "after it, as when a cache fills. A longer run will wait less."
    return Tip(text) if first > STRAGGLER * later else None


def _on_straggler(totals: Totals, source: Source) -> Tip | None:
    slowest, longest, fetches = totals.slowest, totals.longest_fetch, totals.steady_fetches
    if slowest is None or fetches < MIN_BATCHES:
        return None
    others = (totals.steady_work - longest) / (fetches - 1)
    is_uneven = fetches * totals.steady_squares > UNEVEN * totals.steady_work**2
    if longest < STRAGGLER * others or not (is_uneven or longest > 0.5 * totals.steady_wait):
        return None
    where = ""
    if slowest.indices:
        where = ": indices " + ", ".join(f"{index!r:.40}" for index in slowest.indices[:8])
        where += " and more" * (len(slowest.indices) > 8)
        seconds = [end - start for start, end in pairwise(slowest.marks or ())]
        if seconds and max(seconds) > 0.5 * longest:
            where = f": index {slowest.indices[seconds.index(max(seconds))]!r:.80}"
    text = (
        f"The slowest batch took {duration(longest)} to build, where the others average "
        f"{duration(others)}{printable(where).replace('`', chr(39))}. Find out why."
    )
    if source.workers > 1 and source.in_order:
        text += " With `in_order=False`, finished batches can pass a slow one."
    return Tip(text, WORKERS)


def _on_workers(totals: Totals, step: float, source: Source, cores: float) -> Tip:
    """In a steady state, n workers deliver a batch in 1/n of the time that one needs."""
    seconds = totals.fetch + totals.collate
    work = max(seconds - totals.queueing, 1e-9)
    steady = work * usual_work(totals) * totals.fetches / seconds  # as if nothing had warmed up
    needed = math.ceil(steady / max(step, 1e-9) * (1 - WORTH_MENDING))  # a small lack is no reason
    busy = max(totals.computing / steady, 1e-3)  # the share of a core that one worker needs
    room = max(1, int(cores) if busy > 0.5 else round(cores / busy))
    room = min(room, max(MAX_WORKERS, int(cores)))
    batches = max(1, totals.taken // totals.epochs)
    if 0 < len(totals.workers_seen) < totals.workers or batches <= source.workers:
        text = (
            "More workers would deliver nothing. An epoch has no more batches than there are "
            "workers, or the stream has fewer shards."
        )
    elif needed <= source.workers and totals.queueing < WORTH_MENDING * work:
        text = (
            "On average the workers are fast enough, so the waits come from uneven batches or "
            "steps. Try a larger `prefetch_factor`."
        )
    elif needed <= source.workers or (source.workers >= room and busy > 0.5):
        text = (
            f"The workers need more CPU time than they get from {count(math.ceil(cores), 'core')}. "
            "More workers will not help: make the work cheaper, or do it once beforehand."
        )
    elif source.workers >= room:
        text = "The workers mostly wait, and they are many. Read from faster storage, or in bulk."
    elif not (workers := best_workers(totals, step, min(needed, room, batches), busy, cores)):
        text = f"To send a batch of {size(totals.payload.nbytes)} costs more than a worker saves"
        if threads_beside(totals, step, totals.workers + busy, cores) < totals.threads:
            text = f"The step computes on {totals.threads} threads, and leaves no core free"
        elif seconds_to_start(totals, totals.workers + 1) > seconds_to_send(totals):
            text = "In epochs this short, a worker saves less time than it needs to start"
        text += ", so more workers are unlikely to help. Make the work cheaper."
    else:
        text = "The workers cannot keep up" if source.workers else "The loop builds every batch"
        text += f". Try `num_workers={workers}`"
        if (threads := threads_beside(totals, step, workers * busy, cores)) < totals.threads:
            text += f" with `torch.set_num_threads({threads})`, or the step competes with them"
        if _is_a_stream(totals):
            text += ", if each worker reads its own part of the stream"
        elif workers > math.ceil(cores):
            text += ": a worker that waits needs no core"
        text += ". `loaderlab.tune(loader)` measures the best number."
    return Tip(text, WORKERS)
