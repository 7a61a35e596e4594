import itertools
import random
import re

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset

from loaderlab.lessons.common.batches import (
    boxes,
    draw_passes,
    draw_pipeline,
    explore_loader,
)
from loaderlab.lessons.common.classes import draw_classes


class Stream(IterableDataset):
    def __init__(self, samples):
        self.samples = samples

    def __iter__(self):
        return iter(self.samples)


def stage(picture, name):
    return re.search(rf"^{name}  +(.*)", picture.text, flags=re.M)[1]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ([], "[]"),
        (np.array([[1, 2]]), "[[1 2]]"),
        (np.int64(3), "3"),
        (torch.tensor([0.1, float("nan")]), "[0.1 nan]"),
        ((1, "1", "", None, True), "[1 '1' '' None True]"),
        ({"x": torch.tensor([1]), "y": {}}, "[x: [1] y: []]"),
        (torch.zeros(8, 3, 32, 32), "shape (8, 3, 32, 32)"),
        (torch.zeros(0, 3), "shape (0, 3)"),
        (object(), "object"),
        ("x" * 99, "'" + "x" * 28 + "…"),
    ],
)
def test_any_value_is_drawn_as_it_is(value, text):
    assert boxes(value).text == text


@pytest.mark.parametrize("source", [itertools.count(), itertools.repeat([]), [range(10**9)]])
def test_what_is_too_long_is_cut_and_marked(source):
    text = draw_passes("", {"row": source}).text
    assert text.rstrip("]").endswith("…") and len(text) < 2000


def test_the_pipeline_shows_the_epoch_that_the_loader_would_serve():
    rng = random.Random(0)
    for seed in range(60):
        length, size, drop_last = rng.randint(1, 12), rng.randint(1, 6), rng.random() < 0.5
        drawn, real = (
            DataLoader(
                range(length),
                size,
                shuffle=True,
                drop_last=drop_last,
                generator=torch.Generator().manual_seed(seed),
            )
            for _ in range(2)
        )
        picture = draw_pipeline(drawn)
        assert stage(picture, "dataset") == stage(draw_passes("", {"real": real}), "real")
        assert sorted(map(int, stage(picture, "sampler").split())) == list(range(length))


def test_a_stream_has_no_sampler_in_its_pipeline():
    picture = draw_pipeline(DataLoader(Stream([5, 6, 7]), 2, drop_last=True))
    assert (stage(picture, "dataset"), stage(picture, "loader")) == ("5 6 7", "[5 6]")
    assert "sampler" not in picture.text
    endless = draw_pipeline(DataLoader(Stream(itertools.count()), 7))
    assert "Only the start" in endless.text and stage(endless, "loader").endswith("194 195]")


def test_the_pipeline_follows_other_keys_and_other_ways_to_fetch():
    class Many:
        def __getitems__(self, indices):
            return [-index for index in indices]

    prices = draw_pipeline(DataLoader({"a": 1.5}, sampler=["a"]))
    assert (stage(prices, "sampler"), stage(prices, "dataset")) == ("'a'", "[1.5]")
    assert stage(draw_pipeline(DataLoader(Many(), batch_sampler=[[1, 2]])), "dataset") == "[-1 -2]"
    unbatched = draw_pipeline(DataLoader(torch.arange(4), None, sampler=[[0, 3]]))
    assert stage(unbatched, "collate_fn") == "tensor([0, 3])"
    images = draw_pipeline(DataLoader([{"x": torch.zeros(3, 9, 9)}] * 2, 2))
    assert stage(images, "collate_fn") == "[x: shape (2, 3, 9, 9)]"


def test_classes_are_those_of_the_labels():
    text = draw_classes("", torch.tensor([0, 4, 4, 7]), [[1, 1], [2, 9]]).text
    assert re.search(r"class 4 +#+ 3 +2 of 2 +1.5", text) and "circle" not in text
    assert "the first draws 4 4 4 (?)" in text and "1 value outside range(4), such as 9" in text
    two = draw_classes("", torch.tensor([0, 1]), []).text
    assert "nothing" in two and two.count("never") == 2 and "triangle" not in two
    with pytest.raises(ValueError, match="one label for each sample"):
        draw_classes("", torch.eye(3), [0])


def test_a_picture_refuses_what_it_would_draw_falsely():
    with pytest.raises(TypeError, match="needs a DataLoader; got list"):
        draw_pipeline([1, 2, 3])
    with pytest.raises(TypeError, match="Pass a sampler"):
        draw_classes("", torch.tensor([0, 1]), DataLoader([(0.0, 0), (0.5, 1)]))


def test_the_controls_show_what_lessons_00_and_01_say():
    explorer = explore_loader()

    def move(**values):
        for name, value in values.items():
            explorer.controls[name].value = value
        return explorer.canvas.value

    full = [n for n in range(1, 11) if "dashed" not in move(batch_size=n, drop_last=True)]
    assert full == [1, 2, 5, 10]
    assert "len(loader) is 0" in move(batch_size=12)
    dropped = r"dashed[^>]*>(\d+)<"
    assert re.findall(dropped, move(batch_size=4)) == ["8", "9"] * 3
    assert len(set(re.findall(dropped, move(shuffle=True)))) > 2


def test_the_pipeline_follows_a_batch_sampler_that_refills_one_list():
    def refilled():
        batch = []
        for start in (0, 2):
            batch[:] = start, start + 1
            yield batch

    assert (
        "[0 10] [20 30]"
        in draw_pipeline(DataLoader([0, 10, 20, 30], batch_sampler=refilled())).text
    )
