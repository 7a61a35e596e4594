"""Let several real processes on this machine form a ``torch.distributed`` group."""

import multiprocessing
import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch.multiprocessing.spawn import spawn

from loaderlab.lessons.common.processes import loopback_interface

Job = Callable[[int, int, str], Any]
_INTERFACE = "GLOO_SOCKET_IFNAME"  # names the network interface on which gloo listens


@contextmanager
def meeting_folder() -> Iterator[Path]:
    """A temporary folder in which ranks that start in this block can find each other.

    They then talk over the loopback interface, which other machines cannot reach. Any that are
    still running at the end of the block, as after an interrupt, are stopped.
    """
    earlier, interface = set(multiprocessing.active_children()), os.environ.get(_INTERFACE)
    with tempfile.TemporaryDirectory() as name:
        os.environ[_INTERFACE] = loopback_interface()
        try:
            yield Path(name)
        finally:
            for process in set(multiprocessing.active_children()) - earlier:
                process.kill()
                process.join()
            os.environ.pop(_INTERFACE, None)
            if interface is not None:
                os.environ[_INTERFACE] = interface


def run_ranks(job: Job, world_size: int) -> list[Any]:
    """Return each process's ``job(rank, world_size, meeting_point)``."""
    with meeting_folder() as folder:
        spawn(_run, args=(job, world_size, folder), nprocs=world_size)
        return [pickle.loads((folder / f"{rank}.pkl").read_bytes()) for rank in range(world_size)]


def _run(rank: int, job: Job, world_size: int, folder: Path) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # gloo announces each connection
    result = job(rank, world_size, f"file://{folder.as_posix()}/meeting")
    (folder / f"{rank}.pkl").write_bytes(pickle.dumps(result))
