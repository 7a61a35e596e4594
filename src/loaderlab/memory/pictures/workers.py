"""Each worker's memory through an epoch: private below, shared above."""

from itertools import pairwise

from loaderlab import draw
from loaderlab.memory.records import pictured
from loaderlab.memory.workers import Reading, Worker, WorkerMemory

_HEIGHT, _WIDTH = 150, 430  # pixels; on a narrow screen a panel shrinks


@pictured.register
def draw_worker_memory(found: WorkerMemory) -> draw.Picture:
    most = max(r.private + r.shared for worker in found.workers for r in worker.readings)
    read_once = all(len(worker.readings) == 1 for worker in found.workers)
    warning = " There is only one reading. To see growth, load more batches."
    return draw.picture(
        f"Each worker's memory while loading (started by {found.start_method})",
        draw.element(
            *(_panel(worker, most) for worker in found.workers),
            style="display:flex;flex-wrap:wrap;gap:24px",
            joiner="\n",
        ),
        note="Solid, below: private pages, which cost RAM once for each worker. Pale, above: pages "
        f"shared with another process. The full height is {draw.size(most)}."
        + (warning if read_once else ""),
    )


def _panel(worker: Worker, most: int) -> draw.Piece:
    first, last = worker.readings[0], worker.readings[-1]
    colour = draw.tone(worker.number)
    # A reading is as wide as the run of batches that led up to it.
    edges = [0, *(100 * reading.batches / last.batches for reading in worker.readings)]
    columns = (
        _column(reading, right - left, most, colour)
        for reading, (left, right) in zip(worker.readings, pairwise(edges), strict=True)
    )
    panel = draw.stack(
        draw.element(
            draw.bold(f"worker {worker.number}"),
            f": private {draw.size(first.private)} → {draw.size(last.private)}, "
            f"shared {draw.size(first.shared)} → {draw.size(last.shared)}",
            style="font-size:12px",
        ),
        draw.element(*columns, style=f"display:flex;align-items:flex-end;height:{_HEIGHT}px"),
        draw.element(
            draw.muted("start"),
            draw.muted(f"batch {last.batches:,}"),
            style="display:flex;justify-content:space-between",
            text="",
        ),
    )
    return draw.element(panel, style=f"width:{_WIDTH}px;max-width:100%")


def _column(reading: Reading, percent: float, most: int, colour: draw.Colour) -> draw.Piece:
    def part(nbytes: int, fill: str) -> draw.Piece:
        return draw.element(style=f"height:{_HEIGHT * nbytes / most:.1f}px;background-color:{fill}")

    return draw.element(
        part(reading.shared, draw.GREY.css(0.22)),
        part(reading.private, colour.css(0.9)),
        style=f"width:{percent:.2f}%",
        hover=f"after batch {reading.batches:,}: {draw.size(reading.private)} private, "
        f"{draw.size(reading.shared)} shared",
    )
