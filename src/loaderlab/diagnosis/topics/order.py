"""Checks on which samples are served, how often, and in what order."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from loaderlab.diagnosis.evidence import Evidence
from loaderlab.diagnosis.findings import Finding, Level, listed
from loaderlab.diagnosis.looking.values import Key
from loaderlab.diagnosis.topics.matching import same_order

_FLUSH = "# At the end of __iter__, serve what is left:\nif batch:\n    yield batch"


@dataclass(frozen=True)
class Order:
    """One epoch of the sampler."""

    keys: tuple[Key, ...]
    batch_sizes: tuple[int, ...]
    complete: bool
    promised: tuple[int, ...]  # len(loader), before and after
    left_behind: str  # a variable that still held unserved keys when the sampler stopped


@dataclass(frozen=True)
class SamplerFacts:
    path: str
    shuffler: str  # path of the sampler that shuffles, if one does
    can_set_epoch: str  # path of a sampler that has ``set_epoch``
    custom: bool  # the user's own code decides which keys are served
    own_batches: bool  # and how they are grouped
    informed: bool = False  # it holds a table, such as labels, that may guide its choice
    chosen: bool = False  # its indices, a switch or a limit explain the samples that it leaves out
    idle_switch: bool = False  # one that is on, and may have done its work when it was made
    sorted_by_table: bool = False
    built_for: int | None = None  # the length of another dataset that it was given


@dataclass(frozen=True)
class Ranks:
    path: str
    ranks: int
    served: int
    repeated: tuple[Key, ...]
    ignores_rank: bool = False
    inferred: bool = False  # it is no ``DistributedSampler``, so its numbers may mean other things


def order_repeats(evidence: Evidence) -> Iterator[Finding]:
    orders, facts = evidence.all(Order), evidence.first(SamplerFacts)
    watched = evidence.settings.watched
    if not facts or len(orders) < (2 if watched else 3):
        return
    shortest = min(len(order.keys) for order in orders)
    keys = orders[0].keys[:shortest]
    if any(order.keys[:shortest] != keys for order in orders) or len(set(keys)) < 6:
        return
    places = [(isinstance(key, str), key) for key in keys]
    falls = sum(one > other for one, other in pairwise(places)) / len(keys)
    if not falls or not (facts.shuffler or (facts.custom and 0.3 < falls < 0.7)):
        return
    passes = evidence.passes() if evidence.settings.wrapped else []
    if (
        facts.sorted_by_table
        and not facts.can_set_epoch
        or (len(passes) > 1 and not same_order(*passes))
    ):
        return  # a wrapper may set the epoch, or shuffle again
    seen = f"{'two' if watched else 'three'} epochs had the same order, "
    seen += f"beginning {listed(list(keys[:5]))}."
    seen = f"It shuffles, yet {seen}" if facts.shuffler else f"Its order looks shuffled, yet {seen}"
    fix = "# In __iter__, shuffle anew, with a seed that changes:\n"
    fix += "seed = int(torch.randint(2**31, ()))"
    if watched and not facts.custom:
        fix = "# Seed once, before the first epoch. Do not seed again, or make a new generator:\n"
        fix += "torch.manual_seed(0)"
    if facts.can_set_epoch:
        fix = f"# At the start of every epoch:\nloader.{facts.can_set_epoch}.set_epoch(epoch)"
    level: Level = "fault" if evidence.settings.has_before_epoch or watched else "risk"
    if watched and facts.custom and not facts.can_set_epoch:
        level = "risk"  # it was not seen to draw
    elif evidence.settings.has_before_epoch:
        seen += " Calling `before_epoch` did not change that."
    elif not watched:
        seen += " If your loop sees to this, show it with `before_epoch`."
    # A wrapper may move on to the next order only when an epoch has really ended.
    unfinished = evidence.settings.wrapped and not (passes and passes[0].complete)
    endless = level == "risk" and _is_endless(orders[0], evidence.size)
    level = "note" if unfinished or endless or not facts.shuffler else level
    yield Finding("order-repeats-each-epoch", level, facts.shuffler or facts.path, seen, fix)


def _is_endless(order: Order, size: int | None) -> bool:
    """It has no length and ran on past the dataset's, so the loop probably starts it only once."""
    return not order.complete and not order.promised and size is not None and len(order.keys) > size


def _is_overruled(evidence: Evidence) -> bool:
    """A subclass or a wrapper may fill its sampler, or replace it, when an epoch starts."""
    listed_keys = len(evidence.all(Order)[0].keys)
    passes = evidence.passes()[:1] if evidence.settings.wrapped else []
    return any(len(one.rows) > listed_keys for one in passes) or (
        evidence.settings.wrapped and not passes and not listed_keys
    )


def wrong_length(evidence: Evidence) -> Iterator[Finding]:
    facts, orders = evidence.first(SamplerFacts), evidence.all(Order)
    if not facts or not all(order.complete for order in orders) or _is_overruled(evidence):
        return
    served = [len(order.batch_sizes) for order in orders]
    if served[0] and 0 in served:
        seen = "A later epoch was empty: the first one used the sampler up."
        fix = "sampler = list(sampler)  # or a class whose __iter__ starts again"
        yield Finding("samples-dropped", "fault", facts.path, seen, fix)
    elif not served[0] and evidence.size:
        seen = f"An epoch has no batches, though the dataset has {evidence.size:,} samples."
        fix = "DataLoader(dataset, drop_last=False, ...)  # or a smaller batch_size"
        fix = fix if evidence.settings.drop_last else _FLUSH
        yield Finding("samples-dropped", "fault", facts.path, seen, fix)
    elif all(o.promised and len(o.batch_sizes) not in o.promised for o in orders):
        yield Finding(
            "samples-dropped",
            "fault",
            f"{facts.path}.__len__",
            f"`len(loader)` is {orders[0].promised[0]:,}, and an epoch has {served[0]:,} batches. "
            "Progress bars and learning-rate schedules go by the first number.",
            "def __len__(self):  # count what __iter__ yields\n"
            "    return sum(1 for _ in self.__iter__())",
        )


def never_served(evidence: Evidence) -> Iterator[Finding]:
    facts, orders, size = evidence.first(SamplerFacts), evidence.all(Order), evidence.size
    if not facts or not size or not orders[0].keys or _is_overruled(evidence):
        return
    if facts.built_for is not None and facts.built_for < size:
        seen = f"It was made for a dataset of {facts.built_for:,} samples; this one has {size:,}."
        fix = "sampler = type(sampler)(dataset)  # the same dataset that the loader gets"
        yield Finding("samples-dropped", "fault", facts.path, seen, fix)
    first = orders[0]
    served = set(first.keys)
    if not facts.custom or facts.chosen or not first.complete or len(served) < len(first.keys):
        return
    if not all(isinstance(key, int) and 0 <= key < size for key in served):
        return
    missing: list[Key] = [key for key in range(min(size, 4 * len(served))) if key not in served]
    if missing and (cause := _why_missing(facts, orders, missing, size)):
        seen = f"An epoch served {len(served):,} of {size:,} samples, without {listed(missing)}. "
        yield Finding("samples-dropped", cause[0], facts.path, seen + cause[1], cause[2])


def _why_missing(
    facts: SamplerFacts, orders: list[Order], missing: list[Key], size: int
) -> tuple[Level, str, str] | None:
    """A sampler may filter on purpose, so name only the ways in which samples get forgotten."""
    first = orders[0]
    if first.left_behind:
        return "fault", f"They were still waiting in `{first.left_behind}` when it stopped.", _FLUSH
    if len(first.keys) <= (size + 1) / 2:  # as one rank's share is
        return None
    always = all(set(order.keys) == set(first.keys) for order in orders)
    step = first.batch_sizes[0]
    full = facts.own_batches and step > 1 and set(first.batch_sizes) == {step}
    if full and (always or (len(missing) == size % step and not facts.informed)):
        return (
            "note" if facts.idle_switch else "fault",
            "Every batch is full, so the remainder is lost, and no `drop_last` asks for that.",
            "for start in range(0, len(order), batch_size):\n"
            "    yield order[start : start + batch_size]",
        )
    ends = (list(range(len(missing))), list(range(size - len(missing), size)))
    if always and missing in ends and len(missing) <= max(1, size // 8):
        return "risk", "Does a range stop short?", "order = range(len(dataset))  # every index"
    return None


def ranks_padded(evidence: Evidence) -> Iterator[Finding]:
    for ranks in evidence.all(Ranks):
        if ranks.ignores_rank and evidence.settings.ranks == 1:
            level: Level = "risk" if ranks.inferred else "fault"
            yield Finding(
                "ranks-overlap",
                "note" if evidence.settings.role == "validation" else level,
                ranks.path,
                f"It seems made for {ranks.ranks} ranks, and serves the same samples whatever "
                "its rank is.",
                "# In __iter__, after shuffling with a seed that all ranks share:\n"
                "order = order[self.rank :: world_size]",
            )
        elif ranks.repeated and not ranks.ignores_rank and evidence.settings.role != "training":
            yield Finding(
                "ranks-padded",
                "risk",
                ranks.path,
                f"To give {ranks.ranks} ranks equal shares it serves {ranks.served:,} samples, "
                "and an evaluation counts the repeats twice. Their indices: "
                f"{listed(list(ranks.repeated))}.",
                "# Ranks then differ in length: reduce sums and counts once, after the loop.\n"
                "sampler = range(rank, len(dataset), world_size)",
            )
