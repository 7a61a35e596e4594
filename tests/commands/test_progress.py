"""``loaderlab progress``."""

import csv
import io
import re
import shutil
import zipfile
from pathlib import Path

import nbformat
import pytest
from lesson_files import LESSONS, exercises
from nbformat.v4 import new_code_cell, new_output

from loaderlab import cli
from loaderlab.course import authoring, check, submissions, verdicts

FIRST = LESSONS[0]


def checked(answer):
    """A check cell as Jupyter saves it."""
    data, metadata = check("count_batches", answer)._repr_mimebundle_()
    output = new_output("execute_result", data, metadata=metadata, execution_count=1)
    return new_code_cell('check("count_batches")', outputs=[output])


def hand_in(path, answer=None, edit=lambda notebook: None):
    notebook = authoring.read(FIRST)
    [exercise] = exercises(notebook)
    if answer:
        notebook.cells[exercise.position].source = exercise.solution
        notebook.cells[exercise.position + 1] = checked(answer)
    edit(notebook)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, path)


def right(samples, batch_size):
    return -(-samples // batch_size)


def wrong(samples, batch_size):
    return samples // batch_size


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        assert cli.main(["progress", *arguments]) == status
        return capsys.readouterr()

    return run


def first_lesson(output):
    rows = csv.reader(io.StringIO(output.out.removeprefix("\ufeff")))
    return {row[0]: "/".join(row[2:]) for row in rows if row[1] == FIRST.stem}


def test_a_class(run):
    hand_in("a/00.ipynb", right), hand_in("b/00.ipynb", wrong), hand_in("c/00.ipynb")
    assert first_lesson(run("a", "b", "c", "--csv")) == {"a": "1/0/0", "b": "0/1/0", "c": "0/0/1"}
    assert [line.split()[:2] for line in run("a", "b").out.splitlines()[:3]] == [
        ["learner", "00"],
        ["a", "1/0/0"],
        ["b", "0/1/0"],
    ]


def test_one_learner_sees_every_lesson_and_what_to_revisit(run):
    hand_in("a/00.ipynb", wrong)
    _, first, *rest, total = (line.split() for line in run("a").out.splitlines())
    assert first == [FIRST.stem, "0", "1", "0", "count_batches"]
    counts = [len(exercises(authoring.read(lesson))) for lesson in LESSONS[1:]]
    assert [int(row[3]) for row in rest] == counts and total == ["all", "0", "1", str(sum(counts))]


def test_an_untouched_course_has_no_answers(run):
    shutil.copytree(FIRST.parent, "fresh")
    assert "no saved check" not in run("fresh").out


def test_renamed_rearranged_and_copied_notebooks(run):
    def rearrange(notebook):
        notebook.cells = [new_code_cell("1 / 0"), *reversed(notebook.cells)]

    hand_in("a/day one/My Notes.IPYNB", right, rearrange)
    hand_in("a/00_start_here.ipynb")
    hand_in("b/00.ipynb", wrong), hand_in("b/.ipynb_checkpoints/00-checkpoint.ipynb", right)
    assert first_lesson(run("a", "b", "--csv")) == {"a": "1/0/0", "b": "0/1/0"}


def test_an_answer_with_no_saved_verdict_counts_as_not_tried_and_is_pointed_out(run):
    def clear(notebook):
        for cell in notebook.cells:
            cell.get("outputs", []).clear()

    hand_in("a/00.ipynb", right, clear)
    assert first_lesson(run("a", "--csv")) == {"a": "0/0/1"}
    assert "no saved check, counted as not tried: count_batches" in run("a").out


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_notebook_saved_by_a_windows_editor(run, encoding):
    hand_in(path := Path("a/00.ipynb"), right)
    path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
    assert first_lesson(run("a", "--csv")) == {"a": "1/0/0"}


@pytest.mark.parametrize(
    "content", [b"", b'{"cells": [', b"[]", b'{"cells": 3}', b"\xff\xd8\xff", b"[" * 10**5], ids=len
)
def test_a_damaged_file_is_named_and_the_rest_count(run, content):
    hand_in("a/00.ipynb", right)
    Path("a/bad.ipynb").write_bytes(content)
    output = run("a", "--csv")
    assert "bad.ipynb" in output.err and first_lesson(output) == {"a": "1/0/0"}


def test_a_file_past_the_limit_is_refused(run, monkeypatch):
    monkeypatch.setattr(submissions, "MAX_BYTES", 2**21)
    hand_in("a/big.ipynb", right, lambda nb: nb.cells.append(new_code_cell("#" * 2**21)))
    assert "big.ipynb: larger than the limit of 2 MiB" in run("a").err


def test_missing_and_empty_folders_are_named(run):
    Path("empty").mkdir()
    output = run("empty", "missing", "--csv")
    assert "empty: no notebook" in output.err and "missing: " in output.err
    assert first_lesson(output) == {"empty": "0/0/1"}
    run("missing", status=2)


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("@sum(a1)", "'@sum(a1)"),
        ("007", "'007"),
        ("Mar 3", "'Mar 3"),
        ("x;=1", "x;'=1"),
        ("Maria, 김", "Maria, 김"),
    ],
)
def test_names_stay_text_in_a_spreadsheet(run, name, cell):
    hand_in(f"{name}/00.ipynb")
    output = run(name, "--csv")
    assert list(first_lesson(output)) == [cell]
    assert output.out.startswith("\ufeff") != name.isascii()


CLASS = {"ana": "1/0/0", "bo": "0/1/0", "chen": "0/0/1"}


def by_first_name(output):
    names = {name: re.search("ana|bo|chen", name) for name in first_lesson(output)}
    return {names[name][0] if names[name] else name: n for name, n in first_lesson(output).items()}


def zip_up(folder):
    shutil.make_archive(folder, "zip", Path(folder).parent, Path(folder).name)
    shutil.rmtree(folder)


@pytest.mark.parametrize("marked", [False, True], ids=["notebooks alone", "whole folders"])
@pytest.mark.parametrize("inside", ["", "my-lessons/"])
@pytest.mark.parametrize(
    ("argument", "zipped"),
    [
        ("handed-in", []),
        ("handed-in/*", []),
        ("handed-in", ["handed-in/bo"]),
        ("handed-in/*", ["handed-in/ana", "handed-in/bo", "handed-in/chen"]),
        ("handed-in.zip", ["handed-in"]),
        ("handed-in.zip", ["handed-in/ana", "handed-in/chen", "handed-in"]),
    ],
)
def test_a_class_gets_a_row_for_each_learner_however_it_is_packed(
    run, marked, inside, argument, zipped
):
    for name, answer in {"ana": right, "bo": wrong, "chen": None}.items():
        hand_in(f"handed-in/{name}/{inside}00.ipynb", answer)
        if marked:
            Path(f"handed-in/{name}/{inside}{verdicts.RECORD}").write_bytes(b"{}")
    Path("handed-in/marks.xlsx").write_bytes(b"not ours")
    for folder in zipped:
        zip_up(folder)
    output = run(argument, "--csv")
    assert by_first_name(output) == CLASS and output.err == ""


def test_a_notebook_beside_the_learners_folders_gets_its_own_row(run):
    hand_in("in/ana/00.ipynb", right), hand_in("in/bo/00.ipynb", wrong), hand_in("in/chen.ipynb")
    assert by_first_name(run("in", "--csv")) == CLASS


def test_one_folder_of_everyones_notebooks_is_pointed_out(run):
    hand_in("in/ana.ipynb", right), hand_in("in/bo.ipynb", wrong), hand_in("in/chen.ipynb")
    assert "name the files: in/*" in run("in").err
    assert by_first_name(run("in/*", "--csv")) == CLASS


def test_a_learners_own_subfolders_are_not_a_class(run):
    hand_in("a/monday/00.ipynb", wrong), hand_in("a/tuesday/00.ipynb", right)
    Path("a", verdicts.RECORD).write_bytes(b"{}")
    output = run("a", "--csv")
    assert first_lesson(output) == {"a": "1/0/0"} and output.err == ""


def test_with_no_folder_it_reads_your_own(run, monkeypatch):
    assert "my-lessons: " in run(status=2).err
    hand_in("my-lessons/00.ipynb", right)
    assert first_lesson(run("--csv")) == {"my-lessons": "1/0/0"}
    Path("my-lessons", verdicts.RECORD).write_bytes(b"{}")
    monkeypatch.chdir("my-lessons")
    assert first_lesson(run("--csv")) == {"my-lessons": "1/0/0"}


def test_a_folder_with_brackets_in_its_name_is_not_a_pattern(run):
    hand_in("[a]/00.ipynb", right), hand_in("a/00.ipynb", wrong)
    assert first_lesson(run("[a]", "--csv")) == {"'[a]": "1/0/0"}


def test_a_damaged_zip_file_is_named_and_the_rest_count(run):
    hand_in("in/ana/00.ipynb", right), hand_in("in/bo/00.ipynb", wrong), hand_in("in/chen/0.ipynb")
    zip_up("in/chen")
    Path("in/chen.zip").write_bytes(Path("in/chen.zip").read_bytes()[:500])
    output = run("in", "--csv")
    assert by_first_name(output) == {"ana": "1/0/0", "bo": "0/1/0"}
    assert "chen.zip: File is not a zip file" in output.err


def test_the_limits_hold_inside_a_zip_file(run, monkeypatch):
    monkeypatch.setattr(submissions, "MAX_BYTES", 2**21)
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("big.ipynb", bytes(2**22))
        archive.writestr("d/" * 30 + "deep.ipynb", FIRST.read_bytes())
    hand_in("1/2/3/00.ipynb")
    for folder in ("1/2/3", "1/2", "1"):
        zip_up(folder)
    problems = run("a.zip", "1.zip").err
    assert "big.ipynb: larger than the limit of 2 MiB" in problems
    assert "more than 16 folders deep" in problems and "more than 2 zip files deep" in problems
