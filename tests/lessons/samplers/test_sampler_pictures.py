import re
from itertools import product

import torch
from torch.utils.data import DistributedSampler, WeightedRandomSampler

from loaderlab.lessons.samplers import draw_ranks, draw_recall, explore_weights


def test_repeats_and_dropped_samples_are_those_that_arithmetic_gives():
    for length, ranks, drop_last in product(range(12), range(1, 9), (False, True)):
        samplers = [
            DistributedSampler(range(length), ranks, rank, drop_last=drop_last)
            for rank in range(ranks)
        ]
        text = draw_ranks(samplers).text
        repeats, dropped = text.count("again"), text.count("(")
        assert (repeats, dropped) == ((0, length % ranks) if drop_last else (-length % ranks, 0))
        if length and not drop_last:  # the lesson's answer on when most of an epoch is padding
            assert (repeats > length) == (ranks > 2 * length)


def test_shares_may_be_unequal_lists_or_only_some_of_the_ranks():
    assert draw_ranks([[0, 2], [1], []]).text.splitlines()[1:] == [
        "rank 0  0 2",
        "rank 1  1",
        "rank 2  nothing",
    ]
    one = draw_ranks([DistributedSampler(range(4), 2, rank=1, shuffle=False)]).text
    assert re.search(r"rank 1 +1 3\nnot served +\(0\) \(2\)", one)
    assert "4 samples over 1 of 2 ranks: 2 served" in one
    assert "0 samples over 0 ranks" in draw_ranks([]).text


def test_recall_takes_any_number_of_classes():
    text = draw_recall("", {"a": torch.tensor([1, 0, 0.5, float("nan")]), "b": []}).text
    assert re.search(r"class 2 +#+ 50%", text) and "class 3: no test image" in text
    assert "circle" not in text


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
