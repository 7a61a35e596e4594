"""``loaderlab start`` and the learner's copy."""

import os
import sys

import nbformat
import pytest
from lesson_files import LESSONS, exercises

from loaderlab import cli
from loaderlab.commands import start as start_command
from loaderlab.course import authoring
from loaderlab.course.copies import RECORD


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    lesson = tmp_path / "shipped" / "00_first.ipynb"
    lesson.parent.mkdir()
    lesson.write_text("version 1", encoding="utf-8")
    monkeypatch.setattr(start_command, "shipped_lessons", lambda: [lesson])
    return lesson


@pytest.fixture
def mine(tmp_path):
    return tmp_path / "my léssons" / "00_first.ipynb"


@pytest.fixture
def start(mine, capsys):
    def start(*flags):
        assert cli.main(["start", str(mine.parent), "--no-launch", *flags]) == 0
        return capsys.readouterr().out

    return start


def test_every_lesson_is_copied(start, mine):
    assert f"{len(LESSONS)} lessons copied" in start()
    copies = sorted(mine.parent.glob("*.ipynb"))
    assert [path.read_bytes() for path in copies] == [path.read_bytes() for path in LESSONS]


def test_no_solutions_keeps_the_hints_and_all_else_and_is_remembered(start, mine):
    start("--no-solutions")
    assert "already up to date" in start()
    for lesson in LESSONS:
        original, copy = authoring.read(lesson), authoring.read(mine.with_name(lesson.name))
        nbformat.validate(copy)
        changed = [new for old, new in zip(original.cells, copy.cells, strict=True) if old != new]
        assert len(changed) == len(exercises(original))
        for cell in changed:
            assert "Hint 2" in cell.source and cell.source.endswith("</details>")
            assert "```python" not in cell.source and "Solution" not in cell.source


def test_no_solutions_does_not_touch_a_changed_lesson(start, mine):
    start()
    changed = mine.with_name(LESSONS[1].name)
    changed.write_text("my work", encoding="utf-8")
    assert f"{changed.name}: your copy has changes and was kept, with" in start("--no-solutions")
    assert changed.read_text(encoding="utf-8") == "my work"


def test_an_untouched_lesson_is_updated(start, shipped, mine):
    start()
    shipped.write_text("version 2", encoding="utf-8")
    assert "updated" in start() and mine.read_text(encoding="utf-8") == "version 2"
    assert "up to date" in start()


def test_a_changed_lesson_is_kept_and_a_newer_one_announced(start, shipped, mine):
    start()
    mine.write_text("my work", encoding="utf-8")
    assert "newer" not in start()
    shipped.write_text("version 2", encoding="utf-8")
    for _ in range(2):
        assert "00_first.ipynb: a newer lesson exists" in start()
    assert mine.read_text(encoding="utf-8") == "my work"
    mine.rename(mine.with_name("old.ipynb"))
    start()
    assert (
        mine.read_text(encoding="utf-8"),
        mine.with_name("old.ipynb").read_text(encoding="utf-8"),
    ) == ("version 2", "my work")


@pytest.mark.parametrize("record", ["", "[]", '{"given": 3}'])
def test_a_damaged_record_loses_nothing(start, shipped, mine, record):
    start()
    mine.write_text("my work", encoding="utf-8")
    mine.with_name(RECORD).write_text(record, encoding="utf-8")
    start()
    assert mine.read_text(encoding="utf-8") == "my work"


def test_bad_folders_are_refused_with_the_cause(shipped, capsys):
    assert cli.main(["start", str(shipped), "--no-launch"]) == 2
    assert "is a file" in capsys.readouterr().err
    assert cli.main(["start", str(shipped.parent), "--no-launch"]) == 2
    assert "originals" in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="Windows has no exec")
def test_jupyter_opens_the_first_lesson_with_its_own_defaults(shipped, mine, monkeypatch):
    monkeypatch.chdir(shipped.parent)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(os, "execv", lambda _, command: sys.exit(command))
    with pytest.raises(SystemExit) as launched:
        cli.main(["start", str(mine.parent)])
    assert launched.value.code == [sys.executable, "-m", "jupyterlab", str(mine)]
