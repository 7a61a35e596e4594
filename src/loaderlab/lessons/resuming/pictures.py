"""Runs that were stopped and resumed, each beside a run that was not."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

from loaderlab import draw
from loaderlab.lessons.common.values import box_label, single_values

MAX_STEPS = 30  # columns of one picture; the verdict counts all steps
MAX_SAMPLES = 24  # boxes in one batch or one list

Batches = list[list[Any]]
Cells = list[draw.Piece | str]


def draw_runs(title: str, unbroken: Iterable[Any], runs: Iterable[Iterable[Any]]) -> draw.Picture:
    """The batches of ``runs``, where each continues the one before, under those of ``unbroken``.

    >>> draw_runs("A restart", [[0, 1], [2, 3]], [[[0, 1]], [[0, 1]]])
    A restart
    step      1      2
    unbroken  [0 1]  [(2) (3)]
    run 1     [0 1]
    run 2            [0* 1*]
    Repeated (*): 2 samples. Skipped (dashed): 2 samples.
    """
    return draw.picture(title, *_compared(_batches(unbroken), [_batches(run) for run in runs]))


def _batches(source: Iterable[Any]) -> Batches:
    return [list(single_values([batch])) for batch in source]


def _compared(unbroken: Batches, runs: list[Batches]) -> list[draw.Piece]:
    """A table with a column for each step, and a verdict."""
    joined = list(chain(*runs))
    due, served = Counter(chain(*unbroken)), Counter(chain(*joined))
    left = served.copy()
    rows: list[Cells] = [["unbroken", *(_batch(b, left, _skipped) for b in unbroken)]]
    left, steps = due.copy(), 0
    for number, run in enumerate(runs, start=1):
        rows.append([f"run {number}", *[""] * steps, *(_batch(b, left, _repeated) for b in run)])
        steps += len(run)

    repeated, skipped = (served - due).total(), (due - served).total()
    if repeated or skipped:
        colour = draw.ORANGE  # in a widget, a red notice would mean that the widget failed
        verdict = (
            f"Repeated (*): {draw.count(repeated, 'sample')}. "
            f"Skipped (dashed): {draw.count(skipped, 'sample')}."
        )
    elif joined != unbroken:
        colour, verdict = draw.SKY, "The same samples as the unbroken run, in another order."
    else:
        colour, verdict = draw.GREEN, "The same batches as the unbroken run."
    return [_by_step(rows), draw.notice(verdict, colour=colour)]


def _batch(batch: list[Any], left: Counter[Any], mark: Callable[[str], draw.Piece]) -> draw.Piece:
    """Each sample uses up one of ``left``. It is marked if there is none."""
    chips = []
    for sample in batch:
        left[sample] -= 1
        label = box_label(sample)
        chips.append(draw.chip(label) if left[sample] >= 0 else mark(label))
    return draw.group(*chips[:MAX_SAMPLES], *["…"] * (len(chips) > MAX_SAMPLES))


def _skipped(label: str) -> draw.Piece:
    return draw.bold(draw.chip(label, draw.RED, hollow=True, hover="never trained on"))


def _repeated(label: str) -> draw.Piece:
    return draw.chip(f"{label}*", draw.RED, hover="trained on too often")


def _by_step(rows: list[Cells]) -> draw.Piece:
    steps = max(map(len, rows)) - 1
    header = ["step", *map(str, range(1, min(steps, MAX_STEPS) + 1)), *["…"] * (steps > MAX_STEPS)]
    named = ([draw.element(name, style="white-space:nowrap"), *cells] for name, *cells in rows)
    return draw.table((cells[: MAX_STEPS + 1] for cells in named), header=header)


def sampler_position(steps: int, length: int, batch_size: int, workers: int, prefetch: int) -> int:
    """How many indices a loader has taken from its sampler when the loop has ``steps`` batches."""
    return min((steps + workers * prefetch) * batch_size, length)


def explore_read_ahead() -> draw.Explorer:
    length, size = 18, 2

    def batches(start: int) -> Batches:
        return [list(range(first, first + size)) for first in range(start, length, size)]

    def frame(steps: int, prefetch: int, workers: int, saved: str) -> draw.Picture:
        ahead = sampler_position(steps, length, size, workers, prefetch)
        start = {"the sampler's count": ahead, "the loop's count": steps * size, "nothing": 0}
        title = f"The loop has received {steps * size} samples, and the sampler has given {ahead}"
        runs = [batches(0)[:steps], batches(start[saved])[: length // size - steps]]
        note = (
            f"The loader asks for up to {workers} × {prefetch} batches in advance. "
            f"Run 2 starts at position {start[saved]}."
        )
        return draw.picture(title, *_compared(batches(0), runs), note=note, model=True)

    counts = ("the sampler's count", "the loop's count", "nothing")
    return draw.explore(
        frame,
        steps=draw.Slider(3, 1, length // size - 1, label="stop after step"),
        prefetch=draw.Slider(2, 1, 4, label="prefetch_factor"),
        workers=draw.Slider(1, 0, 4, label="num_workers"),
        saved=draw.Choice(counts[0], counts, label="saved"),
    )
