import pytest
import torch

from loaderlab.lessons.start_here import environment
from loaderlab.lessons.start_here.environment import check_environment


def test_a_failed_trial_becomes_a_row_with_its_remedy(tmp_path, monkeypatch):
    assert check_environment().ok
    (tmp_path / "file").touch()
    monkeypatch.setenv("LOADERLAB_CACHE", str(tmp_path / "file" / "cache"))
    machine = check_environment()
    assert [row.subject for row in machine.rows if row.remedy] == ["Lesson data"]
    assert not machine.ok and "needs attention" in repr(machine)


@pytest.mark.parametrize(
    ("version", "is_accepted"),
    [("2.5.1", False), ("1.13.0", False), ("2.6.0a0+df5bb", True), ("2.10.0+cpu", True)],
)
def test_torch_is_accepted_from_2_6_and_the_remedy_needs_only_pip(
    version, is_accepted, monkeypatch
):
    monkeypatch.setattr(torch, "__version__", version)
    monkeypatch.setattr(environment, "_workers", lambda: "not tried here")
    [row] = [row for row in check_environment().rows if row.subject == "PyTorch"]
    assert version in row.found
    assert row.remedy is None if is_accepted else 'pip install "torch>=2.6"' in row.remedy
