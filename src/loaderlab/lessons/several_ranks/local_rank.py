"""Run a script as one rank, so that its plain ``init_process_group`` stays inside this machine.

Left alone, rank 0 starts a server that listens to the whole network. Here the ranks find each
other through a file. Usage: ``local_rank.py SCRIPT``, under torchrun.
"""

import os
import runpy
import sys
import time
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

# Loaded after the group exists, this would keep it in default arguments, and the exit could hang.
import torch.distributed.nn

PATIENCE = timedelta(minutes=3)  # for a deadlock that the logs do not show


def leave(group: Any = None) -> None:
    """Before torch 2.8, the group holds the GIL while it waits for gloo's threads to end.

    One of them may need the GIL to free the last tensor. The pause lets it do that first.
    """
    if torch.__version__ < "2.8":  # torch compares this as a version
        time.sleep(0.5)
    dist.distributed_c10d.destroy_process_group(group)


if __name__ == "__main__":
    dist.init_process_group = partial(
        dist.init_process_group,
        init_method=f"file://{Path(os.environ['TMPDIR']).as_posix()}/meeting",
        timeout=PATIENCE,
        rank=int(os.environ["RANK"]),
        world_size=int(os.environ["WORLD_SIZE"]),
    )
    dist.destroy_process_group = leave
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
