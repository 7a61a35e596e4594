"""The scenarios that run a DataLoader with a ``Reader`` in each worker."""

import mmap
import random
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np
from torch.utils.data import DataLoader, RandomSampler, SequentialSampler

from loaderlab.diagnosis.experiments.reader import WATCHED, Plan, Reader
from loaderlab.diagnosis.experiments.samplers import list_for_comparing
from loaderlab.diagnosis.experiments.staging import Steps, play
from loaderlab.diagnosis.experiments.subclasses import own_epoch
from loaderlab.diagnosis.experiments.workers import Workers
from loaderlab.diagnosis.job import Job, become_worker, call_setters
from loaderlab.findings.streams import FROZEN_EPOCH, NUDGED_EPOCH
from loaderlab.inspecting import generators, makers
from loaderlab.inspecting.values import length
from loaderlab.observing import rehearsal
from loaderlab.recording.draws import Draws
from loaderlab.recording.passes import Pass

GLANCE = 1_000  # samples: enough to compare workers and epochs
SWEEP = 100_000  # an epoch up to this long is read whole, for its rare bad samples
STREAM_SWEEP = 20_000  # and of a longer one this much, and of a stream in each worker
SPREAD = 48  # samples from all over a dataset
TRIES = 192  # reads of those, to see a draw that seldom changes anything
SMALL_BATCH = 4  # for those, so that a random collation is seen several times

ONE_PROCESS = "the stream in a single process"
Push = Callable[[Draws, int], None]


class _Stage:
    def __init__(self, job: Job) -> None:
        makers.install()
        self.job, self.workers = job, Workers(job)
        self.reserve = np.frombuffer(mmap.mmap(-1, 8))  # seconds. Running workers see it change.

    def read(
        self, done: Pass, share: float, most: int, loader: Any = None, push: Push | None = None
    ) -> Pass:
        """Of the job's loader, or else of another one over its dataset."""
        job, own = self.job, loader is None
        loader = job.loader if own else loader
        marked = job.rows // max(1, loader.num_workers) if own and not job.settings.stream else most
        reports = done.name in ("read", "served")
        plan = Plan(marked, lambda: job.time_left < self.reserve[0], reports, push)
        self.workers.make = lambda *parts: Reader(self.workers, plan, *parts).fetcher
        self.reserve[0] = job.time_left * (1 - share)
        return play(job, done, self._steps(loader), self.reserve[0], most)

    def _steps(self, loader: DataLoader[Any]) -> Steps:
        batches, whole = own_epoch(loader), True
        try:
            for step, (seen, worker, goes_on) in enumerate(batches, start=1):
                yield seen, worker
                if not (whole := whole and goes_on) and step >= loader.num_workers:
                    break
            return whole
        finally:
            self.reserve[0] = np.inf  # so that they stop in time, and not in the middle of a read
            self.workers.report_exits()

    def read_keys(self, done: Pass, share: float, keys: list[int], push: Push | None) -> None:
        loader = self.job.loader
        size: int | None = min(loader.batch_size or SMALL_BATCH, SMALL_BATCH)
        size = None if loader.batch_sampler is None else size
        plain = DataLoader(loader.dataset, size, sampler=keys, collate_fn=loader.collate_fn)
        with become_worker(self.job):
            self.read(done, share, len(keys), plain, push)


def two_epochs(job: Job, name: str) -> None:
    """The first is the long one. Then come the experiments that tell what the draws decide."""
    stage, stream, size = _Stage(job), job.settings.stream, length(job.loader.dataset)
    readers = max(1, job.loader.num_workers * stream)
    glance = max(GLANCE, 2 * (job.settings.batch_size or 0)) * readers
    most = glance if job.long_stream else STREAM_SWEEP * readers
    if not stream and size is not None and size <= SWEEP:
        most = 3 * size + 1  # a sampler may repeat samples
    passes = []
    for epoch, share in enumerate((0.45, 0.55) if stream else (0.7, 0.6)):
        _begin(job, epoch)
        passes.append(done := stage.read(Pass(name, epoch), share, most))
        if done.error:
            return
        most = most if done.complete else max(glance, job.rows * job.compares)
    if stream and any(one.draws for one in passes):
        pushes = [(NUDGED_EPOCH, _nudge, most)] + [(FROZEN_EPOCH, _freeze, glance)] * (readers > 1)
        for epoch, push, most in pushes:
            rehearsal.forget_workers(job.loader)  # persistent ones would keep to their old plan
            _begin(job, epoch)
            if push is _freeze:
                job.forbid_writes("whether augmentation hides copies")
            stage.read(Pass("pushed", epoch), 0.65, most, push=push)
    elif size and not stream:
        keys = random.Random(0).sample(range(size), min(size, SPREAD))  # equal on all ranks
        if job.settings.ranks == 1 and not _serves_every_index(job.loader):
            keys = list(job.keys)
        if any(draw.generator not in generators.GLOBALS for draw in passes[0].draws):
            keys = list(islice(cycle(keys), TRIES))
        for epoch, share in enumerate((0.3, 0.5) if job.time_left > 0 else ()):
            stage.read_keys(Pass("spread", epoch), share, keys, partial(_seed, epoch))
        if job.compares and job.settings.ranks == 1 and not passes[0].complete:
            list_for_comparing(job)


def _serves_every_index(loader: DataLoader[Any]) -> bool:
    """Another sampler may leave out a sample that cannot be read, or have other keys."""
    stock = loader.batch_sampler is None or loader.batch_size is not None
    return stock and type(loader.sampler) in (SequentialSampler, RandomSampler)


def _begin(job: Job, epoch: int) -> None:
    job.begin_epoch(epoch)
    if job.settings.role != "validation":  # a wrapper is not run here, and may set the epoch
        call_setters(job if job.outer is job.loader else replace(job, before_epoch=None), epoch)


def _seed(epoch: int, draws: Draws, read: int) -> None:
    """Each read gets seeds of its own, which are equal on all ranks."""
    for generator in draws.generators.values():
        generators.seed(generator, 2 * read + epoch)


def _nudge(draws: Draws, read: int) -> None:
    for name in draws.moved if read <= WATCHED else ():
        generators.nudge(draws.generators[name])


def _freeze(draws: Draws, _: int) -> None:
    for name, times in draws.moved.items():
        if times > 1:  # one that draws only now and then may be choosing files
            generators.seed(draws.generators[name], 0)


def in_one_process(job: Job, may_write: bool) -> None:
    """A stream, three times if time allows: one that draws its samples is another one each time."""
    if not may_write:
        job.forbid_writes(ONE_PROCESS)
    vars(job.loader).update(num_workers=0, persistent_workers=False)
    read = partial(_Stage(job).read, share=1, most=STREAM_SWEEP // 2)
    for epoch in range(3):
        job.begin_epoch(epoch)
        if not (done := read(Pass("alone", epoch))).samples:  # it may count on being in a worker
            with become_worker(job, workers=1):
                done = read(Pass("alone", epoch))
        if not done.complete:
            return


def read_classes(job: Job, keys: list[int]) -> None:
    """To set each sample's class beside the weight that the sampler gives it."""
    _Stage(job).read_keys(Pass("classes", 0), 1, keys, None)
