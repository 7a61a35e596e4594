"""Loops for ``watch`` to follow."""

import multiprocessing
import os
import random
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import distributed

from loaderlab import watch


def new_optimizer():
    return torch.optim.SGD([torch.zeros(1, requires_grad=True)], 0.1)


def fit(loader, validation=None, *, epochs=2, before_epoch=None, steps=None, optimizer=None):
    optimizer = optimizer or new_optimizer()
    for epoch in range(epochs):
        if before_epoch:
            before_epoch(loader, epoch)
        for _ in islice(loader, steps):
            optimizer.step()
        for _ in islice(() if validation is None else validation, steps):
            pass


def seed(number):
    torch.manual_seed(number), random.seed(number), np.random.seed(number)


def watched(function, *arguments, **options):
    with watch() as run:
        function(*arguments, **options)
    assert run.report.status != "inconclusive", run
    return run


def on_ranks(work, ranks=2):
    """Run ``work(rank)`` on forked gloo ranks, which meet through a file."""

    def one(rank):
        os.environ |= {"GLOO_SOCKET_IFNAME": "lo", "RANK": str(rank), "WORLD_SIZE": str(ranks)}
        torch.set_num_threads(1)
        seed(1000 + rank)
        meeting = Path(folder, "meeting").as_uri()
        distributed.init_process_group("gloo", meeting, rank=rank, world_size=ranks)
        work(rank)
        distributed.barrier()
        distributed.destroy_process_group()

    new_optimizer()  # the first one takes seconds to import
    with tempfile.TemporaryDirectory() as folder:
        fork = multiprocessing.get_context("fork")
        processes = [fork.Process(target=one, args=(rank,)) for rank in range(ranks)]
        for process in processes:
            process.start()
        try:
            for process in processes:
                process.join(120)
            assert [process.exitcode for process in processes] == [0] * ranks
        finally:
            for process in processes:
                process.kill()


def alarms(run):
    """The code and the level of each fault and risk."""
    return {(f.code, f.level) for f in run.report.findings if f.level != "note"}


def gaps(run):
    return " ".join(f"{gap.what}. {gap.why}" for gap in run.report.not_checked)
