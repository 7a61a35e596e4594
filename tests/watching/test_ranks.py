"""Ranks that the block starts, joined in one report."""

import threading
from itertools import islice

import pytest
import torch
from diagnosis_cases import Flow, Made
from torch.utils.data import DataLoader, DistributedSampler, WeightedRandomSampler
from watched import alarms, fit, gaps, new_optimizer, on_ranks, watched

from loaderlab.watching.following import follower, ledger, pulse
from loaderlab.watching.reporting.pace import Pace, waited_for


def vector(i):
    return torch.randn(16, generator=torch.Generator().manual_seed(i))


def set_epoch(loader, epoch):
    loader.sampler.set_epoch(epoch)


@pytest.fixture
def small_bounds(monkeypatch):
    monkeypatch.setattr(ledger, "HEAD", 64)
    monkeypatch.setattr(ledger, "SHARE", 64)


@pytest.mark.parametrize(
    ("sampler", "expected"),
    [
        (DistributedSampler, set()),
        (lambda data: WeightedRandomSampler(torch.ones(len(data)), len(data)), set()),
        (lambda data: DistributedSampler(data, seed=torch.initial_seed()), {"ranks-overlap"}),
        (torch.utils.data.RandomSampler, {"ranks-overlap"}),
    ],
    ids=["sharded", "with replacement", "a seed for each rank", "not sharded"],
)
def test_ranks_are_compared_on_a_share_of_a_long_epoch(small_bounds, sampler, expected):
    def work(_):
        data = torch.randn(3001, 8, generator=torch.Generator().manual_seed(0))
        fit(DataLoader(data, 16, sampler=sampler(data)), epochs=1)

    run = watched(on_ranks, work)
    assert {code for code, _ in alarms(run)} == expected, run
    assert "were chosen by their fingerprints" in gaps(run)


def test_a_peek_on_one_rank_does_not_shift_its_epochs():
    def work(rank):
        data = Made(vector, 64)
        loader = DataLoader(data, 4, sampler=DistributedSampler(data))
        if rank == 0:
            list(islice(loader, 3)), list(DataLoader(Made(float, 8)))
        fit(loader, before_epoch=set_epoch)

    run = watched(on_ranks, work)
    assert alarms(run) == set(), run
    entries = [(entry["rank"], entry["role"]) for entry in run.as_dict()["loaders"]]
    assert sorted(entries) == [(0, "training"), (0, "unknown"), (1, "training")]


def test_uneven_steps_under_join_are_a_note():
    def work(rank):
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(16, 1))
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        with model.join():
            for x in DataLoader(Flow(lambda: map(vector, range(rank, 25, 2))), 4):
                model(x).sum().backward()
                optimizer.step()

    [finding] = watched(on_ranks, work).report.findings
    assert (finding.code, finding.level) == ("ranks-uneven", "note") and "4, 3" in finding.evidence


def test_uneven_shards_that_each_rank_starts_again_are_a_note():
    def work(rank):
        optimizer, loader = (
            new_optimizer(),
            DataLoader(Made(lambda i: vector(i + 99 * rank), 24 + 8 * rank), 4),
        )
        for _ in islice((batch for _ in range(9) for batch in loader), 20):
            optimizer.step()

    [finding] = watched(on_ranks, work).report.findings
    assert (finding.code, finding.level) == ("ranks-uneven", "note")


def test_a_validation_on_one_rank_is_not_the_other_ranks_training():
    def make(first):
        return DataLoader(Made(lambda i: vector(first + i), 8 if first == 500 else 24), 4)

    def work(rank):
        training, validation = make(100 * rank), make(500)
        list(() if rank else validation)
        fit(training)

    assert alarms(watched(on_ranks, work)) == set()


@pytest.mark.parametrize(("together", "level"), [(True, "fault"), (False, "risk")])
def test_ranks_without_collectives_may_each_train_a_model_of_their_own(together, level):
    def work(_):
        optimizer, group = new_optimizer(), torch.distributed.new_group()
        for batch in DataLoader(Made(vector, 64), 4, shuffle=True):
            if together:
                torch.distributed.all_reduce(batch, group=group)
            optimizer.step()

    assert alarms(watched(on_ranks, work)) == {("ranks-overlap", level)}


def test_repeated_augmentation_is_a_risk():
    def work(rank):
        torch.manual_seed(rank)
        keys = torch.arange(1024).repeat_interleave(3)[rank::2][:512].tolist()
        data = Made(lambda i: (vector(i) + torch.rand(()), i), 1024)
        fit(DataLoader(data, 32, sampler=keys))

    assert alarms(watched(on_ranks, work)) == {("ranks-overlap", "risk")}


def test_ranks_that_pass_over_each_others_batches_get_a_risk(clock):
    def work(rank):
        optimizer = new_optimizer()
        for _ in islice(DataLoader(Made(vector, 400), 4), rank, None, 2):
            optimizer.step()

    assert alarms(watched(on_ranks, work)) == {("ranks-overlap", "risk")}


@pytest.mark.parametrize("slow", ["step", "loader"])
def test_the_slow_rank_is_named(slow, clock):
    def spend(module):
        for _ in range(10):
            clock.sleep(follower.RANKS_BEAT)
            follower._follower._on_beat(module)  # as the pulse's thread does

    def work(rank):
        def sample(i):
            if (slow, rank) == ("loader", 1):
                spend(__name__)
            return vector(2 * i + rank)

        optimizer = new_optimizer()
        for _ in DataLoader(Made(sample, 10)):
            if rank == 0 or slow == "step":
                spend(__name__ if rank else torch.distributed.barrier.__module__)
            optimizer.step()

    run = watched(on_ranks, work)
    entries = run.as_dict()["loaders"]
    assert {e["rank"]: e["waited_for"] for e in entries} == {0: False, 1: True}, run
    assert f"The others wait for rank 1: its {slow} is slower" in str(run)
    assert entries[0]["advice"][0].startswith("The others wait for rank 1")
    assert len(entries[0]["advice"]) == 1 and "training step" not in str(run)
    if slow == "loader":
        assert entries[1]["hot"][0]["name"] == "sample"
        assert "clock.sleep(follower.RANKS_BEAT)" in str(run)


def test_a_quickened_pulse_tells_in_which_module_the_main_thread_waits(tmp_path):
    seen = threading.Event()
    beating = pulse.Pulse(tmp_path / "pulse", lambda module: module == "threading" and seen.set())
    beating.beat = follower.RANKS_BEAT
    try:
        assert seen.wait(120)
    finally:
        beating.stop()


@pytest.mark.parametrize(
    ("paces", "expected"),
    [
        ([(0.001, 0.1, 0.09), (0.09, 0.011, 0.001)], "rank 1: its loader"),
        ([(0.09, 0.011, None), (0.001, 0.1, None)], "rank 0: its loader"),  # as on a GPU
        ([(0.02, 0.04, 0.0), (0.001, 0.044, 0.0)], None),  # a validation without collectives
        ([(0.001, 0.1, 0.09), (0.001, 0.1, 0.01), (0.001, 0.1, 0.08)], "rank 1: its step"),
        ([(0.05, 0.05, 0.02), (0.052, 0.048, 0.018)], None),
        ([(1e-5, 1e-4, 0.0), (1e-4, 1e-5, 0.0)], None),
    ],
)
def test_who_is_waited_for(paces, expected):
    found = waited_for([Pace(rank, *pace, doubt=0.002) for rank, pace in enumerate(paces)])
    assert expected in found[1] if expected else found is None
