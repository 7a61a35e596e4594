"""What each worker drew, and a model of prefetching."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from loaderlab import draw
from loaderlab.tracing.pictures import lanes
from loaderlab.tracing.records import BatchRecord

WORKER, SEED = "worker", "worker's seed"  # the two keys of a sample that are not draws
MAX_DRAWS = 6  # in one cell of the table, so that the table fits on a screen

Sample = Mapping[str, Any]


def _worker(who: object) -> draw.Piece:
    if isinstance(who, int):
        return draw.chip(f"worker {who}", draw.tone(who))
    return draw.chip(who)


def draw_draws(title: str, epochs: Iterable[Iterable[Sample]]) -> draw.Picture:
    """A row for each generator, and a column for each worker that served a sample in an epoch.

    A sample, or a batch, is a dict. Its ``"worker"`` says who made it.

    >>> draw_draws("Draws", [[{"worker": 0, "rng": 7}, {"worker": 3, "rng": 7}]])
    Draws
         epoch 0   epoch 0
         worker 0  worker 3
    rng  7 same    7 same
    "same": another column has this number in the same place.
    """
    columns: dict[tuple[int, object], dict[str, list[str]]] = {}
    for number, epoch in enumerate(epochs):
        for sample in epoch:
            column = columns.setdefault((number, _values(sample[WORKER])[0]), {})
            for name in (name for name in sample if name != WORKER):
                values = [*column.get(name, ()), *map(str, _values(sample[name]))]
                column[name] = list(dict.fromkeys(values)) if name == SEED else values
    if not columns:
        return draw.picture(title, draw.muted("no samples"))
    headings = (draw.stack(draw.muted(f"epoch {number}"), _worker(who)) for number, who in columns)
    rows: list[list[draw.Piece | str]] = [["", *headings]]
    for name in dict.fromkeys(name for column in columns.values() for name in column):
        cells = [column.get(name, []) for column in columns.values()]
        times = Counter(placed for cell in cells for placed in enumerate(cell))
        rows.append([draw.code(name), *(_cell(cell, times) for cell in cells)])
    table = draw.table(rows)
    note = '"same": another column has this number in the same place.'
    return draw.picture(title, table, note=note if " same" in table.text else "")


def _values(value: Any) -> list[Any]:
    """One value from a sample, and several from a batch."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, list | tuple) else [value]


def _cell(values: list[str], times: Counter[tuple[int, str]]) -> draw.Piece:
    chips = []
    for place, value in enumerate(values[:MAX_DRAWS]):
        label = f"…{value[-6:]}" if value.isdigit() and len(value) > 7 else value[:10]
        if times[place, value] > 1 and any(map(str.isdigit, value)):
            chips.append(draw.chip(f"{label} same", draw.RED, hover=value))
        else:
            chips.append(draw.chip(label, hover=value))
    return draw.stack(*chips, *["…"] * (len(values) > MAX_DRAWS))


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
        note = "Here each worker has its own core, and needs no time to start or to send."
        return draw.picture(title, draw.lanes(lanes(records, workers)), note=note, model=True)

    return draw.explore(
        frame,
        workers=draw.Slider(2, 0, 6, label="num_workers"),
        prefetch=draw.Slider(2, 1, 4, label="prefetch_factor"),
        build=draw.Slider(30, 5, 60, step=5, label="build a batch (ms)"),
        step=draw.Slider(10, 5, 60, step=5, label="training step (ms)"),
        slow=draw.Choice("normal", ("normal", "slow"), label="batch 12"),
    )
