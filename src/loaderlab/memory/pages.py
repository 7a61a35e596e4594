"""Pages of memory, as the Linux kernel reports them: resident, faulted in, locked."""

import ctypes
import errno
import mmap
import os
import subprocess
import sys
from typing import Self

import psutil

PAGE_SIZE = mmap.PAGESIZE
MAX_BYTES = 2**30
_NOBODY = 65534  # the customary id of a user without rights


class Unavailable(OSError):
    """This system cannot do the experiment, or refuses to."""


class Buffer:
    """Fresh memory straight from the kernel, to be used in a ``with`` block."""

    def __init__(self, nbytes: int) -> None:
        if not 0 < nbytes <= MAX_BYTES:
            raise ValueError(f"A Buffer holds from 1 to {MAX_BYTES:,} bytes; got {nbytes:,}.")
        if sys.platform != "linux":
            raise Unavailable(f"This experiment asks the Linux kernel, and this is {sys.platform}.")
        self.memory = mmap.mmap(-1, nbytes, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        if os.path.exists("/sys/kernel/mm/transparent_hugepage"):
            self.memory.madvise(mmap.MADV_NOHUGEPAGE)  # or one fault could bring in 2 MiB
        self.pages = -(-nbytes // PAGE_SIZE)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.memory.close()  # which unlocks it too

    def resident(self) -> tuple[bool, ...]:
        """For each page, whether real RAM stands behind it now."""
        flags = (ctypes.c_ubyte * self.pages)()
        self._call("mincore", flags)
        return tuple(bool(flag & 1) for flag in flags)

    def write_every_page(self) -> int:
        """Write a byte to each page, and return how many page faults that took."""
        import resource  # Windows has no such module

        ones = b"\1" * self.pages
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        self.memory[::PAGE_SIZE] = ones
        return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before

    def lock(self) -> None:
        """``mlock``: bring every page in, and keep it there."""
        try:
            self._call("mlock")
        except OSError as error:
            limit = psutil.Process().rlimit(psutil.RLIMIT_MEMLOCK)[0]
            raise Unavailable(
                f"The system refused to lock {len(self.memory) // 1024:,} KiB, with "
                f"{errno.errorcode[error.errno or 0]}. Its limit is {limit // 1024:,} KiB "
                "(ulimit -l)."
            ) from None

    def unlock(self) -> None:
        self._call("munlock")

    def evict(self) -> bool:
        """Ask the kernel to take the pages away, contents and all. False if it will not."""
        try:
            self.memory.madvise(mmap.MADV_DONTNEED)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
            return False
        return True

    def _call(self, name: str, *more: object) -> None:
        """Call ``name(address, length, ...)`` in the C library."""
        address = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(self.memory)))
        function = getattr(ctypes.CDLL(None, use_errno=True), name)
        if function(address, ctypes.c_size_t(len(self.memory)), *more):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def locked_bytes() -> int:
    """How much of this process the kernel counts as locked."""
    try:
        with open("/proc/self/status", "rb") as status:
            return next(int(line.split()[1]) * 1024 for line in status if line.startswith(b"VmLck"))
    except (OSError, StopIteration):
        raise Unavailable("This system does not report locked memory in /proc.") from None


def lock_under_limit(nbytes: int, limit: int) -> str:
    """What ``mlock`` says to an ordinary user who may lock ``limit`` bytes.

    It is tried in a new process, which can give up rights that the notebook should keep.
    """
    command = [sys.executable, "-P", __file__, str(nbytes), str(limit)]
    child = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
    if child.returncode:
        raise Unavailable(child.stderr.strip().splitlines()[-1])
    return child.stdout.strip()


def _try_to_lock(nbytes: int, limit: int) -> str:
    with Buffer(nbytes) as buffer:
        import resource  # Windows has no such module

        resource.setrlimit(resource.RLIMIT_MEMLOCK, (limit, limit))
        if os.geteuid() == 0:
            os.setuid(_NOBODY)  # root may be exempt from the limit
        try:
            buffer.lock()
        except Unavailable as refusal:
            return str(refusal)
    return "Locked."


if __name__ == "__main__":
    print(_try_to_lock(int(sys.argv[1]), int(sys.argv[2])))
