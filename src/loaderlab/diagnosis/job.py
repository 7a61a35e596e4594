"""What a probe is given."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, cast

from torch.utils.data import (
    DataLoader,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    Subset,
    WeightedRandomSampler,
)

from loaderlab.inspecting.loaders import epoch_setters, serves_positions, start_method
from loaderlab.inspecting.values import Key, as_class, explain, length, plain
from loaderlab.objects import attributes
from loaderlab.observing import rehearsal
from loaderlab.observing.wrappers import loaders_in
from loaderlab.recording.evidence import Settings
from loaderlab.sandbox import writes
from loaderlab.sandbox.journal import Journal
from loaderlab.sandbox.records import Misuse, Refused
from loaderlab.tracing.traced import Traced

_HUGE = 1_000_000


@dataclass(frozen=True)
class SomeKeys:
    """Keys for the other probes to read. Pickled, since they may be any object."""

    pickled: bytes


@dataclass(frozen=True)
class Job:
    outer: Any  # what the training loop iterates
    loader: DataLoader[Any]  # the first DataLoader in it; an empty one if it has none
    settings: Settings
    before_epoch: Callable[[Any, int], object] | None
    label: Callable[[Any], object] | None
    pins: bool
    factory: Callable[[], Any] | None = None  # makes ``outer`` anew
    keys: tuple[Any, ...] = ()  # a few of the sampler's keys, from all over the dataset
    long_stream: bool = False  # its end is out of reach, so its start will do
    wind_up: float = 0  # when to stop taking on more work, by time.monotonic
    skip: frozenset[Key] = frozenset()  # keys that are known to hang or crash
    journal: Journal | None = None  # in a probe

    # Samples of a pass that are kept: to compare it with another loader's, or with its own.
    MANY_ROWS, FEW_ROWS = 10_000, 2_000

    def write(self, *records: Any) -> None:
        assert self.journal
        for record in records:
            self.journal.write(record)

    def forbid_writes(self, what: str) -> None:
        """For an experiment unlike any real run. After a write, ``what`` goes unchecked."""
        writes.forbid(lambda why: self.write(Refused(what, f"It writes files, and {why}.")))

    @property
    def compares(self) -> bool:
        return self.settings.role != "unknown" or self.settings.ranks > 1

    @property
    def rows(self) -> int:
        return self.MANY_ROWS if self.compares else self.FEW_ROWS

    @property
    def time_left(self) -> float:
        return self.wind_up - time.monotonic()

    def begin_epoch(self, epoch: int) -> None:
        """Call ``before_epoch``, as the training loop would."""
        if self.before_epoch is not None:
            try:
                self.before_epoch(self.outer, epoch)
            except Exception as error:
                self.write(Misuse(f"before_epoch(loader, {epoch}) raised {explain(error)}"))
                raise

    def class_of(self, sample: Any, key: Key | None) -> Key:
        assert self.label is not None
        try:
            label = self.label(sample)
        except Exception as error:
            name = "sample" if key is None else f"dataset[{key}]"
            self.write(Misuse(f"label({name}) raised {explain(error)}"))
            raise
        return plain(label) if (found := as_class(label)) is None else found


def job_for(
    outer: Any,
    before_epoch: Callable[[Any, int], object] | None = None,
    label: Callable[[Any], object] | None = None,
    factory: Callable[[], Any] | None = None,
    **known: Any,
) -> Job:
    """``known`` are further ``Settings``."""
    outer = outer.loader if isinstance(outer, Traced) else outer
    inside = [one.loader if isinstance(one, Traced) else one for one in loaders_in(outer)]
    inside = list({id(one): one for one in inside}.values())
    # A subclass may only hand on the batches of a loader that it holds.
    inside = [one for one in inside if "dataset" in attributes(one)]
    loader = inside[0] if inside else DataLoader(cast(Any, []))
    settings = Settings(
        stream=isinstance(loader.dataset, IterableDataset) or not inside,
        workers=loader.num_workers,
        batch_size=loader.batch_size,
        drop_last=loader.drop_last,
        start_method=start_method(loader),
        persistent=loader.persistent_workers,
        in_order=loader.in_order,
        has_init=loader.worker_init_fn is not None,
        positions=serves_positions(loader),
        library=type(loader.dataset).__module__.partition(".")[0],
        loaders=len(inside),
        wrapped=type(outer).__iter__ is not DataLoader.__iter__,
        has_before_epoch=before_epoch is not None,
        has_label=label is not None,
        has_factory=factory is not None,
        **known,
    )
    return Job(outer, loader, settings, before_epoch, label, loader.pin_memory, factory)


def call_setters(job: Job, epoch: int) -> None:
    """Give the benefit of the doubt: where the loop is not shown, it probably calls these."""
    if job.before_epoch is None:
        for _, setter in list(epoch_setters(job.loader)):
            with suppress(Exception):
                setter(epoch)


@contextmanager
def become_worker(job: Job, workers: int = 0) -> Iterator[None]:
    """In this block, a loader that has workers reads as its first one would."""
    if not (workers := workers or job.settings.workers):
        yield
        return
    with rehearsal.as_worker(job.loader.dataset, workers):
        if job.loader.worker_init_fn is not None:
            job.loader.worker_init_fn(0)
        yield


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
