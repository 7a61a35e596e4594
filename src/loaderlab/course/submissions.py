"""Find the notebooks and verdict files in what was handed in: a folder, a zip file or one file."""

import io
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from loaderlab.course import verdicts

T = TypeVar("T")
Place = Path | zipfile.Path

MAX_BYTES = 100 * 2**20  # of one notebook, or of a zip file inside another
MAX_DEPTH = 16  # folders and zip files inside one another
MAX_ZIP_DEPTH = 2  # a class's zip file, of learners' zip files
_SUFFIXES = (".ipynb", ".zip")
_OWN_FILES = (verdicts.RECORD, verdicts.FILE)
# What a damaged, encrypted or unusually compressed zip file raises.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


@dataclass
class Entry(Generic[T]):
    """A file with what was read from it, or a folder or zip file with its ``parts``."""

    name: str
    basename: str
    content: T | None = None
    parts: list["Entry[T]"] = field(default_factory=list)
    problem: str = ""

    def walk(self) -> Iterator["Entry[T]"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def holds_files(self) -> bool:
        return any(entry.content is not None for entry in self.walk())


def read_entry(place: Path, read: Callable[[str, bytes], T]) -> Entry[T]:
    """``read(basename, content)`` reads each file. A failure becomes a ``problem``."""
    return _entry(place, str(place) if place.name else place.resolve().name, read, 0, 0)


def _entry(
    place: Place, name: str, read: Callable[[str, bytes], T], depth: int, zips: int
) -> Entry[T]:
    entry: Entry[T] = Entry(name, place.name)

    def parts(folder: Place, zips: int) -> list[Entry[T]]:
        inside: list[Place] = list(folder.iterdir())
        inside = sorted(filter(is_wanted, inside), key=lambda part: part.name)
        return [_entry(p, os.path.join(name, p.name), read, depth + 1, zips) for p in inside]

    try:
        if depth > MAX_DEPTH:
            raise ValueError(f"more than {MAX_DEPTH} folders deep")
        if place.is_dir():
            entry.parts = parts(place, zips)
        elif place.name.lower().endswith(".zip"):
            if zips == MAX_ZIP_DEPTH:
                raise ValueError(f"more than {MAX_ZIP_DEPTH} zip files deep")
            file = place if isinstance(place, Path) else io.BytesIO(_bytes(place))
            with zipfile.ZipFile(file) as archive:
                # Each folder's listing searches all names, and a dataset can have millions.
                wanted = (*_SUFFIXES, *_OWN_FILES)
                archive.filelist = [
                    m for m in archive.filelist if m.filename.lower().endswith(wanted)
                ]
                entry.parts = parts(zipfile.Path(archive), zips + 1)
        elif place.name != verdicts.RECORD:  # which only marks a learner's folder
            entry.content = read(place.name, _bytes(place))
    except (OSError, ValueError, *_ZIP_ERRORS) as error:
        entry.problem = getattr(error, "strerror", None) or str(error)
    return entry


def is_wanted(place: Place) -> bool:
    """Hidden folders are skipped: Jupyter's checkpoints in them are older than the notebooks."""
    if place.name in _OWN_FILES:
        return True
    if place.name.startswith(".") or place.name == "__MACOSX":
        return False
    if place.is_dir():  # a link could lead round in a circle, and an environment is large
        is_link = isinstance(place, Path) and place.is_symlink()
        return not is_link and place.name != "site-packages"
    return place.name.lower().endswith(_SUFFIXES) and place.is_file()


def _bytes(place: Place) -> bytes:
    with place.open("rb") as file:
        content: bytes = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"larger than the limit of {MAX_BYTES // 2**20} MiB")
    return content
