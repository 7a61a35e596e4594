"""The learner's own copy of the lessons."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock

from loaderlab.files import atomic_write

# For each lesson, the hash of the version that the learner was given; and whether with solutions.
RECORD = ".loaderlab.json"


@dataclass(frozen=True)
class Outcome:
    lesson: str
    action: Literal["copied", "updated", "current", "kept", "outdated", "has solutions"]


def shipped_lessons() -> list[Path]:
    """The lessons inside the installed package, or those of the checkout that it runs from."""
    package = Path(__file__).resolve().parents[1]
    for folder in (package / "notebooks", package.parents[1] / "notebooks"):
        if lessons := sorted(folder.glob("[0-9][0-9]_*.ipynb")):
            return lessons
    raise FileNotFoundError(f"{package} holds no lessons. Install loaderlab again.")


def copy_lessons(lessons: list[Path], folder: Path, *, solutions: bool = True) -> list[Outcome]:
    """Bring ``folder`` up to date, without touching any file that the learner has changed."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. Name a folder for the lessons.")
    if any(folder.resolve() == lesson.parent.resolve() for lesson in lessons):
        raise FileExistsError(f"{folder} holds the course's originals. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".loaderlab.lock"):
        given, had_solutions = _read_record(folder)
        solutions = solutions and had_solutions
        outcomes = [_copy(lesson, folder / lesson.name, given, solutions) for lesson in lessons]
        record = {"format": 1, "solutions": solutions, "given": given}
        _write(folder / RECORD, json.dumps(record, indent=1).encode())
    return outcomes


def _copy(lesson: Path, target: Path, given: dict[str, str], solutions: bool) -> Outcome:
    original = lesson.read_bytes()
    content = original if solutions else _without_solutions(original)
    name, newest = lesson.name, _digest(content)
    theirs = _digest(target.read_bytes()) if target.exists() else None
    if theirs not in (None, newest, given.get(name)):
        if given.get(name) == newest:
            return Outcome(name, "kept")
        return Outcome(
            name, "has solutions" if given.get(name) == _digest(original) else "outdated"
        )
    given[name] = newest
    if theirs == newest:
        return Outcome(name, "current")
    _write(target, content)
    return Outcome(name, "updated" if theirs else "copied")


def _without_solutions(lesson: bytes) -> bytes:
    notebook = json.loads(lesson)
    for cell in notebook["cells"]:
        if "solution" in cell["metadata"].get("tags", ()):
            hints = re.split(r"\s*<details>\s*<summary>Solution", "".join(cell["source"]))[0]
            cell["source"], cell["metadata"]["tags"] = hints.splitlines(keepends=True), ["hints"]
    return json.dumps(notebook, indent=1, ensure_ascii=False).encode() + b"\n"


def _read_record(folder: Path) -> tuple[dict[str, str], bool]:
    """Without a readable record every file counts as changed, which errs towards keeping it."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        return dict(record["given"]), bool(record.get("solutions", True))
    except (OSError, ValueError, KeyError, TypeError):
        return {}, True


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)
