"""What differs on Windows and macOS, modelled. ``--other-systems`` does it to whole lessons."""

import io
import os
import subprocess
import sys
import time
from queue import SimpleQueue
from types import SimpleNamespace

import psutil
import pytest
from clock import Clock
from lesson_files import OTHER_SYSTEMS, ROOT
from torch.utils.data import DataLoader

from loaderlab import draw, trace, watch
from loaderlab.memory import threads
from loaderlab.observing import meter
from loaderlab.tuning import steps
from loaderlab.watching import launch

TICK = 1 / 64
LACKS = """
import mmap, multiprocessing, os, pathlib, sys, time

def refused(action):
    try:
        action()
    except (OSError, ImportError, ValueError) as error:
        return type(error).__name__

path = pathlib.Path("file")
path.write_bytes(b"1")
with path.open("r+b") as file:
    print(refused(path.unlink))
    mapped = mmap.mmap(file.fileno(), 0)
print(refused(path.unlink), mapped.close(), refused(path.unlink))
print(sys.platform, hasattr(os, "fork"), refused(lambda: multiprocessing.get_context("fork")))
print(os.path.exists("/proc/self"), refused(lambda: open("/proc/self/maps", "rb")))
print(refused(lambda: __import__("fcntl")), time.thread_time() * 64 % 1, sys.stdout.encoding)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the mode is for Linux")
def test_the_mode_takes_away_what_it_says(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(OTHER_SYSTEMS)}
    environment.pop("PYTHONIOENCODING", None)
    command = [sys.executable, "-c", LACKS]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, encoding="ascii")
    assert printed.splitlines() == [
        "PermissionError",
        "PermissionError None None",
        "win32 False ValueError",
        "False FileNotFoundError",
        "ModuleNotFoundError 0.0 cp1252",
    ]


@pytest.mark.parametrize(("seconds", "samples"), [(0.006, 200), (0.00005, 8000)])
def test_busy_fetches_are_not_waiting_under_a_coarse_clock(seconds, samples, monkeypatch):
    clock = Clock(monkeypatch)
    monkeypatch.setattr(meter, "CPU_TICK", TICK)
    monkeypatch.setattr(meter, "thread_time", lambda: clock.computed // TICK * TICK)
    loader = trace(DataLoader(range(samples), collate_fn=lambda _: clock.work(seconds) or 0))
    list(loader)
    computing = loader.summary().as_dict()["loader_seconds"]["computing"]
    assert computing == pytest.approx(seconds * samples, abs=2 * TICK)


def test_short_calls_share_the_ticks_of_a_coarse_clock(monkeypatch):
    monkeypatch.setattr(threads, "CPU_TICK", TICK)
    calls = [
        threads.Call(0, i, i * TICK / 8, (i + 1) * TICK / 8, TICK * (i == 7)) for i in range(8)
    ]
    evened = threads._evened([*calls, threads.Call(0, 8, TICK, 1, 0.5)])
    assert [call.cpu for call in evened] == [TICK / 8] * 8 + [0.5]


def test_a_short_step_is_timed_and_played_under_a_coarse_clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)

    def advance(seconds):
        clock.now += seconds
        return clock.now

    monkeypatch.setattr(steps, "CPU_TICK", TICK)
    monkeypatch.setattr(steps, "perf_counter", lambda: advance(1e-6))
    monkeypatch.setattr(steps, "thread_time", lambda: advance(1e-6) // TICK * TICK)
    step = steps._time(lambda _: advance(0.004), [b""], bytes, seconds=1)
    assert step.computing == pytest.approx(0.004, rel=0.1)
    monkeypatch.setattr(time, "sleep", advance)
    began = clock.now
    step.play()
    assert clock.now - began == pytest.approx(0.004, rel=0.01)


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [("utf-8", "✗ 3 µs → 猫"), ("cp1252", r"x 3 µs > \u732b"), ("ascii", r"x 3 us > \u732b")],
)
def test_a_picture_prints_in_any_encoding(encoding, expected, monkeypatch):
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding))
    print(draw.notice("✗ 3 µs → 猫"), end="", flush=True)
    assert stream.buffer.getvalue().decode(encoding) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="it lists the mapped files")
def test_a_watch_maps_no_file_once_it_has_ended():
    def mapped():
        return {one.path for one in psutil.Process().memory_maps() if ".pulse" in one.path}

    before = mapped()
    with watch():
        batches = iter(DataLoader(range(4)))  # it outlives the watch
        next(batches)
        assert mapped() - before
    assert mapped() <= before and len(list(batches)) == 3


def test_a_watched_command_is_the_one_that_path_names(monkeypatch, tmp_path):
    def start(command, executable, **_):
        raise OSError(executable)

    monkeypatch.setenv("PATH", os.path.dirname(sys.executable))
    monkeypatch.setattr(subprocess, "Popen", start)
    with pytest.raises(OSError) as started:
        launch.run(["python", "train.py"], tmp_path, SimpleQueue())
    assert os.path.samefile(str(started.value), sys.executable)


def test_no_picture_leans_on_a_style_sheet():
    """Colab and VS Code do not have JupyterLab's classes and variables."""
    files = [*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("src/**/*.py")]
    signs = ('class=\\"', 'class="', "var(--", "<style", "jp-")
    texts = {file.name: file.read_text(encoding="utf-8") for file in files}
    assert [(name, sign) for name, text in texts.items() for sign in signs if sign in text] == []
