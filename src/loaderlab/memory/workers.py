"""How much memory each DataLoader worker shares, and how much is its own."""

import multiprocessing
from dataclasses import dataclass
from itertools import islice
from operator import length_hint
from typing import TYPE_CHECKING, Any

import psutil

from loaderlab.memory.records import Record
from loaderlab.text import type_name

if TYPE_CHECKING:
    from torch.utils.data import DataLoader

READINGS = 16  # enough to show a curve; each one takes some milliseconds for each worker
DEFAULT_BATCHES = 1000  # for a loader that does not know its length


@dataclass(frozen=True)
class Reading:
    """Bytes in RAM after ``batches`` batches. Only this worker maps the ``private`` ones."""

    batches: int
    private: int
    shared: int


@dataclass(frozen=True)
class Worker:
    number: int
    readings: tuple[Reading, ...]

    @property
    def growth(self) -> int:
        """Private bytes gained from the first reading to the last."""
        return self.readings[-1].private - self.readings[0].private


@dataclass(frozen=True, repr=False)
class WorkerMemory(Record):
    start_method: str = ""
    workers: tuple[Worker, ...] = ()

    @property
    def growth(self) -> int:
        """The largest growth of any worker."""
        return max((worker.growth for worker in self.workers), default=0)


def worker_memory(loader: "DataLoader[Any]", batches: int | None = None) -> WorkerMemory:
    """Run one epoch of ``loader``, or ``batches`` of it, and watch its workers from outside.

    The first reading waits until there has been a batch for each worker, so that starting up does
    not count as growth. The batches are dropped.
    """
    _validate(loader, batches)
    length, iterator = length_hint(loader, DEFAULT_BATCHES), iter(loader)
    # torch has no public way to the processes, so a test pins this attribute.
    readings: dict[int, list[Reading]] = {w.pid: [] for w in getattr(iterator, "_workers", ())}
    if not readings:
        raise TypeError("This loader's iterator does not expose its worker processes.")
    limit = batches or length
    due = min(len(readings), limit)
    for done, _ in enumerate(islice(iterator, limit), start=1):
        if done in (due, limit, length):  # if the epoch ends before the limit, its workers leave
            try:
                for pid, so_far in readings.items():
                    so_far += _read(pid, done)
            except psutil.AccessDenied:
                return WorkerMemory(
                    unavailable="this system does not show another process's memory."
                )
            # A stream may end long before the limit, so the steps start small.
            due = done + max(min(limit // READINGS, done), 1)
    workers = tuple(Worker(i, tuple(found)) for i, found in enumerate(readings.values()) if found)
    if not workers:
        raise ValueError("The workers finished before they could be measured. Use more batches.")
    context = loader.multiprocessing_context or multiprocessing
    return WorkerMemory(str(context.get_start_method()), workers)


def _validate(loader: "DataLoader[Any]", batches: int | None) -> None:
    if not isinstance(getattr(loader, "num_workers", None), int):
        raise TypeError(f"worker_memory needs a DataLoader, not a {type_name(loader)}.")
    if loader.num_workers == 0:
        raise ValueError("This loader has no workers to measure. Set num_workers to 1 or more.")
    if batches is not None and (not isinstance(batches, int) or batches < 1):
        raise ValueError(f"batches must be a whole number, 1 or more; got {batches!r}.")


def _read(pid: int, batches: int) -> list[Reading]:
    """One reading, or none from a worker that has finished its stream and left."""
    try:
        info = psutil.Process(pid).memory_full_info()
    except psutil.NoSuchProcess:
        return []
    return [Reading(batches, info.uss, max(info.rss - info.uss, 0))] if info.uss else []
