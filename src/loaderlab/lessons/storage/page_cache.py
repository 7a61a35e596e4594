"""Ask Linux which pages of a file are in its page cache, and take them out of it."""

import ctypes
import math
import mmap
import os
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from loaderlab.memory.pages import PAGE_SIZE, Buffer, Unavailable

MAX_TRIES = 3  # the kernel skips a page that is in use at that moment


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
    _require_linux()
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
    _require_linux()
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


def _require_linux() -> None:
    if sys.platform != "linux":
        raise Unavailable(f"This experiment needs Linux, and this is {sys.platform}.")
