"""Subclasses and wrappers of the kinds that libraries have, each with the inner loader's data."""

import queue
import threading

import torch
from torch.utils.data import DataLoader


class Doubling(DataLoader):
    def __iter__(self):
        return (2 * batch for batch in super().__iter__())


class Forever:
    def __init__(self, sampler):
        self.sampler = sampler

    def __iter__(self):
        while True:
            yield from self.sampler


class NeverStops(DataLoader):
    """Starts its workers when it is made, and keeps them busy between epochs."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        object.__setattr__(self, "batch_sampler", Forever(self.batch_sampler))
        self.iterator = super().__iter__()

    def __len__(self):
        return len(self.batch_sampler.sampler)

    def __iter__(self):
        return (next(self.iterator) for _ in range(len(self)))


class OneAhead:
    def __init__(self, loader):
        self.loader = loader

    def __iter__(self):
        batches = iter(self.loader)
        held = next(batches)
        for batch in batches:
            yield {"x": held}
            held = batch
        yield {"x": held}


class InAThread:
    def __init__(self, loader):
        self.parts = {"train": [loader]}

    def __iter__(self):
        ready = queue.Queue(2)

        def fill():
            for batch in self.parts["train"][0]:
                ready.put(batch)
            ready.put(None)

        threading.Thread(target=fill, daemon=True).start()
        while (batch := ready.get()) is not None:
            yield batch


class Regrouped:
    """Reverses all samples, and serves them in new batches."""

    def __init__(self, loader, size):
        self.loader, self.size = loader, size

    def __iter__(self):
        yield from torch.cat(list(self.loader)).flip(0).split(self.size)


class Halves:
    def __init__(self, loader):
        self.loader = loader

    def __iter__(self):
        for batch in self.loader:
            yield from batch.chunk(2)
