"""Keep the learner's folder of lessons up to date."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock

from loaderlab.course.learner_copy import glossary_for_learner, lesson_for_learner
from loaderlab.course.shipped import shipped_glossary
from loaderlab.course.verdicts import LOCK, RECORD
from loaderlab.files import atomic_write

Action = Literal["copied", "updated", "current", "kept", "outdated", "has solutions", "unknown"]


@dataclass(frozen=True)
class Outcome:
    lesson: str
    action: Action


@dataclass
class _Record:
    solutions: bool
    given: dict[str, str]  # for each file, the hash of the version that the learner was given


def copy_lessons(lessons: list[Path], folder: Path, *, solutions: bool = True) -> list[Outcome]:
    """Bring ``folder`` up to date, without touching any file that the learner has changed."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. Name a folder for the lessons.")
    if any(folder.resolve() == lesson.parent.resolve() for lesson in lessons):
        raise FileExistsError(f"{folder} holds the course's originals. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK):
        record = _read_record(folder, lessons)
        record.solutions &= solutions
        _write_record(folder, record)  # first too, so that a kill does not lose `solutions`
        outcomes = [Outcome(path.name, _copy_lesson(path, folder, record)) for path in lessons]
        glossary = shipped_glossary()
        _copy(glossary_for_learner(glossary.read_bytes()), folder / glossary.name, record)
        _write_record(folder, record)
    return outcomes


def _copy_lesson(lesson: Path, folder: Path, record: _Record) -> Action:
    original, target = lesson.read_bytes(), folder / lesson.name
    whole = lesson_for_learner(original, solutions=True)
    if record.solutions:
        return _copy(whole, target, record)
    if target.exists() and target.read_bytes() == whole:
        record.given[lesson.name] = _digest(whole)
    action = _copy(lesson_for_learner(original, solutions=False), target, record)
    return "has solutions" if record.given.get(lesson.name) == _digest(whole) else action


def _copy(content: bytes, target: Path, record: _Record) -> Action:
    """An empty file holds no work, so it counts as missing."""
    theirs = target.read_bytes() if target.exists() else b""
    given, newest = record.given.get(target.name), _digest(content)
    if theirs and _digest(theirs) not in (newest, given):
        return "unknown" if given is None else "kept" if given == newest else "outdated"
    record.given[target.name] = newest
    if theirs == content:
        return "current"
    _write(target, content)
    return "updated" if theirs else "copied"


def _read_record(folder: Path, lessons: list[Path]) -> _Record:
    """Where the record is lost, the lessons themselves tell whether they came with solutions."""
    try:
        saved = json.loads((folder / RECORD).read_bytes())
        return _Record(bool(saved.get("solutions", True)), dict(saved["given"]))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        copies = [
            path.read_bytes() for lesson in lessons if (path := folder / lesson.name).exists()
        ]
        folds = [set(re.findall(rb"<summary>(Hint|Solution)", copy)) for copy in copies]
        return _Record({b"Hint"} not in folds, {})


def _write_record(folder: Path, record: _Record) -> None:
    _write(folder / RECORD, json.dumps({"format": 1, **vars(record)}, indent=1).encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)
