"""The lesson's whole script, on real ranks, against one process."""

import json
import runpy
import subprocess
import sys

import pytest
import torch
from lesson_files import ROOT
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, DistributedSampler

from loaderlab.course import authoring
from loaderlab.lessons.several_ranks.launching import command, environment

pytestmark = pytest.mark.launches


def launch(folder, ranks, *changes, before=()):
    """Run the cell as a file of its own. Give its names, its last score and its weights."""
    cells = authoring.read(ROOT / "notebooks/12_several_ranks.ipynb").cells
    [source] = [c.source.removeprefix("%%importable\n") for c in cells if "def main(" in c.source]
    for old, new in changes:
        assert source.count(old) == 1
        source = source.replace(old, new)
    (script := folder / "train.py").write_text(source, encoding="utf-8")
    arguments = [*before, *command(script, ranks, folder)]
    job = subprocess.run(
        arguments, cwd=folder, env=environment(folder), capture_output=True, encoding="utf-8"
    )
    assert job.returncode == 0, job.stderr
    score = float(job.stdout.split()[-1])
    return runpy.run_path(str(script)), score, torch.load(folder / "model.pt")


def rank_batches(script, ranks, epoch):
    """For each step, the batch of each rank."""
    training, _ = script["make_data"]()
    loaders = []
    for rank in range(ranks):
        sampler = DistributedSampler(training, ranks, rank, seed=script["SEED"])
        sampler.set_epoch(epoch)
        loaders.append(DataLoader(training, script["PER_RANK"], sampler=sampler))
    return list(zip(*loaders, strict=True))


def assert_same_model(script, model, score, weights):
    torch.testing.assert_close(weights, model.state_dict())
    tokens, labels = script["make_data"]()[1][:]
    wanted = cross_entropy(model.eval()(tokens), labels.flatten()).item()
    assert score == pytest.approx(wanted, abs=1e-4)


def test_without_batch_norm_and_dropout_it_trains_like_one_process_with_the_global_batch(tmp_path):
    plain = ("nn.BatchNorm1d(16), nn.Dropout(0.2)", "nn.Tanh()")
    script, score, weights = launch(tmp_path, 3, plain)
    torch.manual_seed(script["SEED"])
    model = script["make_model"]()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for epoch in range(script["EPOCHS"]):
        steps = rank_batches(script, 3, epoch)
        assert len({int((labels != -100).sum()) for _, labels in steps[0]}) > 1
        for batches in steps:
            tokens, labels = map(torch.cat, zip(*batches, strict=True))
            optimizer.zero_grad()
            cross_entropy(model(tokens), labels.flatten()).backward()
            optimizer.step()
    assert_same_model(script, model, score, weights)


def test_with_them_it_equals_one_process_that_takes_each_ranks_batch_apart(tmp_path):
    """Each rank has its own masks and batch statistics, and rank 0's buffers are kept."""
    script, score, weights = launch(tmp_path, 2)
    states = {}
    for rank in (1, 0):
        torch.manual_seed(script["SEED"] + rank)
        model, states[rank] = script["make_model"](), torch.get_rng_state()

    def start_a_pass():  # each `iter(loader)` draws a base seed
        for rank, state in states.items():
            torch.set_rng_state(state)
            iter(DataLoader([0]))
            states[rank] = torch.get_rng_state()

    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for epoch in range(script["EPOCHS"]):
        start_a_pass()
        for batches in rank_batches(script, 2, epoch):
            terms = sum((labels != -100).sum() for _, labels in batches)
            before = {name: buffer.clone() for name, buffer in model.named_buffers()}
            optimizer.zero_grad()
            for rank in (1, 0):
                model.load_state_dict(before, strict=False)
                torch.set_rng_state(states[rank])
                tokens, labels = batches[rank]
                (cross_entropy(model(tokens), labels.flatten(), reduction="sum") / terms).backward()
                states[rank] = torch.get_rng_state()
            optimizer.step()
        start_a_pass()  # of validation
    assert_same_model(script, model, score, weights)


def test_watch_finds_no_fault_in_it_with_spawned_workers(tmp_path):
    workers = ("WORKERS = 0, 2, 8, 0", "WORKERS = 0, 2, 8, 1")
    spawn = ("    main()", "    torch.multiprocessing.set_start_method('spawn')\n    main()")
    watch = [sys.executable, "-m", "loaderlab", "watch", "--strict", "--json", "report.json", "--"]
    launch(tmp_path, 2, workers, spawn, before=watch)
    report = json.loads((tmp_path / "report.json").read_text(encoding="utf-8"))["report"]
    alarms = {(f["code"], f["level"]) for f in report["findings"] if f["level"] != "note"}
    assert alarms <= {("ranks-uneven", "risk")}  # of validation, whose loop holds no collective
