"""What samplers do to classes and to ranks."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils.data import DistributedSampler, WeightedRandomSampler

from loaderlab import draw
from loaderlab.lessons.common.batches import sample_box
from loaderlab.lessons.common.classes import CLASS_COLOURS, CLASS_NAMES, draw_classes


def draw_recall(title: str, recalls: Mapping[str, Sequence[float]]) -> draw.Picture:
    """For each model, the share of each class that it recognised."""
    charts = [
        draw.stack(
            draw.code(name),
            draw.bars(
                zip(CLASS_NAMES, recall, strict=True), unit=_percent, colours=CLASS_COLOURS, full=1
            ),
        )
        for name, recall in recalls.items()
    ]
    return draw.picture(title, *charts, note="Recall: the share of test images named rightly.")


def _percent(share: float) -> str:
    return f"{share:.0%}"


def explore_weights(labels: torch.Tensor) -> draw.Explorer:
    """A real weighted sampler, from no balancing to full balancing."""

    def frame(strength: int, replacement: bool) -> draw.Picture:
        weights = labels.bincount()[labels].double() ** (-strength / 100)
        generator = torch.Generator().manual_seed(0)
        sampler = WeightedRandomSampler(weights.tolist(), len(labels), replacement, generator)
        return draw_classes(f"Weight = 1 / class size ** {strength / 100:g}", labels, sampler)

    strength = draw.Slider(50, 0, 100, step=10, label="balancing (%)")
    return draw.explore(frame, strength=strength, replacement=True)


def draw_ranks(samplers: Sequence[DistributedSampler[Any]]) -> draw.Picture:
    """Each rank's indices, with padding and dropped samples marked."""
    shares = [list(sampler) for sampler in samplers]
    dataset: Any = samplers[0].dataset
    cells: list[list[draw.Piece]] = [[] for _ in shares]
    seen: set[int] = set()
    for step in zip(*shares, strict=True):  # the order in which they were dealt
        for rank, index in enumerate(step):
            again = draw.chip(f"{index} again", draw.tone(index))
            cells[rank].append(again if index in seen else sample_box(index))
            seen.add(index)
    rows = [(f"rank {rank}", draw.row(*row)) for rank, row in enumerate(cells)]
    if dropped := [sample_box(i, hollow=True) for i in range(len(dataset)) if i not in seen]:
        rows.append(("nobody", draw.row(*dropped)))
    title = (
        f"{draw.count(len(dataset), 'sample')} over {draw.count(len(shares), 'rank')}: "
        f"{sum(map(len, shares))} served"
    )
    return draw.picture(title, draw.table(rows))


def explore_ranks() -> draw.Explorer:
    def frame(samples: int, ranks: int, epoch: int, shuffle: bool, drop_last: bool) -> draw.Picture:
        dataset: Any = range(samples)
        samplers = [
            DistributedSampler[Any](dataset, ranks, rank, shuffle, drop_last=drop_last)
            for rank in range(ranks)
        ]
        for sampler in samplers:
            sampler.set_epoch(epoch)
        return draw_ranks(samplers)

    return draw.explore(
        frame,
        samples=draw.Slider(13, 1, 32),
        ranks=draw.Slider(4, 1, 8),
        epoch=draw.Slider(0, 0, 5, label="set_epoch"),
        shuffle=True,
        drop_last=False,
    )
