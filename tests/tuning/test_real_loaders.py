"""``tune`` on real loaders: what it leaves alone, what it says, and how it fails."""

import multiprocessing
import pickle
import random
import time

import numpy as np
import pytest
import torch
from planted import Costly
from torch.utils.data import DataLoader, IterableDataset, get_worker_info
from toy_datasets import FailsAtFive, Noisy
from wrappers import Doubling, NeverStops, OneAhead

from loaderlab import trace, tune


@pytest.fixture(autouse=True)
def fork_by_default():
    """With another start method, these tests would take minutes."""
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("needs fork")
    before = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method("fork", force=True)
    yield
    multiprocessing.set_start_method(before, force=True)


def test_under_spawn():
    result = tune(DataLoader([1], num_workers=1, multiprocessing_context="spawn"), seconds=120)
    assert {trial["settings"]["num_workers"] for trial in result.trials} == {0, 1}


class Remembers(Costly):
    def __init__(self):
        super().__init__(32, wait=0.001)
        self.rng, self.read, self.table = np.random.default_rng(0), [], torch.zeros(32)

    def __getitem__(self, index):
        self.read.append(super().__getitem__(index))
        self.table[index] += 1
        return self.rng.random()


def generators():
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()))


@pytest.mark.parametrize("own_generator", [False, True])
def test_nothing_of_the_callers_changes(own_generator):
    def make():
        torch.manual_seed(0)
        generator = torch.Generator().manual_seed(1) if own_generator else None
        return DataLoader(Remembers(), 4, shuffle=True, generator=generator)

    def step(batch):
        sizes.add(len(batch))
        torch.rand(()), random.random(), np.random.random()

    expected, sizes = torch.cat(list(make())), set()
    loader, others = make(), multiprocessing.active_children()
    before = generators(), dict(vars(loader))
    tune(loader, step=step, seconds=3)
    assert (generators(), vars(loader)) == before and sizes == {4}
    assert loader.dataset.read == [] and not loader.dataset.table.any()
    assert set(multiprocessing.active_children()) <= set(others)
    assert torch.equal(torch.cat(list(loader)), expected)


def test_the_callers_persistent_workers_go_on():
    def make():
        torch.manual_seed(0)
        loader = DataLoader(Noisy(8), 4, num_workers=1, persistent_workers=True)
        list(loader)
        return loader

    expected, loader = repr(list(make())), make()
    tune(trace(loader), seconds=2)
    assert repr(list(loader)) == expected


class Lines(IterableDataset):
    def __init__(self, file):
        self.file = file

    def __iter__(self):
        return iter(self.file)


def test_an_open_file_keeps_its_position(tmp_path):
    (tmp_path / "lines").write_bytes(b"a\nb\nc\n")
    with open(tmp_path / "lines", encoding="utf-8") as file:
        loader = DataLoader(Lines(file), None)
        tune(loader, seconds=2)
        assert list(loader) == ["a\n", "b\n", "c\n"]


class SlowStream(IterableDataset):
    def __init__(self, split, noisy=False):
        self.split, self.noisy = split, noisy

    def __iter__(self):
        info = self.split and get_worker_info()
        for number in range(16)[info.id :: info.num_workers] if info else range(16):
            time.sleep(0.01)
            yield number + (random.random() if self.noisy else 0)


@pytest.mark.parametrize("noisy", [False, True])
def test_it_says_what_more_workers_will_change(noisy):
    result = tune(DataLoader(SlowStream(True, noisy)), step=0.004, seconds=6)
    notes = " ".join(result.notes)
    assert result.settings["num_workers"] > 1 and "changes this stream's order" in notes
    assert ("changes the random draws" in notes) == noisy


@pytest.mark.parametrize("noisy", [False, True])
def test_a_stream_that_is_not_split_gets_no_second_worker(noisy):
    result = tune(DataLoader(SlowStream(False, noisy)), seconds=15)
    assert result.settings["num_workers"] <= 1
    assert "`num_workers=2` gave no result" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("make", "first", "left_out"),
    [
        (lambda: Doubling([1] * 8, 2), "tensor([2, 2])", False),
        (lambda: OneAhead(DataLoader([1] * 8, 2)), "{'x': tensor([1, 1])}", False),
        (lambda: NeverStops([1] * 8, 2, num_workers=1), "tensor([1, 1])", True),
    ],
)
def test_subclasses_and_wrappers(make, first, left_out):
    seen = set()
    result = tune(make(), step=lambda batch: seen.add(repr(batch)), seconds=2)
    assert seen == {first} and ("without the code of" in " ".join(result.notes)) == left_out


def test_it_shows_its_progress_and_a_picture(capsys):
    result = tune(DataLoader(range(8)), seconds=2)
    assert "Trying num_workers=1" in capsys.readouterr().err
    assert "chosen" in result._repr_mimebundle_()["text/html"]
    assert all(trial["memory"] > 2**20 for trial in result.trials[1:]) and result.trials[1:]


def test_the_steps_own_error_passes_through_and_the_workers_stop():
    others = multiprocessing.active_children()
    with pytest.raises(ZeroDivisionError):
        tune(DataLoader(range(8)), step=lambda batch: 1 / 0, seconds=3)
    assert set(multiprocessing.active_children()) <= set(others)


@pytest.mark.parametrize(
    ("loader", "options", "error", "message"),
    [
        (DataLoader(FailsAtFive(8), 8), {}, RuntimeError, "five is broken"),
        (DataLoader([]), {}, RuntimeError, "no batch"),
        (DataLoader(Costly(8, wait=60)), {"seconds": 0.5}, RuntimeError, "time ran out"),
        ([1, 2], {}, TypeError, "needs a DataLoader, or a wrapper round one; got list"),
        ([DataLoader([1]), DataLoader([2])], {}, TypeError, "holds 2 DataLoaders"),
        (DataLoader([1], sampler=(i for i in [0])), {}, TypeError, "sampler cannot be copied"),
        (DataLoader([1]), {"step": -1}, ValueError, "step must be"),
        (DataLoader([1]), {"step": "1 s"}, ValueError, "step must be"),
        (DataLoader([1]), {"seconds": float("nan")}, ValueError, "seconds must be"),
    ],
)
def test_bad_input_is_named(loader, options, error, message):
    with pytest.raises(error, match=message):
        tune(loader, **options)
