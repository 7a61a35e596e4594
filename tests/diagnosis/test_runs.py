"""Ranks, resumes and splits: the reproductions from bug reports, their fixes, and the limits."""

import json
import os
import random
import subprocess
import sys
import tarfile
import time
from functools import cache
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from diagnosis_cases import Made, loader, runs
from torch.utils.data import DataLoader

from loaderlab import TarDataset, diagnose
from loaderlab.resources import cores
from loaderlab.sandbox import gate, writes

pytestmark = pytest.mark.launches

FOLDER = Path(__file__).parents[1] / "run_faults"
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))
BLAS = "blas_threads_in_every_worker"
needs_openblas = pytest.mark.skipif(
    cores() < 2
    or "OMP_NUM_THREADS" in os.environ
    or not list(Path(np.__file__).parents[1].glob("numpy.libs/*scipy_openblas*")),
    reason="needs two cores, and the OpenBLAS of NumPy's wheel",
)
same_reports = pytest.mark.xdist_group  # tests that share a case's report run in one process
NAMES = [
    pytest.param(
        path.stem, marks=[same_reports(path.stem)] + [needs_openblas] * (path.stem == BLAS)
    )
    for path in sorted(FOLDER.glob("[a-z]*.py"))
]


@cache
def run(name, which):
    module = import_module(name)
    ranks, before_epoch = 1 + ("ranks" in name), getattr(module, "before_epoch", None)
    return diagnose(getattr(module, which), ranks=ranks, before_epoch=before_epoch)


def found(subject, **options):
    return diagnose(subject, **options).findings


@pytest.mark.parametrize("name", NAMES)
def test_a_reproduction_gets_its_code_alone_and_its_repair_is_clean(name):
    if name in EXPECTED:
        report = run(name, "broken")
        assert report.findings[0].code == EXPECTED[name], report
        assert {finding.level for finding in report.findings[1:]} <= {"note"}, report
    report = run(name, "fixed")
    assert report.ok and report.samples_read == (report.samples_total or 64), report
    assert all(f.level == "note" and f.code != EXPECTED.get(name) for f in report.findings), report


def test_the_fix_for_padding_works_when_pasted():
    (finding,) = found(runs.labels_are_the_ids(None))
    assert finding.evidence.startswith("At 100% of the positions")  # however many epochs were read

    def collate(rows):
        exec(finding.fix, names := {"batch": runs.padded(rows)})
        return names["batch"]

    assert found(loader(Made(runs.tokens), 0, collate_fn=collate)) == ()


def test_the_fix_for_infinity_works_when_pasted():
    original = runs.the_logarithm_of_zero(None)
    (finding,) = (finding for finding in found(original) if finding.level == "fault")

    def read(i):
        exec(finding.fix, names := {"torch": torch, "value": original.dataset[i]["x"]})
        return names["value"]

    assert found(loader(Made(read), 0)) == ()


@needs_openblas
@same_reports(BLAS)
def test_the_fix_for_threads_works_when_pasted():
    module = import_module(BLAS)
    exec(run(BLAS, "broken").findings[0].fix, names := {})
    mended = found(loader(module.Projected(), worker_init_fn=names["one_thread"]))
    assert "threads-oversubscribed" not in [finding.code for finding in mended]


@same_reports("ranks_same_data")
def test_the_fix_for_ranks_works_when_pasted():
    (finding,) = run("ranks_same_data", "broken").findings

    def make():
        exec(finding.fix, names := {"torch": torch, "dataset": Made(int)})
        return loader(names["dataset"], 0, sampler=names["sampler"])

    assert found(make, ranks=2, before_epoch=runs.set_epoch) == ()


@same_reports("validation_leaks_into_train")
def test_the_fix_for_splits_works_when_pasted():
    (finding,) = run("validation_leaks_into_train", "broken").findings
    exec(finding.fix, names := {"torch": torch, "dataset": Made(runs.vector, 40)})
    assert found(loader(names["training"], 0), validation=loader(names["validation"], 0)) == ()


class Augmented:
    def __init__(self):
        self.steps = [random.Random(0), np.random.default_rng(0), torch.Generator()]

    def __len__(self):
        return 16

    def __getitem__(self, i):
        return (
            torch.rand(2, generator=self.steps[2]) * self.steps[0].random() + self.steps[1].random()
        )


def test_three_copied_generators_are_one_finding_with_one_fix():
    (finding,) = found(loader(Augmented()))
    exec(finding.fix, names := {"torch": torch, "np": np})
    assert diagnose(loader(Augmented(), worker_init_fn=names["reseed"])).ok


def test_a_failing_sample_names_its_file(tmp_path):
    dataset = runs.Files(runs.written(tmp_path, range(8)), 0)
    (tmp_path / "005.npy").write_bytes(b"")
    (finding,) = found(loader(dataset, 0))
    assert finding.where == "dataset[5]" and str(tmp_path / "005.npy") in finding.evidence


def test_assumptions_are_listed_until_they_are_checked():
    def gaps(subject, **options):
        return {gap.what for gap in diagnose(subject, **options).not_checked}

    stream = import_module("resume_loses_shuffle_buffer").fixed
    assumed = "that your loop calls `dataset.set_epoch`"
    assert {"several ranks", "a resume", "validation"} <= gaps(DataLoader(range(8)))
    assert {assumed, "a resume"} & gaps(stream) == {assumed}
    assert assumed not in gaps(stream, before_epoch=lambda one, epoch: one.dataset.set_epoch(epoch))


@same_reports("healthy_ranks_seed_broadcast")
def test_ranks_are_no_assumption_once_they_have_run():
    report = run("healthy_ranks_seed_broadcast", "fixed")
    assert "several ranks" not in {gap.what for gap in report.not_checked}


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_factory_leaves_no_seed_variable_or_process_behind(ranks):
    def state():
        return (
            torch.get_rng_state().tolist(),
            dict(os.environ),
            set(psutil.Process().children(True)),
        )

    before = state()
    found(import_module("ranks_same_data").broken, ranks=ranks)
    assert state() == before and not torch.distributed.is_initialized()


def test_ranks_listen_on_loopback_only(tmp_path):
    def make():
        ours = psutil.Process().net_connections()
        addresses = {one.laddr.ip for one in ours} - before
        (tmp_path / os.environ["RANK"]).write_text(" ".join(addresses), encoding="utf-8")
        return DataLoader(range(4))

    before = {one.laddr.ip for one in psutil.Process().net_connections()} - {"127.0.0.1"}
    found(make, ranks=2)
    assert {(tmp_path / rank).read_text(encoding="utf-8") for rank in "01"} == {"127.0.0.1"}


@pytest.mark.parametrize("dies", [True, False])
def test_a_rank_that_dies_or_hangs_is_inconclusive(dies, clock, monkeypatch):
    monkeypatch.setattr(gate, "GRACE", 0.01)

    def make():
        if os.environ["RANK"] == "1":
            if dies:
                os._exit(3)
            clock.advance(60)
            clock.hang()
        return DataLoader(range(8))

    assert diagnose(make, ranks=2).status == "inconclusive"


def test_a_factory_that_hangs_in_a_fork_leaves_the_time_to_the_samples(clock, monkeypatch):
    monkeypatch.setattr(gate, "GRACE", 3600)
    for name in ("forbid", "forbid_compiled_code"):  # the test's clock is a file
        monkeypatch.setattr(writes, name, lambda *_: None)
    caller = os.getpid()

    def make():
        if os.getpid() != caller:
            for seconds in (1000, 9000):
                clock.advance(seconds)
                time.sleep(60)
        return DataLoader(range(8))

    report = diagnose(make, seconds=3600)
    assert (report.status, report.samples_read) == ("inconclusive", 8)
    assert report.not_checked[0].what == "the order of directory listings"


def test_splits_that_each_count_their_own_positions_cannot_be_compared():
    training, held = (runs.fetched_in_collate(first, range(16)) for first in (0, 100))
    report = diagnose(training, validation=held)
    assert (report.status, report.findings) == ("inconclusive", ())
    assert "whether the splits overlap" in [gap.what for gap in report.not_checked]


def test_an_object_that_collation_refuses_is_blamed_whole():
    (finding,) = found(DataLoader([(SimpleNamespace(kind=int, x=torch.ones(2)), 1)] * 8, 4))
    assert finding.where == "dataset[0][0]" and "has type SimpleNamespace" in finding.evidence


def test_the_fix_for_a_random_collation_works_when_pasted():
    training, held = runs.masked_at_random_in_the_collate_function(None)
    finding, *_ = found(training, validation=held)
    exec(finding.fix, names := {"DataLoader": DataLoader, "loader": held})
    after = found(training, validation=names["loader"])
    assert finding.code == "validation-random" and finding.code not in [one.code for one in after]


IN_A_JOB = """
import torch.distributed as dist
from _ranks import on_ranks
from healthy_ranks_seed_broadcast import fixed
from loaderlab import diagnose

def job():
    report = diagnose(fixed(), seconds=3600)
    return report.status, report.not_checked[0].why, [i for (b,) in fixed() for i in b.tolist()]

(status, why, ours), (_, _, theirs) = on_ranks(job)
print(status, "ranks=2" in why and "watch" in why, sorted(ours + theirs) == list(range(32)))
"""


def test_in_a_live_job_a_collective_is_inconclusive_and_the_job_goes_on():
    done = subprocess.run(
        [sys.executable, "-c", IN_A_JOB], cwd=FOLDER, capture_output=True, encoding="utf-8"
    )
    assert done.stdout == "inconclusive True True\n", done.stderr


ONE = DataLoader([1])


@pytest.mark.parametrize(
    ("subject", "options", "error", "message"),
    [
        (ONE, {"ranks": 2}, TypeError, "Pass a function"),
        (ONE, {"ranks": 0}, ValueError, "from 1 to 8"),
        (ONE, {"ranks": 2.0}, TypeError, "whole number"),
        (ONE, {"validation": [1]}, TypeError, "Wrap a dataset"),
        (lambda: (ONE, ONE), {"validation": ONE}, TypeError, "given twice"),
        (lambda: (ONE, ONE, ONE), {}, TypeError, "got 3 things"),
        (iter(ONE), {}, TypeError, "only once"),
        (lambda: 1 / 0, {}, ValueError, "raised ZeroDivisionError"),
        (lambda: 1 / 0, {"ranks": 2}, ValueError, "on rank .*ZeroDivisionError"),
    ],
)
def test_misuse_is_named(subject, options, error, message):
    with pytest.raises(error, match=message):
        diagnose(subject, **options)


@pytest.mark.parametrize("workers", [0, 2])
def test_our_own_tar_dataset_has_no_finding(workers, tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for file in sorted(runs.written(tmp_path / "data", range(40)).iterdir()):
            archive.add(file, file.name)

    def make():
        training, validation = torch.utils.data.random_split(
            TarDataset(tmp_path / "a.tar"), [32, 8]
        )
        return loader(training, workers, shuffle=True), loader(validation, workers)

    report = diagnose(make)
    assert (report.status, report.findings, report.samples_read) == ("clean", (), 32)


def test_splits_that_only_their_indices_can_compare_say_so():
    training, held = (DataLoader(Made(lambda i: torch.rand(32)), 4) for _ in range(2))
    assert "Only their indices could be compared" in str(diagnose(training, validation=held))
