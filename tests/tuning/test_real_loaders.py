"""``tune`` on real loaders: what it leaves alone, what it says, and how it fails."""

import mmap
import multiprocessing
import os
import pickle
import random
import socket
import sys
import threading
from functools import partial

import numpy as np
import psutil
import pytest
import torch
from diagnosis_cases import Flow, Made
from planted import Costly
from torch.utils.data import DataLoader, IterableDataset, get_worker_info
from toy_datasets import FailsAtFive, Noisy
from wrappers import Doubling, NeverStops, OneAhead

import loaderlab
from loaderlab import trace
from loaderlab.sandbox import gate
from loaderlab.tuning import search

tune = partial(loaderlab.tune, seconds=3600)  # each trial ends after its epochs, and not by time


@pytest.mark.launches
def test_under_spawn_a_shared_tensor_is_untouched(monkeypatch):
    monkeypatch.setattr(search.Search, "_refine", lambda _: None)  # each trial imports torch
    table = torch.zeros(1).share_memory_()
    data = Made(partial(torch.Tensor.add_, table), 1)
    result = tune(DataLoader(data, sampler=[1], num_workers=1, multiprocessing_context="spawn"))
    assert {trial["settings"]["num_workers"] for trial in result.trials} == {0, 1}
    assert not table.any()


def test_workers_have_a_figure_for_memory_where_the_exact_one_is_refused(monkeypatch):
    def refuse(_):
        raise psutil.AccessDenied

    monkeypatch.setattr(psutil.Process, "memory_full_info", refuse)
    monkeypatch.setattr(search.Search, "_refine", lambda _: None)
    trials = tune(DataLoader(range(8), num_workers=1)).trials
    assert max(trial["memory"] for trial in trials) > 10 * 2**20  # a Python with torch


class Remembers(Costly):
    def __init__(self):
        super().__init__(32)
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
    loader, others = make(), set(psutil.Process().children())
    before = generators(), dict(vars(loader))
    tune(loader, step=step)
    assert (generators(), vars(loader)) == before and sizes == {4}
    assert loader.dataset.read == [] and not loader.dataset.table.any()
    assert set(psutil.Process().children()) <= others
    assert torch.equal(torch.cat(list(loader)), expected)


def test_the_callers_persistent_workers_go_on():
    def make():
        torch.manual_seed(0)
        loader = DataLoader(Noisy(8), 4, num_workers=1, persistent_workers=True)
        list(loader)
        return loader

    expected, loader = repr(list(make())), make()
    tune(trace(loader))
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
        tune(loader)
        assert list(loader) == ["a\n", "b\n", "c\n"]


def test_what_reading_writes_to_is_untouched(tmp_path):
    tensor, number = torch.zeros(4).share_memory_(), multiprocessing.Value("i")
    mapped, anonymous = np.memmap(tmp_path / "map", "u1", "w+", shape=4), mmap.mmap(-1, 2**20)
    listen, tell = multiprocessing.Pipe(duplex=False)
    with multiprocessing.Manager() as manager, open(tmp_path / "log", "wb", 0) as log:
        cache = manager.dict()

        def write(value):
            tensor[0] = number.value = mapped[0] = anonymous[0] = cache[0] = 1
            log.write(b"x")
            tell.send(1)
            return value

        class Sampler:
            def __iter__(self):
                return map(write, range(4))

        tune(DataLoader(Made(write, 4), sampler=Sampler(), collate_fn=write))
        assert not (dict(cache) or (tmp_path / "log").read_bytes() or listen.poll())
    assert not (tensor.any() or number.value or mapped.any() or anonymous[0])


class Subclass(DataLoader):
    pass


def in_a_subclass(take):
    loader = Subclass([0])
    loader.take = take
    return loader


@pytest.mark.parametrize("instrument", [tune, loaderlab.diagnose], ids=["tune", "diagnose"])
@pytest.mark.parametrize(
    "make",
    [
        lambda take: DataLoader(Flow(lambda: iter(take, None))),
        lambda take: DataLoader([0], sampler=Flow(lambda: iter(take, None))),
        lambda take: DataLoader([0], collate_fn=lambda _: take()),
        lambda take: OneAhead(DataLoader([0], worker_init_fn=lambda _: take())),
        in_a_subclass,
    ],
    ids=["dataset", "sampler", "collate_fn", "wrapped", "subclass"],
)
def test_both_instruments_decline_a_queue_wherever_it_is_held(make, instrument):
    queue = multiprocessing.SimpleQueue()
    queue.put("precious")
    try:
        said = instrument(make(queue.get)).not_checked[0].why
    except RuntimeError as error:
        said = str(error)
    assert "is a pipe, which a copy would share" in said and "loaderlab watch" in said
    assert not queue.empty() and queue.get() == "precious"


@pytest.mark.parametrize("source", ["pipe", "socket", "manager"])
def test_what_no_attribute_leads_to_is_not_consumed(source, request):
    hidden = threading.local()
    if source == "manager":
        manager = multiprocessing.Manager()
        request.addfinalizer(manager.shutdown)
        hidden.take = manager.list([b"x"]).pop
    else:
        ours, theirs = socket.socketpair()
        request.addfinalizer(theirs.close)
        with ours:
            ours.send(b"x")
        hidden.take = partial(os.read, theirs.fileno(), 1)
        if source == "socket":
            hidden.take = partial(theirs.recv, 1)
    loader = DataLoader(Made(lambda _: hidden.take(), 1))
    with pytest.raises(RuntimeError, match="cannot work on a copy.*loaderlab watch"):
        tune(loader)
    report = loaderlab.diagnose(loader, seconds=3600)
    assert (report.status, report.findings) == ("inconclusive", ())
    assert hidden.take() == b"x"


def test_it_works_where_tensors_are_shared_by_name():
    before = torch.multiprocessing.get_sharing_strategy()
    torch.multiprocessing.set_sharing_strategy("file_system")
    try:
        result = tune(DataLoader(torch.zeros(4).share_memory_(), 2))
    finally:
        torch.multiprocessing.set_sharing_strategy(before)
    assert {trial["settings"]["num_workers"] for trial in result.trials} == {0, 1}


def test_a_sampler_that_can_be_read_only_once_is_not_used_up():
    loader = DataLoader([7], sampler=(i for i in [0]))
    tune(loader)
    assert list(loader) == [7]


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
    result = tune(make(), step=lambda batch: seen.add(repr(batch)))
    assert seen == {first} and ("without the code of" in " ".join(result.notes)) == left_out


def test_it_shows_its_progress_and_a_picture(capsys, monkeypatch):
    search._show("A log gets no progress.")
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    result = tune(DataLoader(range(8)))
    assert "Trying num_workers=1" in capsys.readouterr().err
    assert "chosen" in result._repr_mimebundle_()["text/html"]
    assert all(trial["memory"] > 2**20 for trial in result.trials[1:]) and result.trials[1:]


def test_the_steps_own_error_passes_through_and_the_workers_stop():
    others = set(psutil.Process().children())
    with pytest.raises(ZeroDivisionError):
        tune(DataLoader(range(8)), step=lambda batch: 1 / 0)
    assert set(psutil.Process().children()) <= others


@pytest.mark.parametrize(
    ("loader", "options", "error", "message"),
    [
        (DataLoader(FailsAtFive(8), 8), {}, RuntimeError, "five is broken"),
        (DataLoader([]), {}, RuntimeError, "no batch"),
        ([1, 2], {}, TypeError, "needs a DataLoader, or a wrapper round one; got list"),
        ([DataLoader([1]), DataLoader([2])], {}, TypeError, "holds 2 DataLoaders"),
        (DataLoader([1]), {"step": -1}, ValueError, "step must be"),
        (DataLoader([1]), {"step": "1 s"}, ValueError, "step must be"),
        (DataLoader([1]), {"seconds": float("nan")}, ValueError, "seconds must be"),
    ],
)
def test_bad_input_is_named(loader, options, error, message):
    with pytest.raises(error, match=message):
        tune(loader, **options)


def test_a_read_that_never_ends_is_given_up(monkeypatch):
    monkeypatch.setattr(gate, "GRACE", 0)
    with pytest.raises(RuntimeError, match="time ran out"):
        tune(DataLoader(Costly(8, wait=3600)), seconds=0.1)


def test_names_and_messages_in_errors_are_shown_as_text():
    odd = type("A\x1b[2J\nB", (Exception,), {})

    def read(_):
        raise odd("\x1b[31m") if get_worker_info() is None else OSError("\x1b[31m")

    for subject, error in ((odd(), TypeError), (DataLoader(Made(read)), RuntimeError)):
        with pytest.raises(error) as caught:
            tune(subject)
        assert "A\\x1b[2J\\nB" in str(caught.value) and "\x1b" not in str(caught.value)
