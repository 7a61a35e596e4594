"""The model gives the answers that the lesson states, and pictures show only what ran."""

import re

import torch

from loaderlab.lessons.workers.pictures import MAX_DRAWS, draw_draws, model_epoch


def epoch(workers, prefetch=2, slow=30):
    return model_epoch([slow if n == 12 else 30 for n in range(20)], 10, workers, prefetch)


def test_three_workers_are_needed_and_enough():
    later_waits = [sum(r.wait.seconds for r in epoch(workers)[1:]) for workers in range(5)]
    assert later_waits == [19 * 30, 19 * 20, 9 * 10, 0, 0]


def test_prefetching_absorbs_a_slow_batch_but_not_slow_workers():
    assert epoch(2, prefetch=4)[-1].step.end == epoch(2)[-1].step.end
    assert epoch(5, 2, slow=120)[-1].step.end < epoch(5, 1, slow=120)[-1].step.end


def columns(*epochs):
    return re.split(r"  +", draw_draws("Draws", epochs).text.splitlines()[2].strip())


def test_columns_are_the_workers_that_served_in_any_order_of_arrival():
    samples = [{"worker": worker, "rng": 1} for worker in (2, 0, 2)]
    assert columns(samples, samples[:1]) == ["worker 2", "worker 0", "worker 2"]


def test_a_seed_is_shown_once_for_each_worker():
    samples = [{"worker": n % 2, "worker's seed": 70 + n % 2, "rng": n} for n in range(4)]
    text = draw_draws("Draws", [samples]).text
    assert re.findall(r"7\d", text) == ["70", "71"] and "same" not in text


def test_a_number_is_the_same_only_in_the_same_place_of_another_column():
    batches = [
        {"worker": torch.tensor([0, 0, 0]), "rng": torch.tensor([5, 5, 8])},
        {"worker": torch.tensor([1, 1, 1]), "rng": torch.tensor([8, 6, 8])},
    ]
    assert re.findall(r"(\d) same", draw_draws("Draws", [batches]).text) == ["8", "8"]


def test_no_samples_and_many_samples_are_drawn():
    assert "no samples" in draw_draws("Draws", [[], []]).text
    many = draw_draws("Draws", [[{"worker": 0, "rng": i / 7} for i in range(1000)]])
    assert len(many.text.splitlines()) == 3 + MAX_DRAWS + 1
