"""Judge the evidence. A check is a function from ``Evidence`` to findings, listed in ``CHECKS``."""

from collections import Counter

from loaderlab.diagnosis.evidence import Evidence
from loaderlab.diagnosis.findings import LEVELS, Finding
from loaderlab.diagnosis.sandbox.records import Declined
from loaderlab.diagnosis.topics import (
    batches,
    collation,
    failures,
    files,
    memory,
    order,
    randomness,
    speed,
    state,
    streams,
    weights,
)
from loaderlab.lesson_links import FINDINGS

MOST_OF_A_KIND = 3

CHECKS = (
    failures.worker_died,
    failures.sample_hangs,
    failures.sample_raises,
    collation.collate_fails,
    failures.not_picklable,
    files.shared_file_offset,
    randomness.shared_by_workers,
    randomness.repeats_each_epoch,
    randomness.seeded_by_sample,
    randomness.stream_order_repeats,
    order.order_repeats,
    order.wrong_length,
    order.never_served,
    order.ranks_padded,
    weights.weights_miscounted,
    weights.weights_misplaced,
    streams.duplicated,
    streams.dropped,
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


def judge(evidence: Evidence) -> tuple[Finding, ...]:
    """The findings of every check, the gravest first, one for each code and place."""
    # Once the copy has been refused something, what goes wrong in it is not the loader's doing.
    checks = [failures.not_picklable] if evidence.all(Declined) else CHECKS
    found = [finding for check in checks for finding in check(evidence)]
    found.sort(key=lambda f: (LEVELS.index(f.level), list(FINDINGS).index(f.code)))
    kept: dict[tuple[str, str], Finding] = {}
    for finding in found:
        if Counter(code for code, _ in kept)[finding.code] < MOST_OF_A_KIND:
            kept.setdefault((finding.code, finding.where), finding)
    return tuple(kept.values())
