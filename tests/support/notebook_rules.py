"""The ways in which a notebook can pass nbval while checking nothing, or can fail a learner."""

import re

from lesson_files import exercises, tags

from loaderlab.course.authoring import WIDGET_VIEW
from loaderlab.course.machine import NEEDS

KNOWN_TAGS = {"exercise", "check", "solution", "claim", "answer", "nbval-ignore-output", *NEEDS}
COMPARED = {"text/plain", "text/html", "text/markdown"}
MIN_SPOILER = 20  # characters; a shorter line, such as `return batch`, tells nothing
ASSERTS = re.compile(r"^\s*assert (?!True\b)|assert_close\(|\.assert_\w+\(", flags=re.M)


def empty_checks(notebook):
    """A sentence for each cell that nbval would wave through."""
    problems = []
    for number, cell in enumerate(notebook.cells):
        found = [f"unknown tag {tag}" for tag in tags(cell) - KNOWN_TAGS]
        if cell.cell_type == "code":
            found += _code_problems(cell, notebook.cells[number + 1 : number + 2])
        problems += [f"cell {number}: {problem}" for problem in found]
    return problems


def _code_problems(cell, following):
    if cell.execution_count is None:
        yield "no execution count"
    if re.search(r"#\s*(NBVAL|PYTEST_VALIDATE)_", cell.source):
        yield "nbval marker in a comment"
    if "claim" in tags(cell):
        if not ASSERTS.search(cell.source) or cell.outputs:
            yield "a claim must assert something, and show nothing"
    elif ASSERTS.search(cell.source):
        yield "an assertion outside a claim cell"
    claimed = "with raises(" in cell.source or any("claim" in tags(c) for c in following)
    if "nbval-ignore-output" in tags(cell) and not claimed:
        yield "output ignored and no claim after it"
    if _has_plot(cell) and not claimed:
        yield "a plot, which nbval cannot compare, and no claim after it"
    for output in cell.outputs:
        if output.output_type == "error" or output.get("name") == "stderr":
            yield "a stored error or warning"
        if WIDGET_VIEW in output.get("data", {}):
            yield "a stored widget view"


def _has_plot(cell):
    return any(set(output.get("data", {})) - COMPARED for output in cell.outputs)


def compared_outputs(notebook):
    """(compared, all) cells with output. Checks, quizzes and progress are left out."""
    shown = [
        cell
        for cell in notebook.cells
        if cell.get("outputs") and not cell.source.startswith(("check(", "quiz(", "my_progress("))
    ]
    compared = [c for c in shown if "nbval-ignore-output" not in tags(c) and not _has_plot(c)]
    return len(compared), len(shown)


def unanswered_predictions(notebook):
    """The quizzes with no ``answer`` cell before the next quiz, exercise or section."""
    waiting, unanswered = None, []
    for cell in notebook.cells:
        is_quiz = cell.source.startswith("quiz(")
        is_section = cell.cell_type == "markdown" and cell.source.startswith("## ")
        if waiting and (is_quiz or is_section or "exercise" in tags(cell)):
            unanswered.append(waiting)
            waiting = None
        waiting = cell.source if is_quiz else None if "answer" in tags(cell) else waiting
    return unanswered + [waiting] * bool(waiting)


def spoilers(notebooks):
    """The lines of a solution that an output shows before its exercise, and no cell has taught."""
    shown, taught, found = "", "", []
    for notebook in notebooks:
        solutions = {exercise.position: exercise for exercise in exercises(notebook)}
        for position, cell in enumerate(notebook.cells):
            taught += cell.source
            if exercise := solutions.get(position):
                lines = (line.strip() for line in exercise.solution.splitlines())
                new = (line for line in lines if len(line) >= MIN_SPOILER and line not in taught)
                found += [f"{exercise.name}: {line}" for line in new if line in shown]
            for output in cell.get("outputs", ()):
                shown += output.get("text") or output.get("data", {}).get("text/plain", "")
    return found


def weak_options(command_line):
    """Options that blunt nbval. No sanitize file is used, so no rule can match bare numbers."""
    return re.findall(r"--nbval-lax|--(?:nbval-)?sanitize-with", command_line)
