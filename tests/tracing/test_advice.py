"""The advice follows from the measurements."""

import pytest

from loaderlab.lesson_links import LESSONS
from loaderlab.observing import Fetch, Source
from loaderlab.tracing.advice import advise
from loaderlab.tracing.hot_spots import HotSpot
from loaderlab.tracing.log import Totals
from loaderlab.tracing.payload import Payload

MiB = 2**20
SLOW_WAY = {"step": 1, "wait": 9, "fetch": 1, "handover": 8}


def advice(workers, cores=8, persistent=False, cuda=False, hot=(), seen=None, **given):
    """Of 100 batches whose building is all computing, unless ``given`` says otherwise."""
    usual = {
        "computing": given.get("fetch", 0) + given.get("collate", 0),
        "inner_wait": given.get("wait", 0),
        "source": Source(workers, persistent),
        "workers_seen": set(range(workers if seen is None else seen)),
    }
    totals = Totals(epochs=1, batches=100, taken=100, fetches=100, workers=workers, **usual | given)
    tips = advise(totals, list(hot), cores, cuda)
    assert all(tip.topic is None or tip.topic in LESSONS for tip in tips)
    return " ".join(tip.text for tip in tips)


@pytest.mark.parametrize(
    ("workers", "given", "expected"),
    [
        (2, {"step": 10, "wait": 0.1, "fetch": 5}, "keeps up"),
        (0, {"step": 4, "wait": 10, "fetch": 10}, "every batch. Try `num_workers=3`"),
        (2, {"step": 1, "wait": 9, "fetch": 20}, "keep up. Try `num_workers=8`"),
        (2, {"step": 1, "wait": 9, "fetch": 20, "cores": 2}, "from 2 cores"),
        (2, {"step": 1, "wait": 9, "fetch": 20, "cores": 2, "computing": 0.2}, "num_workers=18"),
        (2, {"step": 1, "wait": 9, "fetch": 20, "cores": 2, "computing": 10}, "num_workers=4`"),
        (32, {"step": 1, "wait": 9, "fetch": 320, "computing": 1}, "faster storage"),
        (
            8,
            {"step": 1, "wait": 9, "fetch": 80, "computing": 20, "queueing": 60, "cores": 2},
            "CPU",
        ),
        (4, {"step": 1, "wait": 9, "fetch": 10, "seen": 1}, "delivered nothing"),
        (0, {"step": 1, "wait": 9, "fetch": 1}, "sampling and pinning"),
        (2, {"step": 1, "wait": 9, "fetch": 1}, "sampling and pinning"),
        (2, {"step": 1, "wait": 9, "fetch": 1, "inner_wait": 1}, "outside the `DataLoader`"),
        (2, {"step": 9, "wait": 3, "fetch": 9}, "`prefetch_factor`"),
        (2, {"step": 0.01, "wait": 0.05, "fetch": 0.01}, "so cheap"),
        (2, {"step": 5, "startup": 5, "fetch": 1}, "`persistent_workers=True`"),
        (2, {"step": 5, "startup": 5, "fetch": 1, "persistent": True}, "start once"),
        (0, {"step": 0.01, "startup": 0.004}, "keeps up"),
        (0, {"wait": 5, "fetch": 5}, "the loader alone"),
        (2, {"step": 5, "fetch": 1, "cuda": True}, "synchronize"),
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


def test_advice_names_a_straggling_sample():
    slowest = Fetch((40, 41), 2, (20, 20.1, 25), (20, 25, 25), 5, 0, ())
    said = advice(2, step=5, wait=5, fetch=9, slowest=slowest, longest_fetch=5)
    assert "index 41" in said and "in_order=False" in said
