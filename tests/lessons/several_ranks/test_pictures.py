from itertools import count

import pytest
from torch.utils.data import DataLoader

from loaderlab.lessons.several_ranks import draw_coverage, explore_cures
from loaderlab.lessons.several_ranks.pictures import CURES

FILES = [range(4), range(4, 7), range(7, 11), range(11, 12)]


def test_a_row_follows_the_worker_that_really_made_the_batch():
    loaders = [DataLoader(range(3), 2, num_workers=3), DataLoader(range(2, 4), 2)]
    rows = [" ".join(line.split()) for line in draw_coverage("T", loaders, 5).text.splitlines()]
    assert rows[1:] == [
        "rank 0 worker 0 0 1 · · · 1 batch",
        "rank 0 worker 1 · · 2 · · 1 batch",
        "rank 0 worker 2 · · · · · 0 batches",
        "rank 1 · · 2 3 · 1 batch",
        "times served 1× 1× 2× 1× (0×)",
        "4 of 5 samples are served, and 1 more than once. Steps on each rank: 2, 1.",
    ]


def test_it_says_what_it_leaves_out():
    text = draw_coverage("T", [count()], 30).text
    assert "30 of 30 samples" in text and "The first 24 samples are drawn" in text
    assert "outside range(30)" in text and "Only 10,000 batches" in text


@pytest.mark.parametrize(
    ("ranks", "batch_size", "cure", "says"),
    [
        (2, 2, "none", "The job hangs in step 2"),
        (2, 7, "none", "The job hangs in step 1"),
        (2, 8, "none", "1 step, with 0 repeated and 0 left out of 12"),
        (2, 2, "join", "4 steps, with 0 repeated and 0 left out"),
        (4, 1, "pad to the longest", "4 steps, with 4 repeated and 0 left out"),
        (4, 1, "cut to the shortest", "1 step, with 0 repeated and 8 left out"),
        (5, 1, "pad to the longest", "The job hangs in step 0"),
        (5, 1, "cut to the shortest", "0 steps, with 0 repeated and 12 left out"),
        (5, 1, "join", "4 steps, with 0 repeated and 0 left out"),
    ],
)
def test_the_widget_gives_the_answers_that_the_lesson_states(ranks, batch_size, cure, says):
    widget = explore_cures(FILES)
    for name, value in {"ranks": ranks, "batch_size": batch_size, "cure": cure}.items():
        widget.controls[name].value = value
    assert says in widget.canvas.value


def test_each_cure_marks_the_batches_that_it_changes():
    widget = explore_cures(FILES)
    for cure, label in zip(CURES, (">waits<", ">zeros<", ">again<", ">left out<"), strict=True):
        widget.controls["cure"].value = cure
        assert widget.canvas.value.count(label) == (1 if cure == "none" else 2)
