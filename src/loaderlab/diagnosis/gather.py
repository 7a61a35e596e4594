"""Decide which probes a loader needs, and share the time out among them."""

import multiprocessing
import pickle
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from torch.utils.data import DataLoader, IterableDataset

from loaderlab.diagnosis.evidence import Evidence, Read, Settings
from loaderlab.diagnosis.job import Job, SomeKeys
from loaderlab.diagnosis.probes import alone, epochs, survey
from loaderlab.diagnosis.probes.samplers import read_classes
from loaderlab.diagnosis.sandbox import forking, isolation, spawning
from loaderlab.diagnosis.sandbox.journal import Journal
from loaderlab.diagnosis.sandbox.records import (
    Crashed,
    CutOff,
    Declined,
    Died,
    Finished,
    Misuse,
    Stalled,
    Unchecked,
)
from loaderlab.diagnosis.topics.state import Reread
from loaderlab.diagnosis.topics.streams import WholeStream
from loaderlab.diagnosis.topics.weights import Weights

Probe = Callable[[Job, Journal], None]
_ALWAYS = (CutOff, Declined)  # records that are kept from every probe


def gather(
    loader: DataLoader[Any],
    seconds: float,
    before_epoch: Callable[[Any, int], object] | None,
    label: Callable[[Any], object] | None,
) -> Evidence:
    settings = Settings(
        stream=isinstance(loader.dataset, IterableDataset),
        workers=loader.num_workers,
        start_method=_start_method(loader),
        persistent=loader.persistent_workers,
        in_order=loader.in_order,
        has_before_epoch=before_epoch is not None,
        has_label=label is not None,
        has_init=loader.worker_init_fn is not None,
    )
    others = (t.ident for t in threading.enumerate() if t is not threading.current_thread())
    threads = frozenset(() if settings.workers else others)  # workers have none of them either
    job = Job(loader, settings, before_epoch, label, loader.pin_memory, threads)
    if forking.can_fork():
        return _Gathering(job, seconds, partial(_in_fork, isolation.handles())).run()
    with spawning.Spawner(job) as spawner:
        gathering = _Gathering(job, seconds, spawner.run)
        gathering.evidence.workers_run = 0
        gathering.evidence.add(spawner.start(gathering.deadline))
        return gathering.run() if spawner.ready else gathering.evidence


def _start_method(loader: DataLoader[Any]) -> str:
    if loader.multiprocessing_context is not None:
        return str(loader.multiprocessing_context.get_start_method())
    # Asking without allow_none would fix the default, and set_start_method would then raise.
    chosen = multiprocessing.get_start_method(allow_none=True)
    return chosen or multiprocessing.get_all_start_methods()[0]


def _in_fork(
    handles: list[Any], probe: Probe, job: Job, until: float, patience: float
) -> list[Any]:
    return forking.run(partial(survey.guarded, probe, job), handles, until=until, patience=patience)


class _Gathering:
    def __init__(
        self, job: Job, seconds: float, runner: Callable[[Probe, Job, float, float], list[Any]]
    ) -> None:
        self.job, self.runner = job, runner
        self.deadline = time.monotonic() + seconds * 0.95
        self.patience = max(1.0, seconds * 0.4)
        self.evidence = Evidence(job.settings)

    def run(self) -> Evidence:
        evidence, settings = self.evidence, self.job.settings
        self.probe(survey.survey, "the sampler, and pickling", 0.4)
        if keys := evidence.first(SomeKeys):
            with suppress(Exception):
                self.job = replace(self.job, keys=pickle.loads(keys.pickled))
        if any(w.direct and w.count == evidence.size for w in evidence.all(Weights)):
            self.probe(read_classes, "the sampler's weights against the classes", 0.3)
        if settings.stream and evidence.workers_run:
            self.probe(alone.read_whole_stream, "the stream in a single process", 0.3)
            whole = evidence.first(WholeStream)
            self.job = replace(self.job, long_stream=whole is not None and not whole.complete)
        for _ in range(2):
            records = self.probe(epochs.run_epochs, "two epochs", 1.0, work=0.55)
            if not self.avoid_culprit(records):
                break
        if not evidence.all(Stalled) or any(read.keys for read in evidence.all(Read)):
            self.reread()
        return evidence

    def reread(self) -> None:
        what = "what reading does to the dataset"
        self.probe(alone.reread, what, 0.7)
        reread = self.evidence.first(Reread)
        if reread and reread.first != reread.again:
            # A control: clocks and the like differ between two fresh copies as well.
            self.probe(alone.reread, what, 1.0, keep=(Reread,))

    def probe(
        self, probe: Probe, what: str, share: float, work: float = 0.6, keep: Any = object
    ) -> list[Any]:
        """Give a probe a ``share`` of the time left, and ask it to stop after ``work`` of that."""
        if self.evidence.all(Declined):
            return []
        now = time.monotonic()
        allowed = (self.deadline - now) * share
        records = []
        if allowed > 0:
            job = replace(self.job, wind_up=now + allowed * work)
            records = self.runner(probe, job, now + allowed, self.patience)
        for record in records:
            if isinstance(record, Misuse):
                raise ValueError(record.message)
        self.evidence.add(record for record in records if isinstance(record, (keep, *_ALWAYS)))
        end = records[-1] if records else None
        if isinstance(end, Finished) and end.error:
            self.evidence.add([Crashed(what, f"The probe stopped at {end.error}.")])
        elif not isinstance(end, Finished | Died | Stalled | Declined):
            self.evidence.add([Unchecked(what, "Time ran out: pass a larger `seconds`.")])
        return records

    def avoid_culprit(self, records: list[Any]) -> bool:
        """After a crash or a hang, whether there is a sample to go round."""
        end = records[-1] if records else None
        if not isinstance(end, Died | Stalled) or self.job.settings.stream:
            return False
        self.job = replace(self.job, skip=self.job.skip.union(end.doing.keys))
        return end.doing.stage == "sample"
