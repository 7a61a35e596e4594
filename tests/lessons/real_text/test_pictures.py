import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from loaderlab.lessons.real_text import draw_shares, draw_tokens, explore_packing, python_docs
from loaderlab.lessons.real_text.packing import epochs, padding
from loaderlab.lessons.real_text.tokens import END, tokenizer_for


@pytest.fixture(scope="module")
def tokenizer():
    return tokenizer_for(["one one one two two <"])


def lines(picture):
    return [line.split() for line in picture.text.splitlines()]


def test_padding_and_ignored_labels_are_dashed_but_a_real_end_is_not(tokenizer):
    batch = {"input_ids": [[2, END, END]], "attention_mask": [[1, 1, 0]], "labels": [[2, 1, -100]]}
    picture = draw_tokens("A batch", tokenizer, {k: torch.tensor(v) for k, v in batch.items()})
    assert lines(picture)[1] == ["token", "one", "<end>", "(<end>)"]
    assert lines(picture)[4] == ["labels", "2", "1", "(-100)"]
    assert "<end>" not in picture.html


def test_the_mask_is_drawn_as_it_is_given(tokenizer):
    allowed = torch.tensor([[True, False], [False, True]])
    picture = draw_tokens("A row", tokenizer, {"input_ids": [[2, 3]]}, allowed)
    assert lines(picture)[3:5] == [
        ["one", "looks", "at", "■", "·"],
        ["two", "looks", "at", "·", "■"],
    ]


def test_a_large_batch_is_cut_and_says_so(tokenizer):
    picture = draw_tokens("Large", tokenizer, {"input_ids": torch.full((9, 99), 2)})
    assert picture.text.count("one") == 4 * 24
    assert "first 4 rows" in picture.text and "first 24 tokens" in picture.text


def test_shares_are_counted_for_each_file():
    picture = draw_shares("Shares", python_docs(2), {"a": [0, 1, 1, 500], "b": torch.tensor([0])})
    assert lines(picture)[2:6] == [
        ["a", "3", "1"],
        ["b", "1", "(0)"],
        ["never", "served", "418", "420"],
        ["served", "again", "2", "(0)"],
    ]
    assert "never served: 838. Served more than once: 2." in picture.text


@given(st.lists(st.integers(1, 99), min_size=1), st.integers(1, 40), st.integers(1, 5))
def test_each_way_keeps_every_token_and_fits_its_rows(lengths, max_length, batch_size):
    for epoch in epochs(lengths, max_length, batch_size).values():
        assert sum(sum(row) for batch in epoch for row in batch.rows) == sum(lengths)
        assert all(sum(row) <= b.width <= max_length for b in epoch for row in b.rows)
        assert all(len(batch.rows) <= batch_size for batch in epoch)


def test_the_padding_of_a_case_that_can_be_counted_by_hand():
    wasted = [padding(epoch) for epoch in epochs([2, 6], max_length=8, batch_size=2).values()]
    assert wasted == pytest.approx([8 / 16, 4 / 12, 4 / 12, 0])


def test_the_widget_needs_tokens():
    with pytest.raises(ValueError, match="at least one token"):
        explore_packing([])
