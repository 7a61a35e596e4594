"""Apply every rule to the evidence."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from loaderlab.diagnosis.evidence import Evidence, by_role
from loaderlab.diagnosis.findings import LEVELS, Finding
from loaderlab.diagnosis.sandbox.records import Declined
from loaderlab.diagnosis.topics import (
    batches,
    collation,
    contents,
    failures,
    files,
    listings,
    memory,
    order,
    randomness,
    ranks,
    resume,
    shuffling,
    speed,
    splits,
    state,
    streams,
    weights,
)
from loaderlab.lesson_links import FINDINGS

MAX_PER_CODE = 3

RULES: tuple[Callable[[Evidence], Iterator[Finding]], ...] = (
    failures.worker_died,
    failures.sample_hangs,
    failures.sample_raises,
    failures.loop_raises,
    collation.collate_fails,
    failures.not_picklable,
    files.shared_file_offset,
    randomness.shared_by_workers,
    randomness.repeats_each_epoch,
    randomness.seeded_by_sample,
    randomness.stream_order_repeats,
    randomness.epoch_not_set,
    order.order_repeats,
    order.wrong_length,
    order.never_served,
    order.ranks_padded,
    weights.weights_miscounted,
    weights.weights_misplaced,
    streams.duplicated,
    streams.dropped,
    streams.swallowed,
    streams.worker_idle,
    contents.not_finite,
    contents.value_range,
    contents.padding,
    shuffling.poorly_shuffled,
    splits.validation_random,
    resume.resume_differs,
    listings.listing_order,
    speed.oversubscribed,
    state.aliased,
    state.mutated,
    state.update_ignored,
    state.cache_lost,
    memory.memory_grows,
    batches.not_sendable,
    batches.transposed,
    batches.oversized,
    batches.not_pinnable,
    batches.float64,
    speed.straggler,
    speed.per_item_fetch,
)


_ON_OTHER_RANKS = (
    failures.worker_died,
    failures.sample_raises,
    failures.loop_raises,
    collation.collate_fails,
    contents.not_finite,
)
ACROSS_RANKS = (ranks.overlap_on_ranks, ranks.lost_on_ranks, ranks.uneven, ranks.same_draws)
ACROSS_SPLITS = (splits.splits_overlap, splits.classes_differ)
# Validation is meant to be the same in every epoch.
ONLY_IN_TRAINING = ("rng-shared-by-workers", "rng-repeats-each-epoch", "order-repeats-each-epoch")


def judge(gathered: list[Evidence]) -> tuple[Finding, ...]:
    """The findings of every rule, the gravest first, one for each code and place."""
    training, validation = by_role(gathered)
    found = _of_one_loader(training)
    if validation:
        found += [finding for rule in ACROSS_SPLITS for finding in rule(training, validation)]
        known = {(finding.code, finding.where) for finding in found if finding.level != "fault"}
        found += [
            replace(finding, where=f"validation {finding.where}")
            for finding in _of_one_loader(validation)
            if finding.code not in ONLY_IN_TRAINING and (finding.code, finding.where) not in known
        ]
    # Opening a handle in each worker mends both what it breaks under fork, and its pickling.
    opened = {f.where for f in found if f.code == "sample-fails"}
    found = [
        f for f in found if (f.code, f.level) != ("not-picklable", "risk") or f.where not in opened
    ]
    return gravest_first(found)


def gravest_first(found: list[Finding]) -> tuple[Finding, ...]:
    found = sorted(found, key=lambda f: (LEVELS.index(f.level), list(FINDINGS).index(f.code)))
    kept: dict[tuple[str, str], Finding] = {}
    for finding in found:
        if Counter(code for code, _ in kept)[finding.code] < MAX_PER_CODE:
            kept.setdefault((finding.code, finding.where), finding)
    return tuple(kept.values())


def _of_one_loader(each_rank: list[Evidence]) -> list[Finding]:
    found = [finding for rule in ACROSS_RANKS for finding in rule(each_rank)]
    for evidence in each_rank:
        # Once the copy has been refused something, what goes wrong in it is not the loader's doing.
        rules = _ON_OTHER_RANKS if evidence.settings.rank else RULES
        rules = (failures.not_picklable,) if evidence.all(Declined) else rules
        own = [finding for rule in rules for finding in rule(evidence)]
        lost = any(finding.code == "samples-dropped" for finding in found)
        if lost or (evidence.settings.ranks > 1 and evidence.settings.stream):
            own = [f for f in own if "__len__" not in f.where]  # a rank serves only its share
        found += own
    return found
