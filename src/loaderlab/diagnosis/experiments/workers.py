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

import torch

from loaderlab.diagnosis.experiments.snapshots import is_handle
from loaderlab.diagnosis.job import Job, shuffle_cheaply
from loaderlab.findings.files import InheritedFiles
from loaderlab.inspecting import pickling
from loaderlab.inspecting.reach import is_global, walk
from loaderlab.objects import is_a
from loaderlab.observing import rehearsal
from loaderlab.observing.wrappers import loaders_in
from loaderlab.sandbox import forking, isolation
from loaderlab.sandbox.records import Busy, Exited


class Workers:
    def __init__(self, job: Job) -> None:
        self.job, self.loader, self.dataset = job, job.loader, job.loader.dataset
        self.make: rehearsal.MakeFetcher | None = None  # for the job's dataset, in place of torch
        self.files = InheritedFiles({})
        self.handle = ""  # the path of something open, which a forked worker has inherited
        self.running: list[Any] = []
        self.shared = [range(m.start, m.start + m.length) for m in isolation.shared_mappings()]
        for loader in loaders_in(job.outer):
            rehearsal.forget_workers(loader)
            loader.pin_memory, loader.timeout, loader.in_order = False, 0, True
        shuffle_cheaply(job.loader)
        rehearsal.on_fetcher(self.fetcher)
        if job.loader.num_workers and forking.can_fork():
            self.supervise()

    def fetcher(self, dataset: Any, batched: bool, collate: Any, real: Any) -> Any:
        if dataset is self.dataset:
            self.job.write(Busy(os.getpid(), None))
            self.files.settle()
            if self.make:
                return self.make(dataset, batched, collate, real)
        return real(dataset, collate)

    def goes_by_handle(self, tensor: torch.Tensor) -> bool:
        """Whether its storage was in shared memory before the epoch, and so costs nothing more."""
        return any(tensor.untyped_storage().data_ptr() in span for span in self.shared)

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
        self.job.write(Busy(os.getpid(), "start"))
        assert self.job.journal
        inherited = isolation.reopen_files(spare=self.job.journal.descriptor)
        if self.job.settings.forks:
            self.files = InheritedFiles(inherited)
            held = (pair for pair in walk({"dataset": self.dataset}) if not is_a(pair[1], type))
            self.handle = next((p for p, one in held if is_handle(one) and not is_global(p)), "")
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
            starts = (tensor.untyped_storage().data_ptr() for tensor in tensors)
            self.shared += [range(start, start + 1) for start in starts]

    def report_exits(self) -> None:
        for worker in list(self.running):
            if worker.pid and (status := worker.exitcode) is not None and worker in self.running:
                self.running.remove(worker)
                self.job.write(Exited(worker.pid, status))
