"""In a kernel, under spawn, and where there is no fork."""

import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import nbformat
import psutil
import pytest
import torch
from batch_rows_identical import Frames
from diagnosis_cases import Made, loader
from nbclient import NotebookClient

from loaderlab import diagnose
from loaderlab.sandbox import forking
from loaderlab.sandbox.records import Assumed

pytestmark = pytest.mark.launches

CELL = """
import multiprocessing, numpy as np, psutil, torch, loaderlab
from torch.utils.data import DataLoader

torch.set_num_threads(2)
torch.rand(2_000_000).sin().sum()  # starts OpenMP's threads

class Noisy:
    def __init__(self):
        self.rng = np.random.default_rng(0)
    def __len__(self):
        return 8
    def __getitem__(self, i):
        print("from the dataset")
        return torch.ones(200_000).sin().sum() + self.rng.random()

def summary(**options):
    report = loaderlab.diagnose(DataLoader(Noisy(), 2, **options), seconds=3600)
    print(report.samples_read, [(f.level, f.code) for f in report.findings])
    return report

summary()
summary(num_workers=2, persistent_workers=True, multiprocessing_context="fork")
multiprocessing.set_start_method("spawn", force=True)
report = summary(num_workers=2, persistent_workers=True)
print(psutil.Process().children())
report
"""


def test_in_a_kernel_after_openmp_and_with_spawn_as_the_default():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])
    outputs = NotebookClient(notebook, timeout=240).execute().cells[0].outputs
    printed = "".join(output.text for output in outputs if output.get("name") == "stdout")
    assert printed.splitlines() == [
        "8 []",
        "8 [('fault', 'rng-shared-by-workers'), ('note', 'not-picklable')]",
        "8 [('fault', 'not-picklable'), ('fault', 'rng-shared-by-workers')]",
        "[]",
    ]
    assert "%%importable" in outputs[-1].data["text/html"]


def test_the_start_method_stays_open_and_dict_views_stay_unpicklable():
    script = """
import multiprocessing
from torch.utils.data import DataLoader
from loaderlab import diagnose

def keys(samples):
    return dict.fromkeys(samples).keys()

print(*(f.code for f in diagnose(DataLoader(range(8), num_workers=1, collate_fn=keys), seconds=3600).findings))
multiprocessing.set_start_method("spawn")
"""  # noqa: E501
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert "batch-not-sendable" in done.stdout


@pytest.fixture
def no_fork(monkeypatch):
    monkeypatch.setattr(forking, "can_fork", lambda: False)


def test_without_fork_one_process_is_checked(no_fork):
    before, data = set(psutil.Process().children()), Frames()
    report = diagnose(loader(data, multiprocessing_context="spawn"), seconds=3600)
    assert [finding.code for finding in report.findings] == ["samples-aliased"]
    assert [
        "cannot fork" in gap.why for gap in report.not_checked if not isinstance(gap, Assumed)
    ] == [True]
    assert not data.scratch.any()
    assert set(psutil.Process().children()) <= before
    without_the_fault = replace(report, findings=())
    assert without_the_fault.status == "inconclusive"  # faults between workers were not looked for


def test_without_fork_an_unpicklable_loader_is_named_and_not_read(no_fork):
    data = Made(float)
    data.lock = threading.Lock()
    report = diagnose(loader(data, multiprocessing_context="spawn"))
    assert [(f.code, f.where) for f in report.findings] == [("not-picklable", "dataset.lock")]
    assert report.samples_read == 0
    assert "no new process could take the loader" in report.not_checked[0].why


def test_without_fork_a_lambda_is_read_and_still_stops_spawned_workers(no_fork):
    data = Made(lambda i: torch.tensor(1.0) / (i - 3), 16)
    report = diagnose(loader(data, multiprocessing_context="spawn"), seconds=3600)
    assert [(f.code, f.level, f.where) for f in report.findings] == [
        ("not-picklable", "fault", "dataset.make"),
        ("not-finite", "fault", "dataset[3]"),
    ]


def test_without_fork_a_cell_may_define_its_dataset():
    cell = """
import os, torch
from torch.utils.data import DataLoader
from loaderlab import diagnose

ROWS = torch.arange(1.0, 33).view(8, 4)

class Halves:
    def __len__(self):
        return len(ROWS)
    def __getitem__(self, i):
        return ROWS[i].div_(2)

del os.fork
print(*((f.code, f.where) for f in diagnose(DataLoader(Halves()), seconds=3600).findings))
print(int(ROWS.sum()))
"""
    done = subprocess.run([sys.executable, "-c", cell], capture_output=True, encoding="utf-8")
    assert done.stdout == "('dataset-mutated', '__main__:ROWS')\n528\n", done.stderr


def test_without_fork_a_script_may_define_its_dataset(tmp_path):
    script = Path(tmp_path, "train.py")
    script.write_text(
        """
import os

class Crashes:
    def __len__(self):
        return 8
    def __getitem__(self, i):
        return os._exit(5) if i == 6 else i

if __name__ == "__main__":
    from torch.utils.data import DataLoader
    from loaderlab import diagnose

    del os.fork
    print(*((f.code, f.where) for f in diagnose(DataLoader(Crashes()), seconds=3600).findings))
""",
        encoding="utf-8",
    )
    done = subprocess.run([sys.executable, script], capture_output=True, encoding="utf-8")
    assert done.stdout == "('worker-died', 'dataset[6]')\n", done.stderr
