"""Which settings are tried and chosen, on a made-up machine whose times are exact."""

import pytest
import torch
from torch.utils.data import DataLoader

from loaderlab import resources, tune
from loaderlab.tuning import search, trials
from loaderlab.tuning.trials import Trial

MiB = 2**20


@pytest.fixture
def machine(monkeypatch):
    def make(
        build, step=0.0, busy=1.0, start=0.0, cores=8, memory=2**40, shared=2**40, uneven=0, pin=1
    ):
        tried = []

        def with_workers(original, settings, *_):
            tried.append(settings)
            pace = max(build / settings.workers, build * busy / cores, step, 0.001)
            pace *= (1 + uneven / settings.prefetch**2) * (pin if settings.pinned else 1)
            own = 100 * MiB * settings.workers
            return Trial(pace, start, step, batch_bytes=10 * MiB, worker_bytes=own)

        monkeypatch.setattr(trials, "with_workers", with_workers)
        alone = Trial(build, batch_bytes=10 * MiB, busy=busy)
        monkeypatch.setattr(trials, "alone", lambda *_: alone)
        monkeypatch.setattr(resources, "cores", lambda: cores)
        monkeypatch.setattr(resources, "free_memory", lambda: memory)
        monkeypatch.setattr(resources, "free_shared_memory", lambda: shared)
        monkeypatch.setattr(search, "_pinning_device", lambda: "cuda" if pin != 1 else None)
        return tried

    return make


def tuned(length=1000, **options):
    return tune(DataLoader(range(length), **options))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"build": 0.0001}, (0, None, False)),
        ({"build": 0.001, "step": 0.1}, (0, None, False)),
        ({"build": 0.1}, (8, 2, False)),
        ({"build": 0.1, "cores": 6, "start": 5}, (6, 2, True)),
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
