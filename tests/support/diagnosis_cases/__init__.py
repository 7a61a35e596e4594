"""Broken and healthy loaders in shapes unlike those of ``tests/loader_faults``.

A case is a function that takes a scratch folder and returns a loader.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module

from torch.utils.data import DataLoader, Dataset, IterableDataset, get_worker_info


@dataclass(frozen=True)
class Case:
    make: Callable
    code: str | None
    level: str
    where: str
    options: dict
    factory: bool  # diagnose gets the function, and not its result

    def subject(self, folder):
        return partial(self.make, folder) if self.factory else self.make(folder)

    @property
    def name(self):
        return f"{self.make.__module__.rpartition('.')[2]}.{self.make.__name__}"


_CASES = []


def broken(code, where="", level="fault", factory=False, **options):
    def register(make):
        _CASES.append(Case(make, code, level, where, options, factory or "ranks" in options))
        return make

    return register


def healthy(**options):
    return broken(None, **options)


def all_cases():
    for module in ("batches", "failures", "randomness", "runs", "samplers", "state", "streams"):
        import_module(f"{__name__}.{module}")
    return sorted(_CASES, key=lambda case: case.name)


def loader(dataset, workers=2, batch_size=4, **options):
    """Forks whatever the default is, unless a case says otherwise."""
    if workers:
        options.setdefault("multiprocessing_context", "fork")
    return DataLoader(dataset, batch_size=batch_size, num_workers=workers, **options)


class Made(Dataset):
    """Sample ``i`` is ``make(i)``."""

    def __init__(self, make, size=24):
        self.make, self.size = make, size

    def __len__(self):
        return self.size

    def __getitem__(self, i):
        return self.make(i)


class Flow(IterableDataset):
    """The stream is ``make()``."""

    def __init__(self, make):
        self.make = make

    def __iter__(self):
        return iter(self.make())


class Compose:
    def __init__(self, *steps):
        self.steps = list(steps)

    def __call__(self, value):
        for step in self.steps:
            value = step(value)
        return value


def share():
    info = get_worker_info()
    return (info.id, info.num_workers) if info else (0, 1)


def mine(items):
    worker, workers = share()
    return items[worker::workers]
