"""What a probe is given."""

import inspect
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch.utils.data import (
    DataLoader,
    DistributedSampler,
    RandomSampler,
    Subset,
    WeightedRandomSampler,
)

from loaderlab.diagnosis.evidence import Settings
from loaderlab.diagnosis.looking.objects import is_global, shipped, walk
from loaderlab.diagnosis.looking.values import Key, explain
from loaderlab.diagnosis.sandbox.journal import Journal
from loaderlab.diagnosis.sandbox.records import Misuse
from loaderlab.objects import Named, is_a

_HUGE = 1_000_000


@dataclass(frozen=True)
class SomeKeys:
    """Keys for the other probes to read. Pickled, since they may be any object."""

    pickled: bytes


@dataclass(frozen=True)
class Job:
    loader: DataLoader[Any]
    settings: Settings
    before_epoch: Callable[[Any, int], object] | None
    label: Callable[[Any], object] | None
    pins: bool
    threads: frozenset[int | None]  # the caller's other threads, if reading may rely on them
    keys: tuple[Any, ...] = ()  # a few of the sampler's keys, from all over the dataset
    long_stream: bool = False  # its end is out of reach, so its start will do
    wind_up: float = 0  # when to stop taking on more work, by time.monotonic
    skip: frozenset[Key] = frozenset()  # keys that are known to hang or crash

    @property
    def time_left(self) -> float:
        return self.wind_up - time.monotonic()

    def begin_epoch(self, epoch: int, journal: Journal) -> None:
        """Call ``before_epoch``, as the training loop would."""
        if self.before_epoch is not None:
            try:
                self.before_epoch(self.loader, epoch)
            except Exception as error:
                journal.write(Misuse(f"before_epoch(loader, {epoch}) raised {explain(error)}"))
                raise


def length(thing: Any) -> int | None:
    try:
        return len(thing)
    except Exception:  # streams and samplers say "no length" with all sorts of errors
        return None


def far_keys(job: Job) -> list[Any]:
    return [job.keys[0], job.keys[len(job.keys) // 2], job.keys[-1]] if len(job.keys) > 2 else []


def epoch_setters(loader: DataLoader[Any]) -> Iterator[Named]:
    """Methods such as ``set_epoch`` on whatever workers receive. Each takes the epoch."""
    for path, thing in walk(shipped(loader)):
        if is_global(path) or is_a(thing, type):
            continue
        for name in dir(type(thing)):
            method = inspect.getattr_static(type(thing), name, None) if "epoch" in name else None
            if inspect.isfunction(method) and name.startswith(("set", "update", "on_", "new_")):
                if method.__code__.co_argcount == 2:
                    yield f"{path}.{name}", getattr(thing, name)
                elif method.__code__.co_argcount == 1:
                    yield f"{path}.{name}", partial(_without_epoch, getattr(thing, name))


def _without_epoch(method: Callable[[], object], _: int) -> None:
    method()


def reads_whole_batches(dataset: Any) -> bool:
    """Whether ``__getitems__`` does more than ``Subset``'s, which only loops."""
    while getattr(type(dataset), "__getitems__", None) is Subset.__getitems__:
        dataset = dataset.dataset
    return bool(getattr(dataset, "__getitems__", None))


def read_one(job: Job, dataset: Any, key: Any) -> Any:
    """One sample, by the method that the loader uses."""
    if job.loader.batch_sampler is None or not reads_whole_batches(dataset):
        return dataset[key]
    samples = dataset.__getitems__([key])
    return samples[0] if isinstance(samples, list) and len(samples) == 1 else samples


def shuffle_cheaply(loader: DataLoader[Any]) -> None:
    """Spare the seconds that permuting millions of keys takes, when few of them will be read."""
    sampler = getattr(loader.batch_sampler, "sampler", loader.sampler)
    if (length(loader.dataset) or 0) <= _HUGE:
        return
    if type(sampler) is RandomSampler:
        sampler.replacement = True
    elif type(sampler) is WeightedRandomSampler and sampler.replacement:
        sampler.num_samples = min(sampler.num_samples, _HUGE // 4)
    elif type(sampler) is DistributedSampler and sampler.shuffle:
        sampler.num_samples = min(sampler.num_samples, _HUGE // sampler.num_replicas)
        sampler.total_size = sampler.num_samples * sampler.num_replicas
        vars(sampler)["dataset"] = range(sampler.total_size)
