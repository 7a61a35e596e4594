"""Pages of memory, as the Linux kernel reports them: resident, faulted in, locked."""

import ctypes
import errno
import math
import mmap
import os
import subprocess
import sys
from typing import Self

import psutil

PAGE_SIZE = mmap.PAGESIZE
MAX_BYTES = 2**30  # so that a typing mistake cannot fill the machine's RAM
_NOBODY = 65534  # the usual id of a user without rights


class Unavailable(OSError):
    """This system cannot do the experiment, or refuses to."""


class Buffer:
    """Fresh memory directly from the kernel. The end of a ``with`` block unlocks it."""

    def __init__(self, nbytes: float) -> None:
        if not 0 < nbytes <= MAX_BYTES:
            raise ValueError(f"A Buffer holds from 1 to {MAX_BYTES:,} bytes; got {nbytes:,}.")
        if sys.platform != "linux":
            raise Unavailable(f"This experiment asks the Linux kernel, and this is {sys.platform}.")
        nbytes = math.ceil(nbytes)  # 0.5 * MiB is a float
        self.memory = mmap.mmap(-1, nbytes, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        if os.path.exists("/sys/kernel/mm/transparent_hugepage"):
            self.memory.madvise(mmap.MADV_NOHUGEPAGE)  # or one fault could bring in 2 MiB
        self.pages = math.ceil(nbytes / PAGE_SIZE)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # Not close(): a tensor over closed memory would crash Python when it is read.
        # The memory is freed when the last reference to it goes.
        self.unlock()

    def resident(self) -> tuple[bool, ...]:
        """For each page, whether it is in RAM now."""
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
                f"The system refused to lock {math.ceil(len(self.memory) / 1024):,} KiB, with "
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
        function = getattr(ctypes.CDLL(None, use_errno=True), name)
        if function(ctypes.c_void_p(self.address), ctypes.c_size_t(len(self.memory)), *more):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def locked_bytes() -> int:
    """How much of this process the kernel counts as locked."""
    try:
        with open("/proc/self/status", "rb") as status:
            return next(int(line.split()[1]) * 1024 for line in status if line.startswith(b"VmLck"))
    except (OSError, StopIteration):
        raise Unavailable("This system does not report locked memory in /proc.") from None


def lock_under_limit(nbytes: float, limit: float) -> str:
    """What ``mlock`` says to an ordinary user who may lock ``limit`` bytes.

    It is tried in a new process, which can give up rights that the notebook should keep.
    """
    command = [sys.executable, "-P", __file__, str(math.ceil(nbytes)), str(int(limit))]
    child = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
    if child.returncode:
        raise Unavailable(child.stderr.strip().splitlines()[-1])
    return child.stdout.strip()


def _try_to_lock(nbytes: int, limit: int) -> str:
    with Buffer(nbytes) as buffer:
        import resource  # Windows has no such module

        try:
            resource.setrlimit(resource.RLIMIT_MEMLOCK, (limit, limit))
        except ValueError:
            most = resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]
            return f"This machine allows a limit of {most:,} bytes at most. Choose a lower one."
        if os.geteuid() == 0:
            os.setuid(_NOBODY)  # the limit may not apply to root
        try:
            buffer.lock()
        except Unavailable as refusal:
            return str(refusal)
    return "Locked."


if __name__ == "__main__":
    print(_try_to_lock(int(sys.argv[1]), int(sys.argv[2])))
