"""Cut the ties that a fork leaves to its parent.

Ordinary memory is copied on write, but file offsets, pipes, shared memory and the objects behind
manager proxies stay common to both. Before it reads a sample, a probe swaps each for a copy, or
cuts it off. That covers the whole process, also what no attribute of the loader leads to.
"""

import ctypes
import gc
import io
import mmap
import multiprocessing
import os
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import compress, repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch

from loaderlab.inspecting.reach import is_proxy
from loaderlab.objects import is_a
from loaderlab.sandbox import databases

LARGEST_FILE_COPY = 2**26
LARGEST_MEMORY_COPY = 2**26
SMALL_MAPPING = 2**16  # locks and counters: copying one is quicker than asking who holds it
MAPS = Path("/proc/self/maps")
_MAP_FIXED, _MREMAP_MAYMOVE_FIXED = 0x10, 3
_COPIED_PROXIES = ("dict", "list", "Value", "Namespace", "Lock", "RLock")
_FILES = (io.FileIO, io.BufferedReader, io.BufferedRandom, io.TextIOWrapper)


def descriptor_of(thing: Any) -> int | None:
    if is_a(thing, _FILES):
        with suppress(OSError, ValueError, AttributeError):
            return int(thing.fileno())
    return None


def open_files() -> dict[int, str]:
    """This process's regular files, by descriptor."""
    if not MAPS.exists():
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
    everything = gc.get_objects()
    return list(compress(everything, map(issubclass, map(type, everything), repeat(kinds))))


def cut_pipes_and_sockets() -> bool:
    """Reading one then raises, and writes to a pipe go nowhere. False if none is open."""
    tracker = sys.modules.get("multiprocessing.resource_tracker")  # it cleans up after us, too
    spare, found = tracker and tracker._resource_tracker._fd, False
    null = os.open(os.devnull, os.O_WRONLY)
    for descriptor in map(int, os.listdir("/proc/self/fd" if MAPS.exists() else "/dev/fd")):
        with suppress(OSError):
            mode = os.fstat(descriptor).st_mode
            if descriptor != spare and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
                os.dup2(null, descriptor, inheritable=False)
                found = True
    os.close(null)
    return found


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
        source = f"/proc/self/fd/{descriptor}" if MAPS.exists() else name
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
        MAPS.read_text(errors="replace", encoding="utf-8").splitlines() if MAPS.exists() else ()
    ):
        if " rw-s " in line:
            span, _, offset, _, inode, *rest = line.split(maxsplit=5)
            start, end = (int(address, 16) for address in span.split("-"))
            name = "".join(rest)
            device = name.startswith("/dev/") and not name.startswith(("/dev/shm", "/dev/zero"))
            if not device and not name.startswith("anon_inode"):
                yield Region(start, end - start, int(offset, 16), int(inode), name)


def copy_shared_memory(held: list[Any], everything: bool) -> bool:
    """Put a copy at the address of each shared mapping. Our own workers still share a small one.

    A large mapping of a file is copied only where it is written to. One with no file is copied if
    the loader holds it, or ``everything`` is asked for. Else it becomes read-only, and the result
    is True.
    """
    mappings = [
        mapping
        for mapping in shared_mappings()
        if not (mapping.name.endswith("-shm") and databases.is_part_of_one(mapping.name))
    ]
    if not mappings:
        return False
    libc = ctypes.CDLL(None, use_errno=True)
    pointer, size, number = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    libc.mmap.restype = libc.mremap.restype = pointer
    libc.mmap.argtypes = [pointer, size, number, number, number, ctypes.c_long]
    libc.mremap.argtypes = [pointer, size, size, number, pointer]
    libc.mprotect.argtypes = [pointer, size, number]
    large = any(mapping.length > SMALL_MAPPING for mapping in mappings)
    addresses = set(map(_address, held)) if large else set()
    files = {(os.fstat(d).st_ino, name): f"/proc/self/fd/{d}" for d, name in open_files().items()}
    access, read_only = mmap.PROT_READ | mmap.PROT_WRITE, False
    for mapping in mappings:
        start, length = mapping.start, mapping.length
        used = length <= SMALL_MAPPING or any(start <= a < start + length for a in addresses)
        source = _named_file(mapping) or files.get((mapping.inode, mapping.name))
        if source and (length > LARGEST_MEMORY_COPY or not used):
            descriptor = os.open(source, os.O_RDONLY)
            flags = mmap.MAP_PRIVATE | _MAP_FIXED | getattr(mmap, "MAP_NORESERVE", 0x4000)
            done = libc.mmap(start, length, access, flags, descriptor, mapping.offset) == start
            os.close(descriptor)
        elif used or everything:
            fresh = libc.mmap(None, length, access, mmap.MAP_SHARED | mmap.MAP_ANONYMOUS, -1, 0)
            ctypes.memmove(fresh, start, _backed_length(mapping))
            done = libc.mremap(fresh, length, length, _MREMAP_MAYMOVE_FIXED, start) == start
        else:
            done = read_only = libc.mprotect(start, length, mmap.PROT_READ) == 0
        if not done:
            raise OSError(ctypes.get_errno(), f"could not copy the shared memory {mapping.name}")
    return read_only


def _address(thing: Any) -> int:
    """Where the data of an array or a buffer begins. 0 for anything else."""
    with suppress(RuntimeError, ValueError, BufferError):  # it is sparse, closed or empty
        if is_a(thing, torch.Tensor):
            return int(thing.data_ptr())
        if is_a(thing, (np.ndarray, mmap.mmap, memoryview, ctypes.Array)):
            array = thing if is_a(thing, np.ndarray) else np.frombuffer(thing, np.uint8)
            return int(array.ctypes.data)
    return 0


def _named_file(mapping: Region) -> str | None:
    with suppress(OSError):
        if os.stat(mapping.name).st_ino == mapping.inode:
            return mapping.name
    return None


def _backed_length(mapping: Region) -> int:
    """Databases map more than their file holds, and touching the excess is a bus error."""
    with suppress(OSError):
        return max(0, min(mapping.length, os.stat(mapping.name).st_size - mapping.offset))
    return mapping.length


def can_copy_proxy(proxy: Any) -> bool:
    return proxy._token.typeid in _COPIED_PROXIES


def cut_off_managers(held: list[Any], on_refusal: Callable[[], None]) -> None:
    """The proxies that the loader holds get copies. No other one reaches the caller's managers."""
    if (managers := sys.modules.get("multiprocessing.managers")) is None:
        return
    callers, call = set(managers.BaseProxy._address_to_local), managers.BaseProxy._callmethod

    def guarded(proxy: Any, *arguments: Any, **options: Any) -> Any:
        if proxy._token.address in callers:
            on_refusal()
            raise PermissionError("a copy may not use the objects in your manager process")
        return call(proxy, *arguments, **options)

    _copy_proxies([thing for thing in held if is_proxy(thing) and can_copy_proxy(thing)])
    managers.BaseProxy._callmethod = guarded


def _copy_proxies(proxies: list[Any]) -> None:
    """Point them at copies, held by a manager of the probe's own."""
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
