"""The kill is real, comes at the chosen step, and leaves no process behind."""

import multiprocessing
import sys
import time

import psutil
import pytest

from loaderlab.course.importable import import_cell
from loaderlab.lessons.resuming import run_and_kill

LOOPS = """
import os, subprocess, sys

def count(path):
    worker = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(3600)"])
    try:
        for step in range(1, 100):
            path.write_text(str(step))
            yield os.getpid(), worker.pid
    finally:
        path.write_text("it cleaned up")

def short(ending):
    yield "only step"
    if ending == "error":
        raise KeyError("label")
    if ending == "crash":
        os._exit(1)
"""


@pytest.fixture
def loops(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield import_cell(LOOPS, {})
    assert not multiprocessing.active_children()


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_it_is_killed_after_the_chosen_step_with_its_workers(loops, tmp_path):
    log = run_and_kill(loops["count"], tmp_path / "step", steps=3)
    assert len(log) == 3 and (tmp_path / "step").read_text(encoding="utf-8") == "3"
    deadline = time.monotonic() + 120
    while not all(map(has_ended, log[0])):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_short_loop_ends_by_itself(loops):
    assert run_and_kill(loops["short"], "end", steps=3) == ["only step"]


@pytest.mark.parametrize(
    ("ending", "message"),
    [("error", "failed after 1 of its steps: KeyError: 'label'"), ("crash", "died after 1")],
)
def test_a_failure_in_the_loop_is_reported(loops, ending, message):
    with pytest.raises(RuntimeError, match=message):
        run_and_kill(loops["short"], ending, steps=3)


def test_a_loop_from_an_ordinary_cell_is_refused():
    def loop():
        yield 1

    loop.__module__ = "__main__"
    with pytest.raises(ValueError, match="%%importable"):
        run_and_kill(loop, steps=1)
