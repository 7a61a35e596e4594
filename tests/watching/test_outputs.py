"""``--json``, ``--html`` and ``--trace`` replace an earlier report of ours, and nothing else."""

import json
import os
import sys
from pathlib import Path

import pytest
from torch.utils.data import DataLoader

from loaderlab.cli import main
from loaderlab.watching import launch
from loaderlab.watching.following import follower

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs links and POSIX modes")

# How release 0.1 began each kind of file.
RELEASED = {
    "json": '{"format": 1, "loaders": [], "report": {"status": "clean", "findings": []}}',
    "html": '<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>loaderlab watch</title>',
    "trace": '{"otherData": {"loaderlab_format": 1}, "traceEvents": [\n]}\n',
}


@pytest.fixture
def watch(tmp_path, monkeypatch, capfd):
    """The command, with a function in this process in place of the program."""
    monkeypatch.chdir(tmp_path)
    Path("train.py").touch()

    def watch(*words, program=lambda: list(DataLoader(range(3)))):
        def run(_command, folder, _received):
            ran.append(True)
            outer = follower.start(folder)
            try:
                program()
            finally:
                follower.stop(outer)
            return 0, False

        ran = []
        monkeypatch.setattr(launch, "run", run)
        status = main(["watch", "--strict", *words])
        assert bool(ran) == (status != 2)
        return status, "".join(capfd.readouterr())

    return watch


@pytest.mark.parametrize("kind", RELEASED)
def test_an_earlier_report_is_replaced_through_a_link_and_keeps_its_mode(watch, kind):
    file, link = Path("file"), Path("link")
    file.write_text(RELEASED[kind], encoding="utf-8")
    file.chmod(0o640)
    link.symlink_to(file)
    assert [watch(f"--{kind}", name, "train.py")[0] for name in ("link", "file")] == [0, 0]
    assert link.is_symlink() and file.stat().st_mode & 0o777 == 0o640
    assert len(report := file.read_bytes()) > 500

    status, said = watch(f"--{kind}", "link", "train.py", program=lambda: None)
    assert (status, file.read_bytes()) == (1, report) and "the earlier report stays" in said


def test_an_empty_file_is_no_earlier_report(watch):
    Path("report").touch()
    watch("--json", "report", "train.py", program=lambda: None)
    assert '"inconclusive"' in Path("report").read_text(encoding="utf-8")


def test_an_empty_file_is_filled(watch):
    Path("report").touch(0o600)
    assert watch("--json", "report", "train.py")[0] == 0
    assert json.loads(Path("report").read_bytes())["format"] == 1
    assert Path("report").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "content", [" ", '{"lr": 1}', '{"format": 1, "loaders": []}', "<!doctype html>", "{\0\xff"]
)
@pytest.mark.parametrize("name", ["config.json", "link"])
def test_any_other_file_is_refused_before_the_run(watch, content, name):
    Path("config.json").write_text(content, encoding="latin-1")
    Path("link").symlink_to("config.json")
    status, said = watch("--json", name, "train.py")
    assert status == 2 and "is no report of loaderlab" in said
    assert Path("config.json").read_text(encoding="latin-1") == content


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("--json no/report.json train.py", "there is no folder"),
        ("--json dangling train.py", "there is no folder"),
        ("--json train.py/a train.py", "Not a directory"),
        (f"--json {'n' * 300} train.py", "too long"),
        ("--html . train.py", "that is a folder"),
        ("--json train.py train.py", "the command uses it too"),
        ("--json old.json train.py --compare ./old.json", "the command uses it too"),
        ("--json new.json train.py --out=new.json", "the command uses it too"),
        ("--json a --html ./a train.py", "needs a file of its own"),
        ("--json old.json --html link train.py", "needs a file of its own"),
    ],
)
def test_a_file_that_cannot_be_written_is_refused_before_the_run(watch, words, why):
    Path("old.json").write_text(RELEASED["json"], encoding="utf-8")
    Path("link").symlink_to("old.json")
    Path("dangling").symlink_to("no/report.json")
    status, said = watch(*words.split())
    assert status == 2 and why in said


@pytest.mark.parametrize("content", ["results", RELEASED["trace"]])
def test_a_file_that_the_script_writes_stays(watch, content):
    def program():
        Path("out.json").write_text(content, encoding="utf-8")
        list(DataLoader(range(3)))

    status, said = watch("--json", "out.json", "train.py", program=program)
    assert (status, Path("out.json").read_text(encoding="utf-8")) == (1, content)
    assert "during the run" in said


def test_standard_output_is_added_to(watch):
    def program():
        os.write(1, b"the script's line\n")
        list(DataLoader(range(3)))

    status, said = watch("--json", "/dev/stdout", "train.py", program=program)
    assert status == 0 and said.startswith("the script's line\n{")


def test_a_run_without_a_loader_gets_a_new_file_and_fails_under_strict(watch):
    assert watch("--json", "new.json", "train.py", program=lambda: None)[0] == 1
    assert json.loads(Path("new.json").read_bytes())["report"]["status"] == "inconclusive"
    assert sorted(os.listdir()) == ["new.json", "train.py"]
