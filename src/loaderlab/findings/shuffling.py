"""Whether batches mix the classes, as a shuffle would."""

import math
from collections import Counter
from collections.abc import Iterator
from statistics import mean

from loaderlab import lesson_links
from loaderlab.findings.finding import WEAKENS, Code, Finding, rule
from loaderlab.recording.evidence import Evidence
from loaderlab.recording.sampling import SamplerFacts

POORLY_SHUFFLED = Code("poorly-shuffled", lesson_links.SCRIPT, WEAKENS, only_in_training=True)

_MIN_CLASSES = 1.7  # in a shuffled batch. With fewer, a sorted batch looks much the same.
NOISE = 1.5  # classes, by which one shuffled batch may differ from what is expected
MIN_BATCHES = 4
MIN_PER_CLASS = 4  # samples. A field with more values than that allows is an id.
UNMIXED = 0.45  # of the further classes that a shuffle would bring into a batch


@rule
def poorly_shuffled(evidence: Evidence) -> Iterator[Finding]:
    settings, passes, facts = evidence.settings, evidence.passes(), evidence.first(SamplerFacts)
    if not passes or len(passes[0].kept) < MIN_BATCHES:
        return
    if (facts and facts.shuffler and not facts.custom) or not passes[0].rows:
        return  # torch shuffles well
    batches, rows = passes[0].batches, passes[0].rows
    spread = [] if passes[0].complete else evidence.passes("spread")[:1]
    usual = [row for one in spread for row in one.rows] or rows
    workers = [step.worker for step in passes[0].kept for _ in range(step.size)]
    found, mixed = [], False
    for field in ["label"] if settings.has_label else rows[0].classes:
        values = [row.classes.get(field) for row in rows]
        if None in values or len(set(values)) > len(rows) / MIN_PER_CLASS:
            continue
        if all(field in row.lengths for row in rows):  # to batch like lengths saves padding
            continue
        shares = [n / len(usual) for n in Counter(row.classes.get(field) for row in usual).values()]
        expected = mean(sum(1 - (1 - share) ** len(batch) for share in shares) for batch in batches)
        seen = mean(len({row.classes[field] for row in batch}) for batch in batches)
        noise = NOISE / math.sqrt(len(batches))
        if expected <= _MIN_CLASSES:
            continue
        if seen - 1 < UNMIXED * (expected - 1) and expected - seen > noise:
            counts = {
                n for one in batches[:-1] for n in Counter(r.classes[field] for r in one).values()
            }
            if facts and facts.custom and len(counts) == 1 and seen > _MIN_CLASSES:
                return  # so many classes with so many samples each, as metric learning wants
            found.append((any(workers) and values == workers, field, seen, expected))
        else:
            mixed = True
    if not found:
        return
    names_the_worker, field, seen, expected = min(found, key=lambda entry: entry[0])
    # Augmentation, drop_last, a shuffle and work between epochs are all signs of training.
    trains = settings.role == "training" or settings.drop_last or settings.has_before_epoch
    trains = trains or settings.watched or bool(evidence.draws or facts and facts.shuffler)
    # Where another field is well mixed, that one may be the class.
    doubtful = mixed or names_the_worker or bool(facts and facts.own_batches and facts.custom)
    name = "`label`" if field == "label" else f"`sample{field}`"
    fix = "loader = DataLoader(dataset, shuffle=True, ...)"
    if settings.stream:
        fix = "# Shuffle the samples before you write the files, or read several files at a time\n"
        fix += "# through a buffer that is longer than a run of one class:\nrandom.shuffle(samples)"
    yield POORLY_SHUFFLED(
        "risk" if trains and not doubtful else "note",
        "dataset.__iter__" if settings.stream else "sampler",
        f"A batch holds {seen:.1f} different values of {name}, and a shuffle would give "
        f"{expected:.1f}."
        + ("" if settings.role == "training" else " That matters if you train on it."),
        fix,
    )
