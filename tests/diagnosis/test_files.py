"""A copy that runs unlike the user's loop leaves the user's files as they were."""

import ctypes
import json
import os
import random
import re
import shutil
import sys
import tempfile
from multiprocessing.shared_memory import SharedMemory

import numpy as np
import pyarrow
import pytest
import torch
from diagnosis_cases import Flow, Made, loader, runs, share
from torch.utils.data import DataLoader

from loaderlab import diagnose, tune
from loaderlab.sandbox import forking, spawning

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")


def through_a_draft(names, path):
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", delete=False) as draft:
        draft.write(" ".join(names))
    os.replace(draft.name, path)


def through_compiled_code(names, path):
    with pyarrow.OSFile(str(path), "wb") as file:
        file.write(" ".join(names).encode())


def has_landlock():
    return sys.platform == "linux" and ctypes.CDLL(None).syscall(444, None, 0, 1) > 0


@pytest.mark.parametrize(
    "write",
    [
        lambda names, path: path.write_text(" ".join(names), encoding="utf-8"),
        through_a_draft,
        lambda names, path: torch.save(names, path),
        pytest.param(
            through_compiled_code,
            marks=pytest.mark.skipif(not has_landlock(), reason="only Landlock can refuse it"),
        ),
    ],
)
@pytest.mark.parametrize(("when", "workers"), [("made", 0), ("read", 0), ("read", 1)])
def test_no_file_is_written_from_a_made_up_listing(tmp_path, write, when, workers):
    folder, index = runs.written(tmp_path / "data", range(8)), tmp_path / "index"

    def make():
        names = os.listdir(folder)
        if when == "made":
            write(names, index)
        return loader(Made(lambda i: write(names, index) or i, 8), workers)

    report = diagnose(make)
    pattern = b"|".join(re.escape(name.encode()) for name in os.listdir(folder))
    assert re.findall(pattern, index.read_bytes()) == os.listdir(os.fsencode(folder))
    [gap] = [gap for gap in report.not_checked if gap.what == "the order of directory listings"]
    assert report.ok and re.search("may not change|Permission", gap.why), report
    assert "listing-order" not in [finding.code for finding in report.findings]


class Unpacked(Made):
    def __init__(self, folder):
        super().__init__(int)
        self.folder = str(folder)
        folder.mkdir()

    def __del__(self):
        shutil.rmtree(self.folder, ignore_errors=True)


@pytest.mark.parametrize("forks", [True, pytest.param(False, marks=pytest.mark.launches)])
def test_no_finaliser_of_a_copy_runs(tmp_path, monkeypatch, forks):
    monkeypatch.setattr(forking, "can_fork", lambda: forks)
    monkeypatch.setattr(spawning, "time", forking.time)
    report = diagnose(loader(data := Unpacked(tmp_path / "data")))
    assert report.samples_read == 24 and os.path.isdir(data.folder)


class HandsOn(Unpacked):
    def __getattr__(self, name):
        return getattr(self.make, name)  # which recurses in an object that is being unpickled


def test_a_dataset_with_a_finaliser_is_still_unpickled(tmp_path):
    assert "RecursionError" in diagnose(loader(HandsOn(tmp_path / "data"))).findings[0].evidence


def test_a_table_that_is_saved_on_a_miss_is_not_saved_empty(tmp_path):
    known, path = {f"clip {i}": i + 0.5 for i in range(80_000)}, tmp_path / "known.json"

    def read(i):
        if f"clip {i}" not in known:
            known[f"clip {i}"] = i + 0.5
            path.write_text(json.dumps(known), encoding="utf-8")
        return i

    diagnose(loader(Made(read), 1))
    assert not path.exists()


@pytest.mark.parametrize("forks", [True, pytest.param(False, marks=pytest.mark.launches)])
def test_a_marker_is_not_written_for_a_row_that_went_to_a_copy(tmp_path, monkeypatch, forks):
    monkeypatch.setattr(forking, "can_fork", lambda: forks)
    rows = np.memmap(tmp_path / "rows", np.float32, "w+", shape=24)

    def read(i):
        rows[i] = i
        (tmp_path / f"{i}.done").touch()
        return i

    assert "writes others too" in diagnose(loader(Made(read), 0)).not_checked[0].why
    with pytest.raises(RuntimeError, match="writes others too"):
        tune(loader(Made(read), 0), seconds=600)
    assert os.listdir(tmp_path) == ["rows"]


def caching_each_share(folder):
    def read():
        worker, workers = share()
        if not (file := folder / f"{worker}.npy").exists():
            np.save(file, np.arange(40)[worker::workers])
        yield from np.load(file)

    return loader(Flow(read))


def test_a_cache_for_each_worker_is_filled_by_the_users_workers(tmp_path):
    assert diagnose(stream := caching_each_share(tmp_path)).ok
    assert sum(map(len, stream)) == 40


def test_a_stream_that_writes_is_still_compared_with_one_process(tmp_path):
    def read():
        (tmp_path / "lock").write_bytes(b"")
        worker, workers = share()
        return range(40)[worker :: workers + (workers > 1)]

    assert diagnose(loader(Flow(read))).findings[0].code == "samples-dropped"


def test_tune_declines_a_stream_that_writes(tmp_path):
    with pytest.raises(RuntimeError, match="The stream writes files"):
        tune(caching_each_share(tmp_path), seconds=600)
    assert not os.listdir(tmp_path)


def test_a_stream_that_is_filling_a_file_is_read_to_its_end(tmp_path, smaller_budgets):
    def read():
        if not (path := tmp_path / "cache").exists():
            with path.open("wb") as file:
                yield from (file.write(b"x") * i for i in range(3000))

    diagnose(loader(Flow(read), 0, 100))
    assert (tmp_path / "cache").stat().st_size == 3000


def test_a_file_that_an_endless_stream_was_filling_is_named(tmp_path, clock):
    def read():
        with (tmp_path / "cache").open("wb"):
            while True:
                yield clock.advance(0.01) or 0

    report = diagnose(loader(Flow(read), 0))
    assert any(str(tmp_path / "cache") in gap.why for gap in report.not_checked)


class Replay:
    def __init__(self, path):
        self.path, self.refresh = path, False

    def __iter__(self):
        if self.refresh:
            self.path.write_bytes(bytes(random.sample(range(24), 4)))
        return iter(self.path.read_bytes())


def test_a_switch_that_we_flip_writes_nothing(tmp_path):
    (path := tmp_path / "subset").write_bytes(b"\1\2\3\4")
    assert diagnose(DataLoader(Made(int), sampler=Replay(path))).ok
    assert path.read_bytes() == b"\1\2\3\4"


class Counts(Made):
    def __getitem__(self, i):
        self.make.buf[i] += 1
        return i


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_named_shared_memory_stays_as_it_was(method):
    memory = SharedMemory(create=True, size=24)
    try:
        report = diagnose(loader(Counts(memory), 1, multiprocessing_context=method))
        assert report.samples_read == 24 and not any(memory.buf)
    finally:
        memory.close()
        memory.unlink()
