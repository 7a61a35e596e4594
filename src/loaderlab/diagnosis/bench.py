"""Run probes on copies of one loader, against the clock, and keep what they write."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from statistics import median
from typing import Any, Self

from loaderlab.diagnosis.evidence import Collated, Evidence, Raised, Read
from loaderlab.diagnosis.experiments import survey
from loaderlab.diagnosis.job import Job
from loaderlab.diagnosis.sandbox import forking, gate, isolation, spawning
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
from loaderlab.diagnosis.topics.batches import not_sendable

Probe = Callable[[Job, Journal], None]
Runner = Callable[[Probe, Job, float, float], list[Any]]
Step = tuple[float, Callable[[], None]]  # how much time it deserves beside the others, and the work
_STOPS: tuple[type, ...] = (Raised, Died, Stalled)
_ALWAYS = (CutOff, Declined)  # records that are kept from every probe


@dataclass
class Clock:
    deadline: float  # by time.monotonic
    patience: float  # a call that takes longer counts as hung

    @classmethod
    def of(cls, seconds: float) -> Self:
        return cls(time.monotonic() + seconds * 0.95, max(1.0, seconds * 0.4))

    @property
    def left(self) -> float:
        return self.deadline - time.monotonic()

    @contextmanager
    def within(self, share: float) -> Iterator[None]:
        deadline, self.deadline = self.deadline, time.monotonic() + self.left * share
        try:
            yield
        finally:
            self.deadline = deadline

    def share_out(self, steps: list[Step]) -> None:
        """What one step does not use goes to those after it."""
        for i, (weight, work) in enumerate(steps):
            with self.within(weight / sum(later for later, _ in steps[i:])):
                work()


def in_fork(handles: list[Any]) -> Runner:
    def run(probe: Probe, job: Job, until: float, patience: float) -> list[Any]:
        guarded = partial(survey.guarded, probe, job)
        return forking.run(guarded, handles, until=until, patience=patience)

    return run


class Bench:
    def __init__(self, job: Job, clock: Clock, runner: Runner) -> None:
        self.job, self.clock, self.runner = job, clock, runner
        self.evidence = Evidence(job.settings)
        self.surveyed = False

    @classmethod
    @contextmanager
    def opened(cls, job: Job, clock: Clock) -> Iterator[Self]:
        if forking.can_fork():
            yield cls(job, clock, in_fork(isolation.handles()))
            return
        with spawning.Spawner(job) as spawner:
            bench = cls(job, clock, spawner.run)
            bench.evidence.workers_run = 0
            bench.evidence.add(spawner.start(clock.deadline))
            yield bench

    def probe(
        self,
        probe: Probe,
        what: str,
        share: float,
        work: float = 0.6,
        keep: Any = object,
    ) -> list[Any]:
        """Give a probe a ``share`` of the time left, and ask it to stop after ``work`` of that."""
        if self.evidence.all(Declined):
            return []
        now, allowed, records = time.monotonic(), self.clock.left * share, []
        if allowed > 0:
            job = replace(self.job, wind_up=now + allowed * work)
            records = self.runner(probe, job, now + allowed, self.clock.patience)
        for record in records:
            if isinstance(record, Misuse):
                raise ValueError(record.message)
        self.evidence.add(record for record in records if isinstance(record, (keep, *_ALWAYS)))
        self.evidence.add(how_it_ended(records, what))
        return records

    def can_be_served(self, seconds: float) -> bool:
        """Whether a plain loop would get batches in good time, and could be stopped safely."""
        evidence = self.evidence
        if not all(declined.collective for declined in evidence.all(Declined)):
            return False
        if [*evidence.all(Died), *evidence.all(Stalled), *not_sendable(evidence)]:
            return False
        if any(raised.error for raised in evidence.all(Raised)):
            return False
        if evidence.all(Read) and not evidence.all(Collated):
            return False
        reads = [read for read in evidence.all(Read) if read.keys]
        step = max([evidence.settings.batch_size or 1, *(len(read.keys) for read in reads)])
        times = [sum(read.seconds) / len(read.keys) * step for read in reads]
        return not times or median(times) < min(seconds / 4, gate.GRACE / 4)

    def is_ready(self, what: str) -> bool:
        ready = self.can_be_served(self.clock.left)
        if not ready and not self.evidence.all(Declined):
            why = "Its batches are too slow for the time that was left: pass a larger `seconds`."
            if any(isinstance(record, _STOPS) for record in self.evidence.everything) or any(
                not_sendable(self.evidence)
            ):
                why = "A plain loop does not get through an epoch."
            self.evidence.add([Unchecked(what, why)])
        return ready


def how_it_ended(records: list[Any], what: str) -> list[Unchecked]:
    end = records[-1] if records else None
    if isinstance(end, Finished) and end.error:
        return [Crashed(what, f"The probe stopped at {end.error}.")]
    if not isinstance(end, Finished | Died | Stalled | Declined):
        return [Unchecked(what, "Time ran out: pass a larger `seconds`.")]
    return []
