"""Apply the rules of ``diagnose`` to what really happened, and list what they could not cover."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import TypeGuard

from loaderlab.diagnosis.evidence import Draw, Evidence
from loaderlab.diagnosis.findings import Finding, Level
from loaderlab.diagnosis.judge import ONLY_IN_TRAINING
from loaderlab.diagnosis.looking.rows import STORED
from loaderlab.diagnosis.sandbox.records import Skipped, Unchecked
from loaderlab.diagnosis.topics import (
    contents,
    order,
    randomness,
    ranks,
    shuffling,
    splits,
    streams,
)
from loaderlab.draw import count
from loaderlab.watching.reporting import evidence
from loaderlab.watching.reporting.loaders import Loader, trained_before

_OF_SAMPLES = (
    randomness.shared_by_workers,
    randomness.repeats_each_epoch,
    randomness.seeded_by_sample,
    randomness.stream_order_repeats,
    order.order_repeats,
    streams.duplicated,
    streams.in_step,
    streams.dropped,
    shuffling.poorly_shuffled,
    splits.validation_random,
)
_OF_CONTENTS = (contents.not_finite, contents.value_range, contents.padding)
_BY_ROLE = (*ONLY_IN_TRAINING, "ranks-overlap", "ranks-uneven", "splits-overlap", "classes-differ")
NEARLY_ALL = 0.9  # of the training samples are served in an epoch, in spite of `drop_last`
_IF_TRAINING = " That matters if you train on it, and no optimizer was seen to."


def judge(loaders: list[Loader]) -> Iterator[Finding | Unchecked]:
    gathered = {loader: evidence.evidence_of(loader) for loader in loaders}
    against = {
        (loader, other): list(_across_splits(loader, other, gathered))
        for loader in loaders
        for other in _to_compare(loader, loaders)
    }
    leaks = {pair for pair, found in against.items() if any(map(_is_overlap, found))}
    tested = {other for one, other in against.keys() - leaks if one.role == "validation"}
    for loader, each in gathered.items():
        found = [*_of_one(loader, each), *_across_ranks(loader, each)]
        for other in _to_compare(loader, loaders):
            excuse = _excuse(loader, other, other in tested)
            found += [
                _lowered(one, "note", excuse) if excuse and _is_overlap(one) else one
                for one in against[loader, other]
            ]
        for one in found:
            if isinstance(one, Unchecked):
                yield replace(one, what=f"{one.what}, in {loader.name}") if loaders[1:] else one
            elif loader.role != "validation" or one.code not in ONLY_IN_TRAINING:
                one = _for_an_unknown_role(one) if loader.role == "unknown" else one
                yield replace(one, where=f"{loader.name}: {one.where}") if loaders[1:] else one


def _excuse(loader: Loader, training: Loader, has_held_out: bool) -> str:
    """Programs also pass over their training data on purpose."""
    if loader.role == "unknown" and training.role == "training":
        return " It ran only before training, so it may be for statistics or for a first look."
    if has_held_out and loader.samples >= training.samples:
        return " Another loader has held-out data, so this one may score the training set."
    return ""


def _is_overlap(found: Finding | Unchecked) -> TypeGuard[Finding]:
    return isinstance(found, Finding) and found.code == "splits-overlap"


def _lowered(finding: Finding, level: Level, why: str) -> Finding:
    return replace(finding, level=level, evidence=finding.evidence + why)


def _for_an_unknown_role(finding: Finding) -> Finding:
    if finding.code not in _BY_ROLE or finding.level != "fault":
        return finding
    doubt = _IF_TRAINING
    if finding.code in ("splits-overlap", "classes-differ"):
        doubt = " That matters if this loader is for validation, which could not be told."
    return _lowered(finding, "risk", doubt)


def _of_one(loader: Loader, each: list[Evidence]) -> Iterator[Finding | Unchecked]:
    for ledger, own in zip(loader.ledgers, each, strict=True):
        found = [finding for rule in _OF_SAMPLES if own.passes() for finding in rule(own)]
        if not any(finding.code in ONLY_IN_TRAINING for finding in found):
            found += randomness.stream_not_reshuffled(own)
        numbers = evidence.contents_of(loader, ledger)
        found += [finding for rule in _OF_CONTENTS for finding in rule(numbers)]
        yield from (*found, *streams.worker_idle(evidence.workers_of(loader, ledger)))
    first, ledger = each[0], loader.ledgers[0]
    if len(first.passes()) < 2:
        what = "order and draws across epochs"
        what = "whether validation is random" if loader.role == "validation" else what
        yield Unchecked(what, "That takes two epochs with one loader.")
    elif loader.role == "unknown" and first.all(Draw):
        yield Unchecked("whether validation is random", "Its role is unknown.")
    for epoch in evidence.compared(loader, ledger)[:1]:
        if epoch.in_head < epoch.samples:
            kept = len((first.passes("listed") or first.passes())[0].rows)
            chosen = f", and {kept - epoch.in_head:,} more were chosen by their fingerprints"
            yield Unchecked(
                "every sample against every other",
                f"Of an epoch's {epoch.samples:,} samples{' on one rank' * bool(each[1:])}, the "
                f"first {epoch.in_head:,} were kept{chosen * (kept > epoch.in_head)}. Counts in "
                "the findings are of those.",
            )
    for part in sorted({part for one in loader.ledgers for part in one.unread}):
        yield Skipped("NaN and infinity", f"batch{part}.")
    for part in sorted({part for one in loader.ledgers for part in one.unmarked}):
        yield Unchecked("comparing a part of the samples", f"sample{part}.")
    if unseen := sum(one.log.totals.batches - one.log.totals.fetches for one in loader.ledgers):
        yield Skipped(count(unseen, "batch", "batches"), "Their fetches were not seen.")


def _across_ranks(loader: Loader, each: list[Evidence]) -> Iterator[Finding | Unchecked]:
    process = loader.ledgers[0].process
    if len(each) < process.ranks and (loader.role != "validation" or each[1:]):
        yield Unchecked(
            "all ranks against each other",
            f"Only {len(each)} of {process.ranks} ranks iterated it on this machine.",
        )
    if len(each) < 2:
        return
    each = [side[0] for side in evidence.without_augmented([[one] for one in each])]
    epochs = evidence.compared(loader, loader.ledgers[0])
    for finding in ranks.overlap_on_ranks(each):
        if loader.role == "training" and all(e.skipped > e.steps / 4 for e in epochs):
            seen = " The loop passes over many batches. If each rank keeps others, all is well."
            finding = _lowered(finding, "risk", seen)
        yield finding
    yield from ranks.same_draws(each)
    for finding in ranks.uneven(evidence.steps_of(loader)):
        if any(ledger.process.joins for ledger in loader.ledgers):
            seen = finding.evidence.partition(" If each")[0] + " `join` lets the early ones wait."
            finding = replace(finding, level="note", evidence=seen)
        yield finding
    firsts = tuple(one for own in each for one in own.passes()[:1])
    if len(firsts) < len(each) or not ranks.signature_of(each, firsts):
        yield _cannot_compare("whether ranks overlap", loader)


def _cannot_compare(what: str, loader: Loader) -> Unchecked:
    if any(ledger.unmarked for ledger in loader.ledgers):
        return Skipped(what, "No field that could be read tells one sample from another.")
    return Unchecked(what, "No field tells one sample from another.")


def _to_compare(loader: Loader, loaders: list[Loader]) -> list[Loader]:
    """The loaders whose samples this one should not have, if it is for validation."""
    if loader.role != "unknown":
        return trained_before(loader, loaders) if loader.role == "validation" else []
    job = [other for other in loaders if other.job == loader.job]
    training = [other for other in job if other.role == "training"]
    # One line may build a loader anew for each epoch, round a dataset with another setting.
    earlier = [one for one, other in combinations(job[:4], 2) if other is loader]
    return training or [one for one in earlier if one.origin != loader.origin]


def _across_splits(
    loader: Loader, other: Loader, gathered: dict[Loader, list[Evidence]]
) -> Iterator[Finding | Unchecked]:
    training, validation = gathered[other], gathered[loader]
    some = any(not one.complete for e in (*training, *validation) for one in e.passes()[:1])
    training, validation = evidence.without_augmented([training, validation])
    training, validation = ([_listed(one) for one in side] for side in (training, validation))
    yield from splits.classes_differ(training, validation)
    for finding in splits.splits_overlap(training, validation):
        seen = finding.evidence + " Only some samples were compared, so there may be more." * some
        shared, total, _ = splits.overlap(training, validation)
        # Of a long epoch only some samples are kept, and then its length must tell.
        whole = len(shared) / total > NEARLY_ALL or some and loader.samples >= other.samples
        if whole and loader.role == "validation":
            finding = replace(finding, level="risk")
            seen += " Is this loader meant to score the training set?"
        yield replace(finding, where=f"samples of {other.name}", evidence=seen)
    if not (ways := splits.ways_to_compare(training, validation)):
        yield _cannot_compare("whether the splits overlap", other)
    elif not ways & {"content", "name", STORED}:
        yield Unchecked("copies of training samples", "Only their indices could be compared.")
    elif "content" not in ways and training[0].all(Draw):
        yield Unchecked(
            "copies of training files under other names",
            "Augmentation hides them. `diagnose` compares the files themselves.",
        )


def _listed(one: Evidence) -> Evidence:
    """A short epoch has no share. Beside the share of a long one, all of it is compared."""
    whole = [replace(served, name="listed") for served in one.passes()[:1]]
    return one if one.passes("listed") else Evidence(one.settings, [*one.everything, *whole])
