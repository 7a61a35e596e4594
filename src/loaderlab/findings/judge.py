"""Apply every rule in this folder. ``watch`` and ``diagnose`` both judge here."""

import pkgutil
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import import_module
from typing import Any

from loaderlab import findings
from loaderlab.findings import failures, values
from loaderlab.findings.finding import (
    CODES,
    LEVELS,
    Batch,
    Finding,
    look,
    rule,
    rule_on_ranks,
    rule_on_splits,
)
from loaderlab.inspecting.values import Key
from loaderlab.recording.draws import is_due, stride_at
from loaderlab.recording.evidence import Evidence, by_role
from loaderlab.recording.fields import Fields
from loaderlab.sandbox.records import Declined

MAX_PER_CODE = 3

for _module in pkgutil.iter_modules(findings.__path__):
    import_module(f"{findings.__name__}.{_module.name}")


def examine(batch: Fields, keys: tuple[Key, ...], samples: list[Any], number: int) -> list[Any]:
    """The records about a worker's batch ``number``, counted from 1. With 0, only seek NaN."""
    records: list[Any] = list(values.search(batch, keys, samples))
    if number and is_due(number):
        seen = Batch(batch, len(keys), stride_at(number))
        records += [record for measure in look for record in measure(seen)]
    return records


def on_one_rank(evidence: Evidence) -> list[Finding]:
    # Once a copy has been refused something, what goes wrong in it is not the loader's doing.
    rules = [failures.not_picklable] if evidence.all(Declined) else rule
    return _meant_for(evidence, (finding for one in rules for finding in one(evidence)))


def on_ranks(each_rank: list[Evidence]) -> list[Finding]:
    return _meant_for(each_rank[0], (found for one in rule_on_ranks for found in one(each_rank)))


def on_splits(training: list[Evidence], validation: list[Evidence]) -> list[Finding]:
    return [finding for one in rule_on_splits for finding in one(training, validation)]


def judge(gathered: list[Evidence]) -> tuple[Finding, ...]:
    """Of a training loader and perhaps its validation loader, on each rank."""
    training, validation = by_role(gathered)
    found = list(_of_one_loader(training))
    if validation:
        found += on_splits(training, validation)
        known = {(finding.code, finding.where) for finding in found if finding.level != "fault"}
        found += [
            replace(finding, where=f"validation {finding.where}")
            for finding in _of_one_loader(validation)
            if (finding.code, finding.where) not in known
        ]
    return gravest_first(found)


def gravest_first(found: list[Finding]) -> tuple[Finding, ...]:
    """One for each code and place."""
    kept: dict[tuple[str, str], Finding] = {}
    for finding in sorted(found, key=lambda f: (LEVELS.index(f.level), CODES[f.code].harm, f.code)):
        if Counter(code for code, _ in kept)[finding.code] < MAX_PER_CODE:
            kept.setdefault((finding.code, finding.where), finding)
    return tuple(kept.values())


def _meant_for(evidence: Evidence, found: Iterable[Finding]) -> list[Finding]:
    held_out = evidence.settings.role == "validation"
    return [one for one in found if not (held_out and CODES[one.code].only_in_training)]


def _of_one_loader(each_rank: list[Evidence]) -> Iterator[Finding]:
    yield from (across := on_ranks(each_rank))
    lost = any(finding.code == "samples-dropped" for finding in across)
    for evidence in each_rank:  # a rank serves only its share, so its length may well be wrong
        yield from (f for f in on_one_rank(evidence) if not (lost and "__len__" in f.where))
