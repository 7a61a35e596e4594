"""Who built which batch, what each worker drew, and a model of prefetching."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from loaderlab import draw
from loaderlab.lessons.common.batches import boxes
from loaderlab.tracing.pictures import lanes
from loaderlab.tracing.records import BatchRecord
from loaderlab.tracing.traced import Traced


def _worker(number: int) -> draw.Piece:
    return draw.chip(f"worker {number}", draw.tone(number))


def draw_shares(traced: Traced) -> draw.Picture:
    """The index lists that each worker of a traced loader was given."""
    records = traced.batches
    rows = []
    for worker in range(traced.loader.num_workers):
        own = [boxes(record.indices) for record in records if record.worker == worker]
        rows.append((_worker(worker), draw.row(*own, gap=5) if own else draw.muted("idle")))
    title = f"The indices that each worker got, with batch_size={traced.loader.batch_size}"
    return draw.picture(title, draw.table(rows))


def draw_draws(title: str, epochs: Sequence[Sequence[Mapping[str, Any]]]) -> draw.Picture:
    """A row for each generator. Each epoch lists one sample from each worker, in worker order."""
    samples = [sample for epoch in epochs for sample in epoch]
    heading: list[draw.Piece | str] = [""]
    for number, epoch in enumerate(epochs):
        heading += [
            draw.stack(draw.muted(f"epoch {number}"), _worker(i)) for i in range(len(epoch))
        ]
    rows = [heading]
    for name in samples[0]:
        values = [sample[name] for sample in samples]
        times = Counter(values)
        rows.append([draw.code(name), *(_number(value, times[value] > 1) for value in values)])
    return draw.picture(title, draw.table(rows))


def _number(value: object, repeated: bool) -> draw.Piece:
    digits = str(value)
    label = digits if len(digits) < 8 else f"…{digits[-6:]}"
    if repeated:
        return draw.chip(f"{label} same", draw.RED, hover=digits)
    return draw.chip(label, hover=digits)


def model_epoch(
    build_seconds: Sequence[float], step: float, workers: int, prefetch_factor: int
) -> list[BatchRecord]:
    """An in-order epoch by the loader's rules, with free cores and no cost for sending a batch."""
    records: list[BatchRecord] = []
    free = [0.0] * max(workers, 1)
    asked, ahead = 0.0, workers * prefetch_factor
    for number, seconds in enumerate(build_seconds):
        ordered = 0 if workers else asked
        if 0 < ahead <= number:  # taking a batch orders the one that is `ahead` places after it
            ordered = records[number - ahead].wait.end
        builder = number % len(free)
        began = max(ordered, free[builder])
        free[builder] = done = began + seconds
        received = max(asked, done)
        worker = builder if workers else None
        times = (began, done, done), (asked, received, received + step)
        records.append(BatchRecord(0, number, worker, None, None, 0, None, None, *times))
        asked = received + step
    return records


def explore_prefetching() -> draw.Explorer:
    def frame(workers: int, prefetch: int, build: int, step: int, slow: str) -> draw.Picture:
        seconds = [build / 1000] * 20
        seconds[12] *= 4 if slow == "slow" else 1
        records = model_epoch(seconds, step / 1000, workers, prefetch)
        whole = records[-1].step.end
        waiting = sum(record.wait.seconds for record in records) / whole
        title = (
            f"20 batches take {draw.duration(whole)}, and the loop waits for {waiting:.0%} of it"
        )
        note = "Every worker has a core of its own here, starts at once and sends for free."
        return draw.picture(title, draw.lanes(lanes(records, workers)), note=note, model=True)

    return draw.explore(
        frame,
        workers=draw.Slider(2, 0, 6, label="num_workers"),
        prefetch=draw.Slider(2, 1, 4, label="prefetch_factor"),
        build=draw.Slider(30, 5, 60, step=5, label="build a batch (ms)"),
        step=draw.Slider(10, 5, 60, step=5, label="training step (ms)"),
        slow=draw.Choice("normal", ("normal", "slow"), label="batch 12"),
    )
