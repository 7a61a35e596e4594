"""Choose which loaders of a run the rules compare, and list what they could not cover."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

from loaderlab.draw import count
from loaderlab.findings import ranks, splits
from loaderlab.findings.finding import CODES, Finding
from loaderlab.findings.judge import on_one_rank, on_ranks, on_splits
from loaderlab.recording.evidence import Evidence, Unread
from loaderlab.sandbox.records import Skipped, Unchecked
from loaderlab.watching.reporting import evidence
from loaderlab.watching.reporting.loaders import Loader, trained_before

_IF_TRAINING = " That matters if you train on it, and no optimizer was seen to."
_IF_VALIDATION = " That matters if this loader is for validation, which could not be told."
_LATER = " This began only after the first epoch. Does something set a seed between epochs?"


def judge(loaders: list[Loader], ended_well: bool) -> Iterator[Finding | Unchecked]:
    gathered = {loader: evidence.evidence_of(loader, ended_well=ended_well) for loader in loaders}
    for loader, each in gathered.items():
        found = [*_of_one(loader, each), *_across_ranks(loader, each)]
        for other in _to_compare(loader, loaders):
            found += _across_splits(loader, other, gathered)
        for one in found:
            if isinstance(one, Unchecked):
                yield replace(one, what=f"{one.what}, in {loader.name}") if loaders[1:] else one
            else:
                yield replace(one, where=f"{loader.name}: {one.where}") if loaders[1:] else one


def _in_doubt(loader: Loader, finding: Finding, why: str) -> Finding:
    """For a finding that depends on the role."""
    doubtful = loader.role == "unknown" and finding.level == "fault"
    return replace(finding, level="risk", evidence=finding.evidence + why) if doubtful else finding


def _of_one(loader: Loader, each: list[Evidence]) -> Iterator[Finding | Unchecked]:
    first, ledger = each[0], loader.ledgers[0]
    findings = [found for own in each for found in on_one_rank(own)]
    for found in findings:
        if not CODES[found.code].only_in_training:
            yield found
        elif loader.role == "unknown" and ledger.process.updated:  # something else was trained on
            yield replace(found, level="note")
        else:
            yield _in_doubt(loader, found, _IF_TRAINING)
    if ledger.trains and len(evidence.compared(loader, ledger, skipped=1)) == 2:
        known = {found.code for found in findings}
        for found in on_one_rank(evidence.evidence_of(loader, skipped=1)[0]):
            if CODES[found.code].only_in_training and found.code not in known:
                yield replace(found, evidence=found.evidence + _LATER)
    if len(first.passes()) < 2:
        what = "order and draws across epochs"
        what = "whether validation is random" if loader.role == "validation" else what
        yield Unchecked(what, "That takes two epochs with one loader, beyond their first batch.")
    elif loader.role == "unknown" and first.draws:
        yield Unchecked("whether validation is random", "Its role is unknown.")
    if first.settings.stream and first.settings.workers > 1 and first.draws:
        why = "Augmentation can hide copies. `diagnose` tries it with equal draws."
        yield Unchecked("whether workers serve the same samples", why)
    for epoch in evidence.compared(loader, ledger)[:1]:
        if (in_head := len(epoch.table.keys)) < epoch.samples:
            kept = len((first.passes("listed") or first.passes())[0].rows)
            chosen = f", and {kept - in_head:,} more were chosen by their fingerprints"
            yield Unchecked(
                "every sample against every other",
                f"Of an epoch's {epoch.samples:,} samples{' on one rank' * bool(each[1:])}, the "
                f"first {in_head:,} were kept{chosen * (kept > in_head)}. Counts in "
                "the findings are of those.",
            )
    for of, part in sorted({(one.of, one.part) for own in each for one in own.all(Unread)}):
        if of == "batch":
            yield Skipped("NaN and infinity", f"batch{part}.")
        else:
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
    yield from (_in_doubt(loader, found, _IF_TRAINING) for found in on_ranks(each))
    firsts = tuple(one for own in each for one in own.passes()[:1])
    if len(firsts) < len(each) or not ranks.signature_of(each, firsts):
        yield _cannot_compare("whether ranks overlap", each)


def _cannot_compare(what: str, each: list[Evidence]) -> Unchecked:
    if any(one.of == "sample" for own in each for one in own.all(Unread)):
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
    held = (one for one in gathered if one.role == "validation" and one is not loader)
    beside = splits.Beside(
        f"samples of {other.name}",
        [gathered[one] for one in held if trained_before(one, [other])],
        [each for one, each in gathered.items() if one.is_a_fold_beside(other)],
    )
    training, (first, *rest) = gathered[other], gathered[loader]
    validation = [Evidence(first.settings, [beside, *first.everything]), *rest]
    for found in on_splits(training, validation):
        if loader.role == "validation" or found.level != "risk":
            yield _in_doubt(loader, found, _IF_VALIDATION)
    if not (ways := splits.ways_to_compare(training, validation)):
        yield _cannot_compare("whether the splits overlap", training)
    elif by_index := list(splits.only_by_index(ways)):
        yield from by_index
    elif "content" not in ways and training[0].draws:
        yield Unchecked(
            "copies of training samples under other names",
            "Augmentation hides them. If they are files, `diagnose` compares their contents.",
        )
