"""The learner's copy shows no answer, and keeps all else."""

import re
import sys

import nbformat
import pytest
from lesson_files import LESSONS, exercises, learner_cells, tags
from nbformat.v4 import new_notebook

from loaderlab.course import authoring, machine
from loaderlab.course.learner_copy import ANSWER_TITLE


@pytest.fixture(params=LESSONS, ids=lambda path: path.stem)
def lesson(request):
    return request.param


@pytest.fixture(autouse=True)
def everything_runs_here(monkeypatch):
    for tag, (words, _) in machine.NEEDS.items():
        monkeypatch.setitem(machine.NEEDS, tag, (words, lambda: True))


def code(cells):
    return [cell for cell in cells if cell.cell_type == "code"]


@pytest.mark.parametrize("solutions", [True, False])
def test_it_is_valid_and_has_all_the_code_but_the_claims(lesson, solutions):
    cells = learner_cells(lesson, solutions)
    nbformat.validate(new_notebook(cells=cells))
    assert len({cell.id for cell in cells}) == len(cells)
    wanted = [c.source for c in code(authoring.read(lesson).cells) if "claim" not in tags(c)]
    assert [cell.source for cell in code(cells)] == wanted


def test_only_the_quizzes_have_outputs(lesson):
    for cell in code(learner_cells(lesson)):
        assert bool(cell.outputs) == cell.source.startswith("quiz(")
        assert cell.execution_count is None


def test_each_answer_is_folded(lesson):
    answers = [cell.source for cell in learner_cells(lesson) if "answer" in tags(cell)]
    assert answers
    for source in answers:
        assert source.startswith(f"<details>\n<summary>{ANSWER_TITLE}")
        assert source.endswith("\n\n</details>")


@pytest.mark.parametrize("solutions", [True, False])
def test_each_hint_and_solution_is_whole_and_alone_in_its_cell(lesson, solutions):
    original = authoring.read(lesson)
    folds = [c for c in learner_cells(lesson, solutions) if tags(c) & {"hints", "solution"}]
    for cell in folds:
        assert cell.source.count("<details>") == 1
        assert ("```python" in cell.source) == ("solution" in tags(cell))
    assert sum("solution" in tags(cell) for cell in folds) == solutions * len(exercises(original))
    if solutions:
        written = "".join(cell.source for cell in original.cells if "solution" in tags(cell))
        written = re.sub(r"<!--.*?-->", "", written).replace("../docs/glossary", "glossary")
        assert "".join(written.split()) == "".join("".join(c.source for c in folds).split())


def test_a_copy_without_solutions_promises_none():
    def text(solutions):
        return " ".join(cell.source for cell in learner_cells(LESSONS[0], solutions)).lower()

    assert "solution" in text(solutions=True) and "solution" not in text(solutions=False)


@pytest.mark.parametrize("tag", machine.NEEDS)
def test_an_experiment_that_cannot_run_here_keeps_its_stored_output(tag, monkeypatch):
    words, _ = machine.NEEDS[tag]
    monkeypatch.setitem(machine.NEEDS, tag, (words, lambda: False))
    stored = {c.source: c for p in LESSONS for c in authoring.read(p).cells if tag in tags(c)}
    kept = [c for p in LESSONS for c in learner_cells(p) if tag in tags(c) and c.outputs]
    assert kept and len(kept) == sum(bool(cell.outputs) for cell in stored.values())
    for cell in kept:
        note, *outputs = cell.outputs
        assert f"This needs {words}." in note.text
        assert [o.get("data") for o in outputs] == [
            o.get("data") for o in stored[cell.source].outputs
        ]


def test_what_is_needed_is_asked_of_this_machine(monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(sys, "platform", "darwin")
    assert machine.unmet_need(["answer", "needs-linux"]) == "Linux"
    monkeypatch.setattr(sys, "platform", "linux")
    assert machine.unmet_need(["needs-linux"]) is None
    monkeypatch.setenv(machine.VARIABLE, "no such program")
    assert machine.unmet_need(["needs-free-threading"]) == "a free-threaded Python"
