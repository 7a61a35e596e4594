"""The two helpers that start processes: what they show, and that they leave nothing behind."""

import faulthandler
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from torch.utils.data import DataLoader

from loaderlab.course.importable import import_cell
from loaderlab.lessons.training_script import hanging, in_a_terminal, stacks_of_a_hang

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they fork and send signals")


@pytest.fixture
def scratch(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("t")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert list(folder.iterdir()) == []


def wait_for_the_end_of(pids):
    deadline = time.monotonic() + 120
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, f"{pid} is still running"
                time.sleep(0.01)


def register(_worker=None):
    log = Path(f"{os.getpid()}.stack")
    faulthandler.register(signal.SIGUSR1, file=log.open("w", encoding="utf-8"))


def never_returns(samples):
    lock = threading.Lock()
    while samples == [5]:
        lock.acquire()
    return samples


@pytest.mark.parametrize("workers", [0, 2])
def test_the_stuck_line_is_in_one_stack_and_every_process_is_ended(workers, scratch, tmp_path):
    def start(_worker=None):
        register()
        (tmp_path / str(os.getpid())).touch()

    def loop():
        start()
        options = {"num_workers": workers, "worker_init_fn": start}
        list(DataLoader(range(8), collate_fn=never_returns, **options))

    hang = stacks_of_a_hang(loop)
    tops = [stack[0].source for stack in (hang.loop, *hang.workers)]
    assert sorted(tops) == [""] * workers + ["lock.acquire()"]
    assert hang.loop[-1].function == "loop" and "in never_returns lock.acquire()" in str(hang)
    assert "one file" not in str(hang)
    pids = [int(file.name) for file in tmp_path.iterdir()]
    assert len(pids) == 1 + workers
    wait_for_the_end_of(pids)


@pytest.mark.parametrize("workers", [1, 3])
def test_a_worker_that_inherits_the_loops_file_is_not_shown_as_the_loop(workers, scratch):
    def loop():
        register()
        list(DataLoader(range(8), collate_fn=never_returns, num_workers=workers))

    hang = stacks_of_a_hang(loop)
    assert [frame.function for frame in hang.loop if frame.source] == ["loop"]
    tops = [stack[0].source for stack in hang.workers]
    assert sorted(tops) == [""] * (workers - 1) + ["lock.acquire()"]
    assert "one file" in str(hang) and "No worker wrote" not in str(hang)


def test_workers_without_a_handler_are_left_out_with_advice(scratch):
    def loop():
        register()
        options = {"worker_init_fn": lambda _: faulthandler.unregister(signal.SIGUSR1)}
        list(DataLoader(range(8), collate_fn=never_returns, num_workers=2, **options))

    hang = stacks_of_a_hang(loop)
    assert (hang.loop[-1].function, hang.workers) == ("loop", ())
    assert "No worker wrote a stack" in str(hang)


def test_a_new_program_without_a_handler_is_not_ended_by_the_signal(scratch):
    """A handler does not pass to a new program, such as a spawned worker."""

    def loop():
        register()
        with subprocess.Popen(["sleep", "600"]) as program:
            os.waitpid(program.pid, 0)

    assert "os.waitpid" in str(stacks_of_a_hang(loop))


def test_a_loop_that_ends_or_fails_is_not_called_a_hang(scratch):
    assert "Nothing hangs" in str(stacks_of_a_hang(lambda: None))
    assert "ZeroDivisionError" in str(stacks_of_a_hang(lambda: 1 / 0))


def test_a_hang_without_faulthandler_is_ended_with_advice(scratch, monkeypatch):
    monkeypatch.setattr(hanging, "PATIENCE", 0)
    assert "faulthandler.register" in str(stacks_of_a_hang(lambda: never_returns([5])))


def script(body):
    lines = ["import os, pathlib, signal, sys", "def main(): pass", "if __name__ == '__main__':"]
    return import_cell("\n".join(lines) + f"\n    {body}", {})["main"]


def test_a_command_gives_its_status_its_output_and_its_files(scratch, tmp_path):
    (tmp_path / "a.txt").write_text("é", encoding="utf-8")
    main = script("print(os.listdir(sys.argv[1]), __file__); os.rename('data/a.txt', 'b'); 1 / 0")
    done = in_a_terminal("python train.py data", script=main, data=tmp_path)
    assert (done.status, done.files) == (1, {"b": "é".encode()})
    assert done.printed.startswith("['a.txt'] train.py") and "ZeroDivisionError" in str(done)
    assert (tmp_path / "a.txt").exists()


def test_an_interrupt_ends_the_command(scratch, tmp_path):
    main = script(
        "pathlib.Path(sys.argv[1], str(os.getpid())).touch(); sys.stdout.write('.' * 2**20); "
        "os.kill(os.getppid(), signal.SIGINT); signal.pause()"
    )  # writing more than a pipe holds waits until the parent reads
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            in_a_terminal(f"python train.py '{tmp_path}'", script=main, data=tmp_path)
    finally:
        signal.signal(signal.SIGINT, before)
    [started] = tmp_path.iterdir()
    wait_for_the_end_of([int(started.name)])


def test_another_program_is_refused(tmp_path):
    with pytest.raises(ValueError, match="loaderlab or python"):
        in_a_terminal("ls", script=script("pass"), data=tmp_path)
