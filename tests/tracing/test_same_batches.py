"""A traced loader gives the plain loader's batches and draws the same random numbers."""

import importlib
import json
import multiprocessing
import random
import traceback
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.data import BatchSampler, DataLoader, RandomSampler, Subset, TensorDataset
from toy_datasets import Bulk, Noisy, Pinnable, Stream, draws, take_share

from loaderlab import trace

CASES = Path(__file__).parents[1] / "loader_faults"
FORK = "fork" if "fork" in multiprocessing.get_all_start_methods() else None


def frozen(value):
    """A deep copy that compares by type and content."""
    if isinstance(value, torch.Tensor | np.ndarray):
        return str(value.dtype), value.tolist()
    if isinstance(value, Mapping):
        return type(value), [(key, frozen(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [frozen(item) for item in value]
    return (type(value), frozen(vars(value))) if hasattr(value, "__dict__") else value


def opened(loader, seen):
    """Draw between iter() and the first next(), where a lazy iterator would differ."""
    batches = iter(loader)
    seen.append(frozen(draws()))
    return batches


def observe(make, wrap, epochs=2, stop_after=None):
    """Everything a training loop could notice: batches, errors, and what is drawn afterwards."""
    torch.manual_seed(1), random.seed(1), np.random.seed(1)
    loader = wrap(make())
    seen = []
    for _ in range(epochs):
        seen.append([])
        try:
            for number, batch in enumerate(opened(loader, seen[-1])):
                seen[-1].append(frozen(batch))
                if number == stop_after:
                    break
        except Exception as error:
            seen[-1].append(type(error))
            with suppress(RuntimeError):  # torch's signal handler may report a dead worker again
                traceback.clear_frames(error.__traceback__)  # stop its workers now
    generator = loader.generator and loader.generator.get_state()
    return seen, frozen(draws()), frozen(generator)


def plain(loader):
    return loader


def build(kind, length, batching, batch_size, drop_last, seeded, workers, persistent, method=FORK):
    generator = torch.Generator().manual_seed(5) if seeded else None
    options = {"generator": generator, "num_workers": workers, "worker_init_fn": take_share}
    if workers:
        options |= {"persistent_workers": persistent, "multiprocessing_context": method}
    dataset = {
        "map": Noisy(length),
        "strings": Noisy(length),
        "bulk": Bulk(length),
        "subset": Subset(Subset(Noisy(99), range(50, 0, -1)), range(1, length + 1)),
        "bulk subset": Subset(Bulk(99), range(length, 0, -1)),
        "stream": Stream(length),
    }[kind]
    sampler = RandomSampler(range(length), generator=generator)
    if kind in ("strings", "stream"):
        sampler = [f"key {i}" for i in range(length)] if kind == "strings" else None
    if batching == "none":
        return DataLoader(dataset, batch_size=None, sampler=sampler, **options)
    if batching == "batch_sampler" and sampler:
        batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        return DataLoader(dataset, batch_sampler=batch_sampler, **options)
    return DataLoader(dataset, batch_size, sampler=sampler, drop_last=drop_last, **options)


@settings(max_examples=80)
@given(
    st.fixed_dictionaries(
        {
            "kind": st.sampled_from(["map", "strings", "bulk", "subset", "bulk subset", "stream"]),
            "length": st.integers(1, 9),
            "batching": st.sampled_from(["batch_size", "batch_sampler", "none"]),
            "batch_size": st.integers(1, 4),
            "drop_last": st.booleans(),
            "seeded": st.booleans(),
            "workers": st.integers(0, 2 if FORK else 0),
            "persistent": st.booleans(),
        }
    ),
    st.none() | st.integers(0, 2),
)
def test_any_configuration(configuration, stop_after):
    if configuration["workers"] and configuration["persistent"]:
        stop_after = None  # how far torch's own workers ran ahead would then be a race

    def make():
        return build(**configuration)

    assert observe(make, trace, 2, stop_after) == observe(make, plain, 2, stop_after)


@pytest.mark.launches
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
@pytest.mark.parametrize("kind", ["subset", "stream"])
def test_every_start_method(method, kind):
    def make(method):
        return build(kind, 7, "batch_size", 2, False, False, 2, True, method)

    # The plain loader's batches do not depend on the start method, so it takes the quickest.
    assert observe(lambda: make(method), trace) == observe(lambda: make(FORK), plain)


def fault_cases():
    for path in sorted(CASES.glob("*.py")):
        module = importlib.import_module(path.stem)
        for name in ("broken", "fixed", "healthy"):
            if hasattr(module, name):
                yield pytest.param(getattr(module, name), id=f"{path.stem}.{name}")


def test_every_listed_fault_is_among_the_cases():
    names = {case.id for case in fault_cases()}
    assert {
        f"{name}.broken"
        for name in json.loads((CASES / "expected.json").read_text(encoding="utf-8"))
    } <= names


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("make", list(fault_cases()))
def test_broken_and_healthy_loaders(make, request):
    in_order = make().in_order
    stop_after = 30 if in_order else None  # out of order, only a whole epoch holds the same batches
    traced, expected = (observe(make, wrap, 1, stop_after) for wrap in (trace, plain))
    if request.node.callspec.id == "records_corrupted_with_workers.broken":
        # Its values are a race by design. The labels, which are the indices, are not.
        traced, expected = ([b[1][1] for b in run[0][0][1:]] for run in (traced, expected))
    elif request.node.callspec.id == "worker_exits_unexpectedly.broken":
        # Which batches arrive before the death, and which error reports it, is a race in torch.
        traced, expected = (issubclass(run[0][0][-1], Exception) for run in (traced, expected))
        assert expected
    elif not in_order:
        traced, expected = (sorted(map(repr, run[0][0])) for run in (traced, expected))
    assert traced == expected


def test_worker_init_fn_edits_the_real_dataset():
    loader = DataLoader(Stream(22), batch_size=None, num_workers=2, worker_init_fn=take_share)
    assert sorted(int(sample[0]) for sample in trace(loader)) == list(range(22))


def test_out_of_order_batches_carry_their_own_indices():
    traced = trace(DataLoader(range(40), batch_size=3, num_workers=2, in_order=False))
    batches = [tuple(batch.tolist()) for batch in traced]
    assert batches == [record.indices for record in traced.batches]
    assert sorted(sum(batches, ())) == list(range(40))


def test_tracing_anew_each_epoch_keeps_the_persistent_workers():
    def run(wrap):
        torch.manual_seed(0)
        loader = DataLoader(Noisy(4), batch_size=2, num_workers=2, persistent_workers=True)
        return [frozen(list(wrap(loader))) for _ in range(3)]

    assert run(trace) == run(plain)


def test_a_list_of_indices_as_one_key():
    dataset = TensorDataset(torch.arange(10, 15))
    traced = trace(DataLoader(dataset, batch_size=None, sampler=[[0, 1], torch.tensor([4, 2])]))
    assert [batch[0].tolist() for batch in traced] == [[10, 11], [14, 12]]
    assert [record.indices for record in traced.batches] == [(0, 1), (4, 2)]


@pytest.mark.parametrize("workers", [0, 1])
def test_pinning_reaches_the_batch(workers, monkeypatch):
    """Torch's own pinning code runs, told that there is an accelerator."""
    for name, result in [("is_available", True), ("current_accelerator", None)]:
        monkeypatch.setattr(torch.accelerator, name, lambda result=result: result)
    monkeypatch.setattr(torch.accelerator, "current_device_index", lambda: 0)
    monkeypatch.setattr(torch.accelerator, "set_device_index", lambda index: None)
    if torch.__version__ < "2.7":  # which asks CUDA itself
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
        monkeypatch.setattr(torch.cuda, "set_device", lambda index: None)
    loader = DataLoader(range(4), 2, collate_fn=Pinnable, pin_memory=True, num_workers=workers)
    assert [(b.samples, b.pinned) for b in trace(loader)] == [([0, 1], True), ([2, 3], True)]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("workers", [0, 1])
def test_real_pinning(workers):
    loader = DataLoader(range(4), batch_size=2, pin_memory=True, num_workers=workers)
    assert [batch.is_pinned() for batch in trace(loader)] == [True, True]
