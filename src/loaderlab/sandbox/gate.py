"""Let the reads in flight finish before a probe is killed, and let no new one begin.

A read that is cut off may leave a file half written. So each read holds a shared lock on one file.
Whoever gets the exclusive lock knows that no read is under way, in any process of the probe.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import psutil

GRACE = 5.0  # seconds

_folder: Path | None = None
_descriptors: dict[int, int] = {}  # by process, since a fork would share its parent's lock


def set_up(folder: Path) -> None:
    global _folder
    _folder = folder
    (folder / "gate").touch()


@contextmanager
def reading() -> Iterator[None]:
    if _folder is None:
        yield
        return
    import fcntl  # not on Windows, where no gate is set up

    if (pid := os.getpid()) not in _descriptors:
        _descriptors[pid] = os.open(_folder / "gate", os.O_RDONLY)
    fcntl.flock(_descriptors[pid], fcntl.LOCK_SH)
    try:
        if not os.fstat(_descriptors[pid]).st_size:  # else it is closing
            yield
            return
    finally:
        fcntl.flock(_descriptors[pid], fcntl.LOCK_UN)
    while True:
        time.sleep(GRACE)


def each(iterable: Iterable[Any]) -> Iterator[Any]:
    """Iterate, with each step as one read."""
    steps = iter(iterable)
    while True:
        with reading():
            found = list(islice(steps, 1))
        if not found:
            return
        yield found[0]


def close(is_worth_waiting_for: Callable[[], bool]) -> bool:
    """Stop new reads, and wait for the others. False if one is still under way."""
    import fcntl

    assert _folder is not None
    deadline = time.monotonic() + GRACE
    with (_folder / "gate").open("wb", buffering=0) as file:
        file.write(b"closing")
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            if time.monotonic() > deadline or not is_worth_waiting_for():
                return False
            time.sleep(0.01)


def files_being_written(
    processes: list[psutil.Process], scratch: Path, *, perhaps: bool = False
) -> list[str]:
    """Only Linux tells how a file was opened. Elsewhere every open file is ``perhaps`` one."""
    names, unknown = set(), "w" if perhaps else "r"
    for process in processes:
        with suppress(psutil.Error):
            names |= {f.path for f in process.open_files() if getattr(f, "mode", unknown) != "r"}
    return sorted(name for name in names if not Path(name).is_relative_to(scratch.resolve()))
