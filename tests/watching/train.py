"""A training script that knows nothing of loaderlab. Each word on its command line adds a twist."""

import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch import distributed
from torch.utils.data import DataLoader, Dataset, DistributedSampler, IterableDataset, Subset

TWISTS = set(sys.argv[1:])
RANK, RANKS = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


class Points(Dataset):
    def __init__(self, augment):
        self.x = torch.randn(96, 16, generator=torch.Generator().manual_seed(0))
        self.augment, self.rng = augment, np.random.default_rng(0)

    def __len__(self):
        return len(self.x)

    def __getitem__(self, i):
        x = self.x[i]
        if "hang" in TWISTS and i == 40:
            time.sleep(600)  # the line that hangs
        if self.augment:
            x = x + (self.rng.random() if "own-rng" in TWISTS else torch.rand(()))
        return x, i % 2


class Files(IterableDataset):
    def __iter__(self):
        for file in range(3)[RANK::RANKS]:
            yield from ((torch.full((16,), 16.0 * file + i), i % 2) for i in range(16))


def main():
    if RANKS > 1:
        meeting = Path("meeting").absolute().as_uri()  # torch's TCP store listens everywhere
        distributed.init_process_group("gloo", meeting, rank=RANK, world_size=RANKS)
    torch.manual_seed(RANK)
    model = torch.nn.Linear(16, 2)
    if RANKS > 1:
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    data = Subset(Points(augment=True), range(64))
    held = Subset(Points(augment=False), range(56 if "leak" in TWISTS else 64, 96))
    sampler = DistributedSampler(data, *((1, 0) if "unsharded" in TWISTS else (RANKS, RANK)))
    method = next(iter(TWISTS & {"spawn", "forkserver"}), None)
    options = {"num_workers": 2, "multiprocessing_context": method, "persistent_workers": True}
    if "no-workers" in TWISTS:
        options = {}
    loader = DataLoader(data, 8, sampler=sampler, **options)
    if "uneven" in TWISTS:
        loader = DataLoader(Files(), 8)
    for epoch in range(2):
        if "no-set-epoch" not in TWISTS:
            sampler.set_epoch(epoch)
        for step, (x, y) in enumerate(loader):
            torch.nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()
            print(RANK, epoch, x.sum().item(), torch.rand(()).item(), flush=True)
            if "killed" in TWISTS and (RANK, epoch, step) == (RANKS - 1, 1, 1):
                os.kill(os.getpid(), signal.SIGKILL)
        if "uneven" in TWISTS:
            distributed.barrier()
        with torch.no_grad():
            print(sum(x.sum().item() for x, _ in DataLoader(held, 8)))
    if RANKS > 1:
        distributed.barrier()
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
