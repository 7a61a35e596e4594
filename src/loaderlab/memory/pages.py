"""Pages of memory, as the Linux kernel reports them: resident, faulted in, locked."""

import ctypes
import errno
import math
import mmap
import os
import sys
from typing import Self

PAGE_SIZE = mmap.PAGESIZE
MAX_BYTES = 2**30  # so that a typing mistake cannot fill the machine's RAM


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
        self._call("munlock")

    def resident(self) -> tuple[bool, ...]:
        """For each page, whether it is in RAM now."""
        flags = (ctypes.c_ubyte * self.pages)()
        self._call("mincore", flags)
        return tuple(bool(flag & 1) for flag in flags)

    def write_every_page(self) -> None:
        self.memory[::PAGE_SIZE] = b"\1" * self.pages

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
