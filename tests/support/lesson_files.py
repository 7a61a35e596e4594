"""Read the lessons' cells, exercises and tested answers."""

import re
import runpy
from dataclasses import dataclass
from pathlib import Path

import nbformat

from loaderlab.course.learner_copy import lesson_for_learner

ROOT = Path(__file__).resolve().parents[2]
LESSONS = sorted((ROOT / "notebooks").glob("*.ipynb"))
OTHER_SYSTEMS = ROOT / "tests/support/other_systems"  # for PYTHONPATH


def tags(cell):
    return set(cell.metadata.get("tags", ()))


def verdict(cell):
    """The saved exercise name and status of a check cell, with the message shown."""
    # Text from another thread or process can arrive after the verdict.
    output = [output for output in cell.outputs if output.output_type != "stream"][-1]
    return output.metadata["loaderlab"] | {"message": output.data["text/plain"]}


@dataclass(frozen=True)
class Exercise:
    name: str
    position: int  # of the stub; the check and the solution follow it
    solution: str


def exercises(notebook):
    found = []
    for position, cell in enumerate(notebook.cells):
        if "exercise" in tags(cell):
            check, solution = notebook.cells[position + 1 : position + 3]
            name = re.fullmatch(r'check\("(\w+)"\)', check.source)[1]
            [code] = re.findall(r"```python\n(.*?)```", solution.source, flags=re.S)
            found.append(Exercise(name, position, code))
    return found


def folder_of(lesson):
    """The name of the lesson's folder, in the package and in the tests. Its notebook imports it."""
    [name] = set(re.findall(r"from loaderlab\.lessons\.(\w+)", lesson.read_text(encoding="utf-8")))
    return name


def _test_data(lesson, name):
    path = ROOT / "tests/lessons" / folder_of(lesson) / name
    return runpy.run_path(str(path)) if path.exists() else {}


def answers(lesson):
    """WRONG maps an exercise to (code, part of its feedback) pairs; RIGHT to other right code."""
    module = _test_data(lesson, "answers.py")
    subtle = runpy.run_path(str(ROOT / "tests/lessons/subtle_answers.py"))["SUBTLE"]
    wrong = {
        name: [*own, *((code, "") for code in subtle.get(name, ()))]
        for name, own in module["WRONG"].items()
    }
    return wrong, module["RIGHT"]


def equivalent_mutants(lesson):
    """For each exercise, the changes to its solution that are still right, each with the reason."""
    return _test_data(lesson, "answers.py").get("EQUIVALENT", {})


@dataclass(frozen=True)
class Edit:
    """Replace ``old`` in the one cell that has it. Run that, and ``then`` more code cells.

    Their text must match the pattern ``shows``, and must not match ``hides``.
    """

    old: str
    new: str
    shows: str
    hides: str = ""
    then: int = 0


def edits(lesson):
    return _test_data(lesson, "edits.py")


def learner_cells(lesson, solutions=True):
    copy = lesson_for_learner(lesson.read_bytes(), solutions=solutions)
    return nbformat.reads(copy, as_version=4).cells
