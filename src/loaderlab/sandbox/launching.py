"""Start real ranks inside a probe, as ``torchrun`` would: gloo, over loopback only."""

import multiprocessing
import os
import random
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import connection
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
import torch.distributed as dist

from loaderlab.inspecting import makers
from loaderlab.inspecting.values import explain
from loaderlab.sandbox import collectives
from loaderlab.sandbox.journal import Journal
from loaderlab.sandbox.records import Crashed

MAX_RANKS = 8
_PASSES = 16


class Pace:
    """Lets every rank stop at the same step, so that none waits in a collective for ever."""

    def __init__(self) -> None:
        self.numbers = multiprocessing.get_context("fork").Array("q", [0, -1] * _PASSES)
        self.at = -2

    def begin(self) -> None:
        self.at += 2

    def allows(self, step: int, wanted: bool) -> bool:
        with self.numbers.get_lock():
            furthest, limit = self.numbers[self.at : self.at + 2]
            if not wanted and limit < 0:
                limit = self.numbers[self.at + 1] = furthest
            if 0 <= limit <= step:
                return False
            self.numbers[self.at] = max(furthest, step + 1)
            return True


def launch(work: Callable[[int, Pace], None], ranks: int, journal: Journal) -> None:
    """Run ``work(rank, pace)`` on each rank, until all are done or one has failed."""
    pace, waiting = Pace(), {}
    for rank in range(ranks):
        listen, tell = connection.Pipe(duplex=False)
        if os.fork() == 0:
            try:
                _join(rank, ranks, journal.path.parent)
                work(rank, pace)
                tell.send("")
                time.sleep(86_400)  # the others may still need its sockets
            except BaseException as error:
                tell.send(explain(error))
            finally:
                os._exit(0)
        tell.close()
        waiting[listen] = rank
    while waiting:
        for ready in connection.wait(list(waiting)):
            rank, problem = waiting.pop(cast(Any, ready)), "a sudden exit"
            with suppress(EOFError):
                problem = cast(Any, ready).recv()
            if problem:
                journal.write(Crashed("the ranks", f"Rank {rank} stopped at {problem}."))
                return


def _join(rank: int, ranks: int, folder: Path) -> None:
    random.seed()  # each rank is a new process, with seeds of its own
    np.random.seed()
    torch.default_generator.seed()
    numbers = {"RANK": rank, "LOCAL_RANK": rank, "ROLE_RANK": rank, "GROUP_RANK": 0}
    numbers |= dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE", "ROLE_WORLD_SIZE"), ranks)
    os.environ |= {name: str(number) for name, number in numbers.items()}
    os.environ |= {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": "29500",
        "TORCHELASTIC_RUN_ID": "none",
    }
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    # A file as the meeting point: torch's TCP store would listen on every interface.
    dist.init_process_group(
        "gloo", init_method=f"file://{folder}/store", rank=rank, world_size=ranks
    )
    makers.swap({id(dist.init_process_group): lambda *_, **__: None}, dist)
    collectives.rehearsing = True
