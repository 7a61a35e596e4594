"""The advice follows from the measurements."""

import time

import pytest
import torch
from diagnosis_cases import Made
from lesson_files import LESSONS
from torch.utils.data import DataLoader

from loaderlab import resources, trace
from loaderlab.observing import Fetch, Source
from loaderlab.tracing import recorder
from loaderlab.tracing.advice import advise
from loaderlab.tracing.hot_spots import HotSpot
from loaderlab.tracing.log import Totals
from loaderlab.tracing.payload import Payload

MiB = 2**20
SLOW_WAY = {"step": 1, "wait": 9, "fetch": 1, "handover": 8}
RESTARTS = {"epochs": 2, "startup": 5, "first_start": 2.5}
STREAMED = Fetch(None, 2, None, (0, 0.1, 0.1), 0.1, 0, ())
ON_TWO_THREADS = {"step": 5, "wait": 5, "fetch": 5, "own_cpu": 10, "other_cpu": 9}
ON_TWO_THREADS |= {"threads": 2, "cores": 2}
WARMS_UP = {"first_epoch": (4.8, 50), "longest_fetch": 0.1}


def advice(workers, cores=8, persistent=False, hot=(), seen=None, **given):
    """Of 100 batches whose building is all computing, unless ``given`` says otherwise."""
    work = given.get("fetch", 0) + given.get("collate", 0)
    usual = dict.fromkeys(("batches", "taken", "fetches", "steady_fetches"), 100) | {
        "epochs": 1,
        "computing": work,
        "steady_work": work,
        "inner_wait": given.get("wait", 0),
        "source": Source(workers, persistent),
        "workers_seen": set(range(workers if seen is None else seen)),
    }
    tips = advise(Totals(workers=workers, **usual | given), list(hot), cores)
    assert {tip.lesson for tip in tips} <= {None, *(lesson.stem for lesson in LESSONS)}
    return " ".join(tip.text for tip in tips)


@pytest.mark.parametrize(
    ("workers", "given", "expected"),
    [
        (2, {"step": 10, "wait": 0.1, "fetch": 5}, "keeps up"),
        (0, {"step": 4, "wait": 10, "fetch": 10}, "every batch. Try `num_workers=3`"),
        (2, {"step": 1, "wait": 9, "fetch": 20}, "keep up. Try `num_workers=8`"),
        (0, {"step": 0.2, "wait": 0.3, "fetch": 0.3, "epochs": 20}, "than it needs to start"),
        (
            0,
            {"step": 0.5, "wait": 0.8, "fetch": 0.8, "cores": 2, "payload": Payload(20 * MiB)},
            "a batch of 20 MiB costs more than a worker saves",
        ),
        (2, {"step": 1, "wait": 9, "fetch": 20, "cores": 2}, "from 2 cores"),
        (0, ON_TWO_THREADS, "on 2 threads, and leaves no core free"),
        (0, {**ON_TWO_THREADS, "cores": 4}, "Try `num_workers=1`."),
        (0, {**ON_TWO_THREADS, "other_cpu": 0.1}, "Try `num_workers=1`."),
        (0, {**ON_TWO_THREADS, "own_cpu": 5.1}, "Try `num_workers=1`."),  # threads that only spin
        (0, {**ON_TWO_THREADS, "computing": 0.1, "own_cpu": 5.1}, "Try `num_workers=1`."),
        (0, {**ON_TWO_THREADS, "step": 1}, "`num_workers=2` with `torch.set_num_threads(1)`"),
        (2, {"step": 5, "fetch": 1, "slowest": STREAMED, **RESTARTS}, "the stream's `__iter__`"),
        (2, {"step": 1, "wait": 9, "fetch": 20, "cores": 2, "computing": 0.2}, "num_workers=18"),
        (2, {"step": 1, "wait": 9, "fetch": 20, "cores": 2, "computing": 10}, "num_workers=4`"),
        (32, {"step": 1, "wait": 9, "fetch": 320, "computing": 1}, "faster storage"),
        (
            8,
            {"step": 1, "wait": 9, "fetch": 80, "computing": 20, "queueing": 60, "cores": 2},
            "CPU",
        ),
        (4, {"step": 1, "wait": 9, "fetch": 10, "seen": 1}, "would deliver nothing"),
        (0, {"step": 1, "wait": 9, "fetch": 1}, "sampling and pinning"),
        (2, {"step": 1, "wait": 9, "fetch": 1}, "sampling and pinning"),
        (2, {"step": 1, "wait": 9, "fetch": 1, "inner_wait": 1}, "outside the `DataLoader`"),
        (2, {"step": 9, "wait": 3, "fetch": 9}, "`prefetch_factor`"),
        (2, {"step": 0.01, "wait": 0.05, "fetch": 0.01}, "so cheap"),
        (0, {"step": 0.01, "wait": 0.05, "fetch": 0.05}, "many small calls. Try larger"),
        (2, {"step": 5, "fetch": 1, **RESTARTS}, "takes 2.49 s. With `persistent_workers=True`"),
        (2, {"step": 5, "fetch": 1, "persistent": True, **RESTARTS}, "Look at `__iter__`"),
        (0, {"step": 1, "wait": 90, "fetch": 90, "computing": 54, "cores": 2}, "num_workers=2`"),
        (0, {"step": 1, "wait": 90, "fetch": 90, "computing": 1, "epochs": 25}, "num_workers=4`"),
        (0, {"step": 1, "wait": 9, "fetch": 9, "slowest": STREAMED}, "its own part of the stream"),
        (0, {"step": 0.01, "startup": 0.004}, "keeps up"),
        (0, {"step": 0.1, "wait": 2.4, "fetch": 2.4, "computing": 0, "epochs": 6}, "workers=4`"),
        (2, {"step": 1, "fetch": 1, "epochs": 100, "startup": 5}, "keep one iterator"),
        (0, {"step": 5, "wait": 5, "fetch": 5, **WARMS_UP}, "as when a cache fills"),
        (0, {"wait": 5, "fetch": 5}, "the loader alone"),
        (2, {"step": 5, "wait": 5, "fetch": 20, "steady_timed": 4, "steady_idle": 0.1}, "keeps up"),
        (0, {"step": 301, "longest_step": 300, "wait": 9, "fetch": 9}, "Try `num_workers"),
        (0, {"step": 1, "wait": 9, "fetch": 9, "hot": [HotSpot("Blur", 0.8, [], None)]}, "`Blur`"),
    ],
)
def test_advice_fits_the_bottleneck(workers, given, expected):
    assert expected in advice(workers, **given)


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        (Payload(8 * MiB, 8 * MiB, 2, 0), "`uint8`"),
        (Payload(8 * MiB, 0, 2, 0), "holds 8 MiB. Send only"),
        (Payload(4096, 4096, 2, 0), "It is small"),
        (Payload(4096, 0, 64, 0), "64 tensors"),
        (Payload(4096, 0, 1, 1999), "Python objects"),
    ],
)
def test_advice_on_a_slow_handover_fits_the_batch(payload, expected):
    said = advice(2, payload=payload, **SLOW_WAY)
    assert expected in said and ("uint8" in said) == (expected == "`uint8`")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (SLOW_WAY, True),
        (SLOW_WAY | {"fetch": 6}, False),
        (SLOW_WAY | {"handover": 0}, False),  # the wait is the sampler's
        ({"step": 0.2, "fetch": 0.05, "epochs": 4, "startup": 0.8, "first_start": 0.2}, True),
        ({"step": 5, "fetch": 1, **RESTARTS}, False),  # more than a worker's start can explain
    ],
)
def test_workers_that_cost_more_than_their_work_go_first(given, expected):
    assert advice(2, **given).startswith("The workers cost more than they save") == expected


def test_advice_names_a_straggling_sample():
    slowest = Fetch((40, 41), 2, (20, 20.1, 25), (20, 25, 25), 5, 0, ())
    said = advice(2, step=5, wait=5, fetch=9, slowest=slowest, longest_fetch=5)
    assert "index 41" in said and "in_order=False" in said


KEEPS_UP = "Once an epoch is under way, the loader keeps up."


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"step": 10, "wait": 0.1, "idle": 0.1}, KEEPS_UP),
        ({"step": 5, "startup": 5}, KEEPS_UP),
        ({"step": 5, "wait": 5, "first_wait": 5, "first_start": 5, "epochs": 2}, KEEPS_UP),
        ({"step": 1, "wait": 9, "batches": 5}, "These are too few batches to judge the speed."),
        (
            {"step": 1, "wait": 9, "first_batches": 98},
            "The epochs are too short to judge: most batches are a worker's first.",
        ),
    ],
    ids=["no wait", "one start", "warm-up", "a handful", "a handful after warm-up"],
)
def test_no_change_is_advised(given, expected):
    assert advice(2, fetch=1, **given) == expected


def test_new_workers_that_warm_up_in_each_epoch_should_persist():
    given = {"wait": 1.6, "first_wait": 1.6, "first_start": 0.8, "steady_work": 0.01, "fetch": 3.2}
    assert "takes 800 ms. With `persistent_workers=True`" in advice(2, epochs=2, step=2.4, **given)


def traced_advice(seconds_of, step):
    traced = trace(DataLoader(Made(lambda i: time.sleep(seconds_of(i)) or i, 40)))
    for _ in traced:
        time.sleep(step)
    return " ".join(traced.summary().as_dict()["advice"])


def test_the_first_read_is_blamed_on_no_index(clock):
    assert traced_advice(lambda i: 0.001 if i else 2, step=0.05) == KEEPS_UP


def test_a_few_slow_batches_are_no_reason_for_workers(clock):
    said = traced_advice(lambda i: {9: 0.5, 20: 0.6, 31: 0.5}.get(i, 0.002), step=0.005)
    assert "index 20" in said and "num_workers" not in said


@pytest.mark.parametrize("computes", [False, True])
def test_a_step_counts_as_threaded_only_if_the_loop_computes_in_it(computes, clock, monkeypatch):
    began = clock.now
    monkeypatch.setattr(recorder, "thread_time", lambda: clock.computed)
    monkeypatch.setattr(recorder, "process_time", lambda: clock.computed + clock.now - began)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(resources, "cores", lambda: 2)
    traced = trace(DataLoader(Made(lambda i: clock.work(0.01) or i, 80), 4))
    passes = [iter(traced)]  # an epoch that has ended counts no further, even if it is kept
    for epoch in range(2):
        for _ in passes[epoch]:
            (clock.work if computes else clock.sleep)(0.01)
        passes.append(iter(traced))
    tip = traced.summary().as_dict()["advice"][0]
    assert "num_workers=2" in tip and ("set_num_threads(1)" in tip) == computes
