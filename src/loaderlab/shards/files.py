"""Read bytes at an offset, tell whether a file has changed, and keep few files open."""

import os
import sys
import threading
import time
from operator import attrgetter
from pathlib import Path

Stamp = tuple[int, int, int]

# A program can put a file's modification time back, as 'cp -p' does, but not its change time.
# On Windows st_ctime is the creation time: it can show a replaced file, but never an edit.
stamp_of: "attrgetter[Stamp]" = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns")


def settled_stamp(descriptor: int) -> Stamp:
    """A stamp that any later write will change.

    File times advance in ticks, and two writes in one tick get the same time. So if the file was
    written a moment ago, wait for that tick to pass.
    """
    stamp = stamp_of(os.fstat(descriptor))
    write_times = stamp[1:2] if sys.platform == "win32" else stamp[1:]
    whole_seconds = write_times[-1] % 10**9 == 0  # FAT, HFS+ and some network file systems
    tick = 2 if whole_seconds else 0.02
    for changed in write_times:
        if 0 <= (age := time.time() - changed / 1e9) < tick:
            time.sleep(tick - age)
    return stamp


class OpenFile:
    """A descriptor that closes with its last reference, and so never under a reading thread."""

    descriptor = -1

    def __init__(self, path: Path) -> None:
        self.descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))

    def __del__(self, close=os.close) -> None:  # type: ignore[no-untyped-def]
        if self.descriptor >= 0:
            close(self.descriptor)  # bound early: at exit, the module `os` may be gone


def open_file_budget() -> int:
    """How many shards may stay open: a quarter of the limit, as workers need descriptors too."""
    if sys.platform == "win32":
        return 128
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return 1024 if limit == resource.RLIM_INFINITY else max(1, min(limit // 4, 1024))


_seeking = threading.Lock()


def _seek_and_read(descriptor: int, size: int, offset: int, /) -> bytes:
    """For Windows, which has no pread. It has no fork either, so only threads share a position."""
    with _seeking:
        os.lseek(descriptor, offset, os.SEEK_SET)
        return os.read(descriptor, size)


# pread takes the offset as an argument. seek would move a position that forked workers share.
pread = os.pread if hasattr(os, "pread") else _seek_and_read


def read_fully(descriptor: int, size: int, offset: int) -> bytes:
    """One call may return less than it was asked for: Linux stops at 2 GiB."""
    data = pread(descriptor, min(size, 2**30), offset)
    parts, done = [data], len(data)
    while data and done < size:
        data = pread(descriptor, min(size - done, 2**30), offset + done)
        parts.append(data)
        done += len(data)
    return b"".join(parts)
