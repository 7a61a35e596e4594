"""Every broken loader gets its code, and no healthy one raises an alarm."""

import ast
import json
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
from diagnosis_cases import Made, all_cases, loader
from diagnosis_cases.failures import an_open_archive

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
