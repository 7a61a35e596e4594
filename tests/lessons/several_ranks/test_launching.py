import tempfile

import psutil
import pytest

from loaderlab.course.importable import import_cell
from loaderlab.lessons.several_ranks import launching, torchrun
from loaderlab.lessons.several_ranks.logs import read_logs

pytestmark = pytest.mark.launches

SCRIPT = """
import json, os
import torch
import torch.distributed as dist

def script():
    rank = int(os.environ["RANK"])
    dist.init_process_group("gloo")
    with open(f"rank{{rank}}.jsonl", "a", encoding="utf-8") as file:
        print(json.dumps(["run", "pid", os.getpid()]), file=file)
    dist.barrier()
    if rank == 0:
        dist.all_reduce(torch.zeros(1))
    {on_rank_1}

if __name__ == "__main__":
    script()
"""


def script(on_rank_1):
    return import_cell(SCRIPT.format(on_rank_1=on_rank_1), {})["script"]


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return tmp_path


def test_a_job_listens_on_loopback_and_an_interrupt_leaves_nothing(temporary, monkeypatch):
    family, addresses = [], set()

    def interrupt_once_connected(folder, ranks):
        if all(logs := read_logs(folder, ranks)):
            family.extend(psutil.Process(pid) for [(_, _, pid)] in logs)
            family.append(family[0].parent())
            sockets = [one for process in family for one in process.net_connections()]
            addresses.update(one.laddr.ip for one in sockets)
            raise KeyboardInterrupt

    monkeypatch.setattr(launching, "_hangs", interrupt_once_connected)
    with pytest.raises(KeyboardInterrupt):
        torchrun(script("dist.barrier()"), 2)
    assert addresses == {"127.0.0.1"}
    assert [process.is_running() for process in family] == [False] * 3
    assert list(temporary.iterdir()) == []


def test_the_error_of_a_rank_is_reported_with_what_it_printed():
    job = torchrun(script("print('so far so good'); raise KeyError(7)"), 2)
    assert job.error.endswith("KeyError: 7") and "so far so good" in job.printed


def test_a_rank_that_was_only_slow_to_log_does_not_hang(monkeypatch, tmp_path):
    inside, ended = [("a", "batch", [0])], [("a", "end", 0.0)]
    readings = iter([[inside, ended], [[*inside, ("a", "weight", 0.0)], ended]])
    monkeypatch.setattr(launching, "read_logs", lambda *_: next(readings))
    monkeypatch.setattr(launching, "HANG_SECONDS", 0)
    assert not launching._hangs(tmp_path, 2)
    readings = iter([[inside, ended]] * 2)
    assert launching._hangs(tmp_path, 2)


def test_a_job_that_cannot_start_gets_a_clear_message(monkeypatch):
    with pytest.raises(ValueError, match="%%importable"):
        torchrun(lambda: None, 2)
    with pytest.raises(ValueError, match="a function"):
        torchrun("train.py", 2)
    with pytest.raises(ValueError, match="from 1 to 8 ranks"):
        torchrun(script("pass"), 0)
    monkeypatch.setattr(launching.dist, "is_gloo_available", lambda: False)
    assert "no gloo" in torchrun(script("pass"), 2).error


def test_when_a_rank_exits_early_the_error_is_that_of_the_rank_left_behind():
    assert "gloo" in torchrun(script("if rank == 1: os._exit(0)"), 2).error
