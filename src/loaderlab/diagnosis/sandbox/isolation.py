"""Cut the ties that a fork leaves to its parent.

Ordinary memory is copied on write, but file offsets, shared memory and the objects behind
manager proxies stay common to both. A probe swaps each for a copy before it reads a sample.
"""

import ctypes
import gc
import io
import mmap
import multiprocessing
import os
import socket
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing import connection, sharedctypes
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch

from loaderlab.diagnosis.looking.objects import is_proxy
from loaderlab.diagnosis.sandbox import databases
from loaderlab.objects import is_a

LARGEST_FILE_COPY = 2**26
LARGEST_MEMORY_COPY = 2**26
_MAPS = Path("/proc/self/maps")
_MAP_FIXED, _MREMAP_MAYMOVE_FIXED = 0x10, 3
_FILES = (io.FileIO, io.BufferedReader, io.BufferedRandom, io.TextIOWrapper)


def descriptor_of(thing: Any) -> int | None:
    if is_a(thing, _FILES):
        with suppress(OSError, ValueError, AttributeError):
            return int(thing.fileno())
    return None


def open_files() -> dict[int, str]:
    """This process's regular files, by descriptor."""
    if not _MAPS.exists():
        return {file.fd: file.path for file in psutil.Process().open_files()}
    found = {}
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                found[descriptor] = os.readlink(f"/proc/self/fd/{descriptor}")
    return found


def handles() -> list[Any]:
    """This process's file objects and SQLite connections, wherever they are held.

    The caller looks for them, since a fork that touched every object would copy all their pages.
    """
    sqlite3 = sys.modules.get("sqlite3")
    kinds = (io.FileIO, sqlite3.Connection) if sqlite3 else io.FileIO
    return [thing for thing in gc.get_objects() if issubclass(type(thing), kinds)]


def writable_files() -> dict[int, str]:
    import fcntl  # not on Windows, which never gets here

    names = open_files()
    writable = {d for d in names if fcntl.fcntl(d, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY}
    return {descriptor: names[descriptor] for descriptor in writable}


def reopen_files(*, spare: int, callers: list[Any] | None = None) -> dict[int, str]:
    """Give each open file an offset of its own, and return those that are open for reading.

    Given the caller's handles, writes are diverted too, so that its files stay as they are.
    """
    import fcntl  # not on Windows, which never gets here

    readable = {}
    divertible = set() if callers is None else _divertible(callers)
    for descriptor, name in open_files().items():
        if descriptor == spare or name.startswith("/dev/shm/torch_"):
            continue
        flags = fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND)
        source = f"/proc/self/fd/{descriptor}" if _MAPS.exists() else name
        try:
            if callers is None or flags == os.O_RDONLY or databases.is_part_of_one(name):
                twin = os.open(source, flags)
            elif descriptor in divertible or not os.fstat(descriptor).st_nlink:
                twin = _stand_in(descriptor, source, flags)
            else:  # compiled code may keep its data in several files, so no write may half succeed
                twin = os.open(source, os.O_RDONLY)
        except OSError:  # it cannot be opened again, so work from its contents
            twin = _copy(descriptor)
        with suppress(OSError):
            os.lseek(twin, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
        os.dup2(twin, descriptor, inheritable=os.get_inheritable(descriptor))
        os.close(twin)
        if flags in (os.O_RDONLY, os.O_RDWR):
            readable[descriptor] = name
    return readable


def _divertible(callers: list[Any]) -> set[int]:
    """The descriptors of Python's own file objects, and of files that are mapped for writing."""
    files = (thing for thing in callers if is_a(thing, io.FileIO) and not thing.closed)
    mapped = {mapping.inode for mapping in shared_mappings()}
    return {file.fileno() for file in files} | {
        descriptor for descriptor in open_files() if os.fstat(descriptor).st_ino in mapped
    }


def _stand_in(descriptor: int, source: str, flags: int) -> int:
    if flags & os.O_ACCMODE == os.O_WRONLY:
        return tempfile.mkstemp()[0]  # in the probe's scratch folder
    if flags & os.O_ACCMODE == os.O_RDWR and os.fstat(descriptor).st_size <= LARGEST_FILE_COPY:
        return _copy(descriptor)
    return os.open(source, os.O_RDONLY)


def _copy(descriptor: int) -> int:
    twin, _ = tempfile.mkstemp()  # in the probe's scratch folder
    with suppress(OSError), open(twin, "wb", closefd=False) as file:
        while block := os.pread(descriptor, 2**20, file.tell()):
            file.write(block)
    return twin


class Region(NamedTuple):
    start: int
    length: int
    offset: int
    inode: int
    name: str


def shared_mappings() -> Iterator[Region]:
    """The stretches of memory where a write would be seen by other processes."""
    for line in (
        _MAPS.read_text(errors="replace", encoding="utf-8").splitlines() if _MAPS.exists() else ()
    ):
        if " rw-s " in line:
            span, _, offset, _, inode, *rest = line.split(maxsplit=5)
            start, end = (int(address, 16) for address in span.split("-"))
            name = "".join(rest)
            device = name.startswith("/dev/") and not name.startswith(("/dev/shm", "/dev/zero"))
            if not device and not name.startswith("anon_inode"):
                yield Region(start, end - start, int(offset, 16), int(inode), name)


def copy_shared_memory() -> None:
    """Put a copy at the address of each shared mapping. Our own workers still share the copy."""
    for mapping in list(shared_mappings()):
        if mapping.name.endswith("-shm") and databases.is_part_of_one(mapping.name):
            continue
        libc = ctypes.CDLL(None, use_errno=True)
        pointer, size, number = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
        libc.mmap.restype = libc.mremap.restype = pointer
        libc.mmap.argtypes = [pointer, size, number, number, number, ctypes.c_long]
        libc.mremap.argtypes = [pointer, size, size, number, pointer]
        start, length = mapping.start, mapping.length
        access = mmap.PROT_READ | mmap.PROT_WRITE
        if length > LARGEST_MEMORY_COPY and (source := _backing_file(mapping)):
            descriptor = os.open(source, os.O_RDONLY)
            flags = mmap.MAP_PRIVATE | _MAP_FIXED | getattr(mmap, "MAP_NORESERVE", 0x4000)
            placed = libc.mmap(start, length, access, flags, descriptor, mapping.offset)
            os.close(descriptor)
        else:
            fresh = libc.mmap(None, length, access, mmap.MAP_SHARED | mmap.MAP_ANONYMOUS, -1, 0)
            ctypes.memmove(fresh, start, _backed_length(mapping))
            placed = libc.mremap(fresh, length, length, _MREMAP_MAYMOVE_FIXED, start)
        if placed != start:
            raise OSError(ctypes.get_errno(), f"could not copy the shared memory {mapping.name}")


def _backing_file(mapping: Region) -> str | None:
    for name in (mapping.name, *(f"/proc/self/fd/{descriptor}" for descriptor in open_files())):
        with suppress(OSError):
            if os.stat(name).st_ino == mapping.inode:
                return name
    return None


def _backed_length(mapping: Region) -> int:
    """Databases map more than their file holds, and touching the excess is a bus error."""
    with suppress(OSError):
        return max(0, min(mapping.length, os.stat(mapping.name).st_size - mapping.offset))
    return mapping.length


def copy_proxies(things: list[Any]) -> None:
    """Point manager proxies at copies, held by a manager of the probe's own."""
    proxies = [thing for thing in things if is_proxy(thing)]
    if not proxies:
        return
    for proxy in proxies:  # the inherited connection is the caller's
        vars(proxy._tls).pop("connection", None)
    manager = multiprocessing.get_context("fork").Manager()
    for proxy in proxies:
        kind = proxy._token.typeid
        if kind in ("dict", "list"):
            twin = getattr(manager, kind)(proxy._getvalue())
        elif kind == "Value":
            twin = manager.Value("", proxy.value)
        elif kind == "Namespace":
            twin = manager.Namespace(**vars(proxy._getvalue()))
        else:
            twin = getattr(manager, kind)()
        vars(proxy).update(vars(twin), _twin=twin)


def restart_thread_pools(things: list[Any]) -> None:
    """A fork has none of a pool's threads, and the pool would wait for them for ever."""
    module = sys.modules.get("concurrent.futures.thread")
    for pool in things:
        if module and is_a(pool, module.ThreadPoolExecutor) and not pool._shutdown:
            fresh = vars(module.ThreadPoolExecutor())
            state = ("_threads", "_work_queue", "_idle_semaphore", "_shutdown_lock")
            vars(pool).update({name: fresh[name] for name in state})


def cannot_copy(thing: Any) -> str:
    """What ``thing`` is, if reading through it would take something away from the caller."""
    if is_proxy(thing):
        copied = ("dict", "list", "Value", "Namespace", "Lock", "RLock")
        return "" if thing._token.typeid in copied else "an object in a manager process"
    if is_a(thing, connection.Connection) and thing.readable and not thing.closed:
        return "a pipe"
    if is_a(thing, socket.socket):
        with suppress(OSError):
            thing.getpeername()
            return "a connected socket"
    descriptor = descriptor_of(thing)
    if descriptor is not None and thing.readable() and not thing.seekable():
        return "a pipe"
    if not _MAPS.exists() and (
        (is_a(thing, torch.Tensor) and thing.is_shared())
        or (is_a(thing, np.memmap) and thing.mode in ("r+", "w+"))
        or is_a(thing, sharedctypes.SynchronizedBase)
    ):
        return "shared memory"
    return ""
