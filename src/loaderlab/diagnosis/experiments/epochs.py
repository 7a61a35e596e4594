"""Run two epochs of the DataLoader, with its own workers, and a ``Reader`` in each."""

import time
from dataclasses import replace
from typing import Any

import torch
from torch.utils.data import DataLoader

from loaderlab.diagnosis.experiments.observer import Observer
from loaderlab.diagnosis.experiments.reader import Quota, QuotaReached, Reader
from loaderlab.diagnosis.experiments.subclasses import has_own_iter, one_epoch
from loaderlab.diagnosis.experiments.workers import Workers
from loaderlab.diagnosis.job import Job, call_setters
from loaderlab.findings.streams import FROZEN_EPOCH, NUDGED_EPOCH
from loaderlab.inspecting import makers
from loaderlab.inspecting.values import explain, length
from loaderlab.recording.evidence import Draw, EpochEnded, Raised
from loaderlab.sandbox import isolation
from loaderlab.sandbox.journal import Journal

GLANCE = 1_000  # samples: enough to compare workers and epochs
SWEEP = 100_000  # an epoch up to this long is read whole, for its rare bad samples
STREAM_SWEEP = 20_000  # and of a longer one, or a stream, this much


def run_epochs(job: Job, journal: Journal) -> None:
    _Run(job, journal).run()


class _Run:
    def __init__(self, job: Job, journal: Journal) -> None:
        self.job, self.journal, self.loader = job, journal, job.loader
        self.epoch = 0
        self.size = length(self.loader.dataset)
        self.long_stream = job.long_stream
        self.observer: Observer | None = None
        self.reader: Reader | None = None
        self.shared = [range(m.start, m.start + m.length) for m in isolation.shared_mappings()]
        # A subclass may work on the batches in its __iter__, so only then are they really sent.
        self.sends = has_own_iter(self.loader)
        self.workers = Workers(job, journal, self.make_reader)

    def run(self) -> None:
        makers.install()
        job, settings = self.job, self.job.settings
        last = 1 if not settings.stream else FROZEN_EPOCH if settings.workers > 1 else NUDGED_EPOCH
        for self.epoch in range(last + 1):
            if self.epoch == NUDGED_EPOCH and not self.journal.holds(Draw):
                break
            job.begin_epoch(self.epoch, self.journal)
            # A wrapper is not run here, and it may be the one that sets the epoch.
            call_setters(
                job if job.outer is job.loader else replace(job, before_epoch=None), self.epoch
            )
            if not self.run_epoch():
                break

    def run_epoch(self) -> bool:
        try:
            batches = (
                one_epoch(self.loader, self.loader)
                if self.sends
                else DataLoader.__iter__(self.loader)
            )
            complete = not any(isinstance(batch, QuotaReached) for batch in batches)
        except Exception as error:
            self.workers.report_exits()
            if self.sends:  # the subclass may have tripped over one of our stand-ins
                raise
            self.journal.write(Raised("start", (), explain(error), self.epoch))
            return False
        self.long_stream |= not complete
        self.journal.write(EpochEnded(self.epoch, complete))
        return True

    def make_reader(self, dataset: Any, batched: bool, collate: Any, _: Any) -> Any:
        if self.observer is None:
            self.observer = Observer(
                self.job, self.journal, dataset, collate, self.workers.files, self.goes_by_handle
            )
        elif self.loader.persistent_workers and self.reader:
            self.epoch += 1  # a persistent worker has to count for itself
            self.long_stream |= not self.reader.ended
        self.reader = Reader(self.job, self.journal, self.observer, self.quota(), batched)
        self.reader.sends = self.sends
        return self.reader

    def quota(self) -> Quota:
        workers, left = max(1, self.loader.num_workers), self.job.time_left
        if self.job.settings.stream:
            samples = GLANCE if self.long_stream or self.epoch == FROZEN_EPOCH else STREAM_SWEEP
            share = (0.45, 0.55, 0.65, 1.0)[self.epoch]
        elif self.epoch == 0:
            samples, share = GLANCE // workers, 0.25
        else:
            whole = self.size is not None and self.size <= SWEEP
            samples, share = 3 * (self.size or 0) if whole else STREAM_SWEEP // workers, 1.0
        samples = max(samples, 256, 2 * (self.loader.batch_size or 0))
        return Quota(self.epoch, samples, time.monotonic() + left * share)

    def goes_by_handle(self, tensor: torch.Tensor) -> bool:
        """Whether its storage was in shared memory before the epoch, and so costs nothing more."""
        address = tensor.untyped_storage().data_ptr()
        return address in self.workers.spawned_storages or any(
            address in span for span in self.shared
        )
