"""Pictures count what really ran, and the model agrees with a real loader."""

import re

import pytest
import torch
from torch.utils.data import DataLoader

from loaderlab.lessons.resuming import draw_runs, explore_read_ahead
from loaderlab.lessons.resuming.pictures import MAX_STEPS, sampler_position

UNBROKEN = [[0, 1], [2, 3], [4]]


@pytest.mark.parametrize(
    ("runs", "verdict"),
    [
        ([[[0, 1]], [[2, 3], [4]]], "The same batches"),
        ([[], UNBROKEN, []], "The same batches"),
        ([[[0, 1]], [[4, 2], [3]]], "in another order"),
        ([[[0, 1]], [[4]]], "Repeated (*): 0 samples. Skipped (dashed): 2 samples."),
        ([[[0, 1]], [[1]], UNBROKEN], "Repeated (*): 3 samples. Skipped (dashed): 0 samples."),
        ([], "Skipped (dashed): 5 samples."),
    ],
)
def test_the_verdict_follows_the_runs(runs, verdict):
    assert verdict in draw_runs("Runs", map(torch.tensor, UNBROKEN), runs).text


def test_a_sample_that_is_due_twice_is_repeated_only_the_third_time():
    text = draw_runs("Runs", [[7, 7]], [[[7]], [[7, 7]]]).text
    assert re.search(r"run 2 +\[7 7\*\]", text)


def test_steps_that_are_not_drawn_are_counted():
    steps = [[n] for n in range(1000)]
    text = draw_runs("Runs", steps, [steps[:-1]]).text
    assert f"[{MAX_STEPS}]" not in text and "Skipped (dashed): 1 sample." in text


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize(("workers", "prefetch"), [(0, None), (1, 3), (2, 2)])
def test_the_model_reads_as_far_ahead_as_a_real_loader(workers, prefetch):
    given = []
    sampler = (given.append(index) or index for index in range(19))
    loader = DataLoader(
        range(19), 2, sampler=sampler, num_workers=workers, prefetch_factor=prefetch
    )
    model = [sampler_position(steps, 19, 2, workers, prefetch or 2) for steps in range(1, 11)]
    assert [len(given) for _ in loader] == model


def test_only_the_loops_count_is_safe_with_workers():
    explorer = explore_read_ahead()
    safe = set()
    for workers in range(5):
        for _, saved in explorer.controls["saved"].options:
            explorer.controls["workers"].value, explorer.controls["saved"].value = workers, saved
            if "The same batches" in explorer.canvas.value:
                safe.add((workers, saved))
    assert safe == {(0, "the sampler's count"), *((n, "the loop's count") for n in range(5))}
