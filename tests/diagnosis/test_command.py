import json
import subprocess
import sys

import pytest

from loaderlab.cli import main

SOURCE = """
from torch.utils.data import DataLoader, DistributedSampler
print("importing")

def good():
    return DataLoader(range(40), sampler=DistributedSampler(range(40), 2, 0))

def bad():
    return DataLoader([1, 2, None, 4], batch_size=4)

def set_epoch(loader, epoch):
    loader.sampler.set_epoch(epoch)

def raises():
    raise SystemExit(1)

def dataset():
    return [1, 2]

def empty():
    return DataLoader([])

def script():
    import argparse, os
    argparse.ArgumentParser().parse_args()
    os.system("echo from a subprocess")
    return DataLoader(range(4))

number = 3
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "my project").mkdir()
    (tmp_path / "my project" / "code.py").write_text(SOURCE, encoding="utf-8")
    (tmp_path / "training").mkdir()
    (tmp_path / "training" / "__init__.py").touch()
    (tmp_path / "training" / "data.py").write_text(SOURCE, encoding="utf-8")
    (tmp_path / "training" / "relative.py").write_text("from .data import bad", encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.split(".")[0] in ("training", "code_")]:
        del sys.modules[name]


def test_a_risk_alone_is_clean(capsys):
    assert main(["diagnose", "training.data:good"]) == 0
    assert "RISK order-repeats-each-epoch" in capsys.readouterr().out


def test_before_epoch_settles_the_risk(capsys):
    target = "my project/code.py"
    assert main(["diagnose", f"{target}:good", "--before-epoch", f"{target}:set_epoch"]) == 0
    assert "RISK" not in capsys.readouterr().out


@pytest.mark.parametrize("source", ["training.data", "training/relative.py", "my project/code.py"])
def test_a_fault_in_json(source, capsys):
    assert main(["diagnose", f"{source}:bad", "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert not report["ok"] and report["findings"][0]["where"] == "dataset[2]"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["training.data"], "expected package.module:function"),
        (["nowhere:good"], "No module named 'nowhere'"),
        (["nowhere.py:good"], "there is no file nowhere.py"),
        (["training.data:absent"], "has no 'absent'"),
        (["training.data:number"], "must be a function"),
        (["training.data:raises"], "raised SystemExit"),
        (["training.data:dataset"], "needs a DataLoader"),
        (["training.data:good", "--seconds", "-1"], "must be positive"),
    ],
)
def test_misuse(arguments, message, capsys):
    assert main(["diagnose", *arguments]) == 2
    printed = capsys.readouterr()
    assert message in printed.err and not printed.out


def test_the_command_line_does_not_import_torch():
    script = "import sys, loaderlab.cli; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_an_inconclusive_report_is_no_success(capsys):
    assert main(["diagnose", "training.data:empty", "--json"]) == 3
    report = json.loads(capsys.readouterr().out)
    assert (report["status"], report["ok"]) == ("inconclusive", False)


def test_the_target_gets_neither_our_arguments_nor_our_output(capfd):
    assert main(["diagnose", "training.data:script", "--json"]) == 0
    printed = capfd.readouterr()
    assert json.loads(printed.out)["status"] == "clean" and "from a subprocess" in printed.err


def test_each_rank_runs_the_file_itself(tmp_path, capsys):
    (tmp_path / "job.py").write_text(
        """
import os
from torch.utils.data import DataLoader

RANK, WORLD = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])

def pair(first=RANK):
    return DataLoader(range(32), sampler=range(first, 32, WORLD)), DataLoader(range(40, 48))

def same():
    return pair(0)
""",
        encoding="utf-8",
    )
    for name, status, codes in (("pair", 0, ["ranks-overlap"]), ("same", 1, ["ranks-overlap"] * 2)):
        assert main(["diagnose", f"{tmp_path}/job.py:{name}", "--ranks=2", "--json"]) == status
        assert [f["code"] for f in json.loads(capsys.readouterr().out)["findings"]] == codes
