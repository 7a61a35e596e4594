"""CI chooses the right lessons for the deep runs."""

import shutil

import deep_runs
import pytest
from lesson_files import LESSONS, ROOT

EVERY = [lesson.name[:2] for lesson in LESSONS]


@pytest.fixture
def root(tmp_path):
    for folder in ("notebooks", "src/loaderlab/lessons", "tests/lessons"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=lambda *_: ["__pycache__"])
    deep_runs.passed(tmp_path.glob("notebooks/*.ipynb"), tmp_path)
    return tmp_path


def due(root):
    return [lesson.name[:2] for lesson in deep_runs.due(root)]


@pytest.mark.parametrize(
    ("file", "lessons"),
    [
        ("notebooks/02_samplers.ipynb", ["00", "02"]),
        ("src/loaderlab/lessons/gil/checkers.py", ["00", "09"]),
        ("src/loaderlab/lessons/gil/new.py", ["00", "09"]),
        ("tests/lessons/strides/edits.py", ["00", "06"]),
        ("src/loaderlab/lessons/common/text.py", EVERY),
    ],
)
def test_a_lesson_is_due_from_a_change_until_its_next_pass(root, file, lessons):
    assert due(root) == ["00"]
    with (root / file).open("ab") as changed:
        changed.write(b"\n")
    assert due(root) == lessons
    deep_runs.passed(deep_runs.due(root), root)
    assert due(root) == ["00"]


def test_a_new_lesson_is_due(root):
    shutil.copy(LESSONS[1], root / "notebooks/99_new.ipynb")
    assert due(root) == ["00", "99"]
