"""A stand-in for torch's fetcher: it reads and collates as torch does, and takes notes.

It carries on after an error, so that one bad sample does not hide the rest of the epoch.
"""

import functools
import operator
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch.utils.data import default_collate

from loaderlab.diagnosis.experiments.observer import Observer
from loaderlab.diagnosis.job import Job, reads_whole_batches
from loaderlab.findings import collation
from loaderlab.findings.streams import StreamEnded
from loaderlab.inspecting import opened
from loaderlab.inspecting.loaders import keys_in
from loaderlab.inspecting.values import MAX_HELD, Key, bytes_of, explain, leaves, plain
from loaderlab.recording.evidence import Raised, Read
from loaderlab.recording.fingerprints import Prints, prints
from loaderlab.sandbox.journal import Journal
from loaderlab.sandbox.records import Busy, Stage

COMPARED = 256  # samples of a map-style dataset that each worker fingerprints in an epoch
MAX_ERRORS = 20


@dataclass(frozen=True)
class Quota:
    """How much one worker may read in one epoch."""

    epoch: int
    samples: int
    until: float


class QuotaReached:
    """Takes the place of a batch once a worker has used its quota."""


class Reader:
    sends = False  # batches have been examined where they are made, and sending them is slow

    def __init__(
        self, job: Job, journal: Journal, observer: Observer, quota: Quota, batched: bool
    ) -> None:
        self.job, self.journal, self.observer, self.quota = job, journal, observer, quota
        self.dataset, self.collate, self.batched = observer.dataset, observer.collate, batched
        self.opened: list[str] = []
        self.count = self.errors = 0
        self.ended = False
        self.cut_short = False  # the quota ran out inside a batch, which may be the epoch's last
        self.good: list[Any] = []
        observer.begin(quota.epoch)

    def fetch(self, index: Any) -> Any:
        if self.ended:
            raise StopIteration
        if self._spent():
            return QuotaReached()
        try:
            batch = self._fetch(list(index) if self.batched else [index], index)
        except Exception:  # not SystemExit, for which the call in flight is to blame
            self.journal.write(Busy(os.getpid(), None))
            raise
        self.journal.write(Busy(os.getpid(), None))
        if self.cut_short:
            return QuotaReached()
        return batch if self.sends or isinstance(batch, QuotaReached) else None

    def _spent(self) -> bool:
        late = time.monotonic() > self.quota.until and self.count >= 4
        return late or self.count >= self.quota.samples or self.errors >= MAX_ERRORS

    def _fetch(self, wanted: list[Any], index: Any) -> Any:
        compared = self.count < COMPARED
        if self.batched and not self.job.settings.stream and reads_whole_batches(self.dataset):
            keys, samples = tuple(map(plain, wanted)), self._read_together(wanted, index)
            if samples is None:
                return None
        else:
            keys, samples, contents = self._read_each(wanted)
            if compared:
                self.observer.compare(keys, samples, contents)
            if self.ended and (not samples or self.job.loader.drop_last):
                raise StopIteration
            whole = self.ended or len(samples) == len(wanted)
            if not samples or not (whole or self.collate is default_collate):
                return QuotaReached() if self._spent() else None
        return self._collate(keys, samples, compared)

    def _read_each(self, wanted: list[Any]) -> tuple[tuple[Key, ...], list[Any], list[Prints]]:
        stream, first = self.job.settings.stream, self.count == 0
        keys, samples, contents, seconds = [], [], [], []
        for raw in wanted:
            key = self.count if stream else plain(raw)
            if self._spent():
                self.cut_short = True
                break
            if key in self.job.skip:
                continue
            read = self._next if stream else partial(operator.getitem, self.dataset, raw)
            try:
                sample, took = self._timed(key, read)
            except Exception as error:
                if stream and isinstance(error, StopIteration):
                    self.journal.write(StreamEnded(self.quota.epoch, self.observer.worker))
                else:
                    self._raised("sample", (key,), error)
                if stream:
                    self.ended = True
                    break
                continue
            again = None if stream else self.observer.announced("sample", (key,), read)
            self.observer.follow_up("sample", again)
            keys.append(key)
            samples.append(sample)
            seconds.append(took)
            if stream or self.count <= COMPARED:
                contents.append(prints(sample))
        kept = tuple(contents) if stream else ()
        worker = self.observer.worker
        whole_batch = keys and not stream and not self.batched
        members = tuple(map(plain, keys_in(wanted[0], False))) if whole_batch else ()
        read_now = Read(self.quota.epoch, worker, tuple(keys), tuple(seconds), first, kept, members)
        self.journal.write(read_now)
        return tuple(keys), samples, contents

    @functools.cached_property
    def dataset_iter(self) -> Any:
        """Under the name that torch's fetcher gives it, since ``StatefulDataLoader`` asks."""
        return iter(self.dataset)

    def _next(self) -> Any:
        return next(self.dataset_iter)

    def _timed(self, key: Key, read: Callable[[], Any]) -> tuple[Any, float]:
        self.journal.write(Busy(os.getpid(), "sample", (key,), self.count == 0))
        self.count += 1
        with opened.files() as self.opened:
            return self.observer.call("sample", read)

    def _read_together(self, wanted: list[Any], index: Any) -> Any:
        keys, first = tuple(map(plain, wanted)), self.count == 0
        if self.job.skip.intersection(keys):
            return None
        self.journal.write(Busy(os.getpid(), "sample", keys, first))
        self.count += len(keys)
        read = partial(self.dataset.__getitems__, index)
        try:
            samples, took = self.observer.call("sample", read)
        except Exception as error:
            self._raised("sample", self._failing(wanted) or keys, error)
            return None
        seconds = (took / max(1, len(keys)),) * len(keys)
        self.journal.write(Read(self.quota.epoch, self.observer.worker, keys, seconds, first, ()))
        self.observer.follow_up("sample", self.observer.announced("sample", keys, read))
        if first:
            self.observer.compare_together(wanted, samples)
        return samples

    def _failing(self, wanted: list[Any]) -> tuple[Key, ...]:
        for raw in wanted:
            try:
                with opened.files() as self.opened:
                    read = self.observer.announced(
                        "sample", (plain(raw),), self.dataset.__getitems__
                    )
                    read([raw])
            except Exception:
                return (plain(raw),)
        return ()

    def _collate(self, keys: tuple[Key, ...], samples: Any, closely: bool) -> Any:
        self.journal.write(Busy(os.getpid(), "collate", keys))
        listed = isinstance(samples, list) and len(samples) == len(keys)
        collate = partial(self.collate, samples if self.batched else samples[0])
        rows = list(samples) if listed else []  # a collate function may sort its argument
        try:
            batch, _ = self.observer.call("collate", collate)
        except Exception as error:
            single = self.collate if self.batched else lambda one: self.collate(one[0])
            single = self.observer.announced("collate", keys, single)
            custom = self.collate is not default_collate
            position, field, detail = collation.blame(rows, single, self._usual(), custom)
            positions = [position]
            if detail.startswith("is None"):  # the fix leaves them out, so it needs them all
                positions = [
                    i for i, row in enumerate(rows) if dict(leaves(row)).get(field, 0) is None
                ]
            for position in positions:
                self._collate_failed(keys, explain(error), (position, field, detail))
            return None
        if self.collate is default_collate and rows and (lost := collation.lost_key(rows)):
            self._collate_failed(keys, "", lost)
        if len(self.good) < 8 and bytes_of(rows[:4]) < MAX_HELD:
            self.good += rows[:4]
        self.observer.examine(keys, rows if self.batched else [], batch, closely)
        self.observer.follow_up("collate", self.observer.announced("collate", keys, collate))
        return batch

    def _usual(self) -> list[Any]:
        """Samples from other batches, to show what a normal one looks like."""
        for read in self.observer.far_reads() if not self.good else ():
            with suppress(Exception):
                self.good.append(read())
        return self.good

    def _collate_failed(
        self, keys: tuple[Key, ...], error: str, blamed: tuple[int | None, str, str]
    ) -> None:
        position, field, detail = blamed
        keys = keys if position is None else (keys[position],)
        self.errors += 1
        self.journal.write(Raised("collate", keys, error, self.quota.epoch, field, detail))

    def _raised(self, stage: Stage, keys: tuple[Key, ...], error: Exception) -> None:
        self.errors += 1
        file, handle = opened.culprit(error, self.opened), self.observer.inherited_handle
        self.journal.write(
            Raised(stage, keys, explain(error), self.quota.epoch, file=file, handle=handle)
        )
