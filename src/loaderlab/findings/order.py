"""A sampler or a stream that shuffles, and serves the same order in every epoch."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from loaderlab import lesson_links
from loaderlab.findings import randomness, streams
from loaderlab.findings.finding import WEAKENS, Code, Finding, Level, listed, rule
from loaderlab.findings.matching import same_order
from loaderlab.findings.seedings import uses_of
from loaderlab.recording.evidence import Evidence, Operation
from loaderlab.recording.sampling import SamplerFacts

ORDER_REPEATS_EACH_EPOCH = Code(
    "order-repeats-each-epoch", lesson_links.SAMPLERS, WEAKENS, only_in_training=True
)

MIN_KEYS = 6  # a shuffle of six repeats by chance once in 720 times
RANDOM_FALLS = 0.2  # from one half: in a shuffle, every second key is below the one before it


def _a_wrapper_varies_it(evidence: Evidence) -> bool:
    """It may set the epoch, or shuffle again."""
    passes = evidence.passes()
    return evidence.settings.wrapped and len(passes) > 1 and not same_order(*passes)


@rule
def order_repeats(evidence: Evidence) -> Iterator[Finding]:
    orders, facts = evidence.passes("sampler") or evidence.passes(), evidence.first(SamplerFacts)
    watched = evidence.settings.watched
    if not facts or len(orders) < (2 if watched else 3):
        return
    keys: list[Any] = orders[0].table.keys[: min(len(order.table.keys) for order in orders)]
    if any(order.table.keys[: len(keys)] != keys for order in orders) or len(set(keys)) < MIN_KEYS:
        return
    places = [(isinstance(key, str), key) for key in keys]
    falls = sum(one > other for one, other in pairwise(places)) / len(keys)
    if not falls or not (facts.shuffler or (facts.custom and abs(falls - 0.5) < RANDOM_FALLS)):
        return
    if (facts.sorted_by_table and not facts.can_set_epoch) or _a_wrapper_varies_it(evidence):
        return
    seen = f"{'two' if watched else 'three'} epochs had the same order, "
    seen += f"beginning {listed(keys[:5])}."
    seen = f"It shuffles, yet {seen}" if facts.shuffler else f"Its order looks shuffled, yet {seen}"
    fix = "# In __iter__, shuffle anew, with a seed that changes:\n"
    fix += "seed = int(torch.randint(2**31, ()))"
    if watched and not facts.custom:
        fix = "# Seed once, before the first epoch. Do not seed again, or make a new generator:\n"
        fix += "torch.manual_seed(0)"
    if facts.can_set_epoch:
        fix = f"# At the start of every epoch:\nloader.{facts.can_set_epoch}.set_epoch(epoch)"
    level: Level = "fault" if evidence.settings.has_before_epoch or watched else "risk"
    if watched and facts.custom and not facts.can_set_epoch:
        level = "risk"  # it was not seen to draw
    elif evidence.settings.has_before_epoch:
        seen += " Calling `before_epoch` did not change that."
    elif not watched:
        seen += " If your loop sees to this, show it with `before_epoch`."
    # A wrapper may move on to the next order only when an epoch has really ended.
    unfinished = evidence.settings.wrapped and not any(one.ended for one in evidence.passes()[:1])
    # With no length, and more keys than the dataset has samples, the loop may start it only once.
    endless = level == "risk" and not (orders[0].ended or watched or any(facts.promised))
    endless &= orders[0].samples > (evidence.size or math.inf)
    level = "note" if unfinished or endless or not facts.shuffler else level
    yield ORDER_REPEATS_EACH_EPOCH(level, facts.shuffler or facts.path, seen, fix)


def _new_order(evidence: Evidence) -> str:
    """With ``before_epoch``, the stream has been told its epoch, and that did not help."""
    setters = [] if evidence.settings.has_before_epoch else evidence.offered("epoch")
    told = (f"# At the start of every epoch:\nloader.{path}(epoch)" for path in setters)
    return next(told, streams.NEW_SEED)


@rule
def stream_order_repeats(evidence: Evidence) -> Iterator[Finding]:
    for use in () if _a_wrapper_varies_it(evidence) else uses_of(evidence):
        shuffles = use.seeding == "once" and Operation("shuffle") in evidence.all(Operation)
        if (shuffles or use.seeding == "order") and use.replayed and streams.repeats(evidence):
            # A library may draw in a shuffle that is switched off.
            meant = evidence.offered("epoch") or not evidence.settings.library
            sure = evidence.settings.has_before_epoch or (evidence.settings.watched and meant)
            yield ORDER_REPEATS_EACH_EPOCH(
                "fault" if sure else "risk",
                use.name,
                "The stream shuffles with it, and served the same order in both epochs.",
                _new_order(evidence),
            )
            return


@rule
def epoch_not_set(evidence: Evidence) -> Iterator[Finding]:
    """The plain passes ran without a stream's ``set_epoch``, and the two epochs ran with it."""
    settings, plain, told = evidence.settings, evidence.passes(), evidence.passes("read")
    setters = evidence.offered("epoch")
    if not (setters and settings.stream and plain[1:] and told[1:]) or settings.has_before_epoch:
        return
    if same_order(*plain[:2]) and not same_order(*told):
        yield ORDER_REPEATS_EACH_EPOCH(
            "note",
            setters[0],
            "Unless your loop calls this, every epoch has the same order. If it does, show "
            "that with `before_epoch`.",
            _new_order(evidence),
        )


@rule
def stream_not_reshuffled(evidence: Evidence) -> Iterator[Finding]:
    """In a real loop, where the stream seems able to change its order, and did not."""
    passes, setters = evidence.passes(), evidence.offered("epoch")
    if not evidence.settings.watched or not passes or any(stream_order_repeats(evidence)):
        return
    if any(randomness.shared_by_workers(evidence)) or any(randomness.repeats_each_epoch(evidence)):
        return  # those are the cause
    # A generator that draws once in an epoch is arranging the stream.
    starts = 2 * max(1, evidence.settings.workers)
    once = starts in Counter(draw.generator for draw in evidence.draws).values()
    once = once and passes[0].steps > starts
    able = setters or once or Operation("shuffle") in evidence.all(Operation)
    if evidence.settings.stream and able and passes[1:] and same_order(*passes[:2]):
        yield ORDER_REPEATS_EACH_EPOCH(
            "risk",
            setters[0] if setters else "dataset.__iter__",
            "Two epochs had the same order, though the stream seems able to change it.",
            "# It must shuffle, too.\n" * bool(setters) + _new_order(evidence),
        )
