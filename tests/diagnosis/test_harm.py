"""A diagnosis damages nothing, blames nobody for its own limits, and never passes blind."""

import os
import sqlite3
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from diagnosis_cases import Flow, Made, loader
from torch.utils.data import ConcatDataset

from loaderlab import diagnose
from loaderlab.diagnosis.experiments import alone, batches
from loaderlab.sandbox import forking, gate, isolation

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")


def gaps(report):
    return " ".join(f"{gap.what} {gap.why}" for gap in report.not_checked)


@pytest.fixture(params=["delete", "wal"])
def database(request, tmp_path):
    with closing(sqlite3.connect(tmp_path / "cache.db")) as database:
        database.execute(f"pragma journal_mode={request.param}")
        database.execute("create table rows(i integer primary key, data)")
        database.executemany("insert into rows values(?, ?)", [(i, i) for i in range(120)])
        database.commit()
        yield database


def rows_if_whole(path):
    with closing(sqlite3.connect(path)) as fresh:
        assert fresh.execute("pragma integrity_check").fetchall() == [("ok",)]
        return fresh.execute("select count(*) from rows").fetchone()[0]


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("unsaved", [0, 1])
def test_a_copy_does_not_write_through_an_open_database(database, tmp_path, workers, unsaved):
    hidden = threading.local()  # no attribute leads to it
    hidden.database = database

    def read(i):
        hidden.database.execute("insert into rows values(?, ?)", (1000 + i, bytes(512)))
        hidden.database.commit()
        return i

    if unsaved:
        database.execute("insert into rows values(500, 0)")
    report = diagnose(loader(Made(read, 120), workers))
    database.commit()
    assert rows_if_whole(tmp_path / "cache.db") == 120 + unsaved
    assert report.status == "inconclusive" and "writes to a database" in gaps(report)
    assert {finding.code for finding in report.findings} <= {"not-picklable"}


def test_a_database_that_is_only_read_is_diagnosed(database):
    def read(i):
        return database.execute("select data from rows where i=?", (i,)).fetchone()

    report = diagnose(loader(Made(read, 120), 0))
    assert (report.status, report.samples_read) == ("clean", 120)


def test_a_second_connection_writes_to_the_real_database_and_leaves_it_whole(database, tmp_path):
    def read(i):
        with closing(sqlite3.connect(tmp_path / "cache.db")) as own, own:
            own.execute("pragma synchronous=off")
            own.execute("insert or ignore into rows values(?, ?)", (1000 + i, bytes(5000)))
        return i

    assert diagnose(loader(Made(read), 0)).status == "clean"
    assert rows_if_whole(tmp_path / "cache.db") == 144


def downloading(folder, wait):
    def read(i):
        with open(folder / f"{i}.{os.getpid()}", "wb") as file:
            wait()
            file.write(b"whole")
        return i

    return read


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("stream", [False, True])
def test_a_read_in_flight_may_finish(tmp_path, workers, stream, clock, monkeypatch):
    def past_the_limit():
        clock.advance(60)
        time.sleep(0.1)  # a kill that did not wait would come now

    monkeypatch.setattr(gate, "GRACE", 3600)
    read = downloading(tmp_path, past_the_limit)
    data = Flow(lambda: map(read, range(2000))) if stream else Made(read, 2000)
    report = diagnose(loader(data, workers, 32, collate_fn=len))
    assert {path.read_bytes() for path in tmp_path.iterdir()} == {b"whole"}
    assert report.status == "inconclusive" and "No batch was finished" in gaps(report)


def test_the_files_of_a_read_that_had_to_be_killed_are_named(tmp_path, monkeypatch, clock):
    monkeypatch.setattr(gate, "GRACE", 0.01)
    report = diagnose(loader(Made(downloading(tmp_path, clock.hang)), 1))
    left = list(tmp_path.iterdir())
    assert left and all(str(path) in gaps(report) for path in left)
    assert "delete" not in gaps(report)


def test_a_file_whose_mode_is_unknown_is_not_said_to_be_written(tmp_path, monkeypatch, clock):
    data = SimpleNamespace(path=str(tmp_path / "data"), fd=-1)  # as on macOS and Windows
    monkeypatch.setattr(psutil.Process, "open_files", lambda _: [data])
    monkeypatch.setattr(gate, "GRACE", 0.01)
    assert data.path not in gaps(diagnose(loader(Made(lambda _: clock.hang()), 0)))


@pytest.mark.parametrize(("limit", "status"), [(2**26, "clean"), (2**10, "inconclusive")])
def test_a_file_too_large_to_copy_is_not_the_loaders_fault(limit, status, monkeypatch):
    monkeypatch.setattr(isolation, "LARGEST_FILE_COPY", limit)
    with tempfile.TemporaryFile(buffering=0) as file:
        file.truncate(17 << 20)
        report = diagnose(loader(Made(lambda i: os.pwrite(file.fileno(), b"x", i)), 0))
        assert os.pread(file.fileno(), 4, 0) == bytes(4)
    assert (report.status, report.findings) == (status, ())


def test_a_thread_pool_that_has_been_used_is_no_hang():
    with ThreadPoolExecutor(2) as pool:
        data = Made(lambda i: sum(pool.map(abs, [i, 1])))
        data[0]
        report = diagnose(loader(data, 0))
    assert (report.status, report.findings) == ("clean", ())


def test_a_fault_far_down_a_list_of_datasets_is_found():
    plain = [[float(i + j) for j in range(20)] for i in range(60)]
    generators = [np.random.default_rng(seed) for seed in range(40)]
    noisy = [Made(lambda _, rng=rng: rng.random(), 20) for rng in generators]
    report = diagnose(loader(ConcatDataset(plain + noisy), 2, 32, shuffle=True))
    assert "rng-shared-by-workers" in [finding.code for finding in report.findings]


def test_a_crash_of_ours_is_inconclusive_and_no_finding(monkeypatch):
    monkeypatch.setattr(alone._Bench, "read_repeatedly", lambda *_: 1 / 0)
    report = diagnose(loader(Made(int), 0))
    assert (report.status, report.ok, report.findings) == ("inconclusive", False, ())
    assert str(report).startswith("Diagnosis: inconclusive") and "ZeroDivision" in gaps(report)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("place", ["prints", "bytes_of"])
def test_a_crash_of_ours_in_a_fetch_is_not_the_loaders_fault(monkeypatch, place, workers):
    monkeypatch.setattr(batches, place, lambda *_: 1 / 0)
    report = diagnose(loader(Made(int), workers))
    assert (report.status, report.findings) == ("inconclusive", ())
    assert gaps(report).count("ZeroDivision") == 1


def test_few_large_samples_are_held_at_once(tmp_path):
    class Volume(np.ndarray):
        alive = 0

        def __del__(self):
            Volume.alive -= 1

    def read(i):
        Volume.alive += 1
        (tmp_path / str(Volume.alive)).touch()
        return Volume(2**26, np.uint8)  # its pages are never touched

    diagnose(loader(Made(read, 64), 0, 1, collate_fn=len))
    assert max(int(path.name) for path in tmp_path.iterdir()) <= 8


def test_a_process_with_threads_is_not_forked_on_macos(monkeypatch):
    stop = threading.Event()
    threading.Thread(target=stop.wait).start()
    try:
        assert forking.can_fork()
        monkeypatch.setattr(sys, "platform", "darwin")
        assert not forking.can_fork()
    finally:
        stop.set()
