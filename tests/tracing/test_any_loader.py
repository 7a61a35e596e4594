"""Subclasses, wrappers and other iterables, and what a framework may do with a traced loader."""

import copy
import inspect
import json
import multiprocessing
import pickle
import time
from collections.abc import Iterator, Sized

import pytest
import torch
from IPython.core.interactiveshell import InteractiveShell
from planted import Costly
from torch.utils.data import DataLoader, SequentialSampler
from torch.utils.data.datapipes.iter import IterableWrapper
from traitlets.config import Config
from wrappers import Doubling, Halves, InAThread, NeverStops, OneAhead, Regrouped

from loaderlab import diagnose, trace

BATCHES = [tuple(range(start, start + 4)) for start in range(0, 48, 4)]


def plain(workers, **options):
    return DataLoader(range(48), 4, num_workers=workers, **options)


def events(traced, tmp_path):
    traced.save(tmp_path / "trace.json")
    found = json.loads((tmp_path / "trace.json").read_bytes())["traceEvents"]
    slices = [
        (e["tid"], round(e["ts"] * 1000), round((e["ts"] + e["dur"]) * 1000))
        for e in found
        if e["ph"] == "X"
    ]
    assert all(start <= end for _, start, end in slices)
    assert not [1 for a in slices for b in slices if a[0] == b[0] and a[1] < b[1] < a[2] < b[2]]
    return found


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    "make",
    [
        lambda workers: Doubling(range(48), 4, num_workers=workers),
        lambda workers: OneAhead(plain(workers)),
        lambda workers: InAThread(plain(workers)),
        lambda workers: (
            enumerate(plain(workers)) if not workers else (b for b in OneAhead(plain(2)))
        ),
    ],
)
def test_batches_are_matched_with_their_fetches(make, workers, tmp_path):
    traced = trace(make(workers))
    assert repr(list(traced)) == repr(list(make(workers)))
    assert [record.indices for record in traced.batches] == BATCHES
    assert [record.worker for record in traced.batches] == ([0, 1] * 6 if workers else [None] * 12)
    facts = traced.summary().as_dict()
    assert (facts["batches"], facts["workers"]) == (12, workers)
    assert sum(event["name"] == "fetch" for event in events(traced, tmp_path)) == 12


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_workers_that_were_running_already_are_seen_from_their_next_order(method):
    traced = trace(NeverStops(range(48), 4, num_workers=1, multiprocessing_context=method))
    assert [tuple(batch.tolist()) for _ in range(2) for batch in traced] == BATCHES * 2
    assert [record.indices for record in traced.batches] == [None] * 2 + BATCHES[2:] + BATCHES
    assert "The building of 2 batches was not seen" in str(traced.summary())


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    ("wrap", "served"),
    [
        (lambda inner: Regrouped(inner, 4), 12),
        (lambda inner: Regrouped(inner, 16), 3),
        (Halves, 24),
    ],
)
def test_regrouped_batches_get_no_false_indices(wrap, served, workers, tmp_path):
    traced = trace(wrap(plain(workers)))
    assert len(list(traced)) == served
    assert [record.indices for record in traced.batches] == [None] * served
    assert traced.summary().as_dict()["workers"] == workers
    fetches = [event for event in events(traced, tmp_path) if event["name"] == "fetch"]
    assert [tuple(event["args"]["indices"]) for event in fetches] == BATCHES
    assert ("worker 1" if workers else "wrapper") in str(traced.timeline())


@pytest.mark.parametrize(("side_by_side", "workers"), [(True, 3), (False, 2)])
def test_loaders_side_by_side_share_no_worker(side_by_side, workers, tmp_path):
    def batches(first, second):
        yield from zip(first, second, strict=True) if side_by_side else (*first, *second)

    traced = trace(batches(plain(2), plain(1)))
    list(traced)
    assert traced.summary().as_dict()["workers"] == workers
    assert sum(event["name"] == "fetch" for event in events(traced, tmp_path)) == 24


def test_a_datapipe_is_sharded_as_usual():
    traced = trace(DataLoader(IterableWrapper(range(6)).sharding_filter(), num_workers=2))
    assert [int(batch) for batch in traced] == list(range(6))
    assert [record.worker for record in traced.batches] == [0, 1] * 3


@pytest.mark.parametrize("make", [lambda: [1, 2], lambda: iter((1, 2)), lambda: {1: 0, 2: 0}])
def test_any_other_iterable_gets_waits_and_steps(make):
    traced = trace(make())
    assert isinstance(traced, Sized) == isinstance(make(), Sized)
    assert isinstance(traced, Iterator) == isinstance(make(), Iterator)
    assert list(traced) == [1, 2]
    facts = traced.summary().as_dict()
    assert (facts["batches"], facts["workers"], facts["hot"]) == (2, 0, [])
    assert "Only the loop's waits and steps" in facts["not_seen"][0]


def test_a_traced_iterator_is_an_iterator():
    traced = trace(iter(plain(0)))
    assert [next(traced).tolist()[0] for _ in range(2)] == [0, 4]
    assert [record.indices for record in traced.batches] == BATCHES[:2]


def test_a_framework_sees_the_loader_itself():
    loader = Doubling(range(6), 2)
    traced = trace(loader)
    assert isinstance(traced, Doubling) and issubclass(type(traced), DataLoader)
    assert traced.__class__ is Doubling and vars(traced) is vars(loader)
    assert inspect.signature(traced.__init__) == inspect.signature(loader.__init__)
    assert inspect.signature(type(traced).__init__) == inspect.signature(Doubling.__init__)
    assert not hasattr(traced, "state_dict") and not callable(traced)
    object.__setattr__(traced, "batch_sampler", [[5]])
    assert [batch.tolist() for batch in traced] == [[10]]
    with pytest.raises(ValueError, match="should not be set"):
        traced.batch_size = 3
    assert diagnose(trace(plain(0))).samples_read == 48


@pytest.mark.parametrize(
    "rebuild",
    [
        lambda old: type(old)(old.dataset, old.batch_size, sampler=SequentialSampler(old.dataset)),
        copy.copy,
        copy.deepcopy,
    ],
)
def test_a_rebuilt_loader_is_followed(rebuild):
    traced = trace(plain(0))
    rebuilt = rebuild(traced)
    assert rebuilt.loader is not traced.loader and len(list(rebuilt)) == 12
    assert [record.indices for record in traced.batches] == BATCHES


def test_it_can_be_sent_to_another_process_with_its_records():
    traced = trace(plain(0))
    held = iter(traced)
    next(held), next(held)
    sent = pickle.loads(pickle.dumps(traced))
    list(sent)
    assert [record.indices for record in sent.batches] == BATCHES[:1] + BATCHES


def test_a_pass_that_serves_nothing_is_no_epoch():
    traced = trace(plain(0))
    iter(traced), list(traced), iter(traced), list(traced)
    assert {record.epoch for record in traced.batches} == {0, 1}
    assert traced.summary().as_dict()["epochs"] == 2


STARVED = "for _ in traced: time.sleep(0.001)"


@pytest.mark.parametrize(
    "cells",
    [
        ["it = iter(traced); next(it)", STARVED],
        ["it = iter(traced); next(it)", "del it", STARVED],
        ["it = iter(traced); next(it)", "it = iter(traced); next(it)", STARVED],
        ["it = iter(traced); next(it)", "for _ in it: time.sleep(0.001)"],
        ["it = (b for b in traced); next(it)", "it.close()", STARVED],
        ["it = iter(traced)\nfor _ in it: break", "del it", STARVED],
    ],
)
def test_an_idle_iterator_is_no_training_step(cells, clock):
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    traced = shell.user_ns["traced"] = trace(DataLoader(Costly(8, wait=0.01)))
    try:
        for number, cell in enumerate(cells):
            shell.run_cell(f"import time\n{cell};", store_history=True).raise_error()
            time.sleep(0 if number else 0.5)
        summary = traced.summary()
    finally:
        shell.user_ns.pop("it", None)
        InteractiveShell.clear_instance()
    assert summary.as_dict()["seconds"]["step"] < 0.5
    assert max(record.step.seconds for record in traced.batches) < 0.5
    assert "keeps up" not in str(summary)


def test_a_batch_that_is_not_a_plain_tensor_does_no_harm():
    odd = [torch.eye(2).to_sparse(), object(), None, torch.tensor(1), (), Costly]
    loop = []
    loop.append(loop)
    traced = trace(OneAhead(DataLoader([*odd, loop], batch_size=None, collate_fn=lambda x: x)))
    assert len(list(traced)) == 7 and "7 batches" in str(traced.summary())
