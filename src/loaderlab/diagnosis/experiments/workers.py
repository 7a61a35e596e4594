"""Start a loader's workers as forks, and report each one's end.

Forking takes milliseconds. For a loader that spawns, each worker first passes its copy of the
dataset through pickle.
"""

import gc
import os
import signal
from contextlib import suppress
from multiprocessing import context
from typing import Any

from loaderlab.diagnosis.job import Job, shuffle_cheaply
from loaderlab.findings.files import InheritedFiles
from loaderlab.inspecting import pickling
from loaderlab.observing import rehearsal
from loaderlab.observing.wrappers import loaders_in
from loaderlab.sandbox import forking, isolation
from loaderlab.sandbox.journal import Journal
from loaderlab.sandbox.records import Busy, Exited


class Workers:
    def __init__(self, job: Job, journal: Journal, make: rehearsal.MakeFetcher) -> None:
        """``make`` gives the fetchers of the job's loader. Other loaders keep torch's."""
        self.job, self.journal, self.loader, self.make = job, journal, job.loader, make
        self.dataset = job.loader.dataset
        self.files = InheritedFiles({})
        self.running: list[Any] = []
        self.spawned_storages: set[int] = set()
        for loader in loaders_in(job.outer):
            rehearsal.forget_workers(loader)
            loader.pin_memory, loader.timeout, loader.in_order = False, 0, True
        shuffle_cheaply(job.loader)
        rehearsal.on_fetcher(self.fetcher)
        if job.loader.num_workers and forking.can_fork():
            self.supervise()

    def fetcher(self, dataset: Any, batched: bool, collate: Any, real: Any) -> Any:
        if dataset is not self.dataset:
            return real(collate)
        self.journal.write(Busy(os.getpid(), None))
        return self.make(dataset, batched, collate, real)

    def supervise(self) -> None:
        workers = self

        class Worker(context.ForkProcess):
            def start(self) -> None:
                workers.running.append(self)
                gc.freeze()
                super().start()

            def run(self) -> None:
                workers.enter(self)
                super().run()

        class Context(context.ForkContext):
            Process = Worker

        self.loader.multiprocessing_context = Context()
        rehearsal.ignore_dead_workers()
        signal.signal(signal.SIGCHLD, lambda *_: self.report_exits())

    def enter(self, process: Any) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self.running = []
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
            self.dataset = spawned[0]
            self.spawned_storages = {t.untyped_storage().data_ptr() for t in tensors}

    def report_exits(self) -> None:
        for worker in list(self.running):
            if worker.pid and (status := worker.exitcode) is not None and worker in self.running:
                self.running.remove(worker)
                self.journal.write(Exited(worker.pid, status))
