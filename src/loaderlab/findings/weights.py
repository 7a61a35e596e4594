"""A weighted sampler: whether its weights fit the samples and their classes."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from loaderlab import lesson_links
from loaderlab.findings.finding import SPOILS, Code, Finding, Level, rule
from loaderlab.inspecting.values import Key
from loaderlab.recording.evidence import Evidence

SAMPLER_WEIGHTS = Code("sampler-weights", lesson_links.SAMPLERS, SPOILS)

MIN_PER_CLASS = 3  # samples. A field with more values than that allows is an id.
IMBALANCE = 1.5  # the largest class over the smallest, from which on weights can be told apart
# How unequal the classes' shares may be, since only some samples were read. With `label`, more.
EQUAL_SHARES, EQUAL_SHARES_IF_TOLD = 1.35, 1.6

_PER_SAMPLE = (
    "labels = torch.as_tensor(labels)  # one for each sample, in this dataset's own order\n"
    "weights = (1 / labels.bincount())[labels]\n"
    "sampler = torch.utils.data.WeightedRandomSampler(weights, len(weights))"
)


@dataclass(frozen=True)
class Weights:
    path: str
    count: int
    direct: bool  # nothing translates its keys on the way to the dataset
    draws_all_once: bool
    some: dict[Any, float] = dataclasses.field(default_factory=dict)  # by key


def class_columns(evidence: Evidence) -> dict[str, list[Any]]:
    """Of the samples that were read for this, the value in each field that could be the class."""
    rows = [row for one in evidence.passes("classes") for row in one.rows]
    columns = {f: [row.classes.get(f) for row in rows] for one in rows[:1] for f in one.classes}
    return {field: column for field, column in columns.items() if None not in column}


@rule
def weights_miscounted(evidence: Evidence) -> Iterator[Finding]:
    size, orders = evidence.size, evidence.passes("sampler")
    for weights in evidence.all(Weights):
        top = max((k for one in orders for k in one.table.keys if isinstance(k, int)), default=0)
        if size and weights.count != size and (weights.direct or top < weights.count < size):
            effect = "It draws positions in the list of weights, so "
            effect += "later samples are never served." if weights.count < size else "some miss."
            seen = f"There are {weights.count:,} weights for {size:,} samples. {effect}"
            yield SAMPLER_WEIGHTS("fault", weights.path, seen, _PER_SAMPLE)
        elif weights.draws_all_once:
            seen = "Without replacement, an epoch draws every sample once, whatever its weight."
            yield SAMPLER_WEIGHTS("risk", weights.path, seen, _PER_SAMPLE)


@rule
def weights_misplaced(evidence: Evidence) -> Iterator[Finding]:
    """Weights in the classes' proportions were meant to follow the classes."""
    for done in evidence.passes("classes"):
        told = evidence.all(Weights)[0]
        weights = [float(f"{told.some.get(key, 0):.5g}") for key in done.table.keys]
        found = class_columns(evidence).items()
        columns = {f: c for f, c in found if 1 < len(set(c)) <= len(c) / MIN_PER_CLASS}
        if len(set(weights)) < 2:
            continue
        deciding = [column for column in columns.values() if _decides(column, weights)]
        exact = len(weights) == evidence.size
        for field, column in columns.items():
            if evidence.settings.has_label and field != "label":
                continue
            name = "`label`" if field == "label" else f"`sample{field}`"
            if column in deciding:
                if _favours_the_common(column, weights):
                    seen = f"The commonest class in {name} weighs more than the rarest, "
                    seen += "which deepens the imbalance."
                    yield SAMPLER_WEIGHTS("risk", told.path, seen, _PER_SAMPLE)
            elif not deciding and (fit := _fit(column, weights, exact, field == "label")):
                seen = f"They are made to balance the classes in {name}, but samples of one class "
                seen += "have different weights. They were computed for another order or split."
                yield SAMPLER_WEIGHTS(fit, told.path, seen, _PER_SAMPLE)


def _decides(column: Sequence[Key], weights: list[float]) -> bool:
    pairs = {(value, weight) for value, weight in zip(column, weights, strict=True) if weight}
    return len(pairs) == len({value for value, _ in pairs})


def _favours_the_common(column: Sequence[Key], weights: list[float]) -> bool:
    (common, most), *_, (rare, fewest) = Counter(column).most_common()
    weight = dict(zip(column, weights, strict=True))
    return most >= IMBALANCE * fewest and weight[common] > weight[rare] > 0


def _fit(column: Sequence[Key], weights: list[float], exact: bool, told: bool) -> Level | None:
    groups, sizes = Counter(weights), Counter(column)
    merged: dict[int, int] = defaultdict(int)  # classes of one size get one weight
    for size in sizes.values():
        merged[size] += size
    if exact and len(merged) > 1 and sorted(merged.values()) == sorted(groups.values()):
        return "fault"
    if len(groups) != len(sizes) or max(sizes.values()) < IMBALANCE * min(sizes.values()):
        return None
    # Each class would get an equal share, if only its samples had the weight meant for them.
    pairs = zip(sorted(groups, reverse=True), sorted(sizes.values()), strict=True)
    shares = [weight * size for weight, size in pairs]
    return (
        "risk"
        if max(shares) <= min(shares) * (EQUAL_SHARES_IF_TOLD if told else EQUAL_SHARES)
        else None
    )
