"""Runs that were stopped and resumed, each beside a run that was not."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from loaderlab import draw
from loaderlab.lessons.common.values import box_label, single_values

MAX_STEPS = 30  # columns of one picture; the verdict counts all steps
MAX_SAMPLES = 24  # boxes in one batch or one list
FADED = "opacity:0.45"

Batches = list[list[Any]]
Cells = list[draw.Piece | str]


def draw_runs(
    title: str,
    unbroken: Iterable[Any],
    runs: Iterable[Iterable[Any]],
    *,
    undone: Iterable[Any] = (),
) -> draw.Picture:
    """The batches of ``runs``, where each continues the one before, under those of ``unbroken``.

    ``undone`` holds the batches that the first run took after its last checkpoint.

    >>> draw_runs("A restart", [[0, 1], [2, 3]], [[[0, 1]], [[0, 1]]])
    A restart
    step      1      2
    unbroken  [0 1]  [(2) (3)]
    run 1     [0 1]
    run 2            [0* 1*]
    Repeated (*): 2 samples. Skipped (dashed): 2 samples.
    """
    lost = _batches(undone)
    parts = _compared(_batches(unbroken), [_batches(run) for run in runs], lost)
    note = "The work of an undone step is lost: it came after the last checkpoint."
    return draw.picture(title, *parts, note=note if lost else "")


def _batches(source: Iterable[Any]) -> Batches:
    return [list(single_values([batch])) for batch in source]


def _compared(unbroken: Batches, runs: list[Batches], undone: Batches) -> list[draw.Piece]:
    """A table with a column for each step, and a verdict."""
    joined = list(chain(*runs))
    due, served = Counter(chain(*unbroken)), Counter(chain(*joined))
    left = served.copy()
    rows: list[Cells] = [["unbroken", *(_batch(b, left, _skipped) for b in unbroken)]]
    left, steps = due.copy(), 0
    for number, run in enumerate(runs, start=1):
        rows.append([f"run {number}", *[""] * steps, *(_batch(b, left, _repeated) for b in run)])
        steps += len(run)
        if number == 1:
            rows[-1] += map(_undone, undone)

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


def _undone(batch: list[Any]) -> draw.Piece:
    faded = draw.element(_batch(batch, Counter(batch), _repeated), style=FADED)
    return draw.stack(faded, draw.muted("undone"), gap=0)


def _by_step(rows: list[Cells]) -> draw.Piece:
    steps = max(map(len, rows)) - 1
    header = ["step", *map(str, range(1, min(steps, MAX_STEPS) + 1)), *["…"] * (steps > MAX_STEPS)]
    named = ([draw.element(name, style="white-space:nowrap"), *cells] for name, *cells in rows)
    return draw.table((cells[: MAX_STEPS + 1] for cells in named), header=header)


def draw_weights(
    title: str,
    unbroken: Sequence[Any],
    killed: Sequence[Any],
    resumed: Mapping[str, Sequence[Any]],
) -> draw.Picture:
    """Whether the weights after each step are exactly those of ``unbroken``.

    Each run in ``resumed`` continues ``killed``.

    >>> draw_weights("Weights", [[1.0], [2.0]], [[1.0]], {"a": [[2.0]], "b": [[2.5], [3.0]]})
    Weights
    the killed run  =
    a               · =
    b               · ≠ and 1 step too many
    A box is a step. =: exactly the same weights. ≠: other weights. ·: before the resume.
    """

    def row(run: Sequence[Any], start: int, steps: int) -> draw.Piece:
        boxes: Cells = [draw.element(draw.chip("·"), style=FADED)] * start
        for weights, wanted in zip(run, unbroken[start:], strict=False):
            same = list(single_values([weights])) == list(single_values([wanted]))
            boxes.append(draw.chip("=", draw.GREEN) if same else draw.chip("≠", draw.RED))
        if extra := start + len(run) - steps:
            too = "too many" if extra > 0 else "too few"
            boxes.append(draw.muted(f"and {draw.count(abs(extra), 'step')} {too}"))
        return draw.row(*boxes)

    rows = [("the killed run", row(killed, 0, len(killed)))]
    rows += [(name, row(run, len(killed), len(unbroken))) for name, run in resumed.items()]
    note = "A box is a step. =: exactly the same weights. ≠: other weights. ·: before the resume."
    return draw.picture(title, draw.table(rows), note=note)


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
        return draw.picture(title, *_compared(batches(0), runs, []), note=note, model=True)

    counts = ("the sampler's count", "the loop's count", "nothing")
    return draw.explore(
        frame,
        steps=draw.Slider(3, 1, length // size - 1, label="stop after step"),
        prefetch=draw.Slider(2, 1, 4, label="prefetch_factor"),
        workers=draw.Slider(1, 0, 4, label="num_workers"),
        saved=draw.Choice(counts[0], counts, label="saved"),
    )
