"""Which settings are tried and chosen, on a made-up machine whose times are exact."""

from contextlib import nullcontext

import pytest
import torch
from torch.utils.data import DataLoader

from loaderlab import resources, tune
from loaderlab.tuning import steps
from loaderlab.tuning.bench import Bench
from loaderlab.tuning.copies import Original
from loaderlab.tuning.steps import StepTime
from loaderlab.tuning.trials import Trial

MiB = 2**20


@pytest.fixture
def machine(monkeypatch):
    def make(
        build,
        step=0.0,
        busy=1.0,
        start=0.0,
        cores=8,
        memory=2**40,
        shared=2**40,
        uneven=0,
        pin=1,
        differ=(),
    ):
        tried = []

        def measure(bench, settings, *_):
            if not settings.workers:
                return Trial(
                    build, batch_bytes=10 * MiB, busy=busy, promised=len(bench.original.loader)
                )
            tried.append(settings)
            pace = max(build / settings.workers, build * busy / cores, step, 0.001)
            pace *= (1 + uneven / settings.prefetch**2) * (pin if settings.pinned else 1)
            own = 100 * MiB * settings.workers
            return Trial(
                pace,
                start,
                step,
                batch_bytes=10 * MiB,
                worker_bytes=own,
                promised=len(bench.original.loader),
            )

        times = dict.fromkeys({False, pin != 1}, StepTime(step))
        monkeypatch.setattr(Original, "sandbox", lambda *_: nullcontext())
        monkeypatch.setattr(Bench, "measure", measure)
        monkeypatch.setattr(Bench, "objection", lambda _, n, *__: "it differs" * (n in differ))
        monkeypatch.setattr(steps, "time_step", lambda *_: times)
        monkeypatch.setattr(resources, "cores", lambda: cores)
        monkeypatch.setattr(resources, "free_memory", lambda: memory)
        monkeypatch.setattr(resources, "free_shared_memory", lambda: shared)
        return tried

    return make


def tuned(length=1000, **options):
    return tune(DataLoader(range(length), **options), seconds=3600)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"build": 0.0001}, (0, None, False)),
        ({"build": 0.001, "step": 0.1}, (0, None, False)),
        ({"build": 0.1}, (8, 2, False)),
        ({"build": 0.1, "cores": 6, "start": 5}, (6, 2, False)),
        ({"build": 0.1, "step": 0.04}, (3, 2, False)),
        ({"build": 0.1, "step": 0.0091, "busy": 0.01, "cores": 2}, (11, 2, False)),
        ({"build": 0.1, "step": 0.05, "uneven": 0.4}, (2, 4, False)),
    ],
)
def test_it_takes_the_cheapest_of_the_fastest(machine, given, expected):
    machine(**given)
    assert tuple(tuned().settings.values()) == expected


@pytest.mark.parametrize(
    ("given", "most", "reason"),
    [
        ({"cores": 3}, 3, "the 3 cores"),
        ({"memory": 700 * MiB}, 5, "of memory"),
        ({"shared": 64 * MiB}, 4, "of shared memory"),
    ],
)
def test_it_stays_within_the_machine(machine, given, most, reason):
    tried = machine(0.1, **given)
    result = tuned(num_workers=16)
    assert 2 < max(settings.workers for settings in tried) <= most
    assert reason in " ".join(result.notes)


@pytest.mark.parametrize("persistent", [False, True])
def test_persistence_is_never_switched_and_its_gain_comes_with_the_condition(machine, persistent):
    machine(0.1, start=5)
    result = tuned(num_workers=2, persistent_workers=persistent)
    assert {trial["settings"]["persistent_workers"] for trial in result.trials[1:]} == {persistent}
    assert result.settings["persistent_workers"] is persistent
    assert ("1.4 times as fast. Use it only if" in " ".join(result.notes)) != persistent


@pytest.mark.parametrize(
    ("differ", "expected"), [(range(5, 9), 4), (range(2, 9), 1), (range(9), 0)]
)
def test_a_number_of_workers_that_changes_the_data_is_passed_over(machine, differ, expected):
    machine(0.1, step=0.01, differ=differ)
    result = tuned()
    assert result.settings["num_workers"] == expected
    assert "`num_workers=8` is not advised: it differs." in result.notes


def test_ranks_on_one_machine_share_its_cores(machine, monkeypatch):
    machine(0.1)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    assert tuned().settings["num_workers"] == 2


def test_there_are_never_more_workers_than_batches(machine):
    machine(0.1, busy=0)
    assert tuned(3).settings["num_workers"] == 3


@pytest.mark.parametrize(("pin", "expected"), [(0.7, True), (0.99, False)])
def test_pinning_must_earn_its_place(machine, pin, expected):
    machine(0.1, step=0.05, pin=pin)
    assert tuned().settings["pin_memory"] is expected


def test_the_settings_and_the_line_can_be_pasted(machine):
    machine(0.0001)
    options = {"num_workers": 2, "timeout": 5, "multiprocessing_context": "spawn"}
    result = tuned(**options)
    assert torch.equal(next(iter(DataLoader([7], **options | result.settings))), torch.tensor([7]))
    line = str(result).split("Put this in your DataLoader\n")[1].splitlines()[0]
    assert eval(f"dict({line})") == result.settings
