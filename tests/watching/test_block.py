"""A watch changes nothing, stays small, survives its own errors and leaves nothing behind."""

import cProfile
import gc
import json
import os
import pickle
import random
import shutil
import signal
import sys
import tempfile
import weakref
from collections import UserDict, namedtuple
from pathlib import Path

import numpy as np
import pytest
import torch
from diagnosis_cases import Flow, Made, loader, mine
from PIL import Image
from threads import our_threads
from torch.utils.data import DataLoader, TensorDataset, dataloader
from watched import alarms, fit, gaps, new_optimizer, seed, watched

from loaderlab import trace, watch
from loaderlab.recording.marking import Marker
from loaderlab.watching.following import epoch, follower, ledger


def noisy(i):
    return {"i": i, "x": torch.rand(3), "a": np.random.rand(), "b": random.random()}


def everything(make):
    seed(0)
    made = make()
    batches = [repr(batch) for _ in range(3) for batch in made]
    return batches, torch.rand(()), np.random.rand(), random.random()


@pytest.mark.parametrize(
    "make",
    [
        lambda: loader(Made(noisy), 0, shuffle=True),
        lambda: loader(Made(noisy), 2, shuffle=True),
        lambda: loader(Made(noisy), 2, shuffle=True, persistent_workers=True),
        lambda: loader(Flow(lambda: map(noisy, mine(range(9)))), 2, None),
        lambda: trace(loader(Made(noisy), 2, shuffle=True)),
    ],
    ids=["plain", "workers", "persistent", "stream", "traced"],
)
def test_the_batches_and_the_draws_are_the_same(make):
    with watch() as run:
        got = everything(make)
    assert got == everything(make)
    [entry] = run.as_dict()["loaders"]
    assert (entry["batches"], entry["epochs"], run.report.status) == (len(got[0]), 3, "clean")


class Lazy(UserDict):
    def __getitem__(self, key):
        raise AssertionError("the sample's own code was run")

    items = __iter__ = __getitem__


ODD = {
    "nothing": None,
    "huge": 10**40,
    "surrogate": "\udcff",
    "path": Path("a/b"),
    "empty": torch.zeros(0, 3),
    "strided": torch.rand(40, 40).T[::2],
    "broadcast": np.broadcast_to(np.uint8(1), (30, 31)),
    "half": torch.rand(300).bfloat16(),
    "bits": torch.ones(301, dtype=torch.bool),
    "complex": torch.rand(3, dtype=torch.cfloat).conj(),
    "sparse": torch.eye(3).to_sparse(),
    "meta": torch.empty(3, device="meta"),
    "gradient": torch.rand(3, requires_grad=True),
    "objects": np.array([{}, None]),
    "dates": np.array(["2020-01-01"], "datetime64[D]"),
    "words": ["a", "b", "c"] * 99,
    "large numbers": [2**70] * 3,
    "bytes": bytes(1001),
    "image": Image.new("P", (5, 4)),
    "tuple": namedtuple("Pair", "a b")(1, 2.5),
    "lazy": Lazy(a=torch.rand(2)),
    "cycle": (inside := [], inside.append(inside))[0],
    "wide": dict.fromkeys(range(999), 1),
}


@pytest.mark.parametrize("name", ODD)
def test_any_sample_can_be_watched(name):
    run = watched(list, DataLoader(Made(lambda i: (i, ODD[name]), 8), 2, collate_fn=len))
    assert run.report.ok and run.report.samples_read == 8


def test_a_tensor_can_still_be_resized():
    samples = [torch.rand(300) for _ in range(4)]
    with watch():
        batches = list(DataLoader(samples, 2))
    assert [tensor.resize_(5000).numel() for tensor in samples + batches] == [5000] * 6


def test_the_length_of_a_sampler_is_never_asked_for():
    class Batches:
        def __iter__(self):
            return iter([[0, 1], [2]])

        def __len__(self):
            raise AssertionError

    assert watched(fit, DataLoader(range(3), batch_sampler=Batches())).report.ok


@pytest.mark.parametrize("wrap", [iter, trace])
def test_a_warning_of_torch_points_where_it_does_without_us(wrap):
    """That is the user's line, or torch's own in older releases such as 2.6."""

    class TooLong(Flow):
        def __len__(self):
            return 1

    def places(wrap):
        made = DataLoader(TooLong(lambda: iter(range(2))))
        with pytest.warns(UserWarning, match="Length of IterableDataset") as caught:
            assert len(made) == 1 and len(list(wrap(made))) == 2
        return [(warning.filename, warning.lineno) for warning in caught]

    plain = places(iter)
    with watch():
        assert places(wrap) == plain


@pytest.mark.parametrize("enabled", [True, False])
def test_the_collection_that_our_imports_bring_near_is_not_left_to_each_worker(enabled):
    follower._collect_once.cache_clear()
    gc.collect()
    before = gc.get_stats()[2]["collections"]
    (gc.enable if enabled else gc.disable)()
    try:
        for _ in range(2):
            watched(list, DataLoader(range(3)))
        assert gc.get_stats()[2]["collections"] == before + enabled
    finally:
        gc.enable()


def test_the_users_profiler_goes_on():
    def later():
        pass

    with watch(), cProfile.Profile() as profile:
        list(DataLoader(Made(noisy), 4))
        later()
    assert later.__code__ in [entry.code for entry in profile.getstats()]


@pytest.mark.parametrize("where", [0, 5000, 3 * 128 * 128 - 1])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_one_bad_number_in_one_large_image_of_a_late_epoch_is_found(where, dtype):
    def image(i):
        pixels = torch.rand(3, 128, 128).to(dtype)
        pixels.view(-1)[where] = torch.inf if (i, len(epochs)) == (17, 4) else 0
        return pixels, i

    epochs = []
    run = watched(
        fit, DataLoader(Made(image), 4), epochs=4, before_epoch=lambda *a: epochs.append(a)
    )
    assert [(f.code, f.where) for f in run.report.findings] == [("not-finite", "dataset[17][0]")]


def test_nothing_is_left_behind(tmp_path, monkeypatch):
    def state():
        hooks = vars(sys.modules["torch.optim.optimizer"])["_global_optimizer_post_hooks"]
        classes = DataLoader, dataloader._BaseDataLoaderIter
        methods = [{k: v for k, v in vars(kind).items() if callable(v)} for kind in classes]
        threads = our_threads()
        left = list(tmp_path.glob("loaderlab*"))
        return os.environ.get("PYTHONPATH"), methods, dict(hooks), threads, left

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    gc.collect()
    before, data = state(), Made(noisy)
    with watch():
        fit(DataLoader(data, 4))
        gone, data = weakref.ref(data), None
        gc.collect()
        assert gone() is None
    assert state() == before


def test_persistent_workers_from_before_the_block_are_followed_and_work_after_it():
    made = loader(Made(int), 2, persistent_workers=True)
    expected = [batch.tolist() for batch in made]
    assert watched(list, made).as_dict()["loaders"][0]["workers"] == 2
    assert [batch.tolist() for batch in made] == expected


def test_an_epoch_from_before_the_block_is_not_passed_as_clean():
    batches = iter(DataLoader(range(4)))
    with watch() as run:
        assert len(list(batches)) == 4
    assert run.report.status == "inconclusive" and "No torch `DataLoader` began" in str(run)


def test_a_loader_inside_a_dataset_is_named_as_not_followed():
    run = watched(list, DataLoader(Flow(lambda: DataLoader(range(8), 2)), None))
    assert len(run.as_dict()["loaders"]) == 1 and "inside another's dataset" in gaps(run)


def test_one_watch_inside_another():
    with watch() as outer:
        inner = watched(list, DataLoader(range(3)))
        list(DataLoader(range(5)))
    assert (inner.report.samples_read, outer.report.samples_read) == (3, 5)
    assert "has its own report" in gaps(outer) and not outer.report.ok


def test_the_report_waits_for_the_end_of_the_block_and_follows_an_error():
    with pytest.raises(ZeroDivisionError), watch() as run:
        with pytest.raises(RuntimeError, match="when the `with` block ends"):
            run.as_dict()
        list(DataLoader(Made(lambda i: 1 / (9 - i)), 4))
    assert run.as_dict()["loaders"][0]["last_seen"][0].startswith(
        "The loop got an error in place of batch 2 of epoch 0"
    )
    assert "the rest of the run" in gaps(run)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (Marker, "table"),
        (follower, "describe"),
        (follower, "atomic_write"),
        (follower.Roles, "stepped"),
        (epoch.Recorder, "turn"),
    ],
)
def test_an_error_of_ours_ends_the_watching_and_not_the_training(monkeypatch, owner, name, workers):
    def fail(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(owner, name, fail)
    optimizer, got = new_optimizer(), []
    with watch() as run:
        for batch in loader(Made(int), workers):
            got += batch.tolist()
            optimizer.step()
    assert got == list(range(24)) and run.report.status == "inconclusive"
    assert "Watching ended early" in str(run) and "No space left" in gaps(run)


@pytest.mark.parametrize("workers", [0, 2])
def test_training_goes_on_when_the_folder_is_removed(workers):
    with watch() as run:
        shutil.rmtree(follower._follower.folder)
        assert len(list(loader(Made(int, 24), workers, 4))) == 6
    assert run.report.status == "inconclusive" and "something removed" in gaps(run)


def test_the_error_of_a_signal_handler_is_not_taken_for_ours(monkeypatch):
    def on_signal(*_):
        raise TimeoutError

    monkeypatch.setattr(Marker, "table", lambda *_: signal.raise_signal(signal.SIGINT))
    before = signal.signal(signal.SIGINT, on_signal)
    try:
        with pytest.raises(TimeoutError), watch():
            list(DataLoader(range(3)))
    finally:
        signal.signal(signal.SIGINT, before)


def test_no_contents_of_a_sample_are_stored():
    secret, array = "a secret that must stay in the dataset", np.arange(7, 47, dtype=np.uint8)
    rows = [{"text": f"{secret} {i}", "name": "secret", "x": array} for i in range(8)]
    with watch() as run:
        fit(DataLoader(rows, 2), DataLoader(rows[:2], 2))
        stored = b"".join(path.read_bytes() for path in follower._follower.folder.glob("*.ledger"))
    assert stored and b"secret" not in stored and array.tobytes() not in stored
    assert alarms(run) and "secret" not in json.dumps(run.as_dict()) + run.picture().html


def test_a_long_run_stays_small_and_its_leak_is_still_found(monkeypatch):
    monkeypatch.setattr(ledger, "HEAD", 128)
    monkeypatch.setattr(ledger, "SHARE", 128)
    monkeypatch.setattr(epoch, "TIMELINE_BATCHES", range(50, 51))

    def run_on(samples):
        seed(0)
        x = torch.randn(samples + 1000, 8)
        held = torch.cat([x[samples:], x[: samples // 10]])  # copies, after those that are kept
        loaders = (
            DataLoader(TensorDataset(x[:samples]), 50, True),
            DataLoader(TensorDataset(held), 50),
        )
        with watch() as run:
            fit(*loaders)
            size = len(pickle.dumps(next(iter(follower._follower._ledgers))))
        assert (
            alarms(run) == {("splits-overlap", "fault")}
            and "may be more" in run.report.findings[0].evidence
        )
        assert f"Of an epoch's {samples:,} samples, the first 400 were kept" in gaps(run)
        return size

    assert run_on(20_000) < 1.2 * run_on(2_000)


def test_many_loaders_and_many_epochs_are_bounded():
    with watch() as run:
        again = DataLoader(range(2))
        for _ in range(ledger.MAX_EPOCHS + 5):
            list(again)
        for size in range(3, follower.MAX_LOADERS + 9):
            list(DataLoader(range(size), 99))
        assert len(next(iter(follower._follower._ledgers)).epochs) == ledger.MAX_EPOCHS
    entries = run.as_dict()["loaders"]
    assert (len(entries), entries[0]["epochs"]) == (follower.MAX_LOADERS, ledger.MAX_EPOCHS + 5)
    assert "further loaders" in gaps(run) and run.report.status == "inconclusive"


def test_the_users_text_stays_text_in_the_picture():
    run = watched(list, DataLoader(type("<script>", (Made,), {})(int), 4))
    assert "<script>" in str(run) and "<script>" not in run.picture().html
