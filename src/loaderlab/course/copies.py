"""Keep the learner's folder of lessons up to date."""

import hashlib
import json
import re
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Literal

from filelock import FileLock

from loaderlab.course.learner_copy import glossary_for_learner, lesson_for_learner
from loaderlab.course.shipped import shipped_glossary
from loaderlab.course.verdicts import GLOSSARY, LOCK, NEWER, RECORD
from loaderlab.files import atomic_write

Action = Literal["copied", "updated", "current", "kept", "outdated", "has solutions", "unknown"]
_BEHIND = ("outdated", "unknown")  # changed, and not known to come from the newest version


@dataclass(frozen=True)
class Outcome:
    lesson: str
    action: Action
    newest: str  # the file that holds the newest version: the lesson, or a copy beside it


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
        outcomes = [_copy_lesson(path, folder, record) for path in lessons]
        _copy(glossary_for_learner(shipped_glossary().read_bytes()), folder / GLOSSARY, record)
        _write_record(folder, record)
    return outcomes


def _copy_lesson(lesson: Path, folder: Path, record: _Record) -> Outcome:
    """A changed lesson that is behind gets the newest beside it, under the first free name."""
    whole = lesson_for_learner(lesson.read_bytes(), solutions=True)
    wanted = whole if record.solutions else lesson_for_learner(lesson.read_bytes(), solutions=False)

    def copy_to(name: str) -> Action:
        target = folder / name
        if target.exists() and target.read_bytes() == whole:
            record.given[name] = _digest(whole)
        action = _copy(wanted, target, record)
        is_whole = record.given.get(name) == _digest(whole)
        return "has solutions" if is_whole and action in _BEHIND else action

    if (action := copy_to(lesson.name)) not in _BEHIND:
        return Outcome(lesson.name, action, lesson.name)
    there = sorted(path.name for path in folder.glob(f"{lesson.stem}{NEWER}*.ipynb"))
    digests = _digest(whole), _digest(wanted)
    current = [name for name in there if record.given.get(name) in digests]
    names = (f"{lesson.stem}{NEWER}{number if number > 1 else ''}.ipynb" for number in count(1))
    newest = next(name for name in chain(current, names) if copy_to(name) not in _BEHIND)
    return Outcome(lesson.name, action, newest)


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
