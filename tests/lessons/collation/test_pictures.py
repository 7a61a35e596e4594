import re
from collections import deque
from dataclasses import dataclass

import numpy as np
import pytest
import torch

from loaderlab.lessons.collation import draw_collation, draw_padding
from loaderlab.lessons.common.structure import structure


@dataclass
class Box:
    width: int


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ([], "list empty"),
        (None, "NoneType"),
        (np.int64(3), "int64 3"),
        (np.float64(0.5), "float64 0.5"),
        (deque([1]), "deque\n└─ int 1"),
        (Box(2), "Box\n└─ width: int 2"),
        (Box, "type"),
        ("a" * 50, "str '" + "a" * 39 + "…"),
        (torch.tensor(1), "Tensor () int64 1"),
        (torch.empty(2, device="meta"), "Tensor (2,) float32"),
        (torch.eye(2).to_sparse(), "Tensor (2, 2) float32"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_each_kind_of_value_is_drawn(value, text):
    assert structure(value).text == text


def test_a_tree_says_what_it_leaves_out():
    endless, numbers = [], iter([1])
    endless.append(endless)
    assert structure(endless).text.endswith("… 1 more")
    assert structure(range(10**9)).text.endswith("… 999,999,988 more")
    assert "not shown" in structure(numbers).text and list(numbers) == [1]


@pytest.mark.parametrize("count", [1, 2, 5])
def test_the_batch_is_made_of_every_sample(count):
    text = draw_collation(n for n in range(count)).text
    assert f"Tensor ({count},) int64" in text
    assert text.count("sample ") == min(count, 2) and ("3 more" in text) == (count == 5)


def test_no_samples_and_no_words_can_be_drawn():
    assert "no samples" in draw_collation([], list).text
    for lengths, batches in [([], []), ([3], [[]]), ([0], [[0]])]:
        assert "no words" in draw_padding("", lengths, batches).text


def test_padding_is_counted_in_a_batch_too_large_to_draw():
    picture = draw_padding("", torch.tensor([1000] * 200 + [2000] * 100), [torch.arange(300)])
    assert "33% of the epoch" in picture.text and "300 × 2000, the first 128" in picture.text
    assert re.findall(r"min-width:(\d+)px;border", picture.html) == ["180"]


def test_padding_refuses_a_loader_whose_tokens_would_pass_for_indices():
    with pytest.raises(TypeError, match="batch sampler"):
        draw_padding("", [2, 1], torch.utils.data.DataLoader([1, 1], batch_size=2))
