"""What loaders and samplers serve, drawn as rows of boxes."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch.utils.data import DataLoader

from loaderlab import draw
from loaderlab.lessons.common.pipeline import draw_pipeline
from loaderlab.lessons.common.values import MAX_BOXES, boxes, one_pass, sample_box

__all__ = ["MAX_BOXES", "boxes", "draw_passes", "draw_pipeline", "explore_loader", "sample_box"]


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
