"""See whether another number of workers serves the same data.

Each number runs for two epochs. Random draws may differ between them, so every read gets a seed
of ours, and all else must then be equal. Beside that, we note the state in which each worker finds
its generators: equal states mean repeated augmentations.
"""

import math
import os
import random
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from loaderlab.inspecting import generators
from loaderlab.inspecting.loaders import index_sampler, keys_in
from loaderlab.inspecting.reach import is_global
from loaderlab.inspecting.values import plain
from loaderlab.observing import rehearsal
from loaderlab.recording.fingerprints import digest, prints
from loaderlab.sandbox import isolation
from loaderlab.sandbox.journal import Journal
from loaderlab.tuning.copies import Recipe

MAX_LISTED = 200_000  # keys of a sampler, from which the batches to compare are picked
MAX_STREAM = 200_000  # samples in an epoch. A longer stream counts as endless.
WATCHED_READS = 64  # of a stream, in each worker: to see a generator move takes longer than a read
# Not a seed that a user would choose: the second epoch would then seem to start as the first did.
STREAM_SEED = 3_141_592_653
_SEED = random.Random.seed


@dataclass
class Epoch:
    """A fingerprint stands for a batch, or for a sample of a stream. None is a sample that drew
    from the generators as the worker found them, which no other run can repeat."""

    prints: list[int | None] = field(default_factory=list)
    states: dict[tuple[str, int], int] = field(default_factory=dict)  # by generator and worker


@dataclass
class Served:
    workers: int
    epochs: list[Epoch] = field(default_factory=list)
    drawn: set[str] = field(default_factory=set)  # the generators that reading may use
    shared_file: str = ""  # forked workers move the position in it


def difference(now: Served, other: Served, stream: bool) -> str:
    """How the data of ``other`` differs from what the user gets ``now``. Empty if it does not."""
    for served in (now, other):
        if served.workers and served.shared_file:
            return f"workers share their position in {served.shared_file}"
    for ours, theirs in zip(now.epochs, other.epochs, strict=False):
        if stream and len(theirs.prints) > len(ours.prints):
            return (
                f"an epoch has more than your {len(ours.prints):,} samples, so workers repeat some"
            )
        if stream and len(theirs.prints) < len(ours.prints):
            return f"an epoch has {len(theirs.prints):,} samples in place of {len(ours.prints):,}"
        if not (_same_samples(ours, theirs) if stream else ours.prints == theirs.prints):
            return "the samples were not the same"
    if stream and _order_repeats(other) and not _order_repeats(now):
        return "every epoch has the same order"
    for name in sorted(now.drawn | other.drawn):
        if _is_shared(now, name) or _is_shared(other, name):
            return f"workers draw the same random numbers from {name}"
        if _starts_again(now, name) != _starts_again(other, name):
            return f"it changes whether each epoch draws the same random numbers from {name}"
    return ""


def _same_samples(ours: Epoch, theirs: Epoch) -> bool:
    """They are equally many. One that only they serve must be one of our unknown ones."""
    known = Counter(one for one in ours.prints if one is not None)
    extra = Counter(one for one in theirs.prints if one is not None) - known
    new = all(times == 1 and one not in known for one, times in extra.items())
    return new and len(extra) <= ours.prints.count(None)


def _order_repeats(served: Served) -> bool:
    return served.epochs[0].prints == served.epochs[1].prints


def _is_shared(served: Served, name: str) -> bool:
    states = [state for (one, _), state in served.epochs[0].states.items() if one == name]
    return len(set(states)) < len(states)


def _starts_again(served: Served, name: str) -> bool:
    first, second = (epoch.states.get((name, 0)) for epoch in served.epochs)
    return first is not None and first == second


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    batches: int  # about so many of a sampler's are read. A stream is read whole.
    until: float  # by time.monotonic
    longest: float = math.inf  # the user's epoch. A longer one has already shown a difference.


def serve(plan: Plan, subject: Any, journal: Journal) -> None:
    """The probe. It writes a ``Served``, unless there was no end within reach."""
    served, positions = Served(plan.recipe.settings.workers), _positions(journal)
    loader = plan.recipe.apply(subject, journal, timeout=max(plan.until - time.monotonic(), 0.01))
    stream = isinstance(loader.dataset, IterableDataset)
    all_seen = not stream and _fix_the_keys(loader, plan.batches)
    if served.workers:
        loader.worker_init_fn = partial(_start_worker, loader.worker_init_fn)
    else:
        _install()
    for _ in range(2):
        served.epochs.append(epoch := Epoch())
        for note in loader:
            epoch.prints += note.prints
            epoch.states |= note.states
            served.drawn |= note.moved
            if not all_seen:  # another sample, or another draw, may use one that the dataset holds
                served.drawn |= {name for name, _ in note.states if not is_global(name)}
            for descriptor, (name, position) in positions.items():
                with suppress(OSError):
                    if os.lseek(descriptor, 0, os.SEEK_CUR) != position:
                        served.shared_file = name
            if len(epoch.prints) > plan.longest:
                return journal.write(served)
            if len(epoch.prints) > MAX_STREAM or time.monotonic() > plan.until:
                return
    journal.write(served)


def _positions(journal: Journal) -> dict[int, tuple[str, int]]:
    """Of the files that are open for reading, and that a forked worker would share."""
    if not hasattr(os, "fork"):
        return {}
    names = isolation.reopen_files(spare=journal.descriptor)
    return {one: (name, os.lseek(one, 0, os.SEEK_CUR)) for one, name in names.items()}


def _fix_the_keys(loader: DataLoader[Any], batches: int) -> bool:
    """Give every run and epoch the same keys, from all over the epoch. True if they are all."""
    path, sampler = index_sampler(loader)
    _seed_new_generators()
    for generator in generators.find({path: sampler}).values():
        generators.seed(generator, 0)
    listed, count = [], 0
    for index in sampler:
        listed.append(list(index) if type(index) is list else index)  # it may refill its list
        if (count := count + len(keys_in(index, path == "batch_sampler"))) > MAX_LISTED:
            break
    picked = listed[:: max(1, len(listed) // batches)]
    vars(loader)[path] = picked
    return len(picked) == len(listed) and count <= MAX_LISTED


def _seed_new_generators() -> None:
    """An unseeded generator would make every run differ."""

    def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
        _SEED(generator, random.getrandbits(64) if a is None else a, version)

    vars(np.random.bit_generator)["randbits"] = random.getrandbits
    setattr(random.Random, "seed", seed)  # noqa: B010


def _start_worker(users: Callable[[int], None] | None, worker: int) -> None:
    if users is not None:
        users(worker)
    _install()


def _install() -> None:
    _seed_new_generators()
    rehearsal.on_fetcher(_Fetcher)


class _Note(NamedTuple):
    prints: list[int | None]
    states: dict[tuple[str, int], int]
    moved: set[str]


class _Fetcher:
    """Runs torch's own fetcher, and hands on a ``_Note`` in place of each batch."""

    def __init__(self, dataset: Any, batched: bool, collate: Any, real: Any) -> None:
        info = get_worker_info()
        self.worker, self.batched = info.id if info else 0, batched
        self.generators = generators.find({"dataset": dataset, "collate_fn": collate})
        self.states, self.moved, self.reads = self._states(), set[str](), 0
        self.samples: list[int | None] | None = None  # of a stream, since its last batch
        self.real = real(dataset, collate)
        if isinstance(dataset, IterableDataset):
            self.samples, self.real.dataset_iter = [], self._stream(self.real.dataset_iter)

    def fetch(self, index: Any) -> _Note:
        found: list[int | None]
        if self.samples is None:
            seed = zlib.crc32(ascii([plain(key) for key in keys_in(index, self.batched)]).encode())
            found = [_print(self._seeded(partial(self.real.fetch, index), seed))]
        else:
            self.real.fetch(index)
            found, self.samples = self.samples, []
        states = {(name, self.worker): state for name, state in self.states.items()}
        return _Note(found, states, set(self.moved))

    def _stream(self, samples: Iterator[Any]) -> Iterator[Any]:
        """The first read keeps the worker's own seeds, since it may shuffle and share out files."""
        with suppress(StopIteration):
            sample = next(samples)
            before, self.states = self.states, self._states()
            self.moved = {name for name in before if before[name] != self.states[name]}
            self.samples = [None if self.moved else _print(sample)]
            while True:
                yield sample
                sample = self._seeded(partial(next, samples), STREAM_SEED)
                self.samples.append(_print(sample))

    def _states(self) -> dict[str, int]:
        return {name: generators.mark(generator) for name, generator in self.generators.items()}

    def _seeded(self, read: Callable[[], Any], seed: int) -> Any:
        for generator in self.generators.values():
            generators.seed(generator, seed)
        self.reads += 1
        if self.samples is not None and self.reads > WATCHED_READS:
            return read()
        before, result = self._states(), read()
        self.moved |= {name for name, state in self._states().items() if state != before[name]}
        return result


def _print(value: Any) -> int:
    return digest(repr(prints(value)))
