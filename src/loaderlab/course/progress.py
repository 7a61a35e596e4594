"""Read how far learners have come from their saved files, without running anything."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from loaderlab.course import verdicts
from loaderlab.course.submissions import Entry, read_entry
from loaderlab.course.verdicts import STATUSES

Syllabus = dict[str, list[str]]  # each lesson's exercises


@dataclass
class Learner:
    """An exercise is known by its name, so notebooks can be renamed and cells moved."""

    name: str
    verdicts: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    written: set[str] = field(default_factory=set)  # has code that is no longer the stub
    copies: Counter[str] = field(default_factory=Counter)  # how many notebooks check each exercise
    found: bool = False  # something could be read, if only an empty folder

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
    return {lesson.stem: _checked_in(_cells(lesson.read_bytes())) for lesson in lessons}


def read_learner(folder: Path) -> Learner:
    """The verdict file and the notebooks in a folder. Subfolders may be large, and are not read."""
    files = sorted([*folder.glob("[!.]*.ipynb"), *folder.glob(verdicts.FILE)])
    parts = [read_entry(file, _read_file) for file in files]
    return _learner(Entry(str(folder), folder.name, parts=parts))


def read_learners(place: Path) -> list[Learner]:
    """One learner's work, or a class's: a folder or zip file with one entry for each learner."""
    entry = read_entry(place, _read_file)
    learners = [_with_warning(own) for own in _split(entry)]
    if not entry.holds_files and not entry.problem:
        learners[0].problems.append(f"{entry.name}: no notebook in this folder")
    return learners


def _with_warning(entry: Entry[Learner]) -> Learner:
    """An unmarked folder that holds one lesson twice may be the work of several people."""
    learner = _learner(entry)
    if not any(map(_is_one_learners, entry.walk())) and max(learner.copies.values(), default=0) > 1:
        learner.problems.append(
            f"{entry.name} holds several copies of a lesson, and counts as one learner. If each "
            f"file is another learner's, name the files: {entry.name}/*"
        )
    return learner


def _split(entry: Entry[Learner]) -> list[Entry[Learner]]:
    """One entry for each learner."""
    parts = [part for part in entry.parts if part.holds_files or part.problem]
    if _is_one_learners(entry):
        return [entry]
    folders = [part for part in parts if part.parts]
    if len(parts) == len(folders) == 1:  # a wrapper, such as the top folder of a zip file
        inside = _split(folders[0])
        return inside if len(inside) > 1 else [entry]
    copies = Counter(name for folder in folders for name in _learner(folder).copies)
    is_class = (
        len(folders) == sum(part.holds_files for part in parts) > 1
        or any(map(_is_one_learners, folders))
        or any(number > 1 for number in copies.values())
    )
    if not is_class:
        return [entry]
    return [own for part in parts for own in (_split(part) if _is_group(part) else [part])]


def _is_one_learners(entry: Entry[Learner]) -> bool:
    """Whether `loaderlab start` or a check has marked this folder."""
    return any(part.basename in (verdicts.RECORD, verdicts.FILE) for part in entry.parts)


def _is_group(entry: Entry[Learner]) -> bool:
    """A folder inside a class is one learner's, unless it holds several marked folders."""
    return sum(map(_is_one_learners, entry.walk())) > 1


def _learner(entry: Entry[Learner]) -> Learner:
    """Everything in ``entry`` as one learner's work. Of several verdicts, the best counts."""
    learner = Learner(entry.name, found=not entry.problem)
    for part in entry.walk():
        if part.problem:
            learner.problems.append(f"{part.name}: {part.problem}")
        if own := part.content:
            learner.verdicts = verdicts.best(learner.verdicts, own.verdicts)
            learner.written |= own.written
            learner.copies += own.copies
    return learner


def _read_file(basename: str, content: bytes) -> Learner:
    if basename == verdicts.FILE:
        return Learner(basename, verdicts.parse(content))
    cells = _cells(content)
    return Learner(
        basename,
        verdicts.best(*({name: status} for cell in cells for name, status in _verdicts(cell))),
        written=set().union(*map(_answers_in, cells)),
        copies=Counter(set(_checked_in(cells))),
    )


def _cells(content: bytes) -> list[dict[str, Any]]:
    try:
        notebook = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"damaged, or not a notebook ({error})") from None
    if not isinstance(cells := _get(notebook, "cells"), list):
        raise ValueError("not a notebook: it has no list of cells")
    return [cell for cell in cells if _get(cell, "cell_type") == "code"]


def _verdicts(cell: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """``check`` saves its verdict in the metadata of its output."""
    outputs = cell.get("outputs")
    for output in outputs if isinstance(outputs, list) else ():
        saved = _get(_get(output, "metadata"), "loaderlab")
        if isinstance(_get(saved, "exercise"), str) and saved.get("status") in STATUSES:
            yield saved["exercise"], saved["status"]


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
