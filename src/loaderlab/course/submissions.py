"""List what was handed in: folders, archives and files. What cannot be read is kept with a reason.

Nothing is unpacked to disk.
"""

import io
import lzma
import os
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

from loaderlab.course import verdicts
from loaderlab.course.progress import Learner, read_file

Opener = Callable[[], IO[bytes] | None]

MAX_BYTES = 100 * 2**20  # of one notebook, or of an archive inside another
MAX_UNPACKED = 2**30  # of one archive and those inside it: several hundred learners' notebooks
MAX_MEMBERS = 100_000  # of one archive
MAX_DEPTH = 16  # folders and archives inside one another
MAX_ARCHIVE_DEPTH = 2  # a class's archive, of learners' archives

_UTF8_FLAG = 0x800  # without it, zipfile reads a member's name as cp437
_ARCHIVE = re.compile(r"\.(zip|tar|tar\.(gz|bz2|xz)|tgz|tbz2?|txz)$", re.IGNORECASE)
# Besides OSError and ValueError: what a damaged, encrypted or unusual archive raises.
_ERRORS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


@dataclass
class Entry:
    """A file with what was read from it, or a folder or archive with its ``parts``."""

    name: str
    basename: str
    content: Learner | None = None
    parts: list["Entry"] = field(default_factory=list)
    is_folder: bool = False  # an archive is one too
    problem: str = ""

    def walk(self) -> Iterator["Entry"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def add(self, basename: str, *, is_folder: bool = False) -> "Entry":
        self.parts.append(Entry(os.path.join(self.name, basename), basename, is_folder=is_folder))
        return self.parts[-1]


def read_entry(place: Path) -> Entry:
    """Read each notebook and JSON file in ``place``. A failure is a ``problem``."""
    entry = Entry(str(place) if place.name else place.resolve().name, place.name)
    _Reader(place).read_path(entry, place, depth=0)
    return entry


def read_learner(folder: Path) -> Learner:
    """The verdict file and the notebooks in a folder. Subfolders may be large, and are not read."""
    files = sorted([*folder.glob("[!.]*.ipynb"), *folder.glob(verdicts.FILE)])
    return gather(Entry(str(folder), folder.name, parts=list(map(read_entry, files))))


def gather(entry: Entry) -> Learner:
    """Everything in ``entry`` as one learner's work. Of several verdicts, the best counts."""
    learner = Learner(entry.name)
    for part in entry.walk():
        if part.problem:
            learner.problems.append(f"{part.name}: {part.problem}")
        if own := part.content:
            learner.found = True
            learner.problems += [f"{part.name}: {problem}" for problem in own.problems]
            learner.verdicts = verdicts.best(learner.verdicts, own.verdicts)
            learner.written |= own.written
            learner.checks |= own.checks
    return learner


def is_litter(name: str) -> bool:
    """What programs leave behind. Jupyter's hidden checkpoints are older than the notebooks."""
    if name.startswith("."):
        return name != verdicts.RECORD
    return name in ("__MACOSX", "__pycache__", "site-packages", "Thumbs.db", "desktop.ini")


class _Reader:
    def __init__(self, top: Path) -> None:
        self._tops = [Path(os.path.realpath(top))]  # and each folder that a link has led to
        self._unpacked = 0

    def read_path(self, entry: Entry, path: Path, depth: int) -> None:
        with _noting_problems(entry):
            mode = path.stat().st_mode
            if stat.S_ISDIR(mode):
                entry.is_folder = True
                _check_depth(depth)
                if depth and path.is_symlink():
                    self._follow(path.resolve())
                for name in sorted(name for name in os.listdir(path) if not is_litter(name)):
                    self.read_path(entry.add(name), path / name, depth + 1)
            elif stat.S_ISREG(mode):  # opening a pipe would wait for ever
                self._unpacked = 0
                self._read_file(entry, lambda: path.open("rb"), depth, archives=0)

    def _follow(self, target: Path) -> None:
        """No folder is read twice, so links cannot lead round in a circle."""
        if any(target.is_relative_to(top) or top.is_relative_to(target) for top in self._tops):
            raise ValueError(f"a link to {target}, which would count the same files twice")
        self._tops.append(target)

    def _read_file(self, entry: Entry, opener: Opener, depth: int, archives: int) -> None:
        is_archive = _ARCHIVE.search(entry.basename)
        is_json = entry.basename.lower().endswith((".ipynb", ".json"))
        if entry.basename == verdicts.RECORD or not (is_archive or is_json):
            return
        with opener() or io.BytesIO() as file:
            if not is_archive:
                entry.content = read_file(entry.basename, self._bytes(file))
            elif archives == MAX_ARCHIVE_DEPTH:
                raise ValueError(f"more than {MAX_ARCHIVE_DEPTH} archives deep")
            else:
                whole = io.BytesIO(self._bytes(file)) if archives else file
                members = _in_zip(whole) if is_archive[1].lower() == "zip" else self._in_tar(whole)
                self._read_members(entry, members, depth, archives + 1)

    def _read_members(
        self, top: Entry, members: Iterator[tuple[str, Opener | None]], depth: int, archives: int
    ) -> None:
        top.is_folder = True
        folders: dict[tuple[str, ...], Entry] = {(): top}
        number = 0
        for path, opener in members:
            # Some Windows programs write backslashes, also after the name of a folder.
            names = tuple(name for name in re.split(r"[\\/]", path) if name.strip("."))
            if not names or any(map(is_litter, names)):
                continue
            if (number := number + 1) > MAX_MEMBERS:
                raise ValueError(f"holds more than {MAX_MEMBERS:,} files. The rest were not read")
            opener = None if path.endswith(("/", "\\")) else opener
            inside = (names[:-1] if opener else names)[:MAX_DEPTH]
            for end, name in enumerate(inside, 1):
                if inside[:end] not in folders:
                    folders[inside[:end]] = folders[inside[: end - 1]].add(name, is_folder=True)
            if opener:
                with _noting_problems(entry := folders[inside].add(names[-1])):
                    _check_depth(depth + len(names))
                    self._read_file(entry, opener, depth + len(names), archives)
        for folder in folders.values():
            folder.parts.sort(key=lambda part: part.basename)

    def _in_tar(self, file: IO[bytes]) -> Iterator[tuple[str, Opener | None]]:
        if not tarfile.is_tarfile(file):
            raise ValueError("damaged, or not a tar file")
        with tarfile.open(fileobj=file, encoding="utf-8") as tar:
            for member in tar:
                yield member.name, None if member.isdir() else partial(_extract, tar, member)
                self._spend(tarfile.BLOCKSIZE + member.size)  # even to skip it, it is unpacked
            # tarfile stops quietly at a header that is cut short or damaged.
            assert tar.fileobj
            tar.fileobj.seek(tar.offset)
            if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise ValueError("cut short or damaged. The rest was not read")

    def _bytes(self, file: IO[bytes]) -> bytes:
        self._spend(0)  # past the limit, read nothing more
        content = file.read(MAX_BYTES + 1)
        self._spend(len(content))
        if len(content) > MAX_BYTES:
            raise ValueError(f"larger than the limit of {MAX_BYTES // 2**20} MiB")
        return content

    def _spend(self, size: int) -> None:
        self._unpacked += size
        if self._unpacked > MAX_UNPACKED:
            raise ValueError(f"past the limit of {MAX_UNPACKED // 2**20:,} MiB from one archive")


def _in_zip(file: IO[bytes]) -> Iterator[tuple[str, Opener | None]]:
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            name = member.filename
            if not member.flag_bits & _UTF8_FLAG:
                with suppress(UnicodeError):  # macOS writes UTF-8 and does not set the flag
                    name = name.encode("cp437").decode()
            yield name, partial(archive.open, member)


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes] | None:
    try:
        return tar.extractfile(member)
    except KeyError:
        raise ValueError("a link to a file that is not in the archive") from None


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"more than {MAX_DEPTH} folders deep")


@contextmanager
def _noting_problems(entry: Entry) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, *_ERRORS) as error:
        entry.problem = getattr(error, "strerror", None) or str(error) or "cut short or damaged"
