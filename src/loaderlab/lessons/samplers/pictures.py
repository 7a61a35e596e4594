"""What samplers do to classes and to ranks."""

import math
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import torch
from torch.utils.data import DistributedSampler, WeightedRandomSampler

from loaderlab import draw
from loaderlab.lessons.common.classes import class_looks, draw_classes
from loaderlab.lessons.common.values import MAX_BOXES, sample_box, single_values


def draw_recall(title: str, recalls: Mapping[str, Sequence[float]]) -> draw.Picture:
    """For each model, the share of each class that it recognised."""
    charts = []
    for name, recall in recalls.items():
        looks = class_looks(range(len(recall))).values()
        # The recall of a class with no test image is NaN.
        shares = zip(looks, map(float, recall), strict=True)
        values = [
            (f"{look.name}: no test image", 0.0) if math.isnan(share) else (look.name, share)
            for look, share in shares
        ]
        colours = [look.colour for look in looks]
        bars = draw.bars(values, unit=_percent, colours=colours, full=1)
        charts.append(draw.stack(draw.code(name), bars))
    note = "Recall: the share of a class's test images that the model names correctly."
    return draw.picture(title, *charts, note=note)


def _percent(share: float) -> str:
    return f"{share:.0%}"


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


def draw_ranks(samplers: Sequence[DistributedSampler[Any]]) -> draw.Picture:
    """Each rank's indices, with repeated and dropped samples marked. Plain lists work too."""
    shares = [list(single_values(sampler)) for sampler in samplers]
    cells: list[list[draw.Piece]] = [[] for _ in shares]
    seen: set[int] = set()
    for step in zip_longest(*shares):  # the order in which the ranks took them
        for rank, index in enumerate(step):
            if index is not None:
                again = draw.chip(f"{index} again", draw.tone(index))
                cells[rank].append(again if index in seen else sample_box(index))
                seen.add(index)
    rows = [(f"rank {getattr(samplers[n], 'rank', n)}", _row(own)) for n, own in enumerate(cells)]
    # A list of indices does not know its dataset, so its highest index stands for the end.
    lengths = [len(getattr(sampler, "dataset", ())) for sampler in samplers]
    length = max([*lengths, max(seen, default=-1) + 1])
    if dropped := [sample_box(index, hollow=True) for index in range(length) if index not in seen]:
        rows.append(("not served", _row(dropped)))
    world_size = max((getattr(sampler, "num_replicas", 0) for sampler in samplers), default=0)
    ranks = draw.count(max(world_size, len(shares)), "rank")
    if len(shares) < world_size:
        ranks = f"{len(shares)} of {ranks}"
    title = f"{draw.count(length, 'sample')} over {ranks}: {sum(map(len, shares)):,} served"
    return draw.picture(title, draw.table(rows))


def _row(boxes: list[draw.Piece]) -> draw.Piece:
    if not boxes:
        return draw.muted("nothing")
    return draw.row(*boxes[:MAX_BOXES], *["…"] * (len(boxes) > MAX_BOXES))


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
