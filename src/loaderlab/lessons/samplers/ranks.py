"""Run a function in several real processes that can form a ``torch.distributed`` group."""

import os
import pickle
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
from torch.multiprocessing.spawn import start_processes

Job = Callable[[int, int, str], Any]


def run_ranks(job: Job, world_size: int) -> list[Any]:
    """Return each process's ``job(rank, world_size, meeting_point)``, as torchrun would start it.

    The ranks meet through a file and then talk over loopback, so no port faces the network and
    two learners cannot collide. If one fails, the others are stopped.
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ranks = start_processes(_run, (job, world_size, folder), world_size, join=False)
        assert ranks is not None
        try:
            while not ranks.join():
                pass
        finally:
            for process in ranks.processes:  # still alive only after an interrupt
                process.kill()
                process.join()
        return [pickle.loads((folder / f"{rank}.pkl").read_bytes()) for rank in range(world_size)]


def _run(rank: int, job: Job, world_size: int, folder: Path) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = _loopback()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # gloo announces each connection
    result = job(rank, world_size, f"file://{folder.as_posix()}/meeting")
    (folder / f"{rank}.pkl").write_bytes(pickle.dumps(result))


def _loopback() -> str:
    for name, addresses in psutil.net_if_addrs().items():
        if any(address.address == "127.0.0.1" for address in addresses):
            return str(name)
    raise OSError("This machine has no network interface with the address 127.0.0.1.")
