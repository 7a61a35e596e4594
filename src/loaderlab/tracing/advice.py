"""Judge a trace's totals: what holds the loop up, and what to try next."""

import math
from itertools import pairwise
from typing import NamedTuple

from loaderlab.draw import count, duration, size
from loaderlab.observing import Source
from loaderlab.text import printable
from loaderlab.tracing.hot_spots import HotSpot
from loaderlab.tracing.log import Totals

WORTH_MENDING = 0.1  # of the loop's time
NOTICEABLE_SECONDS = 0.02  # for starting one epoch
HANDOVER_SECONDS = 0.001  # roughly what it costs to send a small batch from a worker
LARGE_BATCH = 2**20  # bytes; below this, a batch's size hardly affects its journey
MANY_TENSORS = 16  # each travels in a piece of shared memory of its own
MANY_OBJECTS = 1000
MAX_WORKERS = 32  # beyond the cores, for a loader that waits. Each costs memory.


class Tip(NamedTuple):
    text: str
    topic: str | None = None  # a key of ``lesson_links.LESSONS``


def advise(totals: Totals, hot: list[HotSpot], cores: float, cuda: bool = False) -> list[Tip]:
    """The weightiest advice comes first."""
    if not totals.batches:
        return []
    step, remarks = _without_a_pause(totals)
    whole = totals.startup + totals.wait + step
    starts_slowly = totals.startup > NOTICEABLE_SECONDS * totals.epochs
    causes = [
        (totals.wait, _on_waiting(totals, step, hot, cores)),
        (totals.startup, [_on_startup(totals)] if starts_slowly else []),
    ]
    causes.sort(key=lambda cause: -cause[0])
    tips = [tip for seconds, tips in causes if seconds > WORTH_MENDING * whole for tip in tips]
    if not tips and step > 0.5 * whole:
        tips = [Tip("The loader keeps up. To go faster, work on the training step.")]
    if step < 0.02 * whole:
        remarks.append("The loop did almost nothing with its batches, so this is the loader alone.")
    if cuda:
        remarks.append(
            "CUDA calls return before the GPU has finished, so it may have worked during a wait. "
            "End the step with `torch.cuda.synchronize()` while you measure."
        )
    return [*tips, *map(Tip, remarks)] or [Tip("This run was too short to judge. Trace more.")]


def _without_a_pause(totals: Totals) -> tuple[float, list[str]]:
    """One pause, or one validation in mid-epoch, must not hide that the loop is starved."""
    others = totals.step - totals.longest_step
    if totals.batches < 4 or totals.longest_step < max(3 * others, 0.1):
        return totals.step, []
    remark = (
        f"One step took {duration(totals.longest_step)}, far more than all the others together. "
        "The advice leaves it out."
    )
    return others, [remark]


def _on_startup(totals: Totals) -> Tip:
    if not (totals.source and totals.source.workers):
        return Tip("Starting and ending an epoch is slow. Look at `__iter__`, also the sampler's.")
    if totals.source.persistent:
        return Tip("Persistent workers start once, so start-up shrinks as a share of a longer run.")
    return Tip(
        f"Starting and stopping workers costs {duration(totals.startup / totals.epochs)} an "
        "epoch. `persistent_workers=True` pays that once.",
        "workers",
    )


def _on_waiting(totals: Totals, step: float, hot: list[HotSpot], cores: float) -> list[Tip]:
    source, work = totals.source, totals.fetch + totals.collate
    if source is None or not work:
        return [Tip("The loop waits for data. The trace could not see how that is made.")]
    if totals.inner_wait < 0.5 * totals.wait and totals.wait > totals.batches * HANDOVER_SECONDS:
        return [Tip("Most of the wait is outside the `DataLoader`. Look at the code around it.")]
    if straggler := _on_straggler(totals, source):
        return [straggler]
    if source.workers and totals.handover > 0.5 * totals.wait and (tip := _on_handover(totals)):
        return [tip]
    if work + totals.handover < 0.5 * totals.wait - totals.fetches * HANDOVER_SECONDS:
        return [
            Tip("Most of the wait is neither fetch nor collate. That leaves sampling and pinning.")
        ]
    if work / totals.fetches < HANDOVER_SECONDS:
        alone = " `num_workers=0`," if source.workers else ""
        text = (
            "Each batch is so cheap to build that workers cost more than they save. Try larger "
            f"batches,{alone} or `__getitems__` for data in memory."
        )
        return [Tip(text, "per-item-fetch")]
    tips = [_on_workers(totals, step, source, cores)]
    if hot:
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
    return Tip(f"A batch is built in time, but is slow to reach the loop. {cure}", "large-batches")


def _on_straggler(totals: Totals, source: Source) -> Tip | None:
    slowest, longest = totals.slowest, totals.longest_fetch
    if slowest is None or totals.fetches < 4:
        return None
    usual = (totals.fetch - longest) / (totals.fetches - 1)
    if longest < max(5 * usual, 0.5 * totals.wait):
        return None
    where = ""
    if slowest.indices:
        where = ": indices " + ", ".join(f"{index!r:.40}" for index in slowest.indices[:8])
        where += " and more" * (len(slowest.indices) > 8)
        seconds = [end - start for start, end in pairwise(slowest.marks or ())]
        if seconds and max(seconds) > 0.5 * longest:
            where = f": index {slowest.indices[seconds.index(max(seconds))]!r:.80}"
    text = (
        f"One fetch took {duration(longest)}, where a batch usually takes "
        f"{duration(usual)}{printable(where).replace('`', chr(39))}. Find out why."
    )
    if source.workers > 1 and source.in_order:
        text += " With `in_order=False`, finished batches can pass a slow one."
    return Tip(text, "straggler")


def _on_workers(totals: Totals, step: float, source: Source, cores: float) -> Tip:
    """In a steady state, n workers deliver a batch in 1/n of the time that one needs."""
    work = max(totals.fetch + totals.collate - totals.queueing, 1e-9)
    needed = math.ceil(work / max(step, 1e-9) * (1 - WORTH_MENDING))  # a small lack is no reason
    busy = max(totals.computing / work, 1e-3)  # the share of a core that one worker needs
    room = min(max(round(cores / busy), 1), max(MAX_WORKERS, math.ceil(cores)))
    if 0 < len(totals.workers_seen) < totals.workers:
        text = (
            "Some workers delivered nothing, so more will not help. An epoch has fewer batches "
            "than there are workers, or the stream has fewer shards."
        )
    elif needed <= source.workers and totals.queueing < WORTH_MENDING * work:
        text = (
            "On average the workers are fast enough, so the waits come from each epoch's first "
            "batch or from uneven ones. For uneven ones, try a larger `prefetch_factor`."
        )
    elif needed <= source.workers or (source.workers >= room and busy > 0.5):
        text = (
            f"The workers need more CPU time than they get from {count(math.ceil(cores), 'core')}. "
            "More workers will not help: make the work cheaper, or do it once beforehand."
        )
    elif source.workers >= room:
        text = "The workers mostly wait, and they are many. Read from faster storage, or in bulk."
    else:
        text = "The workers cannot keep up" if source.workers else "The loop builds every batch"
        text += f". Try `num_workers={min(needed, room)}`"
        if min(needed, room) > math.ceil(cores):
            text += ": a worker that waits needs no core"
        text += ". `loaderlab.tune(loader)` measures the best number."
    return Tip(text, "workers")
