"""``loaderlab progress``."""

import csv
import io
import json
import os
import re
import shutil
import tarfile
import zipfile
from functools import cache
from pathlib import Path

import nbformat
import pytest
from lesson_files import LESSONS, exercises
from nbformat.v4 import new_code_cell, new_output
from torch.utils.data import DataLoader

from loaderlab import cli
from loaderlab.commands import progress as command
from loaderlab.course import authoring, check, submissions, verdicts
from loaderlab.course.progress import read_syllabus

FIRST = LESSONS[0]
SYLLABUS = read_syllabus(LESSONS)
needs_links = pytest.mark.skipif(os.name == "nt", reason="links need a permission")


def checked(answer):
    """A check cell as Jupyter saves it."""
    data, metadata = check("first_loader", answer)._repr_mimebundle_()
    output = new_output("execute_result", data, metadata=metadata, execution_count=1)
    return new_code_cell('check("first_loader")', outputs=[output])


@cache
def notebook_with(answer, edit):
    notebook = authoring.read(FIRST)
    [exercise] = exercises(notebook)
    if answer:
        notebook.cells[exercise.position].source = exercise.solution
        notebook.cells[exercise.position + 1] = checked(answer)
    edit(notebook)
    return nbformat.writes(notebook).encode()


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)


def hand_in(path, answer=None, edit=lambda notebook: None):
    write(path, notebook_with(answer, edit))


def verdict_file(path, status, **others):
    saved = {"format": 1, "verdicts": {"first_loader": status, **others}}
    write(path, json.dumps(saved).encode())


def right(samples, batch_size):
    return DataLoader(samples, batch_size)


def wrong(samples, batch_size):
    return DataLoader(samples)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(command, "read_syllabus", lambda _: SYLLABUS)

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
    assert first == [FIRST.stem, "0", "1", "0", "first_loader"]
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
    assert "no saved check, counted as not tried: first_loader" in run("a").out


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
    assert "big.ipynb: larger than the limit of 2 MiB" in run("a", status=2).err


def test_missing_and_empty_folders_are_named(run):
    Path("empty").mkdir()
    write(f"marked/{verdicts.RECORD}", b"{}"), write("notes/a.txt", b"")
    output = run("empty", "marked", "notes", "missing", "--csv", status=2)
    for said in ("empty: no notebook", "marked: no notebook", "a.txt: not a lesson", "missing: "):
        assert said in output.err
    assert output.out == ""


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
    assert output.out.startswith("\ufeff")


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
    assert by_first_name(output) == CLASS
    [line] = output.err.splitlines()
    assert "marks.xlsx: not a lesson" in line


def test_a_notebook_beside_the_learners_folders_gets_its_own_row(run):
    hand_in("in/ana/00.ipynb", right), hand_in("in/bo/00.ipynb", wrong), hand_in("in/chen.ipynb")
    assert by_first_name(run("in", "--csv")) == CLASS


def test_one_folder_of_everyones_notebooks_is_pointed_out(run):
    hand_in("in/ana.ipynb", right), hand_in("in/bo.ipynb", wrong), hand_in("in/chen.ipynb")
    assert "name the files: in/*" in run("in").err
    assert by_first_name(run("in/*", "--csv")) == CLASS


def test_a_learners_own_subfolders_are_not_a_class(run, monkeypatch):
    hand_in("in/ana/monday/00.ipynb", wrong), hand_in("in/ana/tuesday/00.ipynb", right)
    write(f"in/ana/{verdicts.RECORD}", b"{}"), hand_in("in/bo/00.ipynb", wrong)
    output = run("in", "--csv")
    assert by_first_name(output) == {"ana": "1/0/0", "bo": "0/1/0"}
    assert "ana counts as one learner" in output.err
    monkeypatch.chdir("in/ana")
    output = run("--csv")
    assert first_lesson(output) == {"ana": "1/0/0"} and output.err == ""


@pytest.mark.parametrize("marked", [False, True], ids=["notebooks alone", "whole folders"])
@pytest.mark.parametrize("inside", ["", "week 1/"])
@pytest.mark.parametrize("own", ["record", "verdicts", "lesson", "record verdicts lesson"])
def test_a_class_in_the_teachers_own_folder(run, own, inside, marked):
    for name, answer in {"ana": right, "bo": wrong, "chen": None}.items():
        hand_in(f"in/{inside}{name}/00.ipynb", answer)
        if marked:
            write(f"in/{inside}{name}/{verdicts.RECORD}", b"{}")
    if "record" in own:
        write(f"in/{verdicts.RECORD}", b"{}"), write("in/glossary.md", b"")
    if "verdicts" in own:
        verdict_file(f"in/{verdicts.FILE}", "passed")
    if "lesson" in own:
        hand_in(f"in/{FIRST.name}", right), hand_in(f"in/{FIRST.stem}.new.ipynb")
    output = run("in", "--csv")
    assert by_first_name(output) == CLASS | ({} if own == "record" else {"in": "1/0/0"})
    assert output.err == ""


def test_groups_inside_a_class(run):
    for name, status in {"x/ana": "passed", "x/bo": "wrong", "y/chen": "not tried"}.items():
        verdict_file(f"in/{name}/{verdicts.FILE}", status)
    assert list(first_lesson(run("in", "--csv")).values()) == list(CLASS.values())


@pytest.mark.parametrize(
    "names", [("my-progress.json", "my-progress (1).json"), ("a.json", "B.JSON")]
)
def test_each_verdict_file_is_a_hand_in_under_any_name(run, names):
    verdict_file(f"in/{names[0]}", "passed"), verdict_file(f"in/{names[1]}", "wrong")
    assert sorted(first_lesson(run("in", "--csv")).values()) == ["0/1/0", "1/0/0"]
    verdict_file(f"in/ana/{names[1]}", "passed"), hand_in("in/ana/00.ipynb")
    assert by_first_name(run("in", "--csv"))["ana"] == "1/0/0"


def test_the_only_folder_among_other_hand_ins_is_one_learner(run):
    verdict_file("in/ana/my-progress.json", "wrong")
    verdict_file("in/ana/my-progress (1).json", "passed")
    verdict_file("in/bo.json", "wrong"), hand_in("in/chen.ipynb")
    output = run("in", "--csv")
    assert list(first_lesson(output).values()) == list(CLASS.values())
    assert "ana counts as one learner" in output.err


def test_a_class_of_bare_notebooks_beside_a_late_hand_in(run):
    hand_in("in/all/ana/00.ipynb", right), hand_in("in/all/bo/00.ipynb", wrong)
    hand_in("in/chen.ipynb")
    assert list(first_lesson(run("in", "--csv")).values()) == list(CLASS.values())


def test_a_renamed_verdict_file_beside_one_notebook_is_pointed_out(run):
    verdict_file("in/ana.json", "passed"), hand_in("in/bo.ipynb", wrong)
    assert "name the files: in/*" in run("in").err


@pytest.mark.parametrize("suffix", ["tar", "tar.gz", "TGZ", "tar.bz2", "tar.xz"])
def test_tar_archives_are_read(run, suffix):
    def tar_up(folder):
        method = {"tar": "", "TGZ": "gz"}.get(suffix, suffix[4:])
        with tarfile.open(f"{folder}.{suffix}", f"w:{method}") as tar:
            tar.add(folder, ".")
        shutil.rmtree(folder)

    hand_in("in/ana/00.ipynb", right), hand_in("in/bo/00.ipynb", wrong), hand_in("in/chen/0.ipynb")
    tar_up("in/ana"), zip_up("in/bo")
    assert by_first_name(run("in", "--csv")) == CLASS
    tar_up("in")
    output = run(f"in.{suffix}", "--csv")
    assert by_first_name(output) == CLASS and output.err == ""


@pytest.mark.parametrize("method", ["", "gz", "xz"])
def test_a_tar_that_is_cut_anywhere_is_named(run, method):
    verdict_file("a/1.json", "passed")
    with tarfile.open("a.tar", f"w:{method}", format=tarfile.GNU_FORMAT) as tar:
        tar.add("a/1.json"), tar.add("a/1.json", "a/2.json")
    whole = Path("a.tar").read_bytes()
    for length in [0, 60] if method else [0, 520, 1024, 1100, 2048]:
        Path("a.tar").write_bytes(whole[:length])
        assert "a.tar: " in run("a", "a.tar").err


def test_a_zip_with_backslashes_and_two_hand_ins_of_one_name(run):
    hand_in("right.ipynb", right), hand_in("wrong.ipynb", wrong)
    with zipfile.ZipFile("in.zip", "w") as archive, pytest.warns(UserWarning, match="Duplicate"):
        for folder in ("in\\", "in\\dev\\"):
            archive.writestr(folder, b"")
        archive.write("right.ipynb", "in\\ana\\00.ipynb")
        archive.write("right.ipynb", "in\\bo\\.ipynb_checkpoints\\00.ipynb")
        archive.write("wrong.ipynb", "in\\bo\\00.ipynb")
        archive.write("right.ipynb", "in/chen.ipynb"), archive.write("wrong.ipynb", "in/chen.ipynb")
    output = run("in.zip", "--csv")
    assert {Path(name).name: row for name, row in first_lesson(output).items()} == {
        "ana": "1/0/0",
        "bo": "0/1/0",
        "chen.ipynb": "1/0/0",
        "chen.ipynb #2": "0/1/0",
    }
    assert "dev: no notebook" in output.err


@pytest.mark.parametrize(("name", "encoding"), [("José 김", "utf-8"), ("José", "cp437")])
def test_a_name_in_a_zip_that_does_not_state_its_encoding(run, name, encoding):
    """macOS writes UTF-8 there, and Windows its code page."""
    stored = name.encode(encoding)
    stand_in = "X" * len(stored)
    verdict_file(f"in/{stand_in}/{verdicts.FILE}", "passed"), verdict_file("in/bo.json", "wrong")
    zip_up("in")
    write("in.zip", Path("in.zip").read_bytes().replace(stand_in.encode(), stored))
    assert first_lesson(run("in.zip", "--csv"))[os.path.join("in.zip", "in", name)] == "1/0/0"


def test_excels_lock_file_is_not_taken_for_a_home_folder(run):
    hand_in("ana/00.ipynb", right), write("~$marks.xlsx", b"")
    assert first_lesson(run("ana", "~$marks.xlsx", "--csv")) == {"ana": "1/0/0"}


@needs_links
def test_links_are_followed_but_count_nothing_twice(run):
    hand_in("elsewhere/00.ipynb", right), hand_in("in/bo/00.ipynb", wrong)
    links = {"ana": "../elsewhere", "again": "bo", "gone": "nowhere", "bo/up": "../..", "o": "o"}
    for name, target in links.items():
        Path("in", name).symlink_to(target)
    os.mkfifo("in/pipe.ipynb")
    output = run("in", "--csv")
    assert by_first_name(output) == {"ana": "1/0/0", "bo": "0/1/0"}
    named = {line.split(": ")[1] for line in output.err.splitlines()}
    assert named == {"in/again", "in/gone", "in/bo/up", "in/o", "in/pipe.ipynb"}


@pytest.mark.parametrize("others", [1, 2])
def test_every_hand_in_that_cannot_be_read_is_named(run, others):
    for name in ("ana", "bo")[:others]:
        hand_in(f"in/{name}/00.ipynb", right)
    unread = ["c.rar", "d.7z", "e.pdf", "f", "g.ipynb.txt", "h/00.html", "i.zip", "j.tar.gz"]
    for name in unread:
        write(f"in/{name}", b"something")
    write("in/k.json", b"{}"), write("in/l.ipynb", b'{"cells": []}'), Path("in/m").mkdir()
    write("in/ana/01.pdf", b"")
    output = run("in", "--csv")
    assert by_first_name(output) == dict.fromkeys(("ana", "bo")[:others], "1/0/0")
    for name in [*unread, "k.json", "l.ipynb", "m", "ana/01.pdf"]:
        assert f"{Path('in', name)}: " in output.err


def test_a_dataset_in_a_learners_folder_takes_one_line(run):
    hand_in("a/00.ipynb", right)
    for number in range(20):
        write(f"a/photos/{number}.jpg", b"")
    [line] = run("a").err.splitlines()
    assert "and 15 more: not a lesson" in line


def test_verdicts_that_were_typed_by_hand(run):
    verdict_file("a/my-progress.json", " Passed", Windows="done", Readings=[], window="passed")
    output = run("a", "--csv")
    assert first_lesson(output) == {"a": "1/0/0"}
    for said in ("Windows is 'done'", "Readings is []", "not in this course: window"):
        assert said in output.err
    write("b.ipynb", notebook_with(wrong, id).replace(b'"wrong"', b'"WRONG"'))
    assert first_lesson(run("b.ipynb", "--csv")) == {"b.ipynb": "0/1/0"}


def test_a_verdict_file_of_a_later_format_is_not_guessed_at(run):
    write("a.json", b'{"format": 2, "verdicts": {"first_loader": "passed"}}')
    assert "has format 2" in run("a.json", status=2).err


@pytest.mark.parametrize("limit, said", [("MAX_MEMBERS", "than 2 files"), ("MAX_UNPACKED", "past")])
@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_that_holds_too_much_is_named(run, monkeypatch, kind, limit, said):
    monkeypatch.setattr(submissions, limit, 2)
    for name in "abc":
        write(f"in/{name}.json", b"{ }")
    assert said in run(shutil.make_archive("in", kind, "in"), status=2).err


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
    problems = run("a.zip", "1.zip", status=2).err
    assert "big.ipynb: larger than the limit of 2 MiB" in problems
    assert "more than 16 folders deep" in problems and "more than 2 archives deep" in problems
