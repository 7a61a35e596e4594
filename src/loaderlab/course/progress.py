"""Read how far learners have come from their saved files, without running anything."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from loaderlab.course import verdicts
from loaderlab.course.retired import RETIRED
from loaderlab.course.verdicts import STATUSES

Syllabus = dict[str, list[str]]  # each lesson's exercises


@dataclass
class Learner:
    """An exercise is known by its name, so notebooks can be renamed and cells moved."""

    name: str
    verdicts: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    written: set[str] = field(default_factory=set)  # has code that is no longer the stub
    checks: set[str] = field(default_factory=set)  # has a cell that checks it
    found: bool = False  # a lesson or a verdict file could be read
    is_notebook: bool = False

    def tried(self) -> list[str]:
        return [name for name, status in self.verdicts.items() if status != "not tried"]

    def retired(self) -> list[str]:
        """What they tried of the exercises that have left the course."""
        return [name for name in self.tried() if name in RETIRED]

    def tally(self, exercises: list[str]) -> list[int]:
        """How many of ``exercises`` have each of the ``STATUSES``."""
        counts = Counter(self.verdicts.get(name, "not tried") for name in exercises)
        return [counts[status] for status in STATUSES]

    def unchecked(self, exercises: list[str]) -> list[str]:
        """Answers with no saved verdict, probably because their check was never run."""
        return [
            name
            for name in exercises
            if name in self.written and self.verdicts.get(name, "not tried") == "not tried"
        ]


def read_syllabus(lessons: list[Path]) -> Syllabus:
    return {lesson.stem: _checked_in(_cells(json.loads(lesson.read_bytes()))) for lesson in lessons}


def read_file(basename: str, content: bytes) -> Learner | None:
    """A lesson or a verdict file, under any name. None for another notebook or JSON file."""
    try:
        document = None if basename == verdicts.FILE else json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"damaged, or not JSON ({error})") from None
    if basename == verdicts.FILE or _get(document, "verdicts") is not None:
        return _from_verdicts(basename, list(verdicts.parse(content).items()))
    if _get(document, "cells") is None and basename.lower().endswith(".json"):
        return None
    cells = _cells(document)
    work = _from_verdicts(basename, [saved for cell in cells for saved in _verdicts(cell)])
    work.written = set().union(*map(_answers_in, cells))
    work.checks, work.is_notebook = set(_checked_in(cells)), True
    return work if work.checks or work.verdicts or work.problems else None


def _from_verdicts(name: str, saved: list[tuple[str, object]]) -> Learner:
    work = Learner(name)
    for exercise, written in saved:
        if status := verdicts.status_of(written):
            work.verdicts = verdicts.best(work.verdicts, {exercise: status})
        else:
            work.problems.append(f'{exercise} is {written!r}, which is not "passed" or "wrong"')
    return work


def _cells(notebook: object) -> list[dict[str, Any]]:
    if not isinstance(cells := _get(notebook, "cells"), list):
        raise ValueError("not a notebook: it has no list of cells")
    return [cell for cell in cells if _get(cell, "cell_type") == "code"]


def _verdicts(cell: dict[str, Any]) -> Iterator[tuple[str, object]]:
    """``check`` saves its verdict in the metadata of its output."""
    outputs = cell.get("outputs")
    for output in outputs if isinstance(outputs, list) else ():
        saved = _get(_get(output, "metadata"), "loaderlab")
        if isinstance(_get(saved, "exercise"), str) and saved.get("status") != "not checked":
            yield saved["exercise"], saved.get("status")


def _checked_in(cells: list[dict[str, Any]]) -> list[str]:
    return re.findall(r'^check\("(\w+)"\)$', "\n".join(map(_source, cells)), flags=re.M)


def _answers_in(cell: dict[str, Any]) -> set[str]:
    if "raise NotImplementedError" in _source(cell):
        return set()
    return set(re.findall(r"^(?:def|class) (\w+)", _source(cell), flags=re.M))


def _source(cell: dict[str, Any]) -> str:
    source = cell.get("source")
    return "".join(map(str, source)) if isinstance(source, list) else str(source)


def _get(mapping: object, key: str) -> Any:
    return mapping.get(key) if isinstance(mapping, dict) else None
