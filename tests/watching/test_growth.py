"""Memory that keeps growing: the rule on plain records, and the gauge in real loops."""

import functools
import re
import sys
import weakref
from itertools import islice

import numpy as np
import pytest
import torch
from diagnosis_cases import Made, loader
from records import counted
from torch.utils.data import Dataset, RandomSampler
from watched import alarms, fit, new_optimizer, watched

from loaderlab.findings.growth import Gauge, Growth, Reading, memory_keeps_growing
from loaderlab.recording.evidence import Evidence, Settings, Size

MiB = 2**20
GROWS = {("memory-keeps-growing", "risk")}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells private memory")


def levels(nbytes, epochs, size, workers=0, holder="dataset.seen", ended=True):
    """Of a process that fetches 1,600 samples in all."""
    readings = tuple(Reading((n - 1) * epochs // 1600, n, nbytes(n)) for n in range(400, 1601, 100))
    steps = [counted(epoch, 50, 1600 // epochs, ended) for epoch in range(max(epochs, workers))]
    evidence = Evidence(Settings(workers=workers), [Size(size), Growth(readings, holder), *steps])
    return [finding.level for finding in memory_keeps_growing(evidence)]


@pytest.mark.parametrize(
    ("nbytes", "options", "expected"),
    [
        (lambda n: n * MiB, {"epochs": 2, "size": 800}, ["risk"]),
        (lambda n: n * MiB, {"epochs": 1, "size": 10**6}, ["risk"]),
        (lambda n: n * MiB, {"epochs": 1, "size": None, "ended": False}, ["risk"]),
        (lambda n: n * MiB, {"epochs": 1, "size": 2000, "ended": False}, ["note"]),
        (lambda n: n * MiB, {"epochs": 1, "size": 1600, "workers": 2}, ["note"]),  # they restart
        (lambda n: n * MiB, {"epochs": 1, "size": 1600}, []),  # a cache, which is full now
        (lambda n: n * MiB, {"epochs": 2, "size": 800, "holder": ""}, []),  # the step may grow
        (lambda n: min(n, 800) * MiB, {"epochs": 2, "size": 800}, []),
        (lambda n: min(n, 1300) * MiB, {"epochs": 2, "size": 10**6}, []),  # a cache with a limit
        (lambda n: (n + min(n, 800)) * MiB, {"epochs": 2, "size": 800, "workers": 2}, []),
        (lambda n: (n > 1000) * 500 * MiB, {"epochs": 2, "size": 800}, []),
        (lambda n: n * 1000, {"epochs": 2, "size": 800}, []),
    ],
)
def test_the_rule(nbytes, options, expected):
    assert levels(nbytes, **options) == expected


def decode(index):
    return np.full(2**18, index, np.float32)  # 1 MiB


class Memo(Dataset):
    def __init__(self, size):
        self.size, self.seen = size, {}

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        if index not in self.seen:
            self.seen[index] = decode(index)
        return torch.tensor(self.seen[index][:8])


def drawn(dataset, workers=0, **options):
    sampler = RandomSampler(dataset, num_samples=min(len(dataset), 160))
    return loader(dataset, workers, sampler=sampler, **options)


@pytest.fixture(autouse=True)
def memory_is_counted(monkeypatch):
    """The process's own figure depends on the holes that earlier tests have left in its heap."""
    made, real = [], decode
    monkeypatch.setitem(globals(), "decode", lambda i: made.append(weakref.ref(a := real(i))) or a)
    monkeypatch.setattr(Gauge, "_private_bytes", lambda _: MiB * sum(r() is not None for r in made))


@on_linux
@pytest.mark.parametrize(
    "options", [{}, {"workers": 2}, {"workers": 1, "persistent_workers": True}]
)
def test_a_memo_without_a_limit(options):
    [finding] = watched(fit, drawn(Memo(100_000), **options)).report.findings
    assert (finding.code, finding.level) == ("memory-keeps-growing", "risk")
    assert finding.where == "dataset.seen" and re.search(
        "by 1(,0.. K| M)iB for each", finding.evidence
    )


@on_linux
@pytest.mark.parametrize(
    ("limit", "expected"), [(None, GROWS), (100, set()), (1000, set()), (10**5, GROWS)]
)
def test_a_cache_of_functools(limit, expected):
    read = functools.lru_cache(limit)(decode)
    assert alarms(watched(fit, drawn(Made(lambda i: read(i)[:8].copy(), 10**5)))) == expected


@on_linux
def test_a_leak_that_no_attribute_leads_to(monkeypatch):
    monkeypatch.setattr(np, "leak", [], raising=False)
    data = Made(lambda i: np.leak.append(decode(i)) or i, 160)
    assert alarms(watched(fit, drawn(data))) == GROWS


@on_linux
def test_a_cache_that_fills_in_the_first_epoch():
    assert watched(fit, drawn(Memo(160))).report.findings == ()


@on_linux
@pytest.mark.parametrize("read", [int, lambda i, log=[]: log.append(f"{i}.jpg") or i])
def test_a_step_that_keeps_things_is_not_the_loaders_doing(read):
    def train(data):
        kept, optimizer = [], new_optimizer()
        for _ in (batch for _ in range(2) for batch in islice(data, 40)):
            kept += map(decode, range(3))
            optimizer.step()

    assert watched(train, drawn(Made(read, 160))).report.findings == ()
