from itertools import product

import torch
from torch.utils.data import DistributedSampler, WeightedRandomSampler

from loaderlab.lessons.samplers import explore_weights
from loaderlab.lessons.samplers.pictures import draw_shares


def test_repeats_and_dropped_samples_are_those_that_arithmetic_gives():
    for length, ranks, drop_last in product(range(12), range(1, 9), (False, True)):
        samplers = [
            DistributedSampler(range(length), ranks, rank, drop_last=drop_last)
            for rank in range(ranks)
        ]
        text = draw_shares([list(sampler) for sampler in samplers], length).text
        repeats, dropped = text.count("again"), text.count("(")
        assert (repeats, dropped) == ((0, length % ranks) if drop_last else (-length % ranks, 0))
        if length and not drop_last:  # the lesson's answer on when most of an epoch is padding
            assert (repeats > length) == (ranks > 2 * length)


def test_without_replacement_the_weights_change_only_the_order():
    labels = torch.tensor([0] * 900 + [1] * 70 + [2] * 30)
    explorer = explore_weights(labels)
    explorer.controls["replacement"].value = False
    for strength in (0, 100):
        explorer.controls["strength"].value = strength
        assert "900 of 900" in explorer.canvas.value and "30 of 30" in explorer.canvas.value
    generator = torch.Generator().manual_seed(0)
    order = list(WeightedRandomSampler(1 / labels.bincount()[labels], 1000, False, generator))
    assert labels[order[-300:]].unique().tolist() == [0]
