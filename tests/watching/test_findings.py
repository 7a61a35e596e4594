"""The cases of ``diagnose``, in a real loop: those that a watch can see, and all healthy ones."""

import json
import random
from importlib import import_module
from pathlib import Path

import pytest
import torch
from diagnosis_cases import Flow, Made, all_cases, loader, randomness, share
from watched import alarms, fit, gaps, on_ranks, seed, watched

from loaderlab.watching.following import ledger

pytestmark = pytest.mark.filterwarnings("ignore:unclosed file:ResourceWarning")

CODES = {
    *("stream-duplicated", "worker-idle", "ranks-overlap", "ranks-uneven", "rng-shared-by-ranks"),
    *("rng-shared-by-workers", "rng-repeats-each-epoch", "order-repeats-each-epoch"),
    *("splits-overlap", "classes-differ", "validation-random", "poorly-shuffled"),
    *("not-finite", "value-range", "padding-in-labels", "mostly-padding", "range-differs"),
}
# docs/watch.md lists these kinds under its limits.
BEYOND_A_WATCH = {
    "a_temporary_with_a_constant_seed": "no variable ever holds the generator",
    "constant_seed_in_every_read": "no variable ever holds the generator",
    "draws_that_never_apply": "in one order, unused draws look like replayed ones",
    "mixing_that_is_switched_off": "it gets a risk, which is checked below",
    "uneven_draws_from_a_stored_generator": "it is found as rng-repeats-each-epoch",
    "a_file_copied_into_validation": "augmentation hides the copy, and no file is read",
    "a_wrapper_changes_the_batches_of_a_copied_file": "likewise",
    "each_wrapper_keeps_its_part_of_one_loader": "the split is made after the DataLoader",
    "a_pair_of_loaders_of_another_kind": "they hold no DataLoader",
    "a_wrapper_divides_by_zero": "it happens after the DataLoader",
    "a_generator_in_the_batch_without_workers": "it is inconclusive: see test_coverage.py",
    "every_field_augmented": "no field is equal in the copies",
    "tagged": "a field differs by worker",
    "overlapping": "three repeats may be real data",
    "a_long_table_sorted_by_class": "this loop stops within the first class",
    "a_sampler_ignores_its_rank": "this job has one rank",
    "endless_and_seeded_once": "this loop starts it again, so its order really repeats",
    "a_wrapper_deals_the_batches": "it gets a risk, which test_ranks.py checks",
}
SLOW_TO_START = ("spawn", "unpickled")  # test_command.py has the other start methods
CASES = [
    case
    for case in all_cases()
    if case.code in {None, *CODES} and case.make.__name__ not in BEYOND_A_WATCH
    if not any(word in case.name for word in SLOW_TO_START)
]
REPRODUCTIONS = {
    name: code
    for folder in ("loader_faults", "run_faults")
    for name, code in json.loads(
        (Path(__file__).parents[1] / folder / "expected.json").read_bytes()
    ).items()
    if code in CODES
}


def run(make, ranks=1, before_epoch=None, **_):
    def work(_=0):
        made = make()
        fit(*(made if isinstance(made, tuple) else [made]), before_epoch=before_epoch, steps=60)

    seed(0)
    return watched(on_ranks, work, ranks) if ranks > 1 else watched(work)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_case_gets_its_code_and_no_other(case, tmp_path):
    result = run(lambda: case.make(tmp_path), **case.options)
    assert {code for code, _ in alarms(result)} <= {case.code}, result
    assert case.code in {None, *(finding.code for finding in result.report.findings)}, result


@pytest.mark.parametrize(("name", "code"), REPRODUCTIONS.items())
def test_a_reproduction_gets_its_code_and_its_repair_no_alarm(name, code):
    module = import_module(name)
    ranks, before_epoch = 1 + name.startswith("ranks"), getattr(module, "before_epoch", None)
    result = run(module.broken, ranks, before_epoch)
    assert code in [finding.code for finding in result.report.findings], result
    assert alarms(result := run(module.fixed, ranks, before_epoch)) == set(), result


def test_a_stream_that_asks_for_its_worker_and_still_serves_everything():
    def read():
        share()
        return ((f"{i}.jpg", torch.rand(20)) for i in range(30))

    assert alarms(run(lambda: loader(Flow(read)))) == {("stream-duplicated", "risk")}


def test_a_stream_that_was_not_told_its_epoch_gets_that_as_its_fix():
    class Shuffled(Flow):
        epoch = 0

        def set_epoch(self, epoch):
            self.epoch = epoch

        def __iter__(self):
            rows, rng = [torch.arange(20.0) + i for i in range(30)], random.Random(self.epoch)
            rng.shuffle(rows)
            yield from rows

    (finding,) = run(lambda: loader(Shuffled(None), 0)).report.findings
    assert finding.level == "fault" and finding.fix.endswith("loader.dataset.set_epoch(epoch)")


def test_copies_that_augmentation_may_hide_are_named_as_unchecked():
    result = run(lambda: loader(Flow(lambda: (torch.rand(20) for _ in range(30)))))
    assert "whether workers serve the same samples" in gaps(result)


def test_the_draws_of_a_collation_are_not_seen_to_change_anything():
    result = run(lambda: randomness.mixing_that_is_switched_off(None))
    assert alarms(result) == {("rng-shared-by-workers", "risk")}


def test_each_exception_names_a_case():
    assert BEYOND_A_WATCH.keys() <= {case.make.__name__ for case in all_cases()}


@pytest.mark.parametrize(("replicas", "level"), [(False, "risk"), (True, "fault")])
def test_ranks_with_equal_batches_are_a_fault_if_each_has_the_whole_model(replicas, level):
    def work(_):
        model = torch.nn.Linear(1, 1)
        model = torch.nn.parallel.DistributedDataParallel(model) if replicas else model
        fit(import_module("ranks_same_data").broken())

    assert alarms(watched(on_ranks, work)) == {("ranks-overlap", level)}


def test_a_mask_in_every_batch_does_not_hide_a_late_nan(monkeypatch):
    monkeypatch.setattr(ledger, "MAX_RECORDS", 10)
    data = Made(lambda i: (torch.tensor([0, -torch.inf]), torch.nan if i == 20 else float(i)))
    found = watched(fit, loader(data, 0, 1)).report.findings
    assert [(one.level, one.where) for one in found][0] == ("fault", "dataset[20][1]")


class Seeded:
    def __init__(self):
        self.epoch, self.only_full_batches = 0, False

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        order = torch.randperm(24, generator=torch.Generator().manual_seed(self.epoch)).tolist()
        return iter(order[:20] if self.only_full_batches else order)


def test_a_switch_for_something_else_does_not_hide_a_shuffle():
    found = alarms(run(lambda: loader(Made(int), 0, sampler=Seeded())))
    assert found == {("order-repeats-each-epoch", "fault")}
