from collections import deque
from types import SimpleNamespace

import pytest
import torch

from loaderlab.lessons.pinning.pictures import (
    draw_pages,
    draw_pinned,
    draw_transfers,
    model_transfers,
)


@pytest.mark.parametrize(
    ("pinned", "non_blocking", "side_stream", "total"),
    [
        (False, False, False, 5 * (3 + 6 + 10)),
        (False, True, True, 5 * (3 + 6 + 10)),
        (True, True, False, 5 * (6 + 10)),
        (True, False, True, 6 + 5 * 10),
        (True, True, True, 6 + 5 * 10),
    ],
)
def test_copies_overlap_only_when_pinned_and_on_a_side_stream(
    pinned, non_blocking, side_stream, total
):
    *_, cores = model_transfers(pinned, non_blocking, side_stream, 0.006, 0.010)
    assert cores.spans[-1].end == pytest.approx(total / 1000)


def test_durations_may_be_zero_but_not_negative():
    assert "computes for 0%" in draw_transfers(copy_ms=0, compute_ms=0).text
    with pytest.raises(ValueError, match="cannot be negative"):
        draw_transfers(copy_ms=-1)


@pytest.mark.parametrize("pages", [1, 256, 257, 4096])
def test_the_last_page_shows_in_a_buffer_of_any_size(pages):
    text = draw_pages("", {"now": [False] * (pages - 1) + [True]}).text
    label, boxes, note = text.splitlines()
    assert label == f"now: 1 of {pages:,} in RAM"
    assert boxes.lstrip(".") in ("#", "+") and len(boxes) <= 256
    assert ("is a page" in note) == (len(boxes) == pages)


def test_no_pages_can_be_drawn():
    assert "0 of 0" in draw_pages("", {"now": []}).text
    assert draw_pages("title", {}).text.startswith("title")


@pytest.mark.parametrize("wrap", [deque, frozenset, lambda items: SimpleNamespace(x=items)])
def test_a_tensor_is_marked_in_any_container(wrap):
    assert draw_pinned("", wrap([torch.zeros(1)])).text.count("not pinned") == 1
