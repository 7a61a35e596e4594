"""``trace`` and ``tune`` on real libraries. Each module in cases/ says what is right for it."""

import importlib
import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from loaderlab import trace, tune
from loaderlab.tracing import payload

WITH_WORKERS = [
    "accelerate_loader.healthy",
    "accelerate_loader.seedable",
    "albu_seed.healthy",
    "hf_iterable.persistent",
    "hf_map.on_the_fly",
    "hf_trainer.healthy",
    "lmdb_dataset.healthy",
    "other_libraries.graphs",
    "other_libraries.monai_in_a_thread",
    "other_libraries.monai_loader",
    "other_libraries.monai_thread_workers",
    "other_libraries.timm_many_epochs",
    "other_libraries.timm_prefetcher",
    "torchdata_stateful.healthy",
    "torchdata_stateful.healthy_stream",
    "torchdata_stateful.resumed",
    "tv_imagefolder.healthy",
    "wds_pipeline.broken_webloader",
    "wds_pipeline.webloader",
]


def make(case):
    module, name = case.split(".")
    maker = getattr(importlib.import_module(module), name)
    torch.manual_seed(0), random.seed(0), np.random.seed(0)
    return maker()


def two_epochs(loader):
    batches = [batch for _ in range(2) for batch in loader]
    arrays = [[a.tolist() for a in payload.leaves(b) if payload.is_array(a)] for b in batches]
    assert all(arrays)
    return arrays, torch.rand(()), random.random(), np.random.random()


@pytest.mark.parametrize("case", WITH_WORKERS)
def test_the_batches_are_the_same_and_the_workers_are_seen(case):
    expected, traced = two_epochs(make(case)), trace(make(case))
    got = two_epochs(traced)
    if case.startswith("wds"):  # it shuffles with a seed from the clock
        got, expected = len(got[0]), len(expected[0])
    assert got == expected
    facts = traced.summary().as_dict()
    assert (facts["workers"], facts["epochs"]) == (2, 2)
    assert "worker 1" in str(traced.timeline())


def test_a_pipeline_without_a_dataloader_gets_waits_and_steps():
    traced = trace(make("torchdata_nodes.healthy"))
    assert sorted(int(i) for batch in traced for i in batch["id"]) == list(range(64))
    assert traced.summary().as_dict()["batches"] == 8


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_subclass_with_its_own_worker_loop_under_other_start_methods(method):
    loader = make("torchdata_stateful.healthy_stream")
    loader.multiprocessing_context = method
    traced = trace(loader)
    assert len(list(traced)) == 8 and [r.worker for r in traced.batches] == [0, 1] * 4


def test_a_traced_loader_can_be_saved_and_resumed():
    import torchdata_stateful

    ids = torchdata_stateful.ids_across_resume(lambda: trace(torchdata_stateful.healthy_stream()))
    assert sorted(ids) == list(range(64))


def test_the_slow_transform_is_named():
    traced = trace(make("tv_imagefolder.slow"))
    list(traced)
    [first, *_] = traced.summary().as_dict()["hot"]
    assert first["name"] == "ElasticTransform" and "torchvision" in first["library"]
    assert first["where"].startswith(__file__)


def test_lightning_trains_the_same_and_its_epochs_are_counted():
    import lightning_dm

    model, data, _ = lightning_dm.fit(trace)
    assert model.seen == lightning_dm.fit()[0].seen
    facts = data.loader.summary().as_dict()
    assert (facts["epochs"], facts["batches"], facts["workers"]) == (2, 16, 2)


def test_the_trainer_trains_the_same():
    import hf_trainer

    class Tracing(hf_trainer.Trainer):
        def get_train_dataloader(self):
            self.traced = trace(super().get_train_dataloader())
            return self.traced

    trainers = []
    for kind in (hf_trainer.Trainer, Tracing):
        trainers.append(hf_trainer.trainer(cls=kind))
        trainers[-1].train()
    assert trainers[0].model.seen == trainers[1].model.seen
    assert trainers[1].traced.summary().as_dict()["workers"] == 2


@pytest.mark.parametrize("framework", ["accelerate", "lightning"])
def test_each_of_two_ranks_gets_its_own_share(framework, tmp_path):
    command = [sys.executable, Path(__file__).with_name("two_ranks.py"), framework, tmp_path]
    shared = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1"}
    ranks = [
        subprocess.Popen(command, env=os.environ | shared | {"RANK": n, "LOCAL_RANK": n})
        for n in "01"
    ]
    try:
        assert [rank.wait(300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    for n in "01":
        batches, summaries = json.loads((tmp_path / f"{n}.json").read_bytes())
        assert sum(len(ids) for ids, _ in batches["plain"]) == 32
        assert all(served == batches["plain"] for served in batches.values())
        if framework == "accelerate":
            assert "loaderlab watch" in summaries["inside"]["not_seen"][1]
        assert summaries["outside" if framework == "accelerate" else "inside"]["workers"] == 2


def test_tune_declines_workers_that_are_threads():
    with pytest.raises(TypeError, match="workers are threads"):
        tune(make("other_libraries.monai_thread_workers"))


@pytest.mark.parametrize("case", [c for c in WITH_WORKERS if not re.search("wds|thread_work", c)])
def test_tune_runs_and_leaves_the_loader_as_it_was(case):
    expected, loader = two_epochs(make(case)), make(case)
    assert any(trial["settings"]["num_workers"] for trial in tune(loader, seconds=3).trials)
    assert two_epochs(loader) == expected
