"""Stand in for the dataset inside torch's own fetcher, and look closely at each read.

It carries on after an error, so that one bad sample does not hide the rest of the epoch. The loop
gets the record of each fetch in place of the batch, which may be slow or impossible to send.
"""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from traceback import walk_tb
from typing import Any

from torch.utils.data import get_worker_info

from loaderlab.diagnosis.experiments.batches import Inspector
from loaderlab.diagnosis.experiments.staging import CopyRecorder
from loaderlab.diagnosis.experiments.workers import Workers
from loaderlab.diagnosis.job import reads_whole_batches
from loaderlab.inspecting import opened
from loaderlab.inspecting.loaders import keys_in
from loaderlab.inspecting.values import Key, explain, plain, plain_all
from loaderlab.observing.meter import seconds_queued
from loaderlab.recording.draws import Draws
from loaderlab.recording.evidence import Raised, Read
from loaderlab.recording.passes import Seen
from loaderlab.recording.rows import Table
from loaderlab.sandbox import gate
from loaderlab.sandbox.records import Busy, Crashed

WATCHED = 32  # reads of each worker in an epoch, which are all listened to
OFTEN, OFTEN_UNTIL, SELDOM = 7, 500, 127  # then one in so many: primes, which fit no batch size
NOTABLE = 0.01  # seconds of a read, from which on the wait for a core is taken out
MIN_READS = 4  # however late it is
MAX_ERRORS = 20


@dataclass(frozen=True)
class Plan:
    marked: int  # samples, in each worker
    is_late: Callable[[], bool]
    reports: bool  # what it notices goes into the journal. Else the pass is all that is wanted.
    push: Callable[[Draws, int], None] | None = None  # changes the generators before each read


class _Cut(Exception):
    """No more is to be read."""


class Reader:
    """For one epoch of one worker."""

    def __init__(
        self, workers: Workers, plan: Plan, dataset: Any, batched: bool, collate: Any, real: Any
    ) -> None:
        self.job, self.plan, self.dataset, self.batched = workers.job, plan, dataset, batched
        self.worker, self.handle = getattr(get_worker_info(), "id", 0), workers.handle
        looks = plan.reports and not self.job.settings.wrapped  # else the loop gets other batches
        self.recorder = CopyRecorder(self.job, dataset, collate, batched, looks)
        self.inspector = Inspector(workers, self.recorder, batched, plan.reports)
        self.count = self.errors = 0
        self.stream: Iterator[Any] | None = None
        self.fetcher = real(self, lambda data: data)
        self.real_fetch, self.fetcher.fetch = self.fetcher.fetch, self.fetch

    def fetch(self, index: Any) -> tuple[Seen, int, bool]:
        """The record, the worker, and whether it can go on."""
        try:
            return self._fetch(index)
        except Exception as error:
            frames = walk_tb(error.__traceback__)
            modules = {frame.f_globals.get("__name__", "") for frame, _ in frames}
            if not any(name.startswith("loaderlab.") for name in modules - {__name__}):
                raise  # a stream's end, or what torch's fetcher says about the sampler's keys
            why = f"To look at a batch, loaderlab met {explain(error)}."
            self.job.write(Crashed("the batches", why), Busy(os.getpid(), None))
            return Seen(0, Table()), self.worker, False

    def _fetch(self, index: Any) -> tuple[Seen, int, bool]:
        self.keys, self.samples, self.seconds = list[Key](), list[Any](), list[float]()
        recorder, first, whole, goes_on = self.recorder, self.count == 0, False, True
        recorder.begin(marks=recorder.position < self.plan.marked, listens=True)
        recorder.files, self.inspector.earlier, self.spoiled = [], [], False
        try:
            data, whole = self.real_fetch(index), not self.spoiled
        except _Cut:
            goes_on = False
        except StopIteration:
            if not self.samples:  # else they are the short end, which `drop_last` leaves out
                self.job.write(Busy(os.getpid(), None))
                raise
        keys = tuple(self.keys)
        self.inspector.say(Read(self.worker, keys, tuple(self.seconds), first), once=False)
        if not whole:
            data = self.samples if self.batched else next(iter(self.samples), None)
            whole = bool(keys) and recorder.stacks  # that takes any number of samples
        seen = Seen(0, Table())
        if keys or whole:
            recorder.samples(data, () if self.job.settings.stream else keys)
            collated = self.inspector.collate(data, keys) if whole else None
            self.errors += whole and not collated
            seen = collated or recorder.end(None)
        self.inspector.say(*seen.records, once=False)
        self.job.write(Busy(os.getpid(), None))  # not after SystemExit: a call is to blame for that
        return seen._replace(records=()), self.worker, goes_on

    def __iter__(self) -> "Reader":
        return self

    def __next__(self) -> Any:
        def read() -> Any:
            self.stream = iter(self.dataset) if self.stream is None else self.stream
            return next(self.stream)

        sample = self._read((self.count,), read)
        if self.spoiled:
            raise _Cut
        return sample

    def __getitem__(self, key: Any) -> Any:
        members = () if self.batched else plain_all(keys_in(key, False))
        return self._read((plain(key),), lambda: self.dataset[key], members)

    @property
    def __getitems__(self) -> Any:
        return self._read_together if reads_whole_batches(self.dataset) else None

    def _read_together(self, index: Any) -> Any:
        read, wanted = self.dataset.__getitems__, list(index)
        samples = self._read(plain_all(wanted), partial(read, index))
        if not self.spoiled:
            self.inspector.earlier = []
            self.inspector.compare_together(wanted, samples)
        for key in wanted if self.spoiled and wanted[1:] else ():  # to learn which one it was
            self._read((plain(key),), partial(read, [key]))
            self.keys, self.samples, self.seconds = [], [], []
        return samples

    def _read(
        self, keys: tuple[Key, ...], read: Callable[[], Any], members: tuple[Key, ...] = ()
    ) -> Any:
        """``members`` are the keys within a key that stands for a whole batch."""
        job, draws, stream = self.job, self.recorder.draws, self.job.settings.stream
        if self.errors >= MAX_ERRORS or (self.count >= MIN_READS and self.plan.is_late()):
            raise _Cut
        if job.skip.intersection(keys):
            self.spoiled = True
            return None
        job.write(Busy(os.getpid(), "sample", keys, self.count == 0))
        self.count += 1
        if self.plan.push:
            self.plan.push(draws, self.count)
        if self._is_due():
            draws.begin("sample")
        try:
            with opened.files() as files:
                sample, took = _timed(read)
        except Exception as error:
            if stream and isinstance(error, StopIteration):
                raise
            file, self.spoiled = opened.culprit(error, files), True
            self.errors += 1
            self.inspector.say(
                Raised("sample", keys, explain(error), file=file, handle=self.handle)
            )
            return None
        finally:
            draws.end(() if stream else keys[-1:])
        self.recorder.files += files if job.compares else ()
        self.keys += (keys := members or keys)
        self.seconds += [took / len(keys) for _ in keys]
        self.samples.append(sample)
        self.inspector.read(sample)
        return sample

    def _is_due(self) -> bool:
        """The first reads, and a thinning share of the rest: datasets come in parts."""
        if self.count <= WATCHED or self.job.settings.stream:
            return self.count <= WATCHED
        return self.count % (OFTEN if self.count < OFTEN_UNTIL else SELDOM) == 0


def _timed(function: Callable[[], Any]) -> tuple[Any, float]:
    """Time spent waiting for a core is the machine's doing, and does not count."""
    queued = seconds_queued()
    with gate.reading():
        began, computed = time.perf_counter(), time.thread_time()
        result = function()
        took = time.perf_counter() - began
    if took > NOTABLE:
        computing = min(time.thread_time() - computed, took)  # a coarse clock can give more
        took = max(computing, took - max(0, seconds_queued() - queued))
    return result, took
