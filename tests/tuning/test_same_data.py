"""Another number of workers is advised only if it serves the same data."""

import itertools
import random
import time

import numpy as np
import pytest
import torch
from diagnosis_cases import Flow, Made, mine, share
from torch.utils.data import DataLoader, get_worker_info

from loaderlab import resources, tune
from loaderlab.tuning.bench import Bench
from loaderlab.tuning.copies import Original
from loaderlab.tuning.trials import Trial

ALL = range(24)


def objection(loader, workers):
    original, until = Original(loader), time.monotonic() + 3600
    with original.sandbox(until) as sandbox:
        return Bench(original, sandbox).objection(workers, 0.001, until)


def stream(make, **options):
    return DataLoader(Flow(make), 4, **options)


def noisy(numbers):
    return ({"id": number, "noise": torch.rand(2)} for number in numbers)


class Holds(Made):
    def __init__(self, make, **state):
        super().__init__(make)
        vars(self).update(state)

    def __getitem__(self, i):
        return self.make(self, i)


def own_generator(**options):
    data = Holds(lambda self, i: i + self.rng.random(), rng=np.random.default_rng(0))
    return DataLoader(data, 4, shuffle=True, **options)


def reseed(_):
    info = get_worker_info()
    info.dataset.rng = np.random.default_rng(info.seed)


def scale_up(_):
    get_worker_info().dataset.scale = 2


def counting(**options):
    return DataLoader(Holds(lambda self, i: next(self.n), n=itertools.count()), 4, **options)


def shuffled_before_it_is_split():
    numbers = list(range(200))
    random.shuffle(numbers)
    yield from mine(numbers)


def new_order_each_time():
    epochs = itertools.count()
    return stream(lambda: mine(random.Random(next(epochs)).sample(ALL, len(ALL))))


def augmented(**options):
    def read(i):
        return i + random.random() + np.random.random() + np.random.default_rng().random()

    return DataLoader(Made(read), 4, shuffle=True, **options)


SAME = {
    "global and fresh generators": (augmented, 3),
    "back to no workers": (lambda: augmented(num_workers=2), 0),
    "a generator that each worker reseeds": (lambda: own_generator(worker_init_fn=reseed), 2),
    "a cache": (lambda: DataLoader(Holds(lambda s, i: s.seen.setdefault(i, i), seen={})), 2),
    "a split stream": (lambda: stream(lambda: mine(ALL)), 4),
    "a split stream with noise": (lambda: stream(lambda: noisy(mine(ALL))), 2),
    "a whole stream in one worker": (lambda: stream(lambda: noisy(ALL)), 1),
    "drop_last that drops nothing": (lambda: stream(lambda: mine(ALL), drop_last=True), 2),
}
OTHER = {
    "not split": (lambda: stream(lambda: ALL), 2, "more than your 24 samples"),
    "not split, with noise": (lambda: stream(lambda: noisy(ALL)), 2, "more than your 24"),
    "drop_last": (lambda: stream(lambda: mine(ALL), drop_last=True), 4, "16 samples"),
    "endless": (lambda: stream(itertools.count), 2, "could not be compared"),
    "made for two": (
        lambda: stream(lambda: ALL[share()[0] :: 2], num_workers=2),
        1,
        "12 samples in place of 24",
    ),
    "as many, but twice": (lambda: stream(lambda: noisy(ALL[:: share()[1]])), 2, "not the same"),
    "shuffled apart": (lambda: stream(shuffled_before_it_is_split), 2, "not the same"),
    "an order that moves on": (new_order_each_time, 1, "every epoch has the same order"),
    "a copied generator": (own_generator, 2, "the same random numbers from dataset.rng"),
    "a generator that starts again": (own_generator, 1, "each epoch draws the same"),
    "one seed for all": (
        lambda: augmented(worker_init_fn=lambda _: np.random.seed(0)),
        2,
        "same random numbers from NumPy's",
    ),
    "worker_init_fn": (
        lambda: DataLoader(Holds(lambda s, i: i * s.scale, scale=1), worker_init_fn=scale_up),
        1,
        "not the same",
    ),
    "state that would be lost": (counting, 1, "not the same"),
    "state that would last": (lambda: counting(num_workers=1), 0, "not the same"),
    "persistent": (lambda: augmented(num_workers=1, persistent_workers=True), 0, "persistent"),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_data_is_recognised(name):
    make, workers = SAME[name]
    torch.manual_seed(0), random.seed(0), np.random.seed(0)  # as many scripts begin
    assert objection(make(), workers) == ""


@pytest.mark.parametrize("name", OTHER)
def test_other_data_is_named(name):
    make, workers, why = OTHER[name]
    assert why in objection(make(), workers)


def test_workers_that_would_share_a_position_in_a_file_are_refused(tmp_path):
    (tmp_path / "rows").write_bytes(bytes(24))
    with open(tmp_path / "rows", "rb", buffering=0) as file:
        data = Made(lambda i: (file.seek(i), file.read(1)))
        assert "share their position in" in objection(DataLoader(data, 4), 2)


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("draws", [False, True])
def test_the_advice_and_its_notes_where_more_workers_are_always_faster(split, draws, monkeypatch):
    monkeypatch.setattr(resources, "cores", lambda: 2)
    monkeypatch.setattr(Bench, "measure", lambda _, s, *__: Trial(0.01 / (1 + s.workers)))
    wrap = noisy if draws else iter
    result = tune(stream(lambda: wrap(mine(ALL) if split else ALL)), seconds=3600)
    notes = " ".join(result.notes)
    assert result.settings["num_workers"] == 1 + split
    assert ("changes this stream's order" in notes) == split
    assert ("`num_workers=2` is not advised" in notes) != split
    assert ("changes the random draws" in notes) == draws


def test_a_generator_without_a_seed_in_each_read_is_no_difference():
    assert objection(DataLoader(Made(lambda i: i + random.Random().random()), 4), 2) == ""
