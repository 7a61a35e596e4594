"""The lesson's whole script ends with the same model, wherever it is stopped."""

import json
import runpy
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

import pytest
import torch
from lesson_files import ROOT
from torch.nn.functional import cross_entropy
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.data import DataLoader, DistributedSampler

from loaderlab.course import authoring
from loaderlab.lessons.several_ranks.launching import command, environment

pytestmark = [pytest.mark.launches, pytest.mark.filterwarnings("ignore:.*set_vital")]
CRASH = """
from itertools import count
from torch.optim.optimizer import register_optimizer_step_post_hook
steps = count(1)
register_optimizer_step_post_hook(lambda *_: os._exit(1) if next(steps) == 7 else None)
if __name__ =="""


def write_script(folder, *changes):
    cells = authoring.read(ROOT / "notebooks/13_stop_and_resume.ipynb").cells
    [source] = [c.source.removeprefix("%%importable\n") for c in cells if "def main(" in c.source]
    for old, new in changes:
        assert source.count(old) == 1
        source = source.replace(old, new)
    (folder / "train.py").write_text(source, encoding="utf-8")
    return folder / "train.py"


@pytest.fixture
def script(tmp_path, monkeypatch):
    """An epoch has 8 steps, so every second checkpoint comes after a last batch."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    return runpy.run_path(str(write_script(tmp_path, ("8, 0, 5", "8, 0, 4"))))


def plain_training(script):
    torch.manual_seed(script["SEED"])
    model, data = script["make_model"](), script["make_data"]()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=4, gamma=0.8)
    sampler = DistributedSampler(data, 1, 0, seed=script["SEED"])
    for epoch in range(script["EPOCHS"]):
        sampler.set_epoch(epoch)
        for tokens, labels in DataLoader(data, 8, sampler=sampler, generator=torch.Generator()):
            optimizer.zero_grad()
            cross_entropy(model(tokens), labels.flatten()).backward()
            optimizer.step()
            scheduler.step()
    return model.state_dict()


def stop_in(step, script, path):
    steps = count(1)
    hook = register_optimizer_step_post_hook(lambda *_: sys.exit() if next(steps) == step else None)
    with hook, pytest.raises(SystemExit):
        script["main"](path)


@pytest.mark.parametrize("stops", [[2], [6, 6], [9, 2], [24]])
def test_it_ends_with_the_model_of_a_plain_loop(script, tmp_path, stops):
    for step in stops:
        stop_in(step, script, tmp_path / "stopped.pt")
    for name in ("stopped.pt", "unbroken.pt"):
        script["main"](tmp_path / name)
    stopped, unbroken = (torch.load(tmp_path / name) for name in ("stopped.pt", "unbroken.pt"))
    assert stopped["step"] == 24
    torch.testing.assert_close(stopped["model"], unbroken["model"], rtol=0, atol=0)
    torch.testing.assert_close(stopped["model"], plain_training(script))


def test_a_crash_during_a_save_leaves_the_last_checkpoint(script, tmp_path, monkeypatch):
    stop_in(6, script, tmp_path / "run.pt")
    monkeypatch.setattr(torch, "save", lambda _, file: sys.exit(file.write(b"half")))
    with pytest.raises(SystemExit):
        script["main"](tmp_path / "run.pt")
    assert torch.load(tmp_path / "run.pt")["step"] == 4


@pytest.mark.launches
def test_two_ranks_with_workers_resume_exactly_and_watch_finds_no_fault(script, tmp_path):
    def launch(name, *changes, before=()):
        (folder := tmp_path / name).mkdir(exist_ok=True)
        path = write_script(folder, ("8, 0, 5", "8, 1, 5"), *changes)
        with tempfile.TemporaryDirectory() as scratch:  # a worker's socket needs a short path
            job = subprocess.run(
                [*before, *command(path, 2, Path(scratch))],
                cwd=folder,
                env=environment(Path(scratch)),
                timeout=600,
            )
        return job.returncode, torch.load(folder / "checkpoint.pt")

    watch = [sys.executable, "-m", "loaderlab", "watch", "--strict", "--json", "report.json", "--"]
    status, unbroken = launch("unbroken", before=watch)
    report = json.loads((tmp_path / "unbroken/report.json").read_text(encoding="utf-8"))["report"]
    assert status == 0 and [f for f in report["findings"] if f["level"] != "note"] == []

    status, crashed = launch("crashed", ("\nif __name__ ==", CRASH))
    assert status != 0 and crashed["step"] == 5
    status, resumed = launch("crashed")
    assert status == 0 and resumed["step"] == unbroken["step"] == 12
    torch.testing.assert_close(resumed["model"], unbroken["model"], rtol=0, atol=0)
    with pytest.raises(ValueError, match="another number of ranks"):
        script["main"](tmp_path / "crashed/checkpoint.pt")
