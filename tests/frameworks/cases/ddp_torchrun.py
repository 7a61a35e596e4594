"""Two gloo ranks with a DistributedSampler.

healthy: the loop calls set_epoch (before_epoch). No finding.
broken: no DistributedSampler, and one seed on both ranks, so they train on identical batches.
    Right result: a fault that says the ranks serve the same samples.
no_set_epoch: healthy without before_epoch. Right result: order-repeats-each-epoch.
same_noise: a right sampler, but torch.manual_seed(0) on both ranks gives their workers equal
    augmentation draws. Right result: a risk.
uneven: a stream gives rank 0 more batches than rank 1, which hangs DDP. Right result: a fault.
"""

import os

import torch
from _parts import Noisy
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset


def _rank():
    return int(os.environ.get("RANK", 0))


def before_epoch(loader, epoch):
    loader.sampler.set_epoch(epoch)


def healthy(seed=None, delay=0.0):
    torch.manual_seed(_rank() if seed is None else seed)
    data = Noisy(delay=delay)
    return DataLoader(
        data, batch_size=8, num_workers=2, sampler=DistributedSampler(data, 2, _rank())
    )


def no_set_epoch():
    return healthy()


def same_noise():
    return healthy(seed=0)


def broken():
    torch.manual_seed(0)
    return DataLoader(Noisy(), batch_size=8, shuffle=True, num_workers=2)


class Files(IterableDataset):
    def __iter__(self):
        for file in range(3)[_rank() :: 2]:
            yield from ({"id": 16 * file + i, "noise": torch.tensor(0.0)} for i in range(16))


def uneven():
    return DataLoader(Files(), batch_size=8, num_workers=1)
