"""``watch`` on real libraries, healthy and broken."""

import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import lightning_dm
import pytest
import torch
from _parts import Noisy
from test_trace import WITH_WORKERS, make, two_epochs
from torch.utils.data import DataLoader, Subset
from watched import fit, watched

from loaderlab import watch

SHARED = "rng-shared-by-workers", "fault"
BROKEN = {SHARED, ("splits-overlap", "risk"), ("validation-random", "risk")}


def alarms(run):
    assert run.report.status != "inconclusive", run
    return {(f.code, f.level) for f in run.report.findings if f.level != "note"}


def held_out(size):
    return [{"id": 99 + i, "x": torch.ones(4) * i, "noise": 0.0, "labels": 0} for i in range(size)]


def loaders(run):
    facts = run.as_dict()["loaders"]
    return sorted((entry["role"], entry["batches"], entry["workers"]) for entry in facts)


@pytest.mark.parametrize("case", [case for case in WITH_WORKERS if not case.startswith("wds")])
def test_the_batches_are_the_same_and_a_healthy_pipeline_has_no_fault(case):
    expected = two_epochs(make(case))
    with watch() as run:
        got = two_epochs(make(case))
    assert got == expected and run.report.ok, run
    assert run.as_dict()["loaders"][-1]["workers"] == 2


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("accelerate_loader.healthy", set()),
        ("accelerate_loader.seedable", set()),
        ("accelerate_loader.broken", {SHARED}),
        ("albu_seed.healthy", set()),
        ("tv_imagefolder.healthy", set()),
        ("wds_pipeline.webloader", set()),
        ("wds_pipeline.broken_webloader", {("stream-duplicated", "fault")}),
    ],
)
def test_in_a_plain_loop(case, expected):
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 0.1)
    with watch() as run:
        loader = make(case)
        for _ in (batch for _ in range(2) for batch in loader):
            optimizer.step()
    assert alarms(run) == expected, run


@pytest.mark.parametrize(("broken", "expected"), [(False, set()), (True, BROKEN)])
def test_lightning_with_its_sanity_check_and_validation_in_mid_epoch(broken, expected, monkeypatch):
    class Data(lightning_dm.Data):
        def val_dataloader(self):
            return DataLoader(Subset(Noisy(), range(24)) if broken else held_out(24), 8)

    monkeypatch.setattr(lightning_dm.Model, "validation_step", lambda *_: None)
    options = {"val_check_interval": 4, "reload_dataloaders_every_n_epochs": 1}
    plain = lightning_dm.fit(data=Data(broken), **options)[0].seen
    with watch() as run:
        assert lightning_dm.fit(data=Data(broken), **options)[0].seen == plain
    assert loaders(run) == [("training", 16, 2), ("validation", 14, 0)], run
    assert alarms(run) == expected, run


@pytest.mark.parametrize(("broken", "expected"), [(False, set()), (True, BROKEN)])
def test_the_trainer_with_evaluation(broken, expected):
    import hf_trainer

    def train():
        trainer = hf_trainer.trainer(own_rng=broken)
        trainer.args.eval_strategy = "epoch"
        trainer.eval_dataset = Subset(Noisy(), range(16)) if broken else held_out(16)
        trainer.train()
        return trainer.model.seen

    with watch() as run:
        seen = train()
    assert seen == train() and alarms(run) == expected, run
    assert loaders(run) == [("training", 16, 2), ("validation", 4, 2)]


@pytest.mark.parametrize(
    ("framework", "twist", "expected"),
    [
        ("lightning", "healthy", []),
        ("lightning", "unsharded", ["ranks-overlap"]),
        ("accelerate", "healthy", []),
        ("accelerate", "unsharded", ["ranks-overlap"]),
    ],
)
def test_two_ranks_of_an_unedited_script(framework, twist, expected, tmp_path):
    launcher = [sys.executable]  # Lightning starts the second rank by itself
    if framework == "accelerate":
        launcher += ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
        launcher += ["--rdzv-conf=store_type=file", "--rdzv-endpoint=rendezvous"]
        launcher += ["--local-addr=127.0.0.1"]
    script = Path(__file__).with_name("train_on_ranks.py")
    command = [sys.executable, "-m", "loaderlab", "watch", "--strict", "--json", "report.json"]
    done = subprocess.run(
        [*command, "--", *launcher, script, framework, twist],
        cwd=tmp_path,
        env=os.environ | {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"},
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    saved = json.loads((tmp_path / "report.json").read_bytes())
    findings = [f["code"] for f in saved["report"]["findings"] if f["level"] != "note"]
    assert (done.returncode, findings) == (len(expected), expected), done.stderr
    batches = 8 if twist == "healthy" else 16
    entries = [(e["rank"], e["role"], e["batches"], e["workers"]) for e in saved["loaders"]]
    assert entries == [(rank, "training", batches, 2) for rank in (0, 1)]


@pytest.mark.parametrize("leaked", [0, 5])
def test_rows_of_pandas_are_compared_by_their_values(leaked):
    import pandas

    class Rows(torch.utils.data.Dataset):
        def __init__(self, part):
            self.frame = pandas.DataFrame(part.numpy())

        def __len__(self):
            return len(self.frame)

        def __getitem__(self, i):
            return self.frame.iloc[i]

    table = torch.rand(60, 8)
    parts = table[:40], table[40 - leaked :]
    with watch() as run:
        fit(*(DataLoader(Rows(part), 4, collate_fn=len) for part in parts))
    found = [finding.evidence.partition(" validation")[0] for finding in run.report.findings]
    assert found == ["5 of 25"] * bool(leaked)


def test_the_fix_for_albumentations_works_when_pasted():
    module = import_module("albu_seed")
    [finding] = watched(fit, module.broken()).report.findings
    exec(finding.fix, names := {"torch": torch})
    mended = DataLoader(module.Images(137), 8, num_workers=2, worker_init_fn=names["reseed"])
    assert watched(fit, mended).report.findings == ()
