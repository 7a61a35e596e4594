"""Hot spots get the name and the line that the user would look for.

How near the shares are to the truth depends on the machine, so benchmarks/ measures that.
"""

import gzip
import inspect
import json
import sys
import time

import planted
import psutil
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset, Subset
from toy_datasets import forked

from loaderlab import trace

pytestmark = pytest.mark.skipif(
    not getattr(sys, "_is_gil_enabled", lambda: True)(), reason="hot spots need the GIL"
)


def pause(seconds):
    time.sleep(seconds)


class Base:
    def __call__(self, sample):
        return self.apply(sample)


class Blur(Base):
    def apply(self, sample):
        pause(0.03)
        return sample


class Crop(torch.nn.Module):
    def forward(self, sample):
        pause(0.01)
        return sample


def decode(sample):
    pause(0.03)
    return sample


def resize(sample):
    [pause(0.01) for _ in range(1)]
    return sample


class Compose:
    def __init__(self, *steps):
        self.steps = steps

    def __call__(self, sample):
        for step in self.steps:
            sample = step(sample)
        return sample


class Both:
    def __call__(self, sample):
        return resize(decode(sample))


class Photos:
    def __init__(self, transform=None):
        self.transform = transform

    def __len__(self):
        return 8

    def __getitem__(self, index):
        return self.transform(index)


class Helpers(Photos):
    def __getitem__(self, index):
        return self.load(index)

    def load(self, index):
        return resize(decode(index))


class Inline(Photos):
    def __getitem__(self, index):
        time.sleep(0.01)
        time.sleep(0.03)  # the slow line
        return index


class Stream(IterableDataset):
    def __iter__(self):
        return (resize(decode(index)) for index in range(8))


def hot(dataset, workers=0, **options):
    traced = trace(DataLoader(dataset, 2, **forked(workers), **options))
    list(traced)
    return traced.summary()


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    ("dataset", "names"),
    [
        (Photos(Compose(Crop(), Blur())), ["Blur", "Crop"]),
        (Subset(Photos(Compose(resize, Compose(decode))), range(8)), ["decode", "resize"]),
        (Photos(lambda sample: resize(decode(sample))), ["decode", "resize"]),
        (Photos(Both()), ["Both: decode", "Both: resize"]),
        (Helpers(), ["decode", "resize"]),
        (Stream(), ["decode", "resize"]),
    ],
)
def test_the_transform_or_function_is_named_and_not_its_helper(dataset, names, workers):
    spots = hot(dataset, workers).as_dict()["hot"]
    assert [spot["name"] for spot in spots[:2]] == names
    assert spots[0]["where"] == f"{__file__}:{pause.__code__.co_firstlineno + 1}"
    assert sum(spot["share"] for spot in spots) == pytest.approx(1)


def test_the_slow_line_of_a_dataset_is_shown():
    summary, first = hot(Inline()), inspect.getsourcelines(Inline)[1]
    spots = [(spot["name"], spot["where"]) for spot in summary.as_dict()["hot"][:2]]
    assert spots == [("Inline.__getitem__", f"{__file__}:{first + line}") for line in (3, 2)]
    assert f"test_hot_spots.py:{first + 3}  time.sleep(0.03)  # the slow line" in summary.text
    assert "samples a second" in summary.text
    json.dumps(summary.as_dict(), allow_nan=False)


def test_a_librarys_function_that_was_handed_in_is_named_with_the_line_that_calls_it():
    [spot, *_] = hot(Photos(psutil.cpu_percent), sampler=[0.03] * 8).as_dict()["hot"]  # it sleeps
    line = Photos.__getitem__.__code__.co_firstlineno + 1
    assert (spot["name"], spot["where"]) == ("cpu_percent", f"{__file__}:{line}")
    assert "psutil" in spot["library"]


def test_a_slow_collate_fn_is_named():
    assert hot(range(16), collate_fn=decode).as_dict()["hot"][0]["name"] == "decode"


def test_with_no_code_of_the_users_inside_the_nearest_line_is_the_loops():
    [spot, *_] = hot([bytes(2**22)] * 8, collate_fn=len_of_gzip).as_dict()["hot"]
    assert (spot["name"], spot["library"]) == ("len_of_gzip", None)
    traced = trace(DataLoader([bytes(2**22)] * 8, batch_size=None, collate_fn=gzip.compress))
    line = list(traced) and inspect.currentframe().f_lineno
    [spot, *_] = traced.summary().as_dict()["hot"]
    assert (spot["name"], spot["where"]) == ("compress", f"{__file__}:{line}")
    assert "gzip.py" in spot["library"]


def len_of_gzip(samples):
    return len(gzip.compress(samples[0]))


@pytest.mark.parametrize("work", [planted.in_python, planted.in_c_with_the_gil])
def test_work_that_keeps_the_gil_is_not_overlooked_beside_a_sleep(work):
    dataset = planted.Planted(60, {work: 4, planted.asleep: 0.3})
    assert hot(dataset, collate_fn=planted.add_up).as_dict()["hot"][0]["name"] == work.__name__


@pytest.mark.parametrize("workers", [0, 2])
def test_computing_is_told_from_waiting(workers):
    waits = hot(planted.Costly(8, wait=0.03), workers).as_dict()["loader_seconds"]
    works = hot(planted.Costly(8, work=20), workers).as_dict()["loader_seconds"]
    assert waits["waiting"] > 3 * waits["computing"]
    assert works["computing"] > works["waiting"] or sys.platform != "linux"


def test_too_short_a_run_names_nothing():
    facts = hot(range(2)).as_dict()
    assert facts["hot"] == [] or facts["loader_seconds"]["collate"] > 0.01
    assert facts["hot"] or "too few or too short" in facts["not_seen"][0]
