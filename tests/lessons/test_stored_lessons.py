"""What every stored lesson must have, checked without running it."""

import ast
import re
import subprocess
import sys

import nbformat
import pytest
from lesson_files import LESSONS, ROOT, answers, exercises, learner_cells, tags, verdict
from notebook_rules import compared_outputs, empty_checks, spoilers, unanswered_predictions

from loaderlab.course import authoring, minutes
from loaderlab.findings.judge import CODES

OFFICIAL = r"https://(docs\.(pytorch|python)\.org|github\.com/(pytorch|meta-pytorch|python))/"


@pytest.fixture(params=LESSONS, ids=lambda path: path.stem)
def lesson(request):
    return request.param


@pytest.fixture
def notebook(lesson):
    return authoring.read(lesson)


def prose(cell):
    return re.sub(r"```.*?```", "", cell.source, flags=re.S)


def test_it_is_valid_and_was_run_from_top_to_bottom(notebook):
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert set(notebook.metadata) == {"kernelspec", "language_info"}


def test_no_check_is_empty(notebook):
    assert empty_checks(notebook) == []


def test_nbval_compares_most_outputs(notebook):
    compared, shown = compared_outputs(notebook)
    assert compared >= 0.6 * shown


def test_it_holds_no_path_of_the_machine_that_ran_it(lesson):
    text = re.sub(r'"image/png": "[^"]*"|base64,[\w+/=]*', "", lesson.read_text(encoding="utf-8"))
    assert re.findall(r"/(?:home|root|Users|work|tmp)/\S*", text) == []


def test_an_exercise_is_a_stub_a_check_and_a_folded_solution(notebook):
    found = exercises(notebook)
    for kind in ("check", "solution"):
        assert sum(kind in tags(cell) for cell in notebook.cells) == len(found)
    for exercise in found:
        stub, check, solution = notebook.cells[exercise.position : exercise.position + 3]
        assert "raise NotImplementedError" in stub.source
        assert (tags(check), tags(solution)) == ({"check"}, {"solution"})
        assert verdict(check)["status"] == "not tried"
        folds = re.findall(r"<details>\s*<summary>(\w+)", solution.source)
        assert folds[:2] == ["Hint", "Hint"] and folds[-1] == "Solution"


def test_each_exercise_has_tested_answers(lesson, notebook):
    wrong, right = answers(lesson)
    assert set(wrong) == set(right) == {exercise.name for exercise in exercises(notebook)}
    for name in wrong:
        assert len({feedback for _, feedback in wrong[name] if feedback}) >= 2, name
        assert right[name], name


def test_a_chapter_has_exercises_predictions_and_a_widget(lesson, notebook):
    found = (
        len(exercises(notebook)),
        sum(cell.source.startswith("quiz(") for cell in notebook.cells),
        sum("to get its controls" in str(cell.get("outputs")) for cell in notebook.cells),
    )
    least = (1, 1, 1) if lesson.name.startswith("00") else (4, 3, 1)
    assert all(have >= need for have, need in zip(found, least, strict=True)), found


def test_each_prediction_has_an_answer_that_can_be_folded(notebook):
    assert unanswered_predictions(notebook) == []
    for cell in (cell for cell in notebook.cells if "answer" in tags(cell)):
        assert cell.cell_type == "markdown"
        assert not re.search(r"^#+ |<details>", prose(cell), flags=re.M), cell.source


def test_a_section_heading_starts_its_cell(notebook):
    """So that a section can be skipped, and its minutes counted."""
    for cell in (cell for cell in notebook.cells if cell.cell_type == "markdown"):
        assert not re.search(r"\n#+ ", prose(cell)), cell.source


def test_the_stated_minutes_are_the_counted_ones(notebook):
    stated = [line for cell in notebook.cells for line in minutes.LINE.findall(cell.source)]
    assert stated == [minutes.time_line(notebook.cells)]


def test_the_teaching_guide_has_the_counted_minutes(lesson, notebook):
    guide = (lesson.parents[1] / "docs/teaching.md").read_text(encoding="utf-8")
    [row] = re.findall(rf"^\| {lesson.name[:2]} [^|]+((?:\| \d+ ){{4}})\|$", guide, flags=re.M)
    whole, core = map(minutes.rounded, (notebook.cells, list(minutes.core_path(notebook.cells))))
    assert list(map(int, re.findall(r"\d+", row))) == [*whole, sum(whole), sum(core)]


def test_a_long_lesson_has_a_core_path_of_an_hour_at_most(lesson, notebook):
    core = list(minutes.core_path(notebook.cells))
    assert sum(minutes.rounded(core)) <= (90 if "capstone" in lesson.name else 60)


def test_it_links_the_glossary_and_ends_with_the_learners_progress(lesson, notebook):
    assert any("](../docs/glossary.md" in cell.source for cell in notebook.cells)
    code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    assert code[-1] == f'my_progress("{lesson.name[:2]}")'


def test_it_ends_with_links_to_the_docs_and_the_source(notebook):
    heading, links, *_ = notebook.cells[-1].source.split("\n\n")
    addresses = re.findall(r"^- \[.+?\]\((https://\S+)\): \S", links, flags=re.M)
    assert heading == "## Read further" and 3 <= len(addresses) == len(links.splitlines()) <= 5
    assert sum(bool(re.match(OFFICIAL, address)) for address in addresses) >= 3


def test_it_corrects_three_beliefs_at_most(notebook):
    text = "\n\n".join(cell.source for cell in notebook.cells)
    tables = re.findall(r"^\| You may have heard.*\n.*\n((?:\|.*\n?)+)", text, flags=re.M)
    assert sum(len(rows.splitlines()) for rows in tables) <= 3


def test_its_prose_has_the_fields_words_and_not_our_finding_codes(notebook):
    text = "\n".join(prose(cell) for cell in notebook.cells if cell.cell_type == "markdown")
    assert [code for code in CODES if f"`{code}`" in text] == []


def test_a_copy_without_solutions_mentions_none(lesson):
    cells = [c for c in learner_cells(lesson, solutions=False) if c.cell_type == "markdown"]
    assert re.findall(r".*\b[Ss]olution.*", "\n".join(cell.source for cell in cells)) == []


def test_no_output_shows_a_line_of_a_later_solution():
    assert spoilers([authoring.read(lesson) for lesson in LESSONS]) == []


@pytest.mark.parametrize(("lessons", "at_most"), [(LESSONS[:16], 58), (LESSONS, 67)])
def test_the_lessons_import_few_helpers(lessons, at_most):
    """Each is one more name between the learner and plain torch."""
    helpers = {
        alias.name
        for lesson in lessons
        for cell in authoring.read(lesson).cells
        if cell.cell_type == "code"
        for line in re.findall(
            r"^from loaderlab\.(?:lessons|course).*?(?:\([^)]*\)|$)", cell.source, re.M
        )
        for alias in ast.parse(line).body[0].names
    }
    assert {"check", "shapes"} <= helpers and len(helpers) <= at_most


def test_nobody_is_told_to_clear_outputs_or_that_an_extension_is_loaded_already(notebook):
    for cell in notebook.cells:
        assert not re.search(r"Clear (All )?Outputs|^%load_ext", cell.source, flags=re.M)


def test_importable_cells_pass_ruff(notebook, tmp_path):
    """Ruff skips a cell that starts with a magic it does not know."""
    for number, cell in enumerate(notebook.cells):
        if cell.source.startswith("%%importable") and "exercise" not in tags(cell):
            (tmp_path / f"cell{number}.py").write_text(
                cell.source.split("\n", 1)[1] + "\n", encoding="utf-8"
            )
    # F821: such a cell may use what an earlier one defined.
    command = ["ruff", "check", "--config", ROOT / "pyproject.toml", "--ignore", "F821", tmp_path]
    result = subprocess.run([sys.executable, "-m", *command], capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stdout
