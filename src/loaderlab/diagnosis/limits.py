"""Say how far the evidence goes."""

from collections import Counter
from collections.abc import Iterator

from loaderlab.diagnosis.evidence import Collated, Draw, EpochEnded, Evidence, Raised, Read
from loaderlab.diagnosis.looking.objects import is_global
from loaderlab.diagnosis.sandbox.records import Crashed, CutOff, Declined, Died, Stalled, Unchecked
from loaderlab.diagnosis.topics.failures import our_doing
from loaderlab.diagnosis.topics.order import Order
from loaderlab.diagnosis.topics.weights import Classes


def samples_read(evidence: Evidence) -> int:
    if not evidence.settings.stream:
        return len({key for read in evidence.all(Read) for key in read.keys})
    epochs: Counter[int] = Counter()
    for read in evidence.all(Read):
        epochs[read.epoch] += len(read.keys)
    return max(epochs.values(), default=0)


def blind_spots(evidence: Evidence) -> Iterator[Unchecked]:
    """Each of these makes a report without a fault inconclusive."""
    yield from evidence.all(Crashed)
    yield from filter(None, (our_doing(raised, evidence) for raised in evidence.all(Raised)))
    if declined := evidence.first(Declined):
        yield Unchecked("samples and their order", declined.why)
    elif not evidence.all(Collated) and not evidence.all(Raised):
        why = "No batch was finished. If samples are slow, pass a larger `seconds`."
        if any(end.complete for end in evidence.all(EpochEnded)) and not samples_read(evidence):
            why = "The loader gives none."
        yield Unchecked("batches", why)


def not_checked(evidence: Evidence) -> Iterator[Unchecked]:
    settings, ends = evidence.settings, evidence.all(EpochEnded)
    yield from (Unchecked(gap.what, gap.why) for gap in blind_spots(evidence))
    yield from evidence.all(Unchecked)
    if files := sorted({name for cut in evidence.all(CutOff) for name in cut.writing}):
        why = f"A read did not end in time, and was killed. Check or delete: {', '.join(files)}"
        yield Unchecked("whether files that it was writing are whole", why)
    if len(ends) < 2 and [*evidence.all(Died), *evidence.all(Stalled)]:
        yield Unchecked("the rest of the epoch", "Reading stopped at a crash or a long wait.")
    elif ends and not any(end.complete for end in ends) and samples_read(evidence) != evidence.size:
        why = "Only part of an epoch was read, so a rare bad sample could be missed."
        yield Unchecked("the other samples", why)
    if any(not order.complete for order in evidence.all(Order)):
        yield Unchecked("whether every sample is served", "The epoch is too long to list.")
    if settings.workers == 0:
        yield Unchecked("what would happen in workers", "The loader has `num_workers=0`.")
    elif not settings.forks:
        names = {draw.generator for draw in evidence.all(Draw)}
        for name in sorted(name for name in names if " " not in name and is_global(name)):
            why = f"Under {settings.start_method}, each worker makes its own on import."
            yield Unchecked(f"whether workers share `{name}`", why)
    if any(not classes.columns for classes in evidence.all(Classes)):
        why = "No field looks like a class: pass `label`."
        yield Unchecked("the sampler's weights against the classes", why)
