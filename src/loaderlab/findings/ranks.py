"""Several ranks: whether together they serve each sample once, in step, with draws of their own.

Each rule takes one loader's evidence from every rank.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from loaderlab import lesson_links
from loaderlab.findings.finding import (
    SPOILS,
    STOPS,
    WEAKENS,
    Code,
    Finding,
    Level,
    listed,
    rule,
    rule_on_ranks,
)
from loaderlab.findings.matching import ByFields, Signature, signatures, steady_fields, steady_on
from loaderlab.findings.randomness import shared_between
from loaderlab.recording.evidence import Evidence, Settings
from loaderlab.recording.passes import Pass
from loaderlab.recording.rows import SLOT
from loaderlab.recording.sampling import Ranks
from loaderlab.sandbox.records import Crashed, Skipped, Unchecked

RANKS_OVERLAP = Code("ranks-overlap", lesson_links.RANKS, SPOILS)
RANKS_UNEVEN = Code("ranks-uneven", lesson_links.RANKS, STOPS)
RANKS_PADDED = Code("ranks-padded", lesson_links.RANKS, WEAKENS)
RNG_SHARED_BY_RANKS = Code("rng-shared-by-ranks", lesson_links.RANKS, WEAKENS)

MIN_IN_STEP = 4  # different samples. Fewer can come in the same order by chance.
BEYOND_CHANCE, DEVIATIONS = 1.5, 4  # ranks that draw with replacement share some samples

SHARD = (
    "# Split once, with a seed that all ranks share:\n"
    "sampler = torch.utils.data.DistributedSampler(dataset)  # and call sampler.set_epoch(epoch)\n"
    "# With Accelerate, leave that out and call: loader = accelerator.prepare(loader)"
)
_APART = "Few of their steps had a collective. Does each rank train a model of its own?"
_STRIDE = (
    "# With Accelerate, call: loader = accelerator.prepare(loader)\n"
    "# With Hugging Face's datasets: split_dataset_by_node(dataset, rank, world_size)\n"
    "# In __iter__, split once, by rank and by worker. Shuffle with a seed that all ranks share.\n"
    "info = torch.utils.data.get_worker_info()\n"
    "worker, workers = (info.id, info.num_workers) if info else (0, 1)\n"
    "records = itertools.islice(records, rank * workers + worker, None, world_size * workers)"
)


@dataclass(frozen=True)
class Team:
    """What a watch saw of how the ranks work together. It is among the first rank's records."""

    one_dataset: bool = False  # a key means the same sample on every rank
    replicas: bool = False  # each trains a copy of the whole model, so it needs its own samples
    apart: bool = False  # they train, and hardly ever meet in a collective
    joined: bool = False  # those that finish early stand by for the others, in torch's ``Join``
    in_step: bool = False  # the job ended well, and all optimizers stepped equally often
    passes_over: bool = False  # the loop asks for many batches straight after the one before


def _team(ranks: list[Evidence]) -> Team:
    return ranks[0].first(Team) or Team()


def _epochs(ranks: list[Evidence]) -> list[tuple[Pass, ...]]:
    """Each epoch that all ranks ran. The samplers' own lists reach further than reading does."""
    if len(ranks) < max(2, ranks[0].settings.ranks):
        return []
    served = list(zip(*(evidence.passes() for evidence in ranks), strict=False))
    served = [passes for passes in served if not any(one.error for one in passes)]
    if served and all(one.complete for one in served[0]):
        return served
    return served + list(zip(*(evidence.passes("listed") for evidence in ranks), strict=False))


def _hold_one_dataset(ranks: list[Evidence]) -> bool:
    """Whether a key means the same sample on every rank."""
    if ranks[0].settings.watched:
        return _team(ranks).one_dataset
    spreads = [evidence.passes("spread") for evidence in ranks]
    if len({evidence.size for evidence in ranks}) > 1 or not all(spreads):
        return False
    steady = set.intersection(*map(steady_fields, ranks)) - {SLOT}
    # Both reads had equal seeds, so even an augmented sample is equal, unless the rank seeds it.
    whole = ByFields([f for row in spreads[0][0].rows[:1] for f in row.prints if f != SLOT])
    rows = list(zip(*(spread[0].rows for spread in spreads), strict=False))
    if len(rows) > 1 and all(len(set(map(whole, same))) == 1 for same in rows):
        return True
    known = signatures([spread[0].rows for spread in spreads], steady)
    known.pop("name", None)
    return any(all(len(set(map(one, same))) == 1 for same in rows) for one in known.values())


def signature_of(ranks: list[Evidence], passes: tuple[Pass, ...]) -> Signature | None:
    sides = [one.rows for one in passes]
    if all(side and side[0].key is not None for side in sides) and _hold_one_dataset(ranks):
        return lambda row: row.key
    known = signatures(sides, steady_on(*([one] for one in ranks)))
    if "name" in known and sides[0][0].key is not None and sides[0][0].bulk:
        numbers = [row for row in sides[0] if row.key in row.classes.values()]
        if len(numbers) == len(sides[0]):  # each rank counts its own samples from 0
            return None
    return next(iter(known.values()), None)


def _shared(ranks: list[Evidence], passes: tuple[Pass, ...]) -> int:
    """Samples on several ranks, beyond padding, and beyond what repeats within one rank predict."""
    if (signature := signature_of(ranks, passes)) is None:
        return 0
    counts = [Counter(map(signature, one.rows)) for one in passes]
    sizes = [count.total() for count in counts]
    within = sum(math.comb(n, 2) for count in counts for n in count.values())
    across = sum(a[value] * b[value] for a, b in combinations(counts, 2) for value in a)
    pairs = sum(a * b for a, b in combinations(sizes, 2))
    chance = within / max(1, sum(math.comb(n, 2) for n in sizes)) * pairs
    extra = sum(map(len, counts)) - len(set().union(*counts))
    in_step = all(
        list(map(signature, one.rows)) == list(map(signature, passes[0].rows)) for one in passes
    )
    if in_step and len(counts[0]) >= MIN_IN_STEP:
        return extra
    return (
        extra
        if extra > padding(passes)
        and across > BEYOND_CHANCE * chance + DEVIATIONS * math.sqrt(chance)
        else 0
    )


def padding(passes: tuple[Pass, ...]) -> int:
    """How many samples may be added or left out to give all ranks equal, full batches."""
    sizes = {step.size for one in passes for step in one.kept}
    step = sizes.pop() if len(sizes) == 1 else 1
    return min(len(passes) * step - 1, max(len(passes) - 1, len(passes[0].rows) - 1))


@rule_on_ranks
def overlap_on_ranks(ranks: list[Evidence]) -> Iterator[Finding]:
    settings = ranks[0].settings
    for passes in _epochs(ranks):
        if extra := _shared(ranks, passes):
            total = sum(len(one.rows) for one in passes)
            seen = (
                f"The ranks serve the same samples: of {total:,} that {len(passes)} ranks served "
            )
            seen += f"in epoch {passes[0].epoch}, {extra:,} are repeats of another rank's."
            level, doubt = _on_purpose(ranks, passes)
            if level != "note" and (settings.positions or _only_keys_agree(passes)):
                level, seen = "risk", f"Of {total:,} indices, {extra:,} went to several ranks."
                doubt = " Nothing else was seen to be equal. Does each get other data for them?"
            yield RANKS_OVERLAP(level, where_split(settings), seen + doubt, how_to_split(settings))
            return


def _on_purpose(ranks: list[Evidence], passes: tuple[Pass, ...]) -> tuple[Level, str]:
    """Ranks that each hold a part of one model must get the same batches."""
    if ranks[0].settings.role == "validation":
        return "note", ""
    if _team(ranks).passes_over:
        return "risk", " The loop takes batches in a row. If each rank keeps others, all is well."
    signature = signature_of(ranks, passes) or ByFields([])
    groups = {tuple(map(signature, one.rows)): one for one in passes}
    doubt = " That is right if ranks with equal batches share one model, as in tensor parallelism."
    if 1 < len(groups) <= len(passes) / 2 and not _shared(ranks, tuple(groups.values())):
        return "note", doubt
    if len(groups) == 1 and ranks[0].settings.watched and not _team(ranks).replicas:
        return "risk", doubt
    if len(groups) > 1 and ranks[0].draws and _share_within_steps(passes, signature):
        return "risk", " They come in the same step. Is this repeated augmentation?"
    return ("risk", f" {_APART}") if _team(ranks).apart else ("fault", "")


def _share_within_steps(passes: tuple[Pass, ...], signature: Signature) -> bool:
    """Whether most samples that the first two ranks share come to both in one step."""
    one, other = ([set(map(signature, batch)) for batch in done.batches] for done in passes[:2])
    shared = set().union(*one) & set().union(*other)
    return sum(len(a & b) for a, b in zip(one, other, strict=False)) > len(shared) / 2


def _only_keys_agree(passes: tuple[Pass, ...]) -> bool:
    """A dataset may draw a random window of a text, whatever index it is given."""
    first = {row.key: row for row in passes[0].rows if row.key is not None}
    pairs = [(first[row.key], row) for one in passes[1:] for row in one.rows if row.key in first]
    fields = {field for row, _ in pairs[:1] for field in row.prints} - {SLOT}
    columns = ([(a.prints.get(f), b.prints.get(f)) for a, b in pairs] for f in fields)
    agree = (len(set(column)) > 1 and all(a == b for a, b in column) for column in columns)
    return bool(fields) and not any(agree)


def where_split(settings: Settings) -> str:
    return "dataset.__iter__" if settings.stream else "sampler"


def how_to_split(settings: Settings) -> str:
    return _STRIDE if settings.stream else SHARD


def whole_epoch(ranks: list[Evidence]) -> tuple[Pass, ...] | None:
    return next((passes for passes in _epochs(ranks) if all(p.complete for p in passes)), None)


def may_lose_samples(ranks: list[Evidence]) -> bool:
    """Whether it is worth asking how many samples a single rank would serve."""
    if (passes := whole_epoch(ranks)) is None or any(overlap_on_ranks(ranks)):
        return False
    if ranks[0].settings.stream or not _hold_one_dataset(ranks):
        return True
    return sum(len(one.rows) for one in passes) + padding(passes) < (ranks[0].size or 0)


def served_alone(evidence: Evidence) -> list[int]:
    """The samples in each epoch that a job of one rank finished."""
    passes = evidence.passes("one rank") + evidence.passes("one rank, listed")
    return [one.samples for one in passes if one.ended]


@rule_on_ranks
def uneven(ranks: list[Evidence]) -> Iterator[Finding]:
    settings = ranks[0].settings
    counted = zip(*(evidence.passes("counted") for evidence in ranks), strict=False)
    for epoch in list(counted) or _epochs(ranks):
        if any(one.ended and one.steps < max(other.steps for other in epoch) for one in epoch):
            counts = ", ".join(f"{one.steps:,}{'' if one.ended else ' or more'}" for one in epoch)
            level: Level = "risk" if settings.role == "validation" else "fault"
            effect = "If each step has a collective, the rank with the most steps waits for ever."
            if _team(ranks).joined:
                level, effect = "note", "`join` lets the early ones wait."
            elif _team(ranks).in_step:
                level, effect = "note", "Over the whole run, the loop evens that out."
            elif _team(ranks).apart:
                level, effect = "risk", _APART
            yield RANKS_UNEVEN(
                level,
                where_split(settings),
                f"The ranks take different numbers of steps in epoch {epoch[0].epoch}: "
                f"{counts}. {effect}",
                "# Give every rank the same number of batches, or let the early ones stand by:\n"
                "with model.join():  # model is the DistributedDataParallel\n"
                "    for batch in loader: ...",
            )
            return


@rule_on_ranks
def same_draws(ranks: list[Evidence]) -> Iterator[Finding]:
    if ranks[0].settings.role == "validation" or any(overlap_on_ranks(ranks)):
        return  # identical batches have a graver cause
    reading = [e for e in ranks if all(one.fetched for one in e.passes())]
    for first, second in combinations(reading, 2):
        if names := shared_between(first, second):
            seeding = "torch.manual_seed(seed + rank)  # after building the model, and likewise for"
            yield RNG_SHARED_BY_RANKS(
                "risk",
                names[0],
                f"Ranks {first.settings.rank} and {second.settings.rank} draw from it in the same "
                "state, so their samples get the same augmentations.",
                f"# Add the rank to every seed that augmentation depends on:\n{seeding} the "
                "others\n"
                "generator = torch.Generator().manual_seed(seed + rank)  # if the loader gets one",
            )
            return


def unmatched(ranks: list[Evidence]) -> Iterator[Unchecked]:
    if ranks[0].settings.ranks == 1:
        return
    if not (epochs := _epochs(ranks)):
        yield Crashed("the ranks against each other", "They did not all get through a pass.")
    elif not any(signature_of(ranks, passes) for passes in epochs):
        yield Skipped("whether ranks overlap", "No field tells one sample from another.")
    elif whole_epoch(ranks) is None:
        yield Unchecked(
            "the ranks' steps and samples in a whole epoch", "Time allowed only a part."
        )
    elif (
        may_lose_samples(ranks)
        and ranks[0].settings.role != "validation"
        and not served_alone(ranks[0])
    ):
        yield Skipped(
            "whether some rank serves each sample",
            "A job of one rank, for comparison, did not finish an epoch.",
        )


@rule
def ranks_padded(evidence: Evidence) -> Iterator[Finding]:
    for ranks in evidence.all(Ranks):
        if ranks.ignores_rank and evidence.settings.ranks == 1:
            level: Level = "risk" if ranks.inferred else "fault"
            yield RANKS_OVERLAP(
                "note" if evidence.settings.role == "validation" else level,
                ranks.path,
                f"It seems made for {ranks.ranks} ranks, and serves the same samples whatever "
                "its rank is.",
                "# In __iter__, after shuffling with a seed that all ranks share:\n"
                "order = order[self.rank :: world_size]",
            )
        elif ranks.repeated and not ranks.ignores_rank and evidence.settings.role != "training":
            yield RANKS_PADDED(
                "risk",
                ranks.path,
                f"To give {ranks.ranks} ranks equal shares it serves {ranks.served:,} samples, "
                "and an evaluation counts the repeats twice. Their indices: "
                f"{listed(list(ranks.repeated))}.",
                "# Ranks then differ in length: reduce sums and counts once, after the loop.\n"
                "sampler = range(rank, len(dataset), world_size)",
            )
