"""Samples that are never served: by a sampler, by a stream's workers, or by the ranks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from loaderlab import lesson_links
from loaderlab.draw import count
from loaderlab.findings import ranks as on_ranks
from loaderlab.findings import streams
from loaderlab.findings.finding import (
    SLOWS,
    SPOILS,
    Code,
    Finding,
    Level,
    listed,
    rule,
    rule_on_ranks,
)
from loaderlab.inspecting.values import Key
from loaderlab.recording.evidence import Evidence, Raised
from loaderlab.recording.fingerprints import Prints
from loaderlab.recording.passes import Pass
from loaderlab.recording.sampling import Ranks, SamplerFacts

SAMPLES_DROPPED = Code("samples-dropped", lesson_links.SAMPLERS, SPOILS)
WORKER_IDLE = Code("worker-idle", lesson_links.WORKERS, SLOWS)
SURELY_IDLE = 4  # rounds of all workers, in none of which a worker gave a batch
MAX_SHARES = 4  # times as many keys as were served are searched: a dataset may be huge
SHORT_END = 1 / 8  # of the samples. A range that leaves out more is meant to.
NOTABLE_LOSS = 0.01  # of an epoch
_FLUSH = "# At the end of __iter__, serve what is left:\nif batch:\n    yield batch"


def _is_overruled(evidence: Evidence) -> bool:
    """A subclass or a wrapper may fill its sampler, or replace it, when an epoch starts."""
    listed_keys = evidence.passes("sampler")[0].samples
    passes = evidence.passes()[:1] if evidence.settings.wrapped else []
    return any(one.samples > listed_keys for one in passes) or (
        evidence.settings.wrapped and not passes and not listed_keys
    )


def _no_batches(evidence: Evidence, facts: SamplerFacts) -> Finding:
    seen = f"An epoch has no batches, though the dataset has {count(evidence.size or 0, 'sample')}."
    seen = seen if evidence.size else "An epoch has no batches. Is the dataset smaller than one?"
    fix = "DataLoader(dataset, drop_last=False, ...)  # or a smaller batch_size"
    fix = fix if evidence.settings.drop_last else _FLUSH
    return SAMPLES_DROPPED("fault" if evidence.size else "risk", facts.path, seen, fix)


@rule
def no_full_batch(evidence: Evidence) -> Iterator[Finding]:
    """In a real run. Without ``drop_last``, a sampler may rightly choose nothing."""
    facts, epochs = evidence.first(SamplerFacts), evidence.passes("counted")
    empty = epochs and all(epoch.ended and not epoch.steps for epoch in epochs)
    if facts and empty and evidence.size != 0 and evidence.settings.drop_last:
        yield _no_batches(evidence, facts)


@rule
def wrong_length(evidence: Evidence) -> Iterator[Finding]:
    facts, orders = evidence.first(SamplerFacts), evidence.passes("sampler")
    if not facts or not orders or _is_overruled(evidence):
        return
    if not all(order.complete for order in orders):
        return
    served = [order.steps for order in orders]
    if served[0] and 0 in served:
        seen = "A later epoch was empty: the first one used the sampler up."
        fix = "sampler = list(sampler)  # or a class whose __iter__ starts again"
        yield SAMPLES_DROPPED("fault", facts.path, seen, fix)
    elif not served[0] and evidence.size:
        yield _no_batches(evidence, facts)
    elif all(told and n not in told for n, told in zip(served, facts.promised, strict=True)):
        seen = f"`len(loader)` is {facts.promised[0][0]:,}, and an epoch has {served[0]:,} batches."
        seen += " Progress bars and learning-rate schedules go by the first number."
        fix = "def __len__(self):  # count what __iter__ yields\n"
        fix += "    return sum(1 for _ in self.__iter__())"
        sizes = [step.size for step in orders[0].kept[:-1]]
        if varies := any(len(set(each)) > 1 for each in (served, facts.promised, sizes)):
            fix = "# Its batches vary, so `len` may be an estimate. Let no schedule end with it."
        yield SAMPLES_DROPPED("risk" if varies else "fault", f"{facts.path}.__len__", seen, fix)


@rule
def never_served(evidence: Evidence) -> Iterator[Finding]:
    facts, orders, size = evidence.first(SamplerFacts), evidence.passes("sampler"), evidence.size
    if not (facts and size and orders and orders[0].samples) or _is_overruled(evidence):
        return
    if facts.built_for is not None and facts.built_for < size:
        seen = f"It was made for a dataset of {facts.built_for:,} samples; this one has {size:,}."
        fix = "sampler = type(sampler)(dataset)  # the same dataset that the loader gets"
        yield SAMPLES_DROPPED("fault", facts.path, seen, fix)
    first = orders[0]
    served = set(first.table.keys)
    if not facts.custom or facts.chosen or not first.complete or len(served) < first.samples:
        return
    if not all(isinstance(key, int) and 0 <= key < size for key in served):
        return
    searched = range(min(size, MAX_SHARES * len(served)))
    missing: list[Key] = [key for key in searched if key not in served]
    if missing and (cause := _why_missing(facts, orders, missing, size)):
        seen = f"An epoch served {len(served):,} of {size:,} samples, without {listed(missing)}. "
        level, why, fix = cause
        yield SAMPLES_DROPPED(level, facts.path, seen + why, fix)


def _why_missing(
    facts: SamplerFacts, orders: list[Pass], missing: list[Key], size: int
) -> tuple[Level, str, str] | None:
    """A sampler may filter on purpose, so name only the ways in which samples get forgotten."""
    first = orders[0]
    if facts.left_behind:
        why = f"They were still waiting in `{facts.left_behind}` when it stopped."
        if facts.off_switch:
            return "risk", f"{why} A switch would serve them. Is it off on purpose?", _FLUSH
        return "fault", why, _FLUSH
    if facts.off_switch or first.samples <= (size + 1) / 2:  # the second is one rank's share
        return None
    always = all(set(order.table.keys) == set(first.table.keys) for order in orders)
    step = first.kept[0].size
    full = facts.own_batches and step > 1 and all(one.size == step for one in first.kept)
    if full and (always or (len(missing) == size % step and not facts.informed)):
        return (
            "note" if facts.idle_switch else "fault" if always else "risk",
            "Every batch is full, so the remainder is lost, and no `drop_last` asks for that.",
            "for start in range(0, len(order), batch_size):\n"
            "    yield order[start : start + batch_size]",
        )
    ends = (list(range(len(missing))), list(range(size - len(missing), size)))
    if always and missing in ends and len(missing) <= max(1, size * SHORT_END):
        return "risk", "Does a range stop short?", "order = range(len(dataset))  # every index"
    return None


@dataclass(frozen=True)
class Swallowed:
    """A read caught this error and only gave a warning."""

    error: str
    worker: int = 0
    number: int = 1  # in this worker's epoch


def _leaves_a_gap(shares: list[list[Prints]], alone: Pass, evidence: Evidence) -> bool:
    """Workers that cut their own blocks, as from packed tokens, each have a short end to drop."""
    served = [content for share in shares for content in share]
    missing = alone.samples - len(served)
    if not served or not 0 < missing < evidence.workers_run:
        return missing > 0
    for field in (None, *served[0]):
        usual = set(streams.column_of(streams.contents_of(alone), field))
        if len(usual) > 1 and usual.issuperset(streams.column_of(served, field)):
            return True  # the same samples as one process serves, so nothing was cut anew
    return False


@rule
def dropped(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.settings.stream or any(r.stage == "sample" for r in evidence.all(Raised)):
        return
    first, second, third = (streams.total_of(evidence, epoch) for epoch in range(3))
    shares, alone = streams.shares_of(evidence, 0), streams.one_process(evidence)
    # A random filter changes the count from one pass to the next.
    steady = not evidence.draws or first == second == third
    where, seen, fix = "dataset.__iter__", "", streams.SPLIT
    level: Level = "fault"
    step = evidence.settings.batch_size or 1
    lost = sum(len(share) % step for share in shares)
    if second == 0 and shares:
        seen = "The second epoch was empty: the first one used the stream up."
        fix = "# Start again in every call:\ndef __iter__(self):\n"
        fix += "    with open(self.path) as file:\n        yield from file"
    elif first is None or not steady or any(streams.duplicated(evidence)):
        return
    elif alone and alone.complete and _leaves_a_gap(shares, alone, evidence):
        seen = f"The workers served {first:,} samples, and one process serves "
        seen += f"{alone.samples:,}. Their shares leave a gap."
    elif evidence.size not in (None, first) and evidence.settings.ranks == 1:
        where, level = "dataset.__len__", "risk"  # behind a filter, it can only be an estimate
        seen = f"`len(dataset)` is {evidence.size:,}, and an epoch served {first:,} samples."
        fix = "# Return the number that __iter__ yields over all workers, or remove __len__."
    elif evidence.settings.drop_last and lost >= step:  # it promises to lose less than a batch
        where, level = "drop_last", "fault" if lost > first * NOTABLE_LOSS else "note"
        seen = f"Each worker drops its own last batch, so an epoch loses {lost:,} of {first:,} "
        seen += f"samples. One process would lose {first % step:,}."
        fix = "DataLoader(dataset, drop_last=False, ...)  # or give workers whole batches"
    if seen:
        yield SAMPLES_DROPPED(level, where, seen, fix)


@rule
def swallowed(evidence: Evidence) -> Iterator[Finding]:
    if errors := evidence.all(Swallowed):
        caught = count(len({(one.worker, one.number) for one in errors}), "error")
        yield SAMPLES_DROPPED(
            "risk",
            "dataset",
            f"In one epoch, reading caught {caught} and only gave warnings, so those samples were "
            f"probably skipped. The first was {errors[0].error}.",
            '# To stop at the first one, and see its traceback:\nwarnings.simplefilter("error")',
        )


@rule
def worker_idle(evidence: Evidence) -> Iterator[Finding]:
    workers = evidence.workers_run * evidence.settings.stream
    long_enough = (one for one in evidence.reads if one.ended or one.steps > SURELY_IDLE * workers)
    busy = next((one.workers for one in long_enough), set())
    if busy and (idle := set(range(workers)) - busy) and not any(dropped(evidence)):
        yield WORKER_IDLE(
            "risk",
            "dataset.__iter__",
            f"Of {evidence.workers_run} workers, {len(idle)} got nothing from the stream. It may "
            "have fewer files or shards than there are workers.",
            f"DataLoader(dataset, num_workers={evidence.workers_run - len(idle)}, ...)  # or "
            "write more shards",
        )


@rule_on_ranks
def lost_on_ranks(ranks: list[Evidence]) -> Iterator[Finding]:
    """A sampler may choose a part of its dataset, so a job of one rank is the yardstick."""
    settings, passes = ranks[0].settings, on_ranks.whole_epoch(ranks)
    counts = on_ranks.served_alone(ranks[0])
    if passes is None or not on_ranks.may_lose_samples(ranks):
        return
    for told in ranks[0].all(Ranks):
        if told.ranks > settings.ranks and not told.inferred:
            seen = f"It deals the samples to {told.ranks} ranks, and the job has {settings.ranks}. "
            seen += "No rank serves the other shares."
            yield SAMPLES_DROPPED("fault", told.path, seen, on_ranks.SHARD)
            return
    if not counts:
        return
    served = sum(len(one.rows) for one in passes)
    readers = max(1, settings.workers * settings.stream)
    spare: float = on_ranks.padding(passes) * (readers if settings.drop_last else 1)
    if max(counts) != min(counts):  # a random filter lets more through in some epochs
        spare += on_ranks.DEVIATIONS * math.sqrt(max(counts))
    if served + spare < min(counts):
        seen = f"Together, {len(passes)} ranks serve {served:,} samples in an epoch, and a job of "
        seen += (
            f"one rank serves {min(counts):,}. No rank serves the rest. Is the data split twice?"
        )
        yield SAMPLES_DROPPED(
            "fault", on_ranks.where_split(settings), seen, on_ranks.how_to_split(settings)
        )
