"""Run the learner's copy of each lesson, which has no claims, as a learner would change it.

Each lesson's ``edits.py`` has ``INVITED``, the edits that its text asks for, and ``NUMBERS``, a
few sets of ``(pattern, replacement)`` that change numbers all through the lesson.
"""

import copy
import re

import pytest
from lesson_files import LESSONS, edits, learner_cells
from lesson_runs import run, shown
from nbformat.v4 import new_code_cell

from loaderlab.course import minutes

pytestmark = pytest.mark.deep
each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)


def code_only(cells):
    return [cell for cell in cells if cell.cell_type == "code"]


@each_lesson
def test_each_invited_edit_shows_what_it_should_and_the_lesson_goes_on(lesson):
    """A cell's last edit stays in place, as it does when a learner moves on."""
    cells, waiting = code_only(learner_cells(lesson)), list(edits(lesson)["INVITED"])
    assert waiting
    for edit in waiting:
        assert sum(edit.old in cell.source for cell in cells) == 1, f"not in one cell: {edit.old}"
    plan, trials = [], []
    for position, cell in enumerate(cells):
        left = cell
        for edit in (edit for edit in waiting if edit.old in cell.source):
            left = new_code_cell(cell.source.replace(edit.old, edit.new))
            following = cells[position + 1 : position + 1 + edit.then]
            trials.append((edit, [new_code_cell(c.source) for c in (left, *following)]))
            plan += trials[-1][1]
        plan.append(left)

    run(plan, errors_may_vanish=True)

    for edit, ran in trials:
        text = "\n".join(map(shown, ran))
        assert edit.shows and re.search(edit.shows, text), f"{edit}\n{text}"
        assert not (edit.hides and re.search(edit.hides, text)), f"{edit}\n{text}"


@pytest.mark.parametrize(
    ("lesson", "name"),
    [pytest.param(p, n, id=f"{p.stem}-{n}") for p in LESSONS for n in edits(p).get("NUMBERS", ())],
)
def test_it_runs_to_the_end_with_other_numbers(lesson, name):
    cells = code_only(learner_cells(lesson))
    for pattern, replacement in edits(lesson)["NUMBERS"][name]:
        before = copy.deepcopy(cells)
        for cell in cells:
            cell.source = re.sub(pattern, replacement, cell.source)
        assert cells != before, f"{pattern} changes nothing"
    run(cells, errors_may_vanish=True)


@each_lesson
def test_the_core_path_needs_nothing_from_an_optional_section(lesson):
    cells = learner_cells(lesson)
    assert len(edits(lesson)["NUMBERS"]) >= 2
    run(code_only(minutes.core_path(cells)))
