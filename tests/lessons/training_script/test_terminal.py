"""What a command in the lesson's terminal shows, and that it leaves nothing behind."""

import signal
import sys
import tempfile
import time
from contextlib import suppress

import psutil
import pytest

from loaderlab.course.importable import import_cell
from loaderlab.lessons.training_script import in_a_terminal

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they send signals")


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
