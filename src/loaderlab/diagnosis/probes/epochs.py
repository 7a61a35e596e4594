"""Run two epochs of the loader itself, with its own workers, and a ``Reader`` in each.

Two private parts of torch are replaced: the factory that makes a worker's fetcher, and the handler
that reports a dead worker. Workers are always forked, which takes milliseconds. For a
loader that spawns, each passes its copy of the dataset through pickle first.
"""

import gc
import os
import signal
import time
from contextlib import suppress
from multiprocessing import context
from typing import Any

import torch
from torch.utils.data import DataLoader, _DatasetKind, _utils

from loaderlab.diagnosis.evidence import Draw, EpochEnded, Raised
from loaderlab.diagnosis.job import Job, epoch_setters, length, shuffle_cheaply
from loaderlab.diagnosis.looking import makers, pickling
from loaderlab.diagnosis.looking.values import explain
from loaderlab.diagnosis.probes.observer import NUDGED_EPOCH, Observer
from loaderlab.diagnosis.probes.reader import Enough, Quota, Reader
from loaderlab.diagnosis.probes.subclasses import has_own_iter, one_epoch
from loaderlab.diagnosis.sandbox import forking, isolation
from loaderlab.diagnosis.sandbox.journal import Journal
from loaderlab.diagnosis.sandbox.records import Busy, Exited
from loaderlab.diagnosis.topics.files import InheritedFiles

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
        self.files = InheritedFiles({})
        self.workers: list[Any] = []
        self.shared = [range(m.start, m.start + m.length) for m in isolation.shared_mappings()]
        self.spawned_storages: set[int] = set()
        # A subclass may work on the batches in its __iter__, so only then are they really sent.
        self.sends = has_own_iter(self.loader)
        self.callers_iterator = self.loader._iterator  # if it were dropped, it would shut down

    def run(self) -> None:
        loader = self.loader
        loader._iterator, loader.pin_memory, loader.timeout, loader.in_order = None, False, 0, True
        shuffle_cheaply(loader)
        makers.install()
        setattr(_DatasetKind, "create_fetcher", self.make_reader)  # noqa: B010
        if loader.num_workers and forking.can_fork():
            self.supervise_workers()
        setters = [] if self.job.before_epoch else list(epoch_setters(loader))
        for epoch in range(NUDGED_EPOCH + self.job.settings.stream):
            if epoch == NUDGED_EPOCH and not self.journal.holds(Draw):
                break
            self.epoch = epoch
            self.job.begin_epoch(epoch, self.journal)
            for _, setter in setters:  # the benefit of the doubt: the loop probably calls these
                with suppress(Exception):
                    setter(epoch)
            if not self.run_epoch():
                break

    def run_epoch(self) -> bool:
        try:
            batches = one_epoch(self.loader) if self.sends else DataLoader.__iter__(self.loader)
            complete = not any(isinstance(batch, Enough) for batch in batches)
        except Exception as error:
            self.report_exits()
            if self.sends:  # the subclass may have tripped over one of our stand-ins
                raise
            self.journal.write(Raised("start", (), explain(error), self.epoch))
            return False
        self.long_stream |= not complete
        self.journal.write(EpochEnded(self.epoch, complete))
        return True

    def make_reader(self, kind: Any, dataset: Any, batched: bool, collate: Any, _: bool) -> Any:
        """Called for each epoch, in each worker or else in this process."""
        if self.observer is None:
            self.observer = Observer(
                self.job, self.journal, dataset, collate, self.files, self.goes_by_handle
            )
        elif self.loader.persistent_workers and self.reader:
            self.epoch += 1  # a persistent worker has to count for itself
            self.long_stream |= not self.reader.ended
        self.journal.write(Busy(os.getpid(), None))
        self.reader = Reader(self.job, self.journal, self.observer, self.quota(), batched)
        return self.reader if self.sends else _Discarding(self.reader)

    def quota(self) -> Quota:
        workers, left = max(1, self.loader.num_workers), self.job.time_left
        if self.job.settings.stream:
            samples = GLANCE if self.long_stream else STREAM_SWEEP
            share = (0.45, 0.6, 1.0)[self.epoch]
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
        return address in self.spawned_storages or any(address in span for span in self.shared)

    def supervise_workers(self) -> None:
        run = self

        class Worker(context.ForkProcess):
            def start(self) -> None:
                run.workers.append(self)
                gc.freeze()
                super().start()

            def run(self) -> None:
                run.enter_worker(self)
                super().run()

        class Context(context.ForkContext):
            Process = Worker

        self.loader.multiprocessing_context = Context()
        setattr(_utils.signal_handling, "_set_SIGCHLD_handler", lambda: None)  # noqa: B010
        signal.signal(signal.SIGCHLD, lambda *_: self.report_exits())

    def enter_worker(self, process: Any) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self.workers = []
        self.journal.write(Busy(os.getpid(), "start"))
        inherited = isolation.reopen_files(spare=self.journal.descriptor)
        if self.job.settings.forks:
            self.files = InheritedFiles(inherited)
            return
        parts = (self.loader.dataset, self.loader.collate_fn, self.loader.worker_init_fn)
        with suppress(Exception):  # another probe reports what cannot be pickled
            spawned, tensors = pickling.as_spawned(parts)
            copies = dict(zip(map(id, parts), spawned, strict=True))
            for part in process._args:  # from torch 2.14, the dataset travels in a list of one
                if type(part) is list and len(part) == 1 and part[0] is self.loader.dataset:
                    copies[id(part)] = [spawned[0]]
            process._args = tuple(copies.get(id(part), part) for part in process._args)
            self.spawned_storages = {t.untyped_storage().data_ptr() for t in tensors}

    def report_exits(self) -> None:
        for worker in list(self.workers):
            if worker.pid and (status := worker.exitcode) is not None and worker in self.workers:
                self.workers.remove(worker)
                self.journal.write(Exited(worker.pid, status))


class _Discarding:
    """Keeps batches in the worker. They have been examined, and sending them is slow."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader

    def fetch(self, index: Any) -> Enough | None:
        batch = self.reader.fetch(index)
        return batch if isinstance(batch, Enough) else None
