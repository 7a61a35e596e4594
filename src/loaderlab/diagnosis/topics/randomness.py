"""Checks on random draws, which compare the generators' states and never their outputs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from loaderlab.diagnosis.evidence import Draw, Evidence, Noticed
from loaderlab.diagnosis.findings import Finding
from loaderlab.diagnosis.looking.objects import is_global
from loaderlab.diagnosis.sandbox.records import Stage
from loaderlab.diagnosis.topics import streams
from loaderlab.diagnosis.topics.order import SamplerFacts

_FEWEST = 3


@dataclass(frozen=True)
class Habit:
    """How a generator behaves when the same call is repeated."""

    stage: Stage
    generator: str
    seeding: Literal["never", "by sample", "constant"]
    matters: bool


@dataclass(frozen=True)
class _Use:
    """One generator's part in making samples or batches."""

    name: str
    draws: list[Draw]
    seeding: str
    in_stream: bool

    def coincide(self, group: Callable[[Draw], int], within: Callable[[Draw], int]) -> bool:
        """Whether two groups of draws (workers, or epochs) pass through the same states."""
        states: dict[int, dict[int, set[int | None]]] = defaultdict(lambda: defaultdict(set))
        for draw in self.draws:
            if draw.epoch < 2:
                ends = self.in_stream or self.seeding == "constant"
                states[within(draw)][group(draw)].add(draw.after if ends else draw.before)
        pairs = (pair for groups in states.values() for pair in combinations(groups.values(), 2))
        if self.in_stream and self.seeding == "never":
            # Workers that shuffle alike and then take turns are right to do so. They stop at
            # different states, where workers that draw for their own samples stop at the same.
            return any(len(a & b) > max(_FEWEST - 1, min(len(a), len(b)) / 2) for a, b in pairs)
        return any((a & b) - {None} for a, b in pairs)

    @property
    def shared(self) -> bool:
        return self.coincide(lambda draw: draw.worker, within=lambda draw: draw.epoch)

    @property
    def replayed(self) -> bool:
        return self.coincide(lambda draw: draw.epoch, within=lambda draw: 0)


def _uses(evidence: Evidence) -> Iterator[_Use]:
    settings, grouped = evidence.settings, defaultdict(list)
    for draw in evidence.all(Draw):
        grouped[draw.stage, draw.generator].append(draw)
    for (stage, name), draws in sorted(grouped.items()):
        if settings.workers and not settings.forks and " " not in name and is_global(name):
            continue  # a spawned worker would make its own, which a fork cannot imitate
        if settings.stream and stage == "sample":
            yield _Use(name, draws, _seeding_in_stream(draws, evidence), True)
            continue
        habits = [h for h in evidence.all(Habit) if (h.stage, h.generator) == (stage, name)]
        kinds = {habit.seeding for habit in habits if habit.matters}
        for seeding in ("constant", "by sample", "never"):
            if seeding in kinds:
                yield _Use(name, draws, seeding, False)
                break


def _seeding_in_stream(draws: list[Draw], evidence: Evidence) -> str:
    own = [draw for draw in draws if draw.epoch == 0 and draw.worker == draws[0].worker]
    if len(own) < _FEWEST:
        return "once"
    if len({draw.after for draw in own}) == 1:
        return "constant"
    nudged = {draw.after for draw in draws if draw.epoch == 2}
    if own[1].before is None or len(nudged & {draw.after for draw in own}) > len(own) / 2:
        return "by sample"
    return "order" if streams.draws_only_reorder(evidence) else "never"


def _repair(use: _Use) -> str:
    if use.seeding == "constant" or use.name.startswith("a generator made"):
        return (
            "# Take the seed from torch, which is seeded afresh for each worker and epoch:\n"
            "seed = int(torch.randint(2**31, ()))"
        )
    if " " in use.name:
        return (
            "# Remove the seeding: torch, random and numpy.random need no help in workers.\n"
            "# For repeatable runs, seed once:\n"
            "DataLoader(..., generator=torch.Generator().manual_seed(0))"
        )
    if not use.name.startswith("dataset.") or "<" in use.name or "__" in use.name:
        return (
            "# Draw from a global generator, which the loader seeds in each worker:\n"
            "torch.rand(()), random.random(), np.random.random()"
        )
    target, kind = f"info.{use.name}", use.draws[0].kind
    line = {
        "Generator": f"{target} = np.random.default_rng(info.seed)",
        "RandomState": f"{target}.seed(info.seed % 2**32)",
        "Random": f"{target}.seed(info.seed)",
    }.get(kind, f"{target}.manual_seed(info.seed)")
    return (
        "def reseed(worker_id):  # pass worker_init_fn=reseed\n"
        f"    info = torch.utils.data.get_worker_info()\n    {line}"
    )


def _drifted_apart(use: _Use, evidence: Evidence) -> bool:
    """A stream's workers began in one state, and took different numbers of draws for a sample."""
    starts: dict[tuple[int, int], int | None] = {}
    for draw in use.draws:
        starts.setdefault((draw.epoch, draw.worker), draw.before)
    alike = len({worker for _, worker in starts}) > 1 and len(set(starts.values())) == 1
    only = {draw.generator for draw in evidence.all(Draw)} == {use.name}
    alike &= None not in starts.values() and len({epoch for epoch, _ in starts}) > 1
    return use.in_stream and alike and only and streams.differs_from_one_process(evidence)


def shared_by_workers(evidence: Evidence) -> Iterator[Finding]:
    for use in _uses(evidence):
        if use.seeding == "never" and (use.shared or _drifted_apart(use, evidence)):
            seen = "Workers draw from it in the same state, so they get the same random numbers."
        elif use.seeding == "constant" and use.shared and use.replayed:
            seen = "It is given the same seed in every call, so all workers draw the same numbers."
        else:
            continue
        yield Finding("rng-shared-by-workers", "fault", use.name, seen, _repair(use))


def repeats_each_epoch(evidence: Evidence) -> Iterator[Finding]:
    for use in _uses(evidence):
        if use.seeding in ("never", "constant") and use.replayed:
            seen = "The second epoch draws from it in the same state as the first did, and so "
            seen += "replays the same random numbers."
            if use.seeding == "constant":
                seen = "It is seeded alike for every sample, and again so in the next epoch."
            yield Finding("rng-repeats-each-epoch", "fault", use.name, seen, _repair(use))


def seeded_by_sample(evidence: Evidence) -> Iterator[Finding]:
    """Right for generated data and for evaluation, wrong for augmentation: only a note."""
    facts = evidence.first(SamplerFacts)
    for use in _uses(evidence) if facts and facts.shuffler else ():
        first = Counter(draw.after for draw in use.draws if draw.epoch == 0)
        if use.seeding == "by sample" and any(d.epoch and first[d.after] for d in use.draws):
            yield Finding(
                "rng-repeats-each-epoch",
                "note",
                use.name,
                "Its seed depends on the sample alone, so a sample gets the same draws in every "
                "epoch. That suits generated data, and defeats an augmentation.",
                "seed = int(torch.randint(2**31, ()))  # if the draws should vary",
            )


def stream_order_repeats(evidence: Evidence) -> Iterator[Finding]:
    for use in _uses(evidence):
        shuffles = use.seeding == "once" and Noticed("shuffle") in evidence.all(Noticed)
        if (shuffles or use.seeding == "order") and use.replayed and streams.repeats(evidence):
            yield Finding(
                "order-repeats-each-epoch",
                "fault" if evidence.settings.has_before_epoch else "risk",
                use.name,
                "The stream shuffles with it, and served the same order in both epochs.",
                "# Seed the shuffle with a number that is new in each epoch, and equal in all "
                "workers:\ninfo = torch.utils.data.get_worker_info()\n"
                "seed = info.seed - info.id if info else int(torch.randint(2**31, ()))",
            )
