"""How each generator is seeded and used, going by its states and never by its outputs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from loaderlab.findings import streams
from loaderlab.inspecting.reach import is_global
from loaderlab.recording.evidence import Draw, Evidence, Operation
from loaderlab.sandbox.records import Stage

_FEWEST = 3
SELDOM = 1 / 4  # of the draws of the busiest generator
MIN_MOVED = 8  # samples. A draw that changes every second one leaves these alone once in 256 times.
ALL_OVER = 1 / 3  # of the dataset. Neighbours may rightly share a seed, as the frames of a clip do.


@dataclass(frozen=True)
class Seeding:
    """How a generator behaves when the same call is repeated."""

    stage: Stage
    generator: str
    kind: Literal["never", "by sample", "constant"]
    matters: bool


@dataclass(frozen=True)
class Use:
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


def uses_of(evidence: Evidence) -> Iterator[Use]:
    settings, grouped = evidence.settings, defaultdict(list)
    for draw in evidence.all(Draw):
        grouped[draw.stage, draw.generator].append(draw)
    for (stage, name), draws in sorted(grouped.items()):
        if settings.watched:
            seeding = _seeding_as_watched(draws, evidence)
            if (stage, seeding) != ("sample", "never") or not _changes_nothing(evidence):
                yield Use(name, draws, seeding, settings.stream and stage == "sample")
            continue
        if settings.workers and not settings.forks and " " not in name and is_global(name):
            continue  # a spawned worker would make its own, which a fork cannot imitate
        if settings.stream and stage == "sample":
            yield Use(name, draws, _seeding_in_stream(draws, evidence), True)
            continue
        records = [h for h in evidence.all(Seeding) if (h.stage, h.generator) == (stage, name)]
        kinds = {record.kind for record in records if record.matters}
        for seeding in ("constant", "by sample", "never"):
            if seeding in kinds:
                yield Use(name, draws, seeding, False)
                break


def _seeding_in_stream(draws: list[Draw], evidence: Evidence) -> str:
    own = [draw for draw in draws if draw.epoch == 0 and draw.worker == draws[0].worker]
    # Beside a generator that draws for every sample, one that seldom draws is arranging files.
    busiest = Counter((d.generator, d.worker) for d in evidence.all(Draw) if d.epoch == 0)
    if len(own) < max(_FEWEST, max(busiest.values(), default=0) * SELDOM):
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
    return len(moved) >= MIN_MOVED and all(equal)


def _seeding_as_watched(draws: list[Draw], evidence: Evidence) -> str:
    """No read can be repeated. But a seed that depends on the sample shows in the states."""
    in_stream = evidence.settings.stream and draws[0].stage == "sample"
    if in_stream and max(Counter((d.epoch, d.worker) for d in draws).values()) < _FEWEST:
        return "once"
    seeded = [draw for draw in draws if draw.before is None]
    if len(seeded) > len(draws) / 2:
        keys = [key for draw in draws for key in draw.keys if isinstance(key, int)] or [0]
        from_all_over = max(keys) - min(keys) >= (evidence.size or 0) * ALL_OVER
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
