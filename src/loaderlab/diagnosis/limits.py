"""Say how far the evidence goes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from loaderlab.diagnosis.experiments.epochs import GLANCE
from loaderlab.findings import ranks, splits
from loaderlab.findings.failures import our_doing
from loaderlab.findings.listings import LISTING_CHECK
from loaderlab.findings.resume import Stopped
from loaderlab.findings.values import Searched
from loaderlab.findings.weights import class_columns
from loaderlab.inspecting.generators import is_path
from loaderlab.inspecting.reach import is_global
from loaderlab.inspecting.values import Key
from loaderlab.recording.evidence import Evidence, Raised, Read, by_role
from loaderlab.sandbox import forking
from loaderlab.sandbox.records import (
    THE_REST,
    Assumed,
    Crashed,
    CutOff,
    Declined,
    Died,
    Refused,
    Skipped,
    Stalled,
    Unchecked,
)

# A dataset up to this size must be read whole. A larger one is sampled, while time allows.
SMALL_DATASET = 10_000


def samples_read(gathered: list[Evidence]) -> int:
    """Of the training loader, on all its ranks."""
    return _count(by_role(gathered)[0])


def _count(each_rank: list[Evidence]) -> int:
    if each_rank[0].settings.stream:
        return sum(map(_longest_epoch, each_rank))
    return len(set().union(*map(_keys_read, each_rank)))


def _keys_read(evidence: Evidence) -> set[Key]:
    keys = {key for read in evidence.all(Read) for key in read.keys}
    return keys | {key for one in evidence.passes() for key in one.table.keys if key is not None}


def _longest_epoch(evidence: Evidence) -> int:
    places = {(read.worker, key) for read in evidence.all(Read) for key in read.keys}
    return max([len(places), *(one.samples for one in evidence.passes())])


def is_blind(gathered: list[Evidence]) -> bool:
    """Whether a report without a fault is inconclusive."""
    skipped = any(isinstance(gap, Crashed | Skipped) for gap in not_checked(gathered))
    return skipped or any(_read_too_little(side) for side in by_role(gathered) if side)


def _read_too_little(each_rank: list[Evidence]) -> bool:
    """Whether reading stopped short of a small dataset's end, or of a large one's sample."""
    if all(_ended_an_epoch(evidence) for evidence in each_rank):
        return False
    size = each_rank[0].size
    needed = size if size is not None and size <= SMALL_DATASET else GLANCE
    return _count(each_rank) < needed


def _ended_an_epoch(evidence: Evidence) -> bool:
    return any(one.ended for one in evidence.reads + evidence.passes())


def not_checked(gathered: list[Evidence]) -> tuple[Unchecked, ...]:
    training, validation = by_role(gathered)
    gaps = [*_gaps(training[0]), *ranks.unmatched(training)]

    def add(whose: str, more: Iterable[Unchecked]) -> None:
        gaps.extend([replace(gap, what=f"{whose}: {gap.what}") for gap in more if gap not in gaps])

    for evidence in training[1:]:
        add(f"rank {evidence.settings.rank}", _stops(evidence))
    if validation:
        add("validation", _gaps(validation[0]))
        gaps += splits.uncompared(training, validation)
        add("validation", (gap for gap in ranks.unmatched(validation) if isinstance(gap, Crashed)))
    return tuple(dict.fromkeys([*gaps, *_assumptions(training[0])]))


def _assumptions(evidence: Evidence) -> Iterator[Unchecked]:
    settings = evidence.settings
    if (setters := evidence.offered("epoch")) and not settings.has_before_epoch:
        yield Assumed(
            f"that your loop calls `{setters[0]}`",
            "It is assumed. Show it with `before_epoch`.",
        )
    if settings.ranks == 1:
        yield Assumed(
            "several ranks",
            "One rank is assumed. Pass a function that makes the loader, with `ranks=2`.",
        )
    else:
        yield Assumed(
            "seeds and settings from outside the function",
            "Each rank began with fresh seeds, and ran only the function.",
        )
    if not evidence.offered("state"):
        yield Assumed(
            "a resume",
            "No resume is assumed: nothing that your loop would save has `state_dict` and "
            "`load_state_dict`.",
        )
    elif not evidence.all(Stopped):
        if not any(gap.what == "a resume" for gap in _stops(evidence)):
            yield Unchecked("a resume", "No state was saved in the middle of an epoch.")
    elif not settings.loaders:
        yield Assumed(
            "a resume with other seeds",
            "The global generators were seeded at the start of each epoch.",
        )
    if settings.role == "unknown":
        yield Assumed("validation", "No loader was given as `validation`.")
    if not settings.has_factory or settings.ranks > 1 or not forking.can_fork():
        yield Assumed(
            LISTING_CHECK,
            "It needs a function that makes the loader, one rank, and fork.",
        )


def _blind_spots(evidence: Evidence) -> Iterator[Unchecked]:
    """Each of these makes a report without a fault inconclusive."""
    yield from evidence.all(Crashed)
    yield from filter(None, (our_doing(raised.error, evidence) for raised in evidence.all(Raised)))
    yield from filter(None, (our_doing(p.error, evidence, in_loop=True) for p in evidence.passes()))
    if not any(one.error for one in evidence.passes()):  # else that is a finding
        for one in (one for one in evidence.passes("read") if one.error):
            yield Crashed("two epochs", f"The probe stopped at {one.error}.")
    # Only a batch that was really collated has a print.
    served = any(step.print is not None for one in evidence.passes() for step in one.kept)
    if (declined := evidence.first(Declined)) and not (served and declined.collective):
        yield Unchecked("samples and their order", declined.why)
    elif not served and not evidence.all(Searched) and not evidence.all(Raised):
        why = "No batch was finished. If samples are slow, pass a larger `seconds`."
        if _ended_an_epoch(evidence) and not _longest_epoch(evidence):
            why = "The loader gives none."
        yield Unchecked("batches", why)


def _stops(evidence: Evidence) -> Iterator[Unchecked]:
    # Under some wrappers only rank 0 reads, and sends the others their batches.
    kind = Unchecked if evidence.settings.rank and not evidence.all(Crashed) else Skipped
    yield from (kind(gap.what, gap.why) for gap in _blind_spots(evidence))
    yield from evidence.all(Skipped)
    yield from evidence.all(Unchecked) + evidence.all(Refused)
    if (declined := evidence.first(Declined)) and declined.collective and evidence.passes():
        yield Unchecked("the loader's insides", declined.why)
    if files := sorted({name for cut in evidence.all(CutOff) for name in cut.writing}):
        why = f"Reading had to be stopped before its end. Check these: {', '.join(files)}"
        yield Unchecked("whether the files that it had open for writing are whole", why)


def _gaps(evidence: Evidence) -> Iterator[Unchecked]:
    settings, ends = evidence.settings, evidence.reads
    yield from _stops(evidence)
    if not settings.loaders:
        if evidence.passes() and not _ended_an_epoch(evidence):
            yield Unchecked(THE_REST, "Only part of an epoch was read.")
        yield Unchecked(
            "workers, seeds and single samples",
            "It holds no `DataLoader`, so only its batches were seen.",
        )
        return
    if settings.loaders > 1:
        yield Skipped(
            "the insides of its other DataLoaders",
            "Only the first was examined. Pass each by itself.",
        )
    if len(ends) < 2 and [*evidence.all(Died), *evidence.all(Stalled)]:
        yield Unchecked("the rest of the epoch", "Reading stopped at a crash or a long wait.")
    elif ends and not any(end.ended for end in ends) and len(_keys_read(evidence)) != evidence.size:
        why = "Only part of an epoch was read, so a rare bad sample could be missed."
        why += " To read more, pass a larger `seconds`." * _read_too_little([evidence])
        yield Unchecked(THE_REST, why)
    for read, served in zip(evidence.passes("read")[:1], evidence.passes(), strict=False):
        is_cut_short = not (served.ended or served.error) and served.samples < read.samples
        if settings.wrapped and is_cut_short:
            kind = Skipped if read.ended and read.samples <= SMALL_DATASET else Unchecked
            why = f"Only {served.samples:,} samples went through the wrapper."
            why += " Pass a larger `seconds`." * (kind is Skipped)
            yield kind("NaN and infinity in the other batches", why)
    if any(not order.complete for order in evidence.passes("sampler")):
        yield Unchecked(
            "whether every sample is served", "The sampler is endless, or too long to list."
        )
    if settings.workers == 0:
        yield Unchecked("what would happen in workers", "The loader has `num_workers=0`.")
    elif not settings.forks:
        names = {draw.generator for draw in evidence.draws}
        for name in sorted(name for name in names if is_path(name) and is_global(name)):
            why = f"Under {settings.start_method}, each worker makes its own on import."
            yield Skipped(f"whether workers share `{name}`", why)
    if evidence.passes("classes") and not class_columns(evidence):
        why = "No field looks like a class: pass `label`."
        yield Unchecked("the sampler's weights against the classes", why)
