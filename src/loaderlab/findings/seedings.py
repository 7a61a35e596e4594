"""How each generator is seeded and used, going by its states and never by its outputs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from loaderlab.findings import streams
from loaderlab.inspecting.generators import is_path
from loaderlab.inspecting.reach import is_global
from loaderlab.recording.evidence import Evidence, Operation
from loaderlab.recording.passes import Draw

FEWEST = 3  # draws, from which their pattern can be told
SELDOM = 1 / 4  # of the draws of the busiest generator
MIN_MOVED = 8  # samples. A draw that changes every second one leaves these alone once in 256 times.
ALL_OVER = 1 / 3  # of the dataset. Neighbours may rightly share a seed, as the frames of a clip do.

Seeding = Literal[
    "never",  # it goes on from call to call
    "by sample",
    "constant",  # every call gives it the same seed
    "once",  # it sets something up, or arranges a stream's files
    "order",  # it shuffles a stream, and changes no sample
]


@dataclass(frozen=True)
class Use:
    """One generator's part in making samples or batches."""

    name: str
    draws: list[Draw]
    seeding: Seeding
    in_stream: bool

    def coincide(self, group: Callable[[Draw], int], within: Callable[[Draw], int]) -> bool:
        """Whether two groups of draws (workers, or epochs) pass through the same states."""
        states: dict[int, dict[int, set[int | None]]] = defaultdict(lambda: defaultdict(set))
        ends = self.in_stream or self.seeding == "constant"
        for draw in self.draws:
            states[within(draw)][group(draw)].add(draw.after if ends else draw.before)
        pairs = (pair for groups in states.values() for pair in combinations(groups.values(), 2))
        if self.in_stream and self.seeding == "never":
            # Workers that shuffle alike and then take turns are right to do so. They stop at
            # different states, where workers that draw for their own samples stop at the same.
            return any(len(a & b) > max(FEWEST - 1, min(len(a), len(b)) / 2) for a, b in pairs)
        return any((a & b) - {None} for a, b in pairs)

    @property
    def shared(self) -> bool:
        return self.coincide(lambda draw: draw.worker, within=lambda draw: draw.epoch)

    @property
    def replayed(self) -> bool:
        return self.coincide(lambda draw: draw.epoch, within=lambda draw: 0)


def uses_of(evidence: Evidence) -> Iterator[Use]:
    settings, grouped = evidence.settings, defaultdict(list)
    for draw in evidence.draws:
        grouped[draw.stage, draw.generator].append(draw)
    for (stage, name), draws in sorted(grouped.items()):
        if settings.workers and not settings.forks and is_path(name) and is_global(name):
            continue  # a spawned worker would make its own, which a fork cannot imitate
        in_stream = settings.stream and stage == "sample"
        seeding = _seeding(draws, in_stream, evidence)
        if seeding != "never" or not _changes_nothing(draws[0], evidence):
            yield Use(name, draws, seeding, in_stream)


def _repeated(draw: Draw, evidence: Evidence) -> list[tuple[Draw, Draw]]:
    """This generator in calls that were made twice, each time from another state."""
    tries = [
        {other.keys: other for other in one.draws if other[:2] == draw[:2]}
        for one in evidence.passes("spread")
    ]
    first, again = tries if len(tries) == 2 else ({}, {})
    return [(first[keys], again[keys]) for keys in first if keys in again]


def _seeding(draws: list[Draw], in_stream: bool, evidence: Evidence) -> Seeding:
    counts = Counter((draw.generator, draw.epoch, draw.worker) for draw in evidence.draws)
    most = max(count for (name, *_), count in counts.items() if name == draws[0].generator)
    if in_stream and most < max(FEWEST, max(counts.values()) * SELDOM):
        return "once"
    seeded = sum(draw.seeded for draw in draws) > len(draws) / 2
    if pairs := _repeated(draws[0], evidence):  # a call that seeds ends alike, wherever it began
        seeded, draws = all(a.after == b.after for a, b in pairs), [a for a, _ in pairs]
    elif (seeded and most == 1) or _only_sets_up(draws, evidence):
        return "once"
    if seeded:
        keys = [key for draw in draws for key in draw.keys if isinstance(key, int)]
        all_over = not keys or max(keys) - min(keys) >= (evidence.size or 0) * ALL_OVER
        alike = len(draws) > 1 and len({draw.after for draw in draws}) == 1
        return "constant" if alike and all_over else "by sample"
    return "order" if in_stream and (draws[0].of_a_library or _only_shuffles(evidence)) else "never"


def _only_sets_up(draws: list[Draw], evidence: Evidence) -> bool:
    """Whether each worker drew in its first call, and in none of those after it."""
    epoch, single = evidence.reads[0], draws[0].stage == "sample" and not evidence.settings.watched
    calls = epoch.samples if single else epoch.steps
    return calls > len(epoch.workers) and all(draw.call == 1 for draw in draws)


def _only_shuffles(evidence: Evidence) -> bool:
    if evidence.passes("pushed"):
        return streams.draws_only_reorder(evidence)
    return Operation("shuffle") in evidence.all(Operation) or streams.only_reordered(evidence)


def _changes_nothing(draw: Draw, evidence: Evidence) -> bool:
    """Whether samples came out equal twice, though the draws for them were not."""
    if _repeated(draw, evidence):
        one, other = evidence.passes("spread")
        pairs = [*zip(one.rows, other.rows, strict=False), *zip(one.kept, other.kept, strict=False)]
        return len(pairs) > MIN_MOVED and all(a == b for a, b in pairs)
    if draw.stage != "sample" or len(passes := evidence.passes()) < 2:
        return False
    first, second = passes[0].rows, passes[1].rows
    turns = {row.key: i for i, row in enumerate(first)}
    moved = [row for i, row in enumerate(second) if turns.get(row.key, i) != i]
    equal = (row.key is not None and row.prints == first[turns[row.key]].prints for row in moved)
    return evidence.settings.watched and len(moved) >= MIN_MOVED and all(equal)
