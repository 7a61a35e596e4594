"""Hot spots get the name and the line that the user would look for.

The clock is the test's. How near real shares are to the truth is measured in benchmarks/.
"""

import gzip
import inspect
import json
import sys
import threading
import time
import zlib

import planted
import psutil
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, IterableDataset, Subset
from toy_datasets import forked

from loaderlab import trace
from loaderlab.observing import hooks, profiler
from loaderlab.tracing.summary import MIN_LOOKS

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
def test_the_transform_or_function_is_named_and_not_its_helper(dataset, names, workers, clock):
    spots = hot(dataset, workers).as_dict()["hot"]
    assert [spot["name"] for spot in spots[:2]] == names
    assert spots[0]["where"] == f"{__file__}:{pause.__code__.co_firstlineno + 1}"
    assert [spot["share"] for spot in spots] == pytest.approx([0.75, 0.25])


def test_the_slow_line_of_a_dataset_is_shown(clock):
    summary, first = hot(Inline()), inspect.getsourcelines(Inline)[1]
    spots = [(spot["name"], spot["where"]) for spot in summary.as_dict()["hot"][:2]]
    assert spots == [("Inline.__getitem__", f"{__file__}:{first + line}") for line in (3, 2)]
    assert f"test_hot_spots.py:{first + 3}  time.sleep(0.03)  # the slow line" in summary.text
    assert "samples a second" in summary.text
    json.dumps(summary.as_dict(), allow_nan=False)


def test_a_librarys_function_that_was_handed_in_is_named_with_the_line_that_calls_it(clock):
    [spot, *_] = hot(Photos(psutil.cpu_percent), sampler=[0.03] * 8).as_dict()["hot"]  # it sleeps
    line = Photos.__getitem__.__code__.co_firstlineno + 1
    assert (spot["name"], spot["where"]) == ("cpu_percent", f"{__file__}:{line}")
    assert "psutil" in spot["library"]


def test_the_formatter_of_datasets_does_not_hide_the_decoding(clock, monkeypatch):
    import datasets

    table = datasets.Dataset.from_dict({"image": [Image.new("L", (2, 2))] * 8})
    monkeypatch.setattr(Image, "open", clock.slow(Image.open, 0.01))
    assert hot(table.with_format("torch")).as_dict()["hot"][0]["name"] == "Image.decode_example"


def test_a_slow_collate_fn_is_named(clock):
    assert hot(range(16), collate_fn=decode).as_dict()["hot"][0]["name"] == "decode"


def test_with_no_code_of_the_users_inside_the_nearest_line_is_the_loops(clock, monkeypatch):
    monkeypatch.setattr(zlib, "compress", clock.slow(zlib.compress, 0.01))
    [spot, *_] = hot([b"a"] * 8, collate_fn=len_of_gzip).as_dict()["hot"]
    assert (spot["name"], spot["library"]) == ("len_of_gzip", None)
    traced = trace(DataLoader([b"a"] * 8, batch_size=None, collate_fn=gzip.compress))
    line = list(traced) and inspect.currentframe().f_lineno
    [spot, *_] = traced.summary().as_dict()["hot"]
    assert (spot["name"], spot["where"]) == ("compress", f"{__file__}:{line}")
    assert "gzip.py" in spot["library"]


def len_of_gzip(samples):
    return len(gzip.compress(samples[0]))


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("work", [planted.in_python, planted.in_c_with_the_gil, planted.asleep])
def test_the_real_thread_sees_work_that_keeps_the_gil_and_a_sleep(work, workers):
    def until_it_is_seen(index):
        assert sys.getswitchinterval() < 2 * profiler.SWITCH_INTERVAL
        _, looks, _ = hooks._profiler._fetches[threading.get_ident()]
        while index == 0 and sum(map(is_inside, looks.copy())) < MIN_LOOKS:
            assert hooks._profiler._thread._running.locked()
            work(4)
        return index

    def is_inside(look):
        return bool(look[1] and look[0]) and look[0][0][0].code is work.__code__

    traced = trace(DataLoader(Photos(until_it_is_seen), 2, **forked(workers)))
    list(traced)
    assert work.__name__ in {place.names[-1] for place in traced._trace_log.totals.places}
    assert traced.summary().as_dict()["hot"]


@pytest.mark.parametrize("workers", [0, 2])
def test_computing_is_told_from_waiting(workers, clock):
    def both(index):
        return clock.work(0.01) or clock.sleep(0.03) or index

    seconds = hot(Photos(both), workers).as_dict()["loader_seconds"]
    assert (seconds["computing"], seconds["waiting"]) == pytest.approx((0.08, 0.24), abs=0.001)


def test_the_real_clock_counts_a_fetchs_own_computing():
    def compute(index):
        until = time.thread_time() + 0.002
        while time.thread_time() < until:
            pass
        return index

    assert hot(Photos(compute)).as_dict()["loader_seconds"]["computing"] > 0.008


def test_too_short_a_run_names_nothing(clock):
    facts = hot(range(2)).as_dict()
    assert facts["hot"] == [] and "too few or too short" in facts["not_seen"][0]
