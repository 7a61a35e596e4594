"""Each loader of a program is one loader of the report: none is merged, lost or misnamed."""

import inspect

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from diagnosis_cases import Made
from torch.utils.data import DataLoader, Dataset, DistributedSampler, Subset, TensorDataset
from watched import alarms, fit, new_optimizer, on_ranks, watched

from loaderlab import watch

VALUES = np.random.default_rng(0).random((150, 8), np.float32)
HOLDERS = {
    "frame": (pd.DataFrame, lambda rows, i: rows.iloc[i]),
    "dict": (lambda values: dict(enumerate(values)), lambda rows, i: rows[i]),
    "arrow": (lambda values: datasets.Dataset.from_dict({"x": values}), lambda r, i: r[i]["x"]),
}


class Held(Dataset):
    def __init__(self, kind, values):
        self.kind, self.rows = kind, HOLDERS[kind][0](values)

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, i):
        return np.array(HOLDERS[self.kind][1](self.rows, i), np.float32)


def roles(run):
    return [loader["role"] for loader in run.as_dict()["loaders"]]


@pytest.mark.parametrize("kind", HOLDERS)
def test_one_loop_for_both_phases(kind):
    with watch() as run:
        parts, optimizer = (VALUES[:110], VALUES[90:]), new_optimizer()
        loaders = [DataLoader(Held(kind, part), 8, shuffle=True) for part in parts]
        for loader in loaders * 2:
            for _ in loader:
                if loader is loaders[0]:
                    optimizer.step()
    assert roles(run) == ["training", "validation"]
    assert alarms(run) == {("splits-overlap", "fault")}


@pytest.mark.parametrize("kind", HOLDERS)
def test_folds_that_deal_the_rows_in_turn(kind):
    with watch() as run:
        for fold in range(3):
            held = np.arange(150) % 3 == fold
            training = DataLoader(Held(kind, VALUES[~held]), 8, shuffle=True)
            fit(training, DataLoader(Held(kind, VALUES[held]), 8))
    assert (roles(run), alarms(run)) == (["training", "validation"] * 3, set())


def test_one_dataset_that_is_switched_between_splits():
    data, optimizer = TensorDataset(), new_optimizer()
    with watch() as run:
        data.tensors = (torch.from_numpy(VALUES[:110]),)
        fit(DataLoader(data, 8, shuffle=True), optimizer=optimizer)
        data.tensors = (torch.from_numpy(VALUES[110:]),)
        list(DataLoader(data, 8))
    assert (roles(run), alarms(run)) == (["training", "validation"], set())


def test_a_training_loader_without_one_full_batch():
    run = watched(fit, DataLoader(VALUES[:20], 32, drop_last=True), DataLoader(VALUES[20:], 8))
    assert alarms(run) == {("samples-dropped", "fault")}


@pytest.mark.launches
def test_a_rank_without_a_batch():
    run = watched(on_ranks, lambda rank: fit(DataLoader(VALUES[: 64 * (1 - rank)], 8)))
    assert alarms(run) == {("ranks-uneven", "risk")}  # with no collective, nobody waits


def test_an_error_in_the_first_batch_of_validation():
    with pytest.raises(ZeroDivisionError), watch() as run:
        fit(DataLoader(VALUES, 8, shuffle=True), DataLoader(Made(lambda i: 1 / i), 4))
    assert "In loader 2: The loop got an error in place of batch 0" in str(run)


def test_a_loader_that_is_read_without_gradients_is_not_trained_on():
    sorted_by_class = TensorDataset(torch.from_numpy(VALUES), torch.arange(150) // 40)
    with watch() as run:
        optimizer = new_optimizer()
        for _ in range(2):
            optimizer.step()  # on tensors that the loop slices itself
            with torch.no_grad():
                list(DataLoader(sorted_by_class, 8))
    assert (roles(run), alarms(run)) == (["unknown"], set())


def test_a_subclass_is_named_by_the_line_that_builds_it():
    class Mine(DataLoader):
        def __init__(self, rows):
            super().__init__(rows, 8)

    with watch() as run:
        loader, line = Mine(VALUES), inspect.currentframe().f_lineno
        fit(loader)
    assert f"test_loaders.py:{line}:" in str(run)


def test_a_variable_named_rank_makes_no_job(monkeypatch):
    monkeypatch.setenv("RANK", "8")
    assert watched(fit, DataLoader(VALUES, 8)).as_dict()["loaders"][0]["rank"] == 0


def test_two_training_loaders_in_turn_are_both_compared_with_validation():
    with watch() as run:
        optimizer = new_optimizer()
        first = DataLoader(VALUES[:60], 8, shuffle=True)
        second = DataLoader(VALUES[100:], 8, shuffle=True)
        for loader in (first, second):
            fit(loader, epochs=1, optimizer=optimizer)
        list(DataLoader(VALUES[50:90], 8))
    assert alarms(run) == {("splits-overlap", "fault")}


def test_a_step_before_a_trials_first_batch_is_not_the_last_trials():
    loader = DataLoader(VALUES, 8, shuffle=True)
    with watch() as run:
        for _ in range(3):
            torch.manual_seed(0)
            (optimizer := new_optimizer()).step()
            fit(loader, epochs=1, optimizer=optimizer)
    assert alarms(run) == set()


def test_the_epochs_of_a_second_optimizer_are_compared():
    loader = DataLoader(VALUES, 8, sampler=DistributedSampler(VALUES, 1, 0))
    with watch() as run:
        fit(loader, epochs=1)
        fit(loader, epochs=2)
    assert alarms(run) == {("order-repeats-each-epoch", "fault")}


def test_samples_that_join_a_growing_training_set_after_they_were_scored():
    with watch() as run:
        optimizer, labelled = new_optimizer(), Subset(VALUES, [*range(40)])
        for _ in range(2):
            fit(DataLoader(labelled, 8, shuffle=True), epochs=1, optimizer=optimizer)
            list(DataLoader(VALUES[len(labelled) :], 8))
            labelled.indices += range(len(labelled), len(labelled) + 16)
    assert "fault" not in {level for _, level in alarms(run)}


def test_an_empty_loader_does_not_speak_for_the_run():
    run = watched(fit, DataLoader(VALUES, 50), DataLoader([], num_workers=1))
    assert "No batch reached" not in str(run)
