"""accelerator.prepare(loader), which returns a DataLoader subclass.

healthy, seedable: no finding, and a trace that sees the workers.
broken: a NumPy generator is copied to both workers. Right result: rng-shared-by-workers.
On two ranks, each rank must get 32 of the 64 samples, traced or not.
"""

from _parts import Noisy
from accelerate import Accelerator, DataLoaderConfiguration
from torch.utils.data import DataLoader


def plain(own_rng=False):
    return DataLoader(Noisy(own_rng=own_rng), batch_size=8, shuffle=True, num_workers=2)


def healthy():
    return Accelerator(cpu=True).prepare(plain())


def seedable():
    config = DataLoaderConfiguration(use_seedable_sampler=True)
    return Accelerator(cpu=True, dataloader_config=config).prepare(plain())


def broken():
    return Accelerator(cpu=True).prepare(plain(own_rng=True))
