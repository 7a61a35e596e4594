"""Run a script as one rank, so that its plain ``init_process_group`` stays inside this machine.

Left alone, rank 0 starts a server that listens to the whole network. Here the ranks find each
other through a file. Usage: ``local_rank.py SCRIPT``, under torchrun.
"""

import os
import runpy
import sys
from datetime import timedelta
from functools import partial
from pathlib import Path

import torch.distributed as dist

# Loaded after the group exists, this would keep it in default arguments, and the exit could hang.
import torch.distributed.nn  # noqa: F401

PATIENCE = timedelta(minutes=3)  # for a deadlock that the logs do not show

if __name__ == "__main__":
    dist.init_process_group = partial(
        dist.init_process_group,
        init_method=f"file://{Path(os.environ['TMPDIR']).as_posix()}/meeting",
        timeout=PATIENCE,
        rank=int(os.environ["RANK"]),
        world_size=int(os.environ["WORLD_SIZE"]),
    )
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
