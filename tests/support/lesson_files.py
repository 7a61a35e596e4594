"""Read the lessons' cells, exercises and tested answers."""

import re
import runpy
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LESSONS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def tags(cell):
    return set(cell.metadata.get("tags", ()))


def verdict(cell):
    """The saved exercise name and status of a check cell, with the message shown."""
    output = cell.outputs[-1]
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


def answers(lesson):
    """WRONG maps an exercise to (code, part of its feedback) pairs; RIGHT to other right code."""
    module = runpy.run_path(str(ROOT / "tests/lessons" / folder_of(lesson) / "answers.py"))
    return module["WRONG"], module["RIGHT"]
