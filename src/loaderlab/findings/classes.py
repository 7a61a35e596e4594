"""Training and validation number their classes, or their words, in different ways."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from loaderlab import lesson_links
from loaderlab.findings.finding import SPOILS, Code, Finding, rule_on_splits
from loaderlab.inspecting.reach import is_global, walk
from loaderlab.inspecting.values import length
from loaderlab.objects import is_a, items
from loaderlab.observing.lengths import stored_length
from loaderlab.observing.plain import bare
from loaderlab.recording.evidence import Evidence
from loaderlab.recording.fingerprints import is_rich_text

CLASSES_DIFFER = Code("classes-differ", lesson_links.SCRIPT, SPOILS)
MAX_NAMES = 50_000
MAX_RESERVED = 4  # numbers before the first class or word, such as that of padding
A_SELECTION = 0.25  # of the classes. For a test set of so few, a loop picks the outputs that suit.
NEAR_THE_END = 0.9  # of a table. Its very last classes may not be among the samples that were kept.


@dataclass(frozen=True)
class Numbering:
    """A table that gives each class, or each word, its number."""

    path: str
    numbers: dict[str, int]
    is_list: bool = False  # of names, whose positions may be their numbers


def class_tables(dataset: Any, length: Callable[[Any], int | None] = length) -> Iterator[Numbering]:
    held = dict(walk({"dataset": dataset}))
    for path, thing in held.items():
        if is_global(path) or path.endswith("]") or not is_a(thing, (dict, list, tuple)):
            continue
        size, is_list = stored_length(thing) or 0, not is_a(thing, dict)
        owner = held.get(path.rpartition(".")[0])
        # With an entry for each sample, it is an index of the samples.
        if not 0 < size <= MAX_NAMES or size in (length(dataset), is_list and length(owner)):
            continue
        pairs = [(bare(key), bare(item))[:: -1 if is_list else 1] for key, item in items(thing)]
        if all(type(name) is str and type(number) is int for name, number in pairs):
            table = {name: n for name, n in pairs if not (is_list and is_rich_text(name))}
            numbers = sorted(table.values()) or [0]
            if numbers[0] <= MAX_RESERVED and numbers == [*range(numbers[0], numbers[0] + size)]:
                yield Numbering(path, table, is_list)


@rule_on_splits
def classes_differ(training: list[Evidence], validation: list[Evidence]) -> Iterator[Finding]:
    first, second = (
        {table.path.rpartition(".")[2]: table for table in reversed(side[0].all(Numbering))}
        for side in (training, validation)
    )
    pairs = [(first[name], second[name]) for name in reversed(first) if name in second]
    pairs = pairs or list(product(first.values(), second.values()))  # of datasets of two classes
    # A list may be stale beside a shared dict.
    for one, other in [pair for pair in pairs if not pair[0].is_list] or pairs:
        ours, theirs = one.numbers, other.numbers
        common = [word for word in theirs if word in ours]
        wrong = [word for word in common if ours[word] != theirs[word]]
        if not wrong or len(common) < len(theirs) / 2:
            continue
        labels, held = _labels(training[0], ours), _numbers_served(validation[0])
        sure = any(held[field] <= set(theirs.values()) for field in labels & held.keys())
        if labels & held.keys() and not sure:
            return  # validation serves numbers that its own table lacks, so it does not use that
        if sure or not one.is_list or ours.keys() == theirs.keys():
            sure &= len(theirs) > A_SELECTION * len(ours)
            yield CLASSES_DIFFER(
                "fault" if sure else "risk",
                other.path,
                f"{wrong[0]!r} is number {ours[wrong[0]]} in training, and {theirs[wrong[0]]} in "
                f"validation. Of {len(common):,} names in both, {len(wrong):,} differ."
                + ("" if sure else " Does the model, or its score, go by these numbers?"),
                "# Number the classes once, and make the validation labels from that table:\n"
                f"numbers = training.{one.path}",
            )
            return


def _numbers_served(evidence: Evidence) -> dict[str, set[int]]:
    found = defaultdict(set)
    for row in (row for one in evidence.passes() + evidence.passes("spread") for row in one.rows):
        for field, value in row.classes.items():
            if isinstance(value, int):
                found[field].add(value)
    return found


def _labels(evidence: Evidence, table: dict[str, int]) -> set[str]:
    """The fields whose numbers reach the end of ``table``, and go no further."""
    last = max(table.values())
    served = _numbers_served(evidence).items()
    return {field for field, numbers in served if NEAR_THE_END * last <= max(numbers) <= last}
