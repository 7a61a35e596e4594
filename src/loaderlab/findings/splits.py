"""Validation samples that are also trained on."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loaderlab import lesson_links
from loaderlab.findings.finding import SPOILS, Code, Finding, Level, listed, rule_on_splits
from loaderlab.findings.matching import TELLING, ByFields, signatures, steady_on, variety
from loaderlab.recording.evidence import Evidence
from loaderlab.recording.fingerprints import ABSENT, KIND, NUMBER, OTHER, WORD, number_in
from loaderlab.recording.names import Places
from loaderlab.recording.rows import FILE, SLOT, STORED, Row, kind_of
from loaderlab.sandbox.records import Skipped, Unchecked

SPLITS_OVERLAP = Code("splits-overlap", lesson_links.SCRIPT, SPOILS)

NEARLY_ALL = 0.9  # of a split's samples are served in an epoch, in spite of `drop_last`
NARROW = 256  # bytes of a sample. Different rows of a table can be equal, and photos cannot.
BEYOND_CHANCE = 3  # times as many equal samples as the repeats within each split predict
ID = "id"  # a way to know a sample, where nothing surer can be had
_HOW = {
    ID: "Their datasets know the same folders, and store the same names or numbers for them.",
    FILE: "They are read from equal files.",
    SLOT: "Both splits take them from the same dataset.",
    STORED: "Both datasets store the same values for them.",
}


class Beside(NamedTuple):
    """The other loaders of a watched run, each with its evidence from every rank."""

    where: str = "validation"
    validations: Sequence[list[Evidence]] = ()  # of the same training loader
    folds: Sequence[list[Evidence]] = ()  # built as that one is, for other optimizers


class _Way(NamedTuple):
    """To know a validation sample among the training samples."""

    how: str
    signature: ByFields
    trained: list[Row]
    held: list[Row]


def _ways(training: list[Evidence], validation: list[Evidence]) -> list[_Way]:
    if training[0].settings.positions and validation[0].settings.positions:
        return []
    names, both = ["served", "listed"], training + validation
    # A wrapper may change a batch beyond recognition. What it reads counts, if it passes all on.
    if any(one.settings.wrapped for one in both) and not any(map(_filters, both)):
        names.append("read")
    return [way for name in names for way in _ways_in(name, training, validation)]


def _filters(evidence: Evidence) -> bool:
    pairs = zip(evidence.passes(), evidence.reads, strict=False)
    return any(served.ended and served.samples < read.samples for served, read in pairs)


def _ways_in(name: str, training: list[Evidence], validation: list[Evidence]) -> Iterator[_Way]:
    def rows(side: list[Evidence], most: int) -> list[Row]:
        passes = (one for e in side for one in (e.passes(name) or e.passes())[:most])
        return [row for one in passes for row in one.rows if row.prints]

    # A set that grows may take samples after they were scored, so only its first epoch counts.
    grows = len({one.samples for one in training[0].passes() if one.ended}) > 1
    trained = rows(training, 1 if grows else 2)
    held, once = rows(validation, 1), rows(training[:1], 1)
    steady = steady_on(training, validation, as_read=name == "read")
    known = signatures([once, held], steady)
    if "name" in known and any(row.bulk for row in held[:8]):
        # The content is augmented, and each split may simply count its own samples.
        numbers = [{row.classes.get(field) for row in held} for field in held[0].classes]
        counts = any(
            found <= set(range(len(held) + 1)) and len(found) > len(held) / 2 for found in numbers
        )
        texts = any(isinstance(value, str) for value in held[0].classes.values())
        known = {} if counts or texts else known
    if any(any(row.bulk.values()) for row in held[:8]):  # then a one-hot label is not the sample
        known = {h: one for h, one in known.items() if h == "name" or any(map(one.is_rich, held))}
    if not known and training[0].all(Places) == validation[0].all(Places) != []:
        known = _by_ids(once, held, steady, validation[0].all(Places)[0])
    if len(training) == 1 and all(rows and SLOT in rows[0].prints for rows in (once, held)):
        known[SLOT] = ByFields([SLOT])
    return (_Way(how, signature, trained, held) for how, signature in known.items())


def _by_ids(
    trained: list[Row], held: list[Row], steady: set[str], places: Places
) -> dict[str, ByFields]:
    """By all that is stored for a sample, unless each split may just number its own."""
    if not (trained and held):
        return {}
    common = steady & trained[0].prints.keys() & held[0].prints.keys()
    stored = ByFields([field for field in common if kind_of(field) == STORED])
    if not stored.names:
        return {}
    name = max(stored.names, key=lambda field: variety(held, ByFields([field])))
    ours, theirs = ({row.prints.get(name, ABSENT) for row in side} for side in (trained, held))
    last = max(len(held), *(row.key for row in held if type(row.key) is int), 0) + 1
    counts = all(mark & KIND == NUMBER and 0 <= number_in(mark) <= last for mark in theirs)
    # Two folders that are numbered alike give nested names. Only labels can tell that from a leak.
    nested = len(ours & theirs) > NEARLY_ALL * min(len(ours), len(theirs))
    unsure = nested and (places.print is None or len(stored.names) == 1)
    if variety(held, ByFields([name])) < TELLING or counts or unsure:
        return {}
    # Where equal names are other samples, what is stored beside them differs.
    alike = set(map(stored, trained)) & set(map(stored, held))
    return {ID: stored} if len(alike) >= NEARLY_ALL * len(ours & theirs) else {}


def _equal_by_chance(way: _Way, shared: list[Row]) -> bool:
    """Whether samples repeat as often within each split."""
    how, signature, trained, held = way
    if how in (FILE, SLOT) or len({row.key for row in held}) < len(held):
        return False
    sides = [held, list({row.key: row for row in trained}.values())]
    repeats = sum(len(side) - len(set(map(signature, side))) for side in sides)
    rate = (repeats + 1) / max(1, sum(math.comb(len(side), 2) for side in sides))
    return bool(repeats) and len(shared) <= BEYOND_CHANCE * rate * len(sides[1]) * len(held)


class _Overlap(NamedTuple):
    how: str  # the samples were known again
    shared: list[Row]  # of validation
    total: int
    nested: bool  # one split lies within the other
    by_chance: bool
    partly: bool  # some field with many values was not compared, such as an augmented image
    other_parts: bool  # of equal sources: the numbers that are stored beside them differ


def _overlaps(training: list[Evidence], validation: list[Evidence]) -> Iterator[_Overlap]:
    for way in _ways(training, validation):
        how, signature, trained, held = way
        seen = set(map(signature, trained))
        shared = [row for row in held if signature(row) in seen]
        rich = any(map(signature.is_rich, shared))
        if not shared or (not rich and any(map(signature.is_rich, held))):
            continue  # at most blank ones are equal
        by_chance = _equal_by_chance(way, shared)
        has_a_name = any(shared[0].prints.get(f, 0) & KIND == WORD for f in signature.names)
        if how == STORED and _differ_beside(way, shared, WORD):
            continue  # they have names of their own, and share a sentence or a file
        if rich or (how == ID and has_a_name and signature.names[1:]) or not by_chance:
            parts = len(shared) / len(held), len(set(map(signature, shared))) / len(seen)
            others = {f for f in shared[0].bulk if not kind_of(f)} - set(signature.names)
            partly = how == "content" and bool(others)
            nested = max(parts) > NEARLY_ALL
            other_parts = _differ_beside(way, shared, NUMBER, OTHER)
            yield _Overlap(how, shared, len(held), nested, by_chance, partly, other_parts)


def _differ_beside(way: _Way, shared: list[Row], *kinds: int) -> bool:
    """Whether a source has several rows, as for patches, and the splits have different ones."""
    marks = shared[0].prints
    beside = (f for f in marks if kind_of(f) == STORED and marks[f] & KIND in kinds)
    whole = ByFields([*way.signature.names, *(f for f in beside if f in way.trained[0].prints)])
    rows = set(map(whole, way.trained))
    sources = set(map(way.signature, way.trained))
    return len(rows) > len(sources) and rows.isdisjoint(map(whole, shared))


def _judged(
    found: list[_Overlap], training: list[Evidence], validation: list[Evidence], some: bool
) -> tuple[Level, str]:
    """The level, and how a reasonable design could give this overlap. The first that fits."""
    ours, theirs, run = training[0], validation[0], validation[0].first(Beside) or Beside()
    nested, longer = any(one.nested for one in found), _longest(theirs) >= _longest(ours)
    if any(not any(_overlaps(fold, validation)) for fold in run.folds):
        return "note", "Another optimizer trained without them, so it may be that one's fold."
    if (ours.settings.role, theirs.settings.role) == ("training", "unknown"):
        return "note", "It ran only before training, so it may be for statistics or a first look."
    if longer and any(not any(_overlaps(training, other)) for other in run.validations):
        return "note", "Another loader has held-out data, so this one may score the training set."
    if all(one.how == ID for one in found):
        return "risk", "Do those stand for the same data in both?"
    # A split by time or by region has all its sources in common, and scores a fixed part of each.
    in_parts = (nested and not theirs.draws) or all(one.other_parts for one in found)
    if in_parts and all(one.how in (FILE, STORED) for one in found):
        return "risk", "That is a leak, unless each split serves another part of it. Does it?"
    narrow = any(one.nbytes <= NARROW * one.samples for one in theirs.passes()[:1])
    if all(one.by_chance and (narrow or one.partly) for one in found):
        return "risk", "Were they copied before the split, or are they records with equal values?"
    if ours.settings.watched and theirs.settings.role == "validation":  # which is only our guess
        if nested or (some and longer):
            return "risk", "Is this loader meant to go over the training set?"
        if _has_labels(ours) and not _has_labels(theirs):
            return "risk", "It serves no label. Are they pseudo-labelled?"
    return "fault", ""


def _longest(evidence: Evidence) -> int:
    return max((epoch.samples for epoch in evidence.passes("counted")), default=0)


def _has_labels(evidence: Evidence) -> bool:
    return any(row.classes for one in evidence.passes()[:1] for row in one.rows[:1])


@rule_on_splits
def splits_overlap(training: list[Evidence], validation: list[Evidence]) -> Iterator[Finding]:
    if not (found := list(_overlaps(training, validation))):
        return
    how, shared, total, *_ = max(found, key=lambda one: len(one.shared))
    some = any(not one.complete for e in training + validation for one in e.passes()[:1])
    level, doubt = _judged(found, training, validation, some)
    what = "are also trained on"
    if all(one.how in (FILE, STORED, ID) for one in found) and doubt:
        what = "seem to have the same source as training samples"
    what += ", counting each rank's" * bool(validation[1:])
    seen = f"{len(shared):,} of {total:,} validation samples {what}. "
    seen += _HOW.get(how, "Their values are equal.")
    if keys := [row.key for row in shared if row.key is not None]:
        seen += f" In validation: {listed(keys)}."
    if some and training[0].settings.watched:
        seen += " Only some samples were compared, so there may be more."
    yield SPLITS_OVERLAP(
        level,
        (validation[0].first(Beside) or Beside()).where,
        f"{seen} {doubt}".rstrip(),
        "# Split first. Only then oversample, or cut windows and patches. Cut a series by time.\n"
        "# Else list each source, such as an image or a patient, once, and split that list:\n"
        "generator = torch.Generator().manual_seed(0)\n"
        "training, validation = torch.utils.data.random_split(dataset, [0.8, 0.2], generator)",
    )


def ways_to_compare(training: list[Evidence], validation: list[Evidence]) -> set[str]:
    return {way.how for way in _ways(training, validation)}


def only_by_index(ways: set[str]) -> Iterator[Unchecked]:
    if ways and ways <= {SLOT, ID}:
        why = "Only their indices could be compared. To compare more, turn augmentation off."
        yield Unchecked("copies of training samples", why)


def uncompared(training: list[Evidence], validation: list[Evidence]) -> Iterator[Unchecked]:
    passes = [(e.passes()[:1] + e.passes("listed")) for e in (training[0], validation[0])]
    yield from only_by_index(ways := ways_to_compare(training, validation))
    if not ways:
        why = (
            "No field tells one sample from another."
            if all(passes)
            else "One of them gave no batch."
        )
        yield Skipped("whether the splits overlap", why)
    elif not all(e.passes() and e.passes()[0].complete for e in (training[0], validation[0])):
        yield Unchecked(
            "the contents of all samples, for overlap between the splits",
            "Only part of an epoch was compared.",
        )
