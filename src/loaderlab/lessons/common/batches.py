"""What loaders and samplers serve, drawn as rows of boxes."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import torch
from torch.utils.data import DataLoader

from loaderlab import draw
from loaderlab.lessons.common.pipeline import draw_pipeline
from loaderlab.lessons.common.values import (
    MAX_BOXES,
    MAX_COUNTED,
    boxes,
    count_indices,
    one_pass,
    sample_box,
    single_values,
)

__all__ = [
    "MAX_BOXES",
    "boxes",
    "draw_epochs",
    "draw_passes",
    "draw_pipeline",
    "draw_visits",
    "explore_loader",
    "sample_box",
]

MAX_COLUMN = 12  # boxes in one column of visits; a taller column would fill the screen


def draw_passes(title: str, sources: Mapping[str, Iterable[Any]]) -> draw.Picture:
    """Loop once over each loader or sampler, and draw what it yields.

    >>> draw_passes("Five in twos", {"loader": DataLoader(range(5), batch_size=2)})
    Five in twos
    loader  [0 1] [2 3] [4]
    """
    # On a narrow page a pass takes several lines. The edge shows which lines belong together.
    edge = f"border-left:2px solid {draw.GREY.css(0.4)};padding-left:6px"
    rows = (
        (draw.code(str(name)), draw.element(one_pass(source), style=edge))
        for name, source in sources.items()
    )
    return draw.picture(title, draw.table(rows))


def draw_epochs(title: str, source: Iterable[Any], epochs: int = 3) -> draw.Picture:
    return draw_passes(title, {f"epoch {epoch}": source for epoch in range(epochs)})


def draw_visits(title: str, served: Iterable[Any], length: int) -> draw.Picture:
    """A column for each index below ``length``, with a box for each time that it was served.

    ``served`` yields indices, or batches of them.
    """
    values = list(islice(single_values(served), MAX_COUNTED + 1))
    visits, others = count_indices(values[:MAX_COUNTED], length)

    def column(index: int) -> draw.Piece:
        times = visits[index]
        box = draw.element(sample_box(index, hollow=not times), style="margin-top:2px")
        if times > MAX_COLUMN:
            return draw.element(box, draw.muted(f"×{times:,}"))
        return draw.element(*[box] * max(times, 1), joiner="+")

    columns = [*map(column, range(min(length, MAX_BOXES)))]
    repeated = sum(times > 1 for times in visits.values())
    note = (
        f"One box for each visit. {length - len(visits):,} never served (dashed), "
        f"{repeated:,} served more than once. {others}"
    )
    if len(values) > MAX_COUNTED:
        note += f" Only the first {MAX_COUNTED:,} values were counted."
    row = draw.row(*columns, *["…"] * (length > MAX_BOXES), align="flex-end")
    return draw.picture(title, row, note=" ".join(note.split()))


def explore_loader() -> draw.Explorer:
    """Three epochs of a real loader over ``range(samples)``."""

    def frame(samples: int, batch_size: int, shuffle: bool, drop_last: bool) -> draw.Picture:
        dataset: Any = range(samples)
        generator = torch.Generator().manual_seed(0)
        loader = DataLoader(dataset, batch_size, shuffle, drop_last=drop_last, generator=generator)
        rows = []
        for epoch in range(3):
            batches = [batch.tolist() for batch in loader]
            left_out = sorted(set(dataset).difference(*batches))
            dashed = (sample_box(index, hollow=True) for index in left_out)
            rows.append((f"epoch {epoch}", draw.row(*map(boxes, batches), *dashed, gap=5)))
        title = f"{draw.count(samples, 'sample')}, and len(loader) is {len(loader)}"
        return draw.picture(
            title, draw.table(rows), note="A dashed sample is left out." * bool(left_out)
        )

    return draw.explore(
        frame,
        samples=draw.Slider(10, 1, 24),
        batch_size=draw.Slider(4, 1, 12),
        shuffle=False,
        drop_last=False,
    )
