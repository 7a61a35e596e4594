"""Checks on random draws, which compare the generators' states and never their outputs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Literal

from loaderlab.diagnosis.evidence import Draw, Evidence, Operation, Read
from loaderlab.diagnosis.findings import Finding, listed
from loaderlab.diagnosis.looking.objects import is_global
from loaderlab.diagnosis.sandbox.records import Stage
from loaderlab.diagnosis.topics import streams
from loaderlab.diagnosis.topics.matching import same_order
from loaderlab.diagnosis.topics.order import SamplerFacts

_FEWEST = 3


@dataclass(frozen=True)
class Seeding:
    """How a generator behaves when the same call is repeated."""

    stage: Stage
    generator: str
    kind: Literal["never", "by sample", "constant"]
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
        if settings.watched:
            seeding = _seeding_as_watched(draws, evidence)
            if (stage, seeding) != ("sample", "never") or not _changes_nothing(evidence):
                yield _Use(name, draws, seeding, settings.stream and stage == "sample")
            continue
        if settings.workers and not settings.forks and " " not in name and is_global(name):
            continue  # a spawned worker would make its own, which a fork cannot imitate
        if settings.stream and stage == "sample":
            yield _Use(name, draws, _seeding_in_stream(draws, evidence), True)
            continue
        records = [h for h in evidence.all(Seeding) if (h.stage, h.generator) == (stage, name)]
        kinds = {record.kind for record in records if record.matters}
        for seeding in ("constant", "by sample", "never"):
            if seeding in kinds:
                yield _Use(name, draws, seeding, False)
                break


def _seeding_in_stream(draws: list[Draw], evidence: Evidence) -> str:
    own = [draw for draw in draws if draw.epoch == 0 and draw.worker == draws[0].worker]
    # Beside a generator that draws for every sample, one that seldom draws is arranging files.
    busiest = Counter((d.generator, d.worker) for d in evidence.all(Draw) if d.epoch == 0)
    if len(own) < max(_FEWEST, max(busiest.values(), default=0) / 4):
        return "once"
    if len({draw.after for draw in own}) == 1:
        return "constant"
    nudged = {draw.after for draw in draws if draw.epoch == 2}
    if own[1].before is None or len(nudged & {draw.after for draw in own}) > len(own) / 2:
        return "by sample"
    return "order" if streams.draws_only_reorder(evidence) else "never"


def _changes_nothing(evidence: Evidence) -> bool:
    """Whether samples were equal in two epochs, though their turns and their draws were not."""
    if len(passes := evidence.passes()) < 2:
        return False
    first, second = passes[0].rows, passes[1].rows
    turns = {row.key: i for i, row in enumerate(first)}
    moved = [row for i, row in enumerate(second) if turns.get(row.key, i) != i]
    equal = (row.key is not None and row.prints == first[turns[row.key]].prints for row in moved)
    return len(moved) >= 8 and all(equal)


def _seeding_as_watched(draws: list[Draw], evidence: Evidence) -> str:
    """No read can be repeated. But a seed that depends on the sample shows in the states."""
    in_stream = evidence.settings.stream and draws[0].stage == "sample"
    if in_stream and max(Counter((d.epoch, d.worker) for d in draws).values()) < _FEWEST:
        return "once"
    seeded = [draw for draw in draws if draw.before is None]
    if len(seeded) > len(draws) / 2:
        keys = [key for draw in draws for key in draw.keys if isinstance(key, int)] or [0]
        from_all_over = max(keys) - min(keys) >= (evidence.size or 0) / 3
        if len(draws) >= _FEWEST and len({draw.after for draw in draws}) == 1 and from_all_over:
            return "constant"
        # A long run of draws also looks like a new seed. It ends alike whatever was read.
        read = defaultdict(set)
        for draw in draws:
            read[draw.after].add(draw.keys)
        never_again = len({(d.epoch, d.worker, d.after) for d in draws}) == len(draws)
        if not never_again or sum(len(read[d.after]) > 1 for d in draws) <= len(draws) / 2:
            return "by sample"
    shuffles = Operation("shuffle") in evidence.all(Operation) or streams.only_reordered(evidence)
    return "order" if in_stream and shuffles else "never"


def _repair(uses: list[_Use]) -> str:
    use = uses[0]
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
    if not _is_reachable(use):
        return (
            "# Draw from a global generator, which the loader seeds in each worker:\n"
            "torch.rand(()), random.random(), np.random.random()"
        )
    lines: list[str] = []
    for use in uses:
        target, draw = f"info.{use.name}", use.draws[0]
        seed = f"info.seed + {len(lines)}" if lines else "info.seed"
        short = f"({seed}) % 2**32" if lines else "info.seed % 2**32"
        if draw.reseeder:
            if not any(line.startswith(f"info.{draw.reseeder}(") for line in lines):
                lines.append(f"info.{draw.reseeder}({short})")
        elif draw.kind == "Generator":
            lines.append(
                f"{target}.bit_generator.state = np.random.default_rng({seed}).bit_generator.state"
                if len(uses) > 1
                else f"{target} = np.random.default_rng({seed})"
            )
        else:
            lines.append(f"{target}.{'manual_seed' if draw.kind == 'torch' else 'seed'}({short})")
    return "\n    ".join(
        [
            "def reseed(worker_id):  # pass worker_init_fn=reseed",
            "info = torch.utils.data.get_worker_info()",
            *lines,
        ]
    )


def _is_reachable(use: _Use) -> bool:
    return use.name.startswith("dataset.") and "<" not in use.name and ".__" not in use.name


def _one_for_each_cause(
    code: str, found: list[tuple[_Use, str]], evidence: Evidence
) -> Iterator[Finding]:
    """Generators that one change would mend get one finding."""
    groups: dict[tuple[str, str], list[_Use]] = defaultdict(list)
    for use, seen in found:
        alike = _is_reachable(use) and use.seeding == "never"
        groups["" if alike else _repair([use]), "" if alike else seen].append(use)
    said = {use.name: seen for use, seen in found}
    for uses in groups.values():
        where, seen = uses[0].name, said[uses[0].name]
        if others := [f"`{use.name}`" for use in uses[1:]]:
            seen += f" Likewise for {listed(list(others), 3)}."
        doubt = _doubt(code, uses[0], evidence)
        yield Finding(code, "risk" if doubt else "fault", where, seen + doubt, _repair(uses))


def _doubt(code: str, use: _Use, evidence: Evidence) -> str:
    """How a reasonable design could give the same draws."""
    settings = evidence.settings
    if use.seeding == "constant":
        return " Should they vary? That suits a fixed mask, and defeats an augmentation."
    if use.in_stream and settings.watched and not evidence.passes()[1:]:
        return " If it only shuffles, that does no harm. A second epoch would tell."
    unseen = not settings.watched and not settings.has_before_epoch
    if use.in_stream and unseen and code == "rng-repeats-each-epoch":
        return " If your loop tells the stream its epoch, show that with `before_epoch`."
    return ""


def _drifted_apart(use: _Use, evidence: Evidence) -> bool:
    """A stream's workers began in one state, and took different numbers of draws for a sample."""
    starts: dict[tuple[int, int], int | None] = {}
    for draw in use.draws:
        starts.setdefault((draw.epoch, draw.worker), draw.before)
    alike = len({worker for _, worker in starts}) > 1 and len(set(starts.values())) == 1
    only = {draw.generator for draw in evidence.all(Draw)} == {use.name}
    alike &= None not in starts.values() and len({epoch for epoch, _ in starts}) > 1
    return use.in_stream and alike and only and streams.differs_from_one_process(evidence)


def _is_shared(use: _Use, evidence: Evidence) -> bool:
    if use.seeding == "constant":
        return use.shared and use.replayed
    return use.seeding == "never" and (use.shared or _drifted_apart(use, evidence))


def _shared_uses(evidence: Evidence) -> list[_Use]:
    """With them go the dataset's other copied generators, which only one worker happened to use."""
    uses = list(_uses(evidence))
    shared = [use for use in uses if _is_shared(use, evidence)]
    if any(_is_reachable(use) and use.seeding == "never" for use in shared):
        copied = (u for u in uses if _is_reachable(u) and u.seeding == "never" and u.replayed)
        shared += [use for use in copied if use not in shared]
    return shared


def shared_by_workers(evidence: Evidence) -> Iterator[Finding]:
    found = []
    for use in _shared_uses(evidence):
        seen = "Workers draw from it in the same state, so they get the same random numbers."
        if use.seeding == "constant":
            seen = "It is given the same seed in every call, so all workers draw the same numbers."
        found.append((use, seen + " Each epoch replays them, too." * use.replayed))
    yield from _one_for_each_cause("rng-shared-by-workers", found, evidence)


def shared_between(one: Evidence, other: Evidence) -> list[str]:
    """The generators that two ranks draw from in the same state, unless workers share them too."""
    theirs = {(use.name, use.draws[0].stage): use for use in _uses(other)}
    names = []
    for use in _uses(one):
        twin = theirs.get((use.name, use.draws[0].stage))
        if twin and use.seeding == twin.seeding == "never" and not _is_shared(use, one):
            for worker in {draw.worker for draw in use.draws}:
                draws = [
                    replace(d, worker=rank)
                    for rank, u in enumerate((use, twin))
                    for d in u.draws
                    if d.worker == worker
                ]
                if replace(use, draws=draws).shared:
                    names.append(use.name)
    return names


def repeats_each_epoch(evidence: Evidence) -> Iterator[Finding]:
    found, shared = [], _shared_uses(evidence)
    for use in _uses(evidence):
        if use.seeding in ("never", "constant") and use.replayed and use not in shared:
            seen = "The second epoch draws from it in the same state as the first did, and so "
            seen += "replays the same random numbers."
            if use.seeding == "constant":
                seen = "It is seeded alike for every sample, and again so in the next epoch."
            found.append((use, seen))
    yield from _one_for_each_cause("rng-repeats-each-epoch", found, evidence)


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
        shuffles = use.seeding == "once" and Operation("shuffle") in evidence.all(Operation)
        if (shuffles or use.seeding == "order") and use.replayed and streams.repeats(evidence):
            # A library may draw in a shuffle that is switched off.
            meant = evidence.offered("epoch") or not evidence.settings.library
            sure = evidence.settings.has_before_epoch or (evidence.settings.watched and meant)
            yield Finding(
                "order-repeats-each-epoch",
                "fault" if sure else "risk",
                use.name,
                "The stream shuffles with it, and served the same order in both epochs.",
                streams.NEW_SEED,
            )
            return


def epoch_not_set(evidence: Evidence) -> Iterator[Finding]:
    """The plain passes ran without a stream's ``set_epoch``, and the two epochs ran with it."""
    settings, plain = evidence.settings, evidence.passes()
    setters = evidence.offered("epoch")
    if not setters or not settings.stream or len(plain) < 2 or settings.has_before_epoch:
        return
    if same_order(*plain[:2]) and len(_first_samples(evidence)) > 1:
        yield Finding(
            "order-repeats-each-epoch",
            "note",
            setters[0],
            "Unless your loop calls this, every epoch has the same order. If it does, show "
            "that with `before_epoch`.",
            f"# At the start of every epoch:\nloader.{setters[0]}(epoch)",
        )


def stream_not_reshuffled(evidence: Evidence) -> Iterator[Finding]:
    """In a real loop, where the stream seems able to change its order, and did not."""
    passes, setters = evidence.passes(), evidence.offered("epoch")
    # A generator that draws once in an epoch is arranging the stream.
    starts = 2 * max(1, evidence.settings.workers)
    once = starts in Counter(draw.generator for draw in evidence.all(Draw)).values()
    once = once and len(passes[0].batches) > starts
    able = setters or once or Operation("shuffle") in evidence.all(Operation)
    if evidence.settings.stream and able and passes[1:] and same_order(*passes[:2]):
        yield Finding(
            "order-repeats-each-epoch",
            "risk",
            setters[0] if setters else "dataset.__iter__",
            "Two epochs had the same order, though the stream seems able to change it.",
            f"# Shuffle it, and at the start of every epoch:\nloader.{setters[0]}(epoch)"
            if setters
            else streams.NEW_SEED,
        )


def _first_samples(evidence: Evidence) -> set[Any]:
    """How each of the two epochs began."""
    reads = [r for r in evidence.all(Read) if r.first and r.worker == 0 and r.epoch < 2]
    return {tuple(tuple(content.values()) for content in read.contents) for read in reads}
