"""Whatever the loader does, the caller loses nothing."""

import ctypes
import itertools
import mmap
import multiprocessing
import os
import random
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from functools import partial

import numpy as np
import psutil
import pytest
import torch
from diagnosis_cases import Flow, Made, loader
from diagnosis_cases.failures import Lines
from diagnosis_cases.state import Cached, Stored, centre, table
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

from loaderlab import diagnose
from loaderlab.sandbox import forking, isolation

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


def codes(report):
    return {finding.code for finding in report.findings if finding.level == "fault"}


def test_random_state_sampler_and_data_are_untouched():
    rng, generator = np.random.default_rng(0), torch.Generator().manual_seed(1)
    data = Stored(table(), lambda row: centre(row) + rng.random() + random.random())
    sampler = DistributedSampler(data, 2, 0)
    subject = loader(data, workers=0, sampler=sampler, generator=generator, pin_memory=True)

    def state():
        torches = [g.get_state().tolist() for g in (torch.default_generator, generator)]
        numpys = np.random.get_state()[1].tolist(), rng.bit_generator.state
        others = random.getstate(), sampler.epoch, data.rows.tolist(), torch.get_num_threads()
        return torches, numpys, others, dict(vars(subject))

    before = state()
    report = diagnose(subject, before_epoch=lambda _, epoch: sampler.set_epoch(epoch + 1))
    assert codes(report) == {"dataset-mutated"}
    assert state() == before


@pytest.mark.parametrize("workers", [0, 2])
def test_file_offsets_and_contents_are_untouched(tmp_path, workers):
    (tmp_path / "lines").write_text("".join(f"{i:04}\n" for i in range(24)), encoding="utf-8")
    data = Lines(tmp_path / "lines")
    with (
        data.file,
        (tmp_path / "log").open("w", encoding="utf-8") as log,
        tempfile.TemporaryFile() as scratch,
    ):
        os.lseek(data.file.fileno(), 7, os.SEEK_SET)
        log.write("waiting in the buffer")

        def read(i):
            print(i, file=log, flush=True)
            os.write(scratch.fileno(), b"x")
            return data[i]

        assert diagnose(loader(Made(read), workers)).samples_read == 24
        assert os.lseek(data.file.fileno(), 0, os.SEEK_CUR) == 7
        assert os.fstat(scratch.fileno()).st_size == 0
    assert (tmp_path / "log").read_text(encoding="utf-8") == "waiting in the buffer"


@linux_only
@pytest.mark.parametrize("rows", [40, 4_000, 8_000], ids=["small", "copied", "mapped privately"])
def test_shared_memory_and_writable_maps_are_untouched(tmp_path, rows, monkeypatch):
    monkeypatch.setattr(isolation, "LARGEST_MEMORY_COPY", 2**17)
    mapped = np.memmap(tmp_path / "rows", np.float32, "w+", shape=(rows, 6))
    for stored in (mapped, torch.zeros(rows, 6).share_memory_()):
        report = diagnose(loader(Stored(stored, centre), sampler=range(40)))
        assert codes(report) == {"dataset-mutated"}
        assert not stored[:40].any()


def test_a_managers_objects_are_untouched():
    with multiprocessing.get_context("fork").Manager() as manager:
        cache = manager.dict({0: 0})
        report = diagnose(loader(Made(partial(remember, cache))))
        assert (report.findings, report.samples_read) == ((), 24)
        assert dict(cache) == {0: 0}


def remember(cache, i):
    return cache.setdefault(i, i)


def test_a_connection_is_not_read_from():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b"precious")
        report = diagnose(loader(Flow(lambda: iter(lambda: theirs.recv(1), b"")), workers=0))
        assert theirs.recv(8) == b"precious"
    assert report.status == "inconclusive" and "connected socket" in report.not_checked[0].why


def test_a_dataset_fed_by_a_thread_is_not_taken_for_hung():
    stop, data = threading.Event(), Made(int)
    data.feeder = threading.Thread(target=stop.wait)
    data.feeder.start()
    try:
        report = diagnose(loader(data, workers=0))
    finally:
        stop.set()
    assert report.status == "inconclusive"
    assert "`dataset.feeder` is a running thread" in report.not_checked[0].why


def test_running_workers_carry_on():
    subject = loader(Cached({}), persistent_workers=True)
    running = iter(subject)
    next(running)
    assert diagnose(subject).samples_read == 40
    assert len(list(running)) == 9 and len(list(subject)) == 10
    running._shutdown_workers()


def test_nothing_is_printed_and_no_file_is_left(capfd, monkeypatch):
    # tmp_path is too long for the workers' sockets.
    with tempfile.TemporaryDirectory() as folder, monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", folder)
        report = diagnose(loader(Made(lambda i: os.write(2, b"noise") + len(tempfile.mkdtemp()))))
        assert report.ok and capfd.readouterr() == ("", "")
        assert os.listdir(folder) == []


def noting(folder, function):
    def read(i):
        (folder / str(os.getpid())).touch()
        return function(i)

    return read


def survivors(folder):
    pids = [int(path.name) for path in folder.iterdir()]
    assert pids
    return [pid for pid in pids if psutil.pid_exists(pid)]


@pytest.mark.parametrize(("workers", "key"), [(2, 9), (0, 0)])
def test_a_hang_is_named_and_ended(tmp_path, workers, key, clock):
    data = Made(noting(tmp_path, lambda i: clock.hang() if i == key else i))
    report = diagnose(loader(data, workers), seconds=20)
    hang = report.findings[0]
    assert (hang.code, hang.level, hang.where) == ("sample-fails", "fault", f"dataset[{key}]")
    assert survivors(tmp_path) == []


@pytest.mark.parametrize(
    ("size", "workers", "batch_size", "stream"),
    [(1000, 2, 4, False), (64, 0, 4, False), (64, 0, 64, False), (64, 0, 4, True)],
)
def test_a_slow_dataset_is_neither_hung_nor_clean(clock, size, workers, batch_size, stream):
    read = partial(slowly, clock, 0.2)
    data = Flow(lambda: map(read, range(size))) if stream else Made(read, size)
    report = diagnose(loader(data, workers, batch_size))
    assert [finding for finding in report.findings if finding.level != "note"] == []
    assert report.samples_read < size and report.status == "inconclusive"
    assert "a larger `seconds`" in " ".join(gap.why for gap in report.not_checked)


def test_a_large_dataset_is_sampled_while_time_allows_and_the_title_says_so(clock):
    report = diagnose(loader(Made(partial(slowly, clock, 0.002), 50_000), 0, 64))
    assert report.ok and 1_000 <= report.samples_read < 5_000
    assert str(report).startswith(f"Diagnosis: no fault found in the {report.samples_read:,} sam")


def test_workers_are_compared_even_if_no_batch_is_finished_in_time(clock):
    rng = np.random.default_rng(0)
    report = diagnose(loader(Made(lambda i: slowly(clock, 0.2, i) + rng.random(), 500), 2, 64))
    assert "rng-shared-by-workers" in codes(report)


def slowly(clock, seconds, i):
    clock.advance(seconds)
    return i


@linux_only
def test_shared_memory_that_the_loader_does_not_hold_is_not_copied():
    def read(i):
        assert psutil.Process().memory_info().shared < 2**28
        return i

    with ExitStack() as beside:
        for size in (2**30, *[2**25] * 8):
            beside.enter_context(mmap.mmap(-1, size))
        report = diagnose(loader(Made(read, 64), 0))
    assert (report.status, report.samples_read) == ("clean", 64)


@linux_only
@pytest.mark.parametrize("workers", [0, 2])
def test_shared_memory_that_no_attribute_leads_to_is_untouched(workers):
    hidden = threading.local()

    def write(i):
        hidden.memory[i] = 1
        return i

    with mmap.mmap(-1, 2**20) as hidden.memory:
        report = diagnose(loader(Made(write), workers))
        assert (report.status, report.samples_read) == ("clean", 24)
        assert not any(hidden.memory[:24])
        assert codes(diagnose(loader(Made(lambda _: ctypes.string_at(0)), 0))) == {"worker-died"}


@linux_only
def test_processes_that_the_dataset_starts_are_ended(tmp_path):
    def read(i):
        if i == 3:
            child = subprocess.Popen(["sleep", "1000"], start_new_session=True)
            (tmp_path / str(child.pid)).touch()
        return i

    diagnose(loader(Made(read)))
    assert survivors(tmp_path) == []


def test_an_interrupt_leaves_no_process(tmp_path, monkeypatch):
    def interrupt(seconds, sleep=time.sleep, caller=os.getpid()):  # noqa: B008
        if os.getpid() == caller and any(tmp_path.iterdir()):
            raise KeyboardInterrupt
        sleep(seconds)

    monkeypatch.setattr(forking.time, "sleep", interrupt)
    with pytest.raises(KeyboardInterrupt):
        diagnose(loader(Made(noting(tmp_path, lambda _: threading.Event().wait()))))
    assert survivors(tmp_path) == []


def test_ten_million_rows_are_sampled_and_the_report_says_so():
    data = TensorDataset(torch.zeros(1).expand(10_000_000))
    report = diagnose(DataLoader(data, batch_size=64, shuffle=True))
    assert report.ok and report.samples_total == 10_000_000
    assert 0 < report.samples_read < 100_000
    assert "the other samples" in [gap.what for gap in report.not_checked]


def test_a_loader_that_never_ends_is_cut_into_epochs():
    class Endless(DataLoader):
        def __iter__(self):
            for _ in itertools.count():
                yield from super().__iter__()

    report = diagnose(Endless(Made(int), batch_size=4, shuffle=True))
    assert (report.findings, report.samples_read) == ((), 24)
    assert [gap.what for gap in report.not_checked][:2] == [
        "what would happen in workers",
        "several ranks",
    ]


def test_workers_that_a_subclass_keeps_running_are_no_fault_of_its_own():
    class KeepsItsWorkers(DataLoader):  # as timm's MultiEpochsDataLoader does
        def __iter__(self):
            return (next(self.running) for _ in range(2))

    subject = KeepsItsWorkers(Made(int), 4, num_workers=2, multiprocessing_context="fork")
    subject.running = DataLoader.__iter__(subject)
    report = diagnose(subject)
    assert (report.status, report.findings, report.samples_read) == ("inconclusive", (), 24)
    assert len(list(subject.running)) == 6
