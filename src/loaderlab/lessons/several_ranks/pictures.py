"""The steps of a real job, who gets which sample, and a model of the cures for uneven steps."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice
from typing import Any

from torch.utils.data import BatchSampler, DataLoader

from loaderlab import draw
from loaderlab.lessons.common.values import boxes, count_indices, sample_box, single_values
from loaderlab.lessons.several_ranks.logs import Progress, Run
from loaderlab.tracing.traced import trace

MAX_STEPS = 8  # columns for one run, so that its end stays on the screen
MAX_COLUMNS = 24  # samples in a grid, for the same reason
MAX_BATCHES = 10_000  # that are read from one rank, so that an endless stream can be drawn too
CURES = ("none", "join", "pad to the longest", "cut to the shortest")

Cell = draw.Piece | str


def _one_line(content: Cell) -> draw.Piece:
    return draw.element(content, style="white-space:nowrap")


def _rank(rank: int) -> draw.Piece:
    return _one_line(draw.chip(f"rank {rank}", draw.tone(rank)))


def _alarm(text: str) -> draw.Piece:
    return _one_line(draw.chip(text, draw.RED))


def draw_steps(run: Run) -> draw.Piece:
    """A row for each rank, and a column for each step."""
    steps = range(max(len(rank.batches) for rank in run.ranks))
    shown: list[int | None] = [*steps]
    if len(steps) > MAX_STEPS:
        shown = [*steps[: MAX_STEPS - 3], None, *steps[-2:]]
    rows = [
        [_rank(number), *(_step(run, rank, step) for step in shown), _end(run, rank)]
        for number, rank in enumerate(run.ranks)
    ]
    header = ["", *("" if step is None else f"step {step}" for step in shown), "at the end"]
    return draw.table(rows, header=header)


def _step(run: Run, rank: Progress, step: int | None) -> Cell:
    if step is None:
        return "…"
    if step >= len(rank.batches):
        return _one_line(draw.chip("no batch", hollow=True))
    if step < len(rank.weights):
        return draw.stack(boxes(rank.batches[step]), draw.muted(_weight(rank.weights[step])))
    return draw.stack(boxes(rank.batches[step]), _alarm("waits" if run.is_stuck else "stopped"))


def _end(run: Run, rank: Progress) -> Cell:
    if not rank.ended:
        return draw.muted("not reached")
    return _alarm("has left the loop") if run.is_stuck else _weight(rank.last_weight)


def _weight(value: Any) -> str:
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def draw_coverage(title: str, loaders: Sequence[Iterable[Any]], length: int) -> draw.Picture:
    """Who serves each sample of ``range(length)``. ``loaders`` has one entry for each rank.

    >>> print(draw_coverage("Two ranks", [[[0, 1]], [[1], [3]]], 4))
    Two ranks
    rank 0        0   1   ·     ·   1 batch
    rank 1        ·   1   ·     3   2 batches
    times served  1×  2×  (0×)  1×
    3 of 4 samples are served, and 1 more than once. Steps on each rank: 1, 2.
    """
    columns = range(min(length, MAX_COLUMNS))
    rows: list[list[Cell]] = []
    served, steps = [], []
    for rank, loader in enumerate(loaders):
        readers = _by_worker(loader)
        steps.append(sum(map(len, readers.values())))
        for worker, batches in readers.items():
            values = list(single_values(batches))
            served += values
            visits, _ = count_indices(values, length)
            name = _rank(rank) if worker is None else draw.row(_rank(rank), f"worker {worker}")
            total = _one_line(draw.muted(draw.count(len(batches), "batch", "batches")))
            rows.append([name, *(_visits(index, visits[index]) for index in columns), total])
    visits, others = count_indices(served, length)
    rows.append([_one_line("times served"), *(_times(visits[index]) for index in columns)])
    repeated = sum(times > 1 for times in visits.values())
    summary = f"{len(visits):,} of {length:,} samples are served, and {repeated:,} more than once. "
    summary += f"Steps on each rank: {', '.join(map(str, steps))}."
    notes = [others, f"The first {MAX_COLUMNS} samples are drawn." * (length > MAX_COLUMNS)]
    notes += [f"Only {MAX_BATCHES:,} batches of a rank were read." * (MAX_BATCHES in steps)]
    return draw.picture(title, draw.table(rows), summary, note=" ".join(filter(None, notes)))


def _by_worker(loader: Iterable[Any]) -> dict[int | None, list[Any]]:
    if not isinstance(loader, DataLoader) or not loader.num_workers:
        return {None: list(islice(loader, MAX_BATCHES))}
    readers: dict[int | None, list[Any]] = {worker: [] for worker in range(loader.num_workers)}
    traced = trace(loader)
    batches = list(islice(traced, MAX_BATCHES))
    for batch, record in zip(batches, traced.batches, strict=False):
        readers.setdefault(record.worker, []).append(batch)
    return readers


def _visits(index: int, times: int) -> Cell:
    if not times:
        return draw.element(draw.muted("·"), style="text-align:center")
    return draw.stack(sample_box(index), *[draw.muted(f"{times:,}×")] * (times > 1))


def _times(times: int) -> Cell:
    if times == 1:
        return draw.element("1×", style="text-align:center")
    return draw.chip(f"{times:,}×", draw.RED, hollow=not times)


def shares_of(files: Sequence[Sequence[Any]], ranks: int, batch_size: int) -> list[list[list[Any]]]:
    """Each rank's batches, when the ranks take whole files in turn."""
    own = ([sample for file in files[rank::ranks] for sample in file] for rank in range(ranks))
    return [list(BatchSampler(samples, batch_size, drop_last=False)) for samples in own]


def cured(shares: list[list[Any]], cure: str) -> list[list[Any]]:
    """The batches that each rank's loop is given.

    >>> cured([["a", "b", "c"], ["d", "e"]], "pad to the longest")
    [['a', 'b', 'c'], ['d', 'e', 'd']]
    """
    if cure in ("none", "join"):
        return shares
    steps = (max if cure == "pad to the longest" else min)(map(len, shares))
    return [list(islice(cycle(share), steps)) for share in shares]


def explore_cures(files: Sequence[Sequence[Any]]) -> draw.Explorer:
    def frame(ranks: int, batch_size: int, cure: str) -> draw.Picture:
        shares = shares_of(files, ranks, batch_size)
        given = cured(shares, cure)
        least, most = min(map(len, given)), max(map(len, given))
        hangs = least < most and cure != "join"
        rows = [
            (
                _rank(rank),
                draw.row(
                    *_planned(own, taken, least if hangs else None, most), gap=6, align="start"
                ),
            )
            for rank, (own, taken) in enumerate(zip(shares, given, strict=True))
        ]
        everything = Counter(single_values(files))
        trained = Counter(single_values(given))
        outcome = (
            f"The job hangs in step {least}"
            if hangs
            else f"{draw.count(most, 'step')}, with {(trained - everything).total()} repeated "
            f"and {(everything - trained).total()} left out of {everything.total()} samples"
        )
        note = f"The files hold {', '.join(str(len(file)) for file in files)} samples. "
        note += f"Ranks: {ranks}. Batch size: {batch_size}. Cure: {cure}."
        return draw.picture(outcome, draw.table(rows), note=note, model=True)

    return draw.explore(
        frame,
        ranks=draw.Slider(2, 1, 5),
        batch_size=draw.Slider(2, 1, 8),
        cure=draw.Choice(CURES[0], CURES),
    )


def _planned(own: list[Any], taken: list[Any], hang: int | None, steps: int) -> Iterator[Cell]:
    """One rank's steps. ``hang`` is the step that never ends, if there is one."""
    for step in range(max(len(own), steps)):
        if step == hang:
            waits = _alarm("waits") if step < len(taken) else _alarm("has left the loop")
            yield _over(*map(boxes, taken[step : step + 1]), waits)
        elif hang is not None and step > hang:
            if step < len(own):
                yield _over(_dashed(own[step]), draw.muted("not reached"))
        elif step < len(taken):
            yield _over(boxes(taken[step]), *[draw.muted("again")] * (step >= len(own)))
        elif step < steps:
            yield draw.chip("zeros", hollow=True)
        else:
            yield _over(_dashed(own[step]), draw.muted("left out"))


def _over(*pieces: draw.Piece) -> draw.Piece:
    """A batch over its label. In plain text they stay on the rank's line."""
    return draw.element(draw.stack(*pieces), text=" ".join(piece.text for piece in pieces))


def _dashed(batch: list[Any]) -> draw.Piece:
    return draw.group(*(sample_box(sample, hollow=True) for sample in batch))
