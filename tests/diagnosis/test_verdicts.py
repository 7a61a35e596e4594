"""Every broken loader gets its code, and no healthy one raises an alarm."""

import ast
import json
import multiprocessing
import os
import warnings
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from diagnosis_cases import Flow, Made, all_cases, loader, share
from diagnosis_cases.failures import an_open_archive
from torch.distributed import init_process_group
from torch.utils.data import DataLoader, DistributedSampler, RandomSampler

from loaderlab import diagnose
from loaderlab.findings.judge import CODES

pytestmark = [
    pytest.mark.filterwarnings("ignore:unclosed file:ResourceWarning"),
    pytest.mark.usefixtures("smaller_budgets"),
]

FOLDER = Path(__file__).parents[1] / "loader_faults"
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))


def alarms(report):
    """Faults and risks, from a diagnosis that really ran."""
    assert report.samples_read
    assert not [gap for gap in report.not_checked if gap.why.startswith(("The probe", "Time"))]
    return [finding for finding in report.findings if finding.level != "note"]


def extras(report, code):
    """Many cases are written with nested functions, which spawn would rightly refuse."""
    found = [f for f in report.findings if f.level != "note" and ".<locals>." not in f.evidence]
    also = {"not-picklable"} if code == "shared-file-offset" else set()  # so is an open file
    return {finding.code for finding in found} - {code} - also


@pytest.mark.parametrize("name", EXPECTED)
def test_a_reproduction_gets_its_code(name):
    report = diagnose(import_module(name).broken())
    assert EXPECTED[name] in [finding.code for finding in report.findings], report
    assert extras(report, EXPECTED[name]) == set(), report


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.py")))
def test_a_repaired_or_healthy_loader_raises_no_alarm(name):
    report = diagnose(import_module(name).fixed())
    assert alarms(report) == [], report


@pytest.mark.parametrize("case", all_cases(), ids=lambda case: case.name)
@pytest.mark.launches  # hundreds of copies, each a tree of processes
def test_other_shapes(case, tmp_path):
    report = diagnose(case.subject(tmp_path), **case.options)
    if case.code is None:
        assert alarms(report) == [], report
        return
    named = [f for f in report.findings if f.code == case.code and case.where in f.where]
    assert case.level in [finding.level for finding in named], report
    assert extras(report, case.code) == set(), report
    for finding in report.findings:
        ast.parse(finding.fix.replace(", ...)", ")"))


def test_an_open_archive_is_blamed_once_under_the_users_own_name(tmp_path):
    (finding,) = diagnose(an_open_archive(tmp_path)).findings
    assert finding.where == "dataset.make.archive"
    assert "'archive': None" in finding.fix


def test_every_code_has_a_further_case():
    assert {case.code for case in all_cases()} == {None, *CODES} - {"memory-keeps-growing"}


@pytest.mark.parametrize("where", ["beside the rest", "within the rest"])
def test_a_key_too_large_to_read_is_counted_once(where):
    def key(i):
        inner, outer = (0, i) if where == "beside the rest" else (i, 0)
        return SimpleNamespace(rest=[SimpleNamespace(n=inner) for _ in range(600)], n=outer)

    data = Made(lambda key: key.n + key.rest[0].n, 6)
    assert diagnose(loader(data, 0, 2, sampler=list(map(key, range(6))))).samples_read == 6


def test_a_stream_that_is_used_up_in_persistent_workers():
    records = iter(range(40))
    data = Flow(lambda: ((i, torch.rand(3)) for i in records if i % share()[1] == share()[0]))
    finding, *_ = alarms(diagnose(loader(data, persistent_workers=True)))
    assert "The second epoch was empty" in finding.evidence


def test_a_few_draws_from_a_huge_dataset():
    data = Made(int, 10**12)
    assert diagnose(loader(data, 0, sampler=RandomSampler(data, True, 200))).ok


def test_stored_values_of_unusual_kinds():
    lists = np.empty(60_000, object)
    lists[:] = [[i, i + 1] for i in range(60_000)]
    lists.flags.writeable = False
    jagged = [torch.nested.nested_tensor([torch.ones(2)], layout=torch.jagged)] * 24
    assert diagnose(loader(Made(lambda i: lists[i][0] + jagged[i].dim()), 1)).ok


class HandsOn:
    def __init__(self, inner):
        self.inner = inner

    def __iter__(self):
        yield from self.inner


def test_behind_a_wrapper_all_batches_are_searched_for_nan():
    data = Made(lambda i: np.float32(np.nan if i == 2900 else i), 3000)
    assert [f.where for f in alarms(diagnose(HandsOn(loader(data, 0, 100))))] == ["dataset[2900]"]


def test_a_wrapper_that_is_too_slow_for_that_is_inconclusive(clock):
    class Slow(HandsOn):
        def __iter__(self):
            return (clock.advance(0.5) or batch for batch in self.inner)

    report = diagnose(Slow(loader(Made(int, 400), 0)))
    assert report.status == "inconclusive" and "went through the wrapper" in str(report)


def test_a_sample_that_the_sampler_leaves_out_is_never_read():
    data = Made(lambda i: os._exit(1) if i == 7 else i)
    assert diagnose(loader(data, 0, sampler=[i for i in range(24) if i != 7])).ok


def test_splits_with_text_keys_overlap_behind_an_augmentation():
    def split(first, noise):
        rows = {f"key {i}": first + i for i in range(24)}
        data = Made(lambda key: (torch.rand(32) * noise + rows[key], 1000 + rows[key]))
        return loader(data, 0, sampler=list(rows))

    assert "splits-overlap" in [
        f.code for f in alarms(diagnose(split(0, 1), validation=split(16, 0)))
    ]


class LazyModel(Made):
    def __getitem__(self, i):
        self.make = self.make or torch.nn.Linear(8, 4).requires_grad_(False)
        self.make.weight[:], self.make.bias[:] = 1, 0
        return self.make(torch.rand(8))


def test_draws_that_set_something_up_are_no_mutation():
    assert alarms(diagnose(loader(LazyModel(None), 0, shuffle=True))) == []


def test_a_lock_round_a_counter_does_not_protect_a_file(tmp_path):
    (tmp_path / "data").write_bytes(bytes(range(24)))
    reads = multiprocessing.Value("i")

    def read(i):
        with reads.get_lock():
            reads.value += 1
        file.seek(i)
        return file.read(1)[0]

    with (tmp_path / "data").open("rb", buffering=0) as file:
        assert diagnose(loader(Made(read))).findings[0].code == "shared-file-offset"


def test_an_empty_batch_is_the_samplers_doing():
    [finding] = alarms(diagnose(DataLoader(Made(int), batch_sampler=[[*range(24)], []])))
    assert (finding.code, finding.where) == ("collate-fails", "batch_sampler")


@pytest.mark.parametrize(("says", "risks"), [("Slow.", 0), ("Skipped {}.", 1)])
def test_a_warning_during_a_miss_in_a_cache(says, risks):
    def read(i):
        try:
            return {}[f"row {i}"]
        except KeyError as error:
            warnings.warn(says.format(error), stacklevel=1)
        return i

    assert len(alarms(diagnose(loader(Made(read), 0)))) == risks


def test_class_tables_under_different_names():
    training, held = (Made(lambda i, k=k: (torch.arange(32) * (i + k), i % 3)) for k in (1, 99))
    training.numbers, held.ids = {"cat": 0, "dog": 1, "fox": 2}, {"dog": 0, "fox": 1, "cat": 2}
    report = diagnose(loader(training, 0, shuffle=True), validation=loader(held, 0))
    assert [finding.code for finding in alarms(report)] == ["classes-differ"]


def test_ranks_may_import_init_process_group_by_name():
    def make():
        init_process_group("gloo")
        return loader(data := Made(int), 0, sampler=DistributedSampler(data, shuffle=False))

    assert diagnose(make, ranks=2).ok
