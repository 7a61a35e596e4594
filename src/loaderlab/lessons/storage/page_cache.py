"""Ask Linux which pages of a file are in its page cache, and take them out of it."""

import ctypes
import math
import mmap
import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from loaderlab.files import cache_folder
from loaderlab.lessons.storage.platforms import require_linux
from loaderlab.memory.pages import PAGE_SIZE, Buffer, Unavailable

MAX_TRIES = 3  # the kernel skips a page that is in use at that moment
TRIAL_BYTES = 2**20  # large enough that no file system keeps it inside its own records


class _MappedFile(Buffer):
    """A buffer whose pages are a file's. To map them reads none of them."""

    def __init__(self, path: Path) -> None:
        with open(path, "rb") as file:
            # ctypes gives an address only for memory that could be written.
            self.memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        self.pages = math.ceil(len(self.memory) / PAGE_SIZE)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))

    def cached(self) -> set[int]:
        """Faster than ``resident``, because the lesson asks before every read."""
        flags = (ctypes.c_ubyte * self.pages)()
        self._call("mincore", flags)
        return set(np.flatnonzero(np.frombuffer(bytes(flags), np.uint8) & 1).tolist())


def cached_pages(path: Path) -> set[int]:
    """The numbers of the file's pages that are in RAM now, as ``mincore`` reports them."""
    require_linux()
    if not os.stat(path).st_size:
        return set()
    try:
        mapped = _MappedFile(path)
        with mapped.memory:
            return mapped.cached()
    except OSError as error:
        raise Unavailable(f"This system will not list a file's pages: {error.strerror}.") from None


def make_cold(path: Path) -> None:
    """Take the whole file out of the page cache, or raise ``Unavailable`` with the reason."""
    require_linux()
    with open(path, "rb", buffering=0) as file:
        with suppress(OSError):  # not every file system can. The result is checked below.
            os.fsync(file.fileno())  # a page that is not yet on the disk cannot be dropped
        # Nor can a page that readahead is still fetching. To read the file waits for those.
        while file.read(2**20):
            pass
        if 2 * len(cached_pages(path)) * PAGE_SIZE < file.tell():
            raise Unavailable(
                "This file system does not keep what it reads in the page cache, so there is "
                "nothing to draw. It may have a cache of its own, as ZFS does."
            )
        for _ in range(MAX_TRIES):
            with suppress(OSError):
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            if not cached_pages(path):
                return
    raise Unavailable(
        "The file's pages stay in RAM. If you still have a memory map of the file, delete it. "
        "Otherwise the folder is itself in RAM (tmpfs), or a container hides the real cache."
    )


def folder_on_disk() -> TemporaryDirectory[str]:
    """A temporary folder, if possible one whose files can be made cold.

    Many systems keep their usual temporary folder in RAM. Then the course's cache folder is tried.
    """
    usual = _temporary(None)
    if not _can_be_cold(usual.name):
        with suppress(OSError):
            cache_folder().mkdir(parents=True, exist_ok=True)
            other = _temporary(cache_folder())
            if _can_be_cold(other.name):
                usual.cleanup()
                return other
            other.cleanup()
    return usual


def _temporary(parent: Path | None) -> TemporaryDirectory[str]:
    # Windows cannot remove a file that is still open.
    return TemporaryDirectory(prefix="lesson14-", dir=parent, ignore_cleanup_errors=True)


def _can_be_cold(folder: str) -> bool:
    trial = Path(folder, "trial")
    try:
        trial.write_bytes(os.urandom(TRIAL_BYTES))
        make_cold(trial)
    except OSError:
        return False
    finally:
        trial.unlink(missing_ok=True)
    return True
