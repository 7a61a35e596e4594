"""Run probes on copies of one loader, against the clock, and keep what they write."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from statistics import median
from typing import Any, Self

from loaderlab.diagnosis.experiments import survey
from loaderlab.diagnosis.job import Job
from loaderlab.findings.batches import not_sendable
from loaderlab.findings.values import Searched
from loaderlab.inspecting import makers, pickling
from loaderlab.inspecting.reach import shipped
from loaderlab.recording.evidence import Evidence, Raised, Read
from loaderlab.sandbox import forking, gate, isolation, spawning, ties
from loaderlab.sandbox.journal import Journal
from loaderlab.sandbox.records import (
    Crashed,
    CutOff,
    Declined,
    Died,
    Finished,
    Misuse,
    Refused,
    Skipped,
    Stalled,
    Unchecked,
)
from loaderlab.text import printable

Probe = Callable[[Job], None]
Sandbox = forking.Keeper | spawning.Spawner
Step = tuple[float, Callable[[], None]]  # how much time it deserves beside the others, and the work
_STOPS: tuple[type, ...] = (Raised, Died, Stalled)
WORK = 0.6  # of a probe's time, after which it takes on no more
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


class Bench:
    def __init__(self, job: Job, clock: Clock, sandbox: Sandbox) -> None:
        self.job, self.clock, self.sandbox = job, clock, sandbox
        self.evidence = Evidence(job.settings)

    @classmethod
    @contextmanager
    def opened(cls, job: Job, clock: Clock) -> Iterator[Self]:
        forks, workers = forking.can_fork(), job.settings.workers
        named = ties.held_by(job.outer, before_epoch=job.before_epoch, label=job.label)
        why = ties.reason_to_decline(named, workers=workers, forks=forks)
        held = [thing for _, thing in named]
        makers.users_modules()
        sandbox: Sandbox = (
            forking.Keeper(job, held, partial(_prepare, job, held))
            if forks
            else spawning.Spawner(replace(job, factory=None))
        )
        with sandbox:
            bench = cls(job, clock, sandbox)
            if isinstance(sandbox, spawning.Spawner):
                bench.do_without_workers()
                if not why and (problem := sandbox.start(clock.deadline)):
                    why = "This platform cannot fork, and no new process could take the loader: "
                    why += f"{problem}. {ties.USE_WATCH}"
            elif why:
                bench.probe(survey.try_pickling, "pickling", 1.0)
            bench.evidence.add([Declined(why)] if why else [])
            yield bench

    def do_without_workers(self) -> None:
        self.evidence.workers_run = 0
        if self.job.settings.workers:
            why = f"This platform cannot fork, so the loader ran without them. {ties.USE_WATCH}"
            self.evidence.add(pickling.obstacles(shipped(self.job.loader), starting=True))
            self.evidence.add([Skipped("random draws, streams and files across workers", why)])

    def probe(
        self, probe: Probe, what: str, share: float, keep: Any = object, waits: bool = True
    ) -> list[Any]:
        """Give a probe a ``share`` of the time left, and ask it to stop well before its end."""
        if self.evidence.all(Declined):
            return []
        now, allowed, records = time.monotonic(), self.clock.left * share, []
        if allowed > 0:
            learnt = {name: getattr(self.job, name) for name in ("keys", "long_stream", "skip")}
            learnt["wind_up"] = now + allowed * WORK
            call = partial(_run, probe, learnt, self.evidence.workers_run)
            records = self.sandbox.run(
                call, until=now + allowed, patience=self.clock.patience, waits=waits
            )
        for cut in [i for i, record in enumerate(records) if isinstance(record, Refused)][:1]:
            records = [*records[: cut + 1], Finished()]
        for record in records:
            if isinstance(record, Misuse):
                raise ValueError(printable(record.message))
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
        if evidence.all(Read) and not evidence.all(Searched):
            return False
        reads = [read for read in evidence.all(Read) if read.keys]
        step = max([evidence.settings.batch_size or 1, *(len(read.keys) for read in reads)])
        times = [sum(read.seconds) / len(read.keys) * step for read in reads]
        return not times or median(times) < min(seconds / 4, gate.GRACE / 4)

    def is_ready(self, what: str) -> bool:
        ready = self.can_be_served(self.clock.left)
        if not ready and not self.evidence.all(Declined):
            slow = "Its batches are too slow for the time that was left: pass a larger `seconds`."
            stopped = any(isinstance(record, _STOPS) for record in self.evidence.everything)
            if stopped or any(not_sendable(self.evidence)):
                self.evidence.add([Unchecked(what, "A plain loop does not get through an epoch.")])
            else:
                self.evidence.add([Skipped(what, slow)])
        return ready


def _prepare(job: Job, held: list[Any]) -> None:
    makers.install()
    if not job.settings.workers:  # real workers would hang, too
        isolation.restart_thread_pools(held)


def _run(probe: Probe, learnt: dict[str, Any], workers: int, job: Job, journal: Journal) -> None:
    if job.settings.workers and not workers:
        vars(job.loader).update(num_workers=0, persistent_workers=False)
    probe(replace(job, **learnt, journal=journal))


def how_it_ended(records: list[Any], what: str) -> list[Unchecked]:
    end = records[-1] if records else None
    if isinstance(end, Finished) and end.error:
        return [Crashed(what, f"The probe stopped at {end.error}.")]
    if not isinstance(end, Finished | Died | Stalled | Declined):
        return [Skipped(what, "Time ran out: pass a larger `seconds`.")]
    return []
