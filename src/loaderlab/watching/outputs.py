"""The files that a report is written to. Only an earlier report of ours is ever replaced."""

import json
import os
import stat
import tempfile
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import BinaryIO

from loaderlab.files import atomic_write

PAGE_START = '<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>loaderlab watch</title>'
_TRACE_START = '{"otherData": {"loaderlab_format": 1}, "traceEvents": ['
MAX_JSON = 2**26  # bytes. A report takes a few kB for each loader and rank.


class Refused(OSError):
    def __init__(self, why: str) -> None:
        super().__init__(0, why)


class Output:
    """Made before the run, so that a refusal does not come after hours of training."""

    def __init__(self, path: Path, words: list[str], others: list["Output"]) -> None:
        """``words`` are those of the command, any of which may name an input."""
        self.path = path
        self._target = Path(os.path.realpath(path))  # so that a link stays a link
        self._before = _version(path)
        if path.is_dir():
            raise Refused("that is a folder")
        if self._before and not os.access(path, os.W_OK):
            raise Refused("permission denied")
        self._is_a_stream = _is_a_stream(path)
        if self._is_a_stream:
            return
        if any(other._target == self._target for other in others):
            raise Refused("each of --json, --trace and --html needs a file of its own")
        if any(map(self._is_named_by, words)):
            raise Refused("the command uses it too. Choose another name")
        if self._before and not _may_be_replaced(path):
            raise Refused("it exists, and is no report of loaderlab. Choose another name")
        if not self._target.parent.is_dir():
            raise Refused(f"there is no folder {self._target.parent}")
        tempfile.NamedTemporaryFile(dir=self._target.parent).close()  # as the draft will be made

    def _is_named_by(self, word: str) -> bool:
        with suppress(OSError):
            return os.path.samefile(word, self.path)
        # It does not exist yet. A word without a suffix, such as "train", may not mean a file.
        return bool(self._target.suffix) and Path(os.path.realpath(word)) == self._target

    def writing(self, saw_a_loader: bool) -> AbstractContextManager[BinaryIO]:
        if self._is_a_stream:
            return self.path.open("ab")
        if (now := _version(self._target)) and now != self._before:
            raise Refused("something else wrote it during the run, so it stays")
        if now and not saw_a_loader and self._target.stat().st_size:
            raise Refused("this run saw no loader, so the earlier report stays")
        return atomic_write(self._target)


def _version(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _is_a_stream(path: Path) -> bool:
    """A pipe, a terminal, or wherever our own output goes, as with ``/dev/stdout > log``."""
    with suppress(OSError):
        status = path.stat()
        if stat.S_ISFIFO(status.st_mode) or stat.S_ISCHR(status.st_mode):
            return True
        return any(os.path.samestat(status, os.fstat(descriptor)) for descriptor in (1, 2))
    return False


def _may_be_replaced(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(len(PAGE_START))
    if not start:  # as `mktemp` leaves it. It holds nothing that could be lost.
        return True
    if start.startswith((PAGE_START.encode(), _TRACE_START.encode())):
        return True
    if start.startswith(b"{") and path.stat().st_size < MAX_JSON:
        with suppress(ValueError, RecursionError):
            match json.loads(path.read_bytes()):
                case {"format": 1, "loaders": [*_], "report": {"status": _, "findings": _}, **rest}:
                    return not rest
    return False
