"""``loaderlab start`` and the learner's copy."""

import os
import re
import shutil
import sys
from pathlib import Path

import nbformat
import pytest
from lesson_files import LESSONS, learner_cells
from nbformat.v4 import new_markdown_cell, new_notebook

from loaderlab import cli
from loaderlab.commands import start as start_command
from loaderlab.course import authoring
from loaderlab.course.verdicts import RECORD


def version(number):
    return nbformat.writes(new_notebook(cells=[new_markdown_cell(f"version {number}")])).encode()


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    lesson = tmp_path / "shipped" / "00_first.ipynb"
    lesson.parent.mkdir()
    lesson.write_bytes(version(1))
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


def has_solutions(folder):
    found = {b"<summary>Solution" in path.read_bytes() for path in folder.glob("*.ipynb")}
    [all_alike] = found
    return all_alike


def test_every_lesson_is_copied_with_the_glossary_that_it_links(start, mine):
    assert f"{len(LESSONS)} lessons copied" in start()
    copies = sorted(mine.parent.glob("*.ipynb"))
    assert [authoring.read(path).cells for path in copies] == list(map(learner_cells, LESSONS))
    texts = [
        cell.source for path in LESSONS for cell in learner_cells(path) if "outputs" not in cell
    ]
    texts.append(mine.with_name("glossary.md").read_text(encoding="utf-8"))
    links = set(re.findall(r"\]\(([\w./-]+\.(?:md|ipynb))", "\n".join(texts)))
    assert "glossary.md" in links
    assert [link for link in links if not (mine.parent / link).exists()] == []


def test_no_solutions_is_remembered(start, mine):
    start("--no-solutions")
    assert f"{len(LESSONS)} lessons already up to date" in start()
    assert not has_solutions(mine.parent)


@pytest.mark.parametrize("writes", [1, 2, 7, len(LESSONS) + 2])
def test_a_first_start_that_is_stopped_midway_adds_no_solutions(start, mine, monkeypatch, writes):
    replace, left = os.replace, [None] * writes
    with monkeypatch.context() as stopping, pytest.raises(IndexError):
        stopping.setattr(os, "replace", lambda *names: (left.pop(), replace(*names)))
        start("--no-solutions")
    assert "kept" not in (said := start()) and "changed" not in said
    assert not has_solutions(mine.parent)


@pytest.mark.parametrize("flags", [(), ("--no-solutions",)])
@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_lost_record_is_rebuilt_from_the_lessons(start, mine, flags, lose):
    start(*flags)
    lose(mine.with_name(RECORD))
    mine.with_name(LESSONS[3].name).unlink()
    assert f"{len(LESSONS) - 1} lessons already up to date" in start()
    assert has_solutions(mine.parent) == (not flags)


def test_inside_your_folder_it_updates_that_folder(start, shipped, mine, monkeypatch):
    start()
    shipped.write_bytes(version(2))
    monkeypatch.chdir(mine.parent)
    assert cli.main(["start", "--no-launch"]) == 0
    assert list(mine.parent.rglob("*.ipynb")) == [mine] and b"version 2" in mine.read_bytes()


def test_an_empty_lesson_is_replaced(start, shipped, mine):
    start()
    mine.write_bytes(b"")
    assert "1 lesson copied" in start() and b"version 1" in mine.read_bytes()


def test_no_solutions_does_not_touch_a_changed_lesson(start, mine):
    start()
    changed = mine.with_name(LESSONS[1].name)
    changed.write_text("my work", encoding="utf-8")
    assert f"{changed.name}: your copy has changes and was kept, with" in start("--no-solutions")
    assert changed.read_text(encoding="utf-8") == "my work"


def test_an_untouched_lesson_is_updated(start, shipped, mine):
    start()
    shipped.write_bytes(version(2))
    assert "updated" in start() and b"version 2" in mine.read_bytes()
    assert "up to date" in start()


def contents(folder):
    """Each notebook's version, or the learner's own text."""
    texts = {path.name: path.read_text(encoding="utf-8") for path in folder.glob("*.ipynb")}
    return {
        name.removeprefix("00_first"): re.sub(r"(?s).*version (\d).*", r"\1", text)
        for name, text in texts.items()
    }


def test_a_changed_lesson_is_kept_and_the_newer_one_is_put_beside_it(start, shipped, mine):
    def upgrade(number, expected, named):
        shipped.write_bytes(version(number))
        for _ in range(2):
            assert re.search(rf"00_first.ipynb: a newer lesson exists.* 00_first{named}", start())
            assert contents(mine.parent) == expected

    start()
    mine.write_bytes(b"mine")
    assert "newer" not in start() and contents(mine.parent) == {".ipynb": "mine"}
    upgrade(2, {".ipynb": "mine", ".new.ipynb": "2"}, ".new.ipynb")
    upgrade(3, {".ipynb": "mine", ".new.ipynb": "3"}, ".new.ipynb")
    mine.with_suffix(".new.ipynb").write_bytes(b"more")
    upgrade(4, {".ipynb": "mine", ".new.ipynb": "more", ".new2.ipynb": "4"}, ".new2.ipynb")
    mine.with_suffix(".new2.ipynb").write_bytes(b"most")
    mine.with_suffix(".new.ipynb").unlink()
    assert ".new2.ipynb" in start()
    assert contents(mine.parent) == {".ipynb": "mine", ".new2.ipynb": "most"}


def test_a_file_of_the_learners_own_is_never_taken_for_the_newer_copy(start, shipped, mine):
    start()
    mine.write_bytes(b"mine"), mine.with_suffix(".new.ipynb").write_bytes(b"notes")
    shipped.write_bytes(version(2))
    start()
    assert contents(mine.parent) == {".ipynb": "mine", ".new.ipynb": "notes", ".new2.ipynb": "2"}


@pytest.mark.parametrize("edited", [False, True])
def test_the_newer_copy_follows_no_solutions(start, shipped, mine, edited):
    start()
    mine.write_bytes(b"mine")
    shipped.write_bytes(LESSONS[0].read_bytes())
    start()
    beside = mine.with_suffix(".new.ipynb")
    assert b"<summary>Solution" in beside.read_bytes()
    beside.write_bytes(beside.read_bytes() + b" " * edited)
    start("--no-solutions")
    assert (b"<summary>Solution" in beside.read_bytes()) == edited
    assert len(contents(mine.parent)) == 2


@pytest.mark.parametrize("record", ["", "[]", '{"given": 3}'])
def test_a_damaged_record_loses_nothing(start, shipped, mine, record):
    start()
    mine.write_text("my work", encoding="utf-8")
    mine.with_name(RECORD).write_text(record, encoding="utf-8")
    for _ in range(2):
        assert "there is no record of what you were given" in start()
        assert contents(mine.parent) == {".ipynb": "my work", ".new.ipynb": "1"}


def test_bad_folders_are_refused_with_the_cause(shipped, capsys):
    assert cli.main(["start", str(shipped), "--no-launch"]) == 2
    assert "is a file" in capsys.readouterr().err
    assert cli.main(["start", str(shipped.parent), "--no-launch"]) == 2
    assert "originals" in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="Windows has no exec")
@pytest.mark.parametrize("behind", [False, True])
def test_jupyter_opens_the_newest_first_lesson_with_its_own_defaults(
    start, shipped, mine, monkeypatch, behind
):
    if behind:
        start(), mine.write_bytes(b"mine"), shipped.write_bytes(version(2))
        mine = mine.with_suffix(".new.ipynb")
    monkeypatch.chdir(shipped.parent)
    monkeypatch.setenv("PATH", "/nowhere")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(os, "execv", lambda _, command: sys.exit(command))
    with pytest.raises(SystemExit) as launched:
        cli.main(["start", str(mine.parent)])
    address = f"--LabApp.default_url=/lab/tree/{mine.name}"
    assert launched.value.code == [sys.executable, "-m", "jupyterlab", str(mine), address]
    assert shutil.which("loaderlab")


@pytest.mark.skipif(os.name != "posix", reason="Windows has no exec")
@pytest.mark.parametrize(
    "theirs",
    [["--port", "8890"], ["--no-browser"], ["--ip=127.0.0.1", "--ServerApp.base_url", "/a b"]],
)
@pytest.mark.parametrize("folder_first", [True, False])
def test_jupyterlabs_options_are_passed_on(shipped, mine, monkeypatch, theirs, folder_first):
    monkeypatch.chdir(shipped.parent)
    monkeypatch.setenv("PATH", "/nowhere")
    monkeypatch.setattr(os, "execv", lambda _, command: sys.exit(command))
    words = [str(mine.parent), *theirs] if folder_first else [*theirs, str(mine.parent)]
    with pytest.raises(SystemExit) as launched:
        cli.main(["start", *words])
    assert launched.value.code[3] == str(mine) and launched.value.code[-len(theirs) :] == theirs


def test_a_misspelt_option_is_refused_before_anything_is_copied(shipped, mine, capsys):
    with pytest.raises(SystemExit):
        cli.main(["start", str(mine.parent), "--nosolutions"])
    assert "--nosolutions" in capsys.readouterr().err and not mine.exists()
