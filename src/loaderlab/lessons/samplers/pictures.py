"""What samplers do to classes and to ranks."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils.data import DistributedSampler, WeightedRandomSampler

from loaderlab import draw
from loaderlab.lessons.common.classes import draw_classes
from loaderlab.lessons.common.values import sample_box


def explore_weights(labels: torch.Tensor) -> draw.Explorer:
    """A real weighted sampler, from no balancing to full balancing."""

    def frame(strength: int, replacement: bool) -> draw.Picture:
        _, classes, sizes = torch.as_tensor(labels).unique(return_inverse=True, return_counts=True)
        weights = sizes[classes].double() ** (-strength / 100)
        generator = torch.Generator().manual_seed(0)
        sampler = WeightedRandomSampler(weights.tolist(), len(labels), replacement, generator)
        return draw_classes(f"Weight = 1 / class size ** {strength / 100:g}", labels, sampler)

    strength = draw.Slider(50, 0, 100, step=10, label="balancing (%)")
    return draw.explore(frame, strength=strength, replacement=True)


def draw_shares(shares: Sequence[Sequence[int]], length: int) -> draw.Picture:
    """Each rank's indices, with repeated and dropped samples marked."""
    cells: list[list[draw.Piece]] = [[] for _ in shares]
    seen: set[int] = set()
    for step in zip(*shares, strict=True):  # the order in which the ranks took them
        for rank, index in enumerate(step):
            again = draw.chip(f"{index} again", draw.tone(index))
            cells[rank].append(again if index in seen else sample_box(index))
            seen.add(index)
    rows = [
        (f"rank {rank}", draw.row(*own) if own else draw.muted("nothing"))
        for rank, own in enumerate(cells)
    ]
    if dropped := [sample_box(index, hollow=True) for index in range(length) if index not in seen]:
        rows.append(("not served", draw.row(*dropped)))
    ranks, served = draw.count(len(shares), "rank"), sum(map(len, shares))
    title = f"{draw.count(length, 'sample')} over {ranks}: {served} served"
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
        return draw_shares([list(sampler) for sampler in samplers], samples)

    return draw.explore(
        frame,
        samples=draw.Slider(13, 1, 32),
        ranks=draw.Slider(4, 1, 8),
        epoch=draw.Slider(0, 0, 5, label="set_epoch"),
        shuffle=True,
        drop_last=False,
    )
