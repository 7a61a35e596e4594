"""Run each lesson with its shown solutions, other right answers and plausible wrong ones."""

from textwrap import dedent

import pytest
from lesson_files import LESSONS, answers, exercises, verdict
from lesson_runs import run
from nbformat.v4 import new_code_cell

from loaderlab.course import authoring


@pytest.mark.lessons
@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_each_answer_gets_its_verdict(lesson):
    notebook = authoring.read(lesson)
    wrong, right = answers(lesson)
    expectations = []
    for exercise in reversed(exercises(notebook)):
        stub = notebook.cells[exercise.position]
        attempts = [(stub.source, "not tried", ""), (exercise.solution, "passed", "")]
        attempts += [(code, "passed", "") for code in right[exercise.name]]
        # A wrong answer comes last: the rest of the lesson must run on all the same.
        attempts += [(code, "wrong", feedback) for code, feedback in wrong[exercise.name]]
        cells = []
        for code, status, feedback in attempts:
            check = new_code_cell(f'check("{exercise.name}")')
            cells += [new_code_cell(dedent(code).strip()), check]
            expectations.append((check, code, status, feedback))
        notebook.cells[exercise.position : exercise.position + 2] = cells

    run(notebook.cells)

    assert expectations
    surprises = [
        f"{code}\nexpected {status} {feedback!r}, got {verdict(check)['message']}"
        for check, code, status, feedback in expectations
        if verdict(check)["status"] != status or feedback not in verdict(check)["message"]
    ]
    assert not surprises, "\n\n".join(surprises)
