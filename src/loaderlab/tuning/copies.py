"""The user's loader, and how a disposable process gives its copy other settings."""

import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from loaderlab import objects
from loaderlab.inspecting.loaders import start_method
from loaderlab.inspecting.reach import walk
from loaderlab.observing import rehearsal
from loaderlab.observing.wrappers import loaders_in, parts
from loaderlab.sandbox import collectives, forking, isolation, spawning, ties, writes
from loaderlab.sandbox.journal import Journal
from loaderlab.sandbox.records import Declined
from loaderlab.text import printable

Sandbox = forking.Keeper | spawning.Spawner


class Settings(NamedTuple):
    """They sort by cost: the cheapest first."""

    workers: int
    pinned: bool = False
    prefetch: int | None = 2

    def arguments(self, persistent: bool = False) -> dict[str, Any]:
        return {
            "num_workers": self.workers,
            "prefetch_factor": self.prefetch if self.workers else None,
            "persistent_workers": persistent and self.workers > 0,
            "pin_memory": self.pinned,
        }


NO_WORKERS = Settings(0, prefetch=None)


@dataclass(frozen=True)
class Recipe:
    """What a disposable process makes of its copy of the loader."""

    settings: Settings
    persistent: bool
    start_method: str
    whole: bool  # with the code of its wrapper or subclass

    def apply(self, loader: Any, journal: Journal, timeout: float = 0) -> Any:
        """This changes ``loader``, so it must never run in the user's own process."""
        inner = loaders_in(loader)[0]
        if not self.whole:
            loader = inner = plain(inner)
        rehearsal.forget_workers(inner)
        workers = self.settings.workers
        if not workers:  # real workers would hang, so a trial with workers must show that
            isolation.restart_thread_pools([thing for _, thing in ties.held_by(loader)])
        # torch guards some attributes. A copy cannot pin, since it cannot use the accelerator.
        vars(inner).update(self.settings.arguments(self.persistent), pin_memory=False)
        vars(inner).update(timeout=timeout if workers else 0)
        context = multiprocessing.get_context(self.start_method)
        inner.multiprocessing_context = context if workers else None
        _guard(inner.dataset, journal.path)
        inner.worker_init_fn = partial(_start_worker, inner.worker_init_fn, journal.path)
        return loader


def _guard(dataset: Any, journal: Path) -> None:
    """A stream's files may depend on its workers and its draws, and a trial leaves it early."""
    if isinstance(dataset, IterableDataset):
        why = f"The stream writes files, and {{}}. {ties.USE_WATCH}"
        writes.forbid(lambda refusal: Journal(journal).write(Declined(why.format(refusal))))


def _start_worker(users: Callable[[int], None] | None, journal: Path, worker: int) -> None:
    """A spawned worker has inherited nothing."""
    dataset = getattr(get_worker_info(), "dataset", None)
    writes.disarm(walk({"dataset": dataset}))
    _guard(dataset, journal)
    if users is not None:
        users(worker)


class Original:
    """What can be known of the user's loader without running any of its code."""

    def __init__(self, loader: Any) -> None:
        found, self.kind = loaders_in(loader), printable(type(loader).__name__)
        if not found:
            raise TypeError(f"tune needs a DataLoader, or a wrapper round one; got {self.kind}.")
        if len(found) > 1:
            raise TypeError(
                f"This {self.kind} holds {len(found)} DataLoaders. Tune each one by itself."
            )
        self.loader = loader
        self.inner = inner = found[0]
        self.is_stream = isinstance(inner.dataset, IterableDataset)
        self.settings = Settings(inner.num_workers, inner.pin_memory, inner.prefetch_factor)
        self.persistent: bool = inner.persistent_workers
        context = inner.multiprocessing_context or multiprocessing
        process = getattr(context, "Process", object)
        if not issubclass(process, multiprocessing.process.BaseProcess):
            raise TypeError("This loader's workers are threads, which would change its dataset.")
        self.start_method: str = start_method(inner)
        self.is_wrapped = type(loader) is not DataLoader
        # A wrapper could wait for the other ranks, or for workers that it has already started.
        self.whole = not self.is_wrapped or not (collectives.is_live() or self._is_running())

    def _is_running(self) -> bool:
        persistent = objects.attributes(self.inner).get("_iterator")
        held = (part for part in parts(self.loader) if part is not persistent)
        return any(objects.is_a(part, rehearsal.LoaderIterator) for part in held)

    def recipe(self, settings: Settings, *, persistent: bool) -> Recipe:
        return Recipe(settings, persistent, self.start_method, self.whole)

    @contextmanager
    def sandbox(self, until: float) -> Iterator[Sandbox]:
        """Where copies run. Raises ``RuntimeError`` if no copy can be kept apart from the user."""
        # A fork would hand the user's own shared memory on to workers that it spawns.
        forks = self.start_method == "fork" and forking.can_fork()
        subject = self.loader if self.whole else plain(self.inner)
        named = ties.held_by(subject)
        if why := ties.reason_to_decline(named, workers=self.settings.workers, forks=forks):
            raise declined(why)
        if forks:
            with forking.Keeper(subject, [thing for _, thing in named]) as keeper:
                yield keeper
            return
        with spawning.Spawner(subject) as spawner:
            problem = spawner.start(until)
            if problem and self.is_wrapped and self.whole:
                self.whole, spawner.subject = False, plain(self.inner)
                problem = spawner.start(until)
            if problem:
                raise declined(f"No new process could take it: {problem}. {ties.USE_WATCH}")
            yield spawner


def declined(why: str) -> RuntimeError:
    return RuntimeError(printable(f"tune cannot work on a copy of this loader. {why}"))


def plain(inner: DataLoader[Any]) -> DataLoader[Any]:
    """A ``DataLoader`` of torch's own class, with the same parts and no workers."""
    order: dict[str, Any] = {"batch_sampler": inner.batch_sampler}
    if isinstance(inner.dataset, IterableDataset):
        order = {"batch_size": inner.batch_size, "drop_last": inner.drop_last}
    elif inner.batch_sampler is None:
        order = {"sampler": inner.sampler, "batch_size": None}
    others = {name: getattr(inner, name) for name in ("collate_fn", "worker_init_fn", "generator")}
    return DataLoader(inner.dataset, **others, **order)
