"""The first probe: all that can be learnt without reading a sample."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

from loaderlab.diagnosis.evidence import Offered
from loaderlab.diagnosis.experiments.resuming import holders
from loaderlab.diagnosis.experiments.samplers import run_sampler
from loaderlab.diagnosis.job import Job, epoch_setters, index_sampler
from loaderlab.diagnosis.looking import pickling
from loaderlab.diagnosis.looking.objects import shipped, walk
from loaderlab.diagnosis.sandbox import isolation
from loaderlab.diagnosis.sandbox.journal import Journal
from loaderlab.diagnosis.sandbox.records import Declined
from loaderlab.objects import Named, is_a


def guarded(probe: Callable[[Job, Journal], None], job: Job, journal: Journal) -> None:
    """Run a probe once the loader's last ties to the caller are cut."""
    path, sampler = index_sampler(job.loader)
    roots = shipped(job.loader) | {path: sampler, "before_epoch": job.before_epoch}
    roots |= {"loader": job.outer}
    held = list(walk(roots))
    for reason in _obstacles(held, job):
        for record in (*_unpicklable(job), Declined(reason)):
            journal.write(record)
        return
    isolation.copy_proxies([thing for _, thing in held])
    if not job.settings.workers:  # real workers would hang, too
        isolation.restart_thread_pools([thing for _, thing in held])
    probe(job, journal)


def survey(job: Job, journal: Journal) -> None:
    for record in _unpicklable(job):
        journal.write(record)
    for path in holders(job):
        journal.write(Offered("state", path))
    for path, _ in epoch_setters(job.loader):
        journal.write(Offered("epoch", path))
    if job.settings.loaders:
        run_sampler(job, journal)


def _unpicklable(job: Job) -> Iterator[Any]:
    if job.settings.workers:
        yield from pickling.obstacles(shipped(job.loader), starting=True)


def _obstacles(held: list[Named], job: Job) -> Iterator[str]:
    for path, thing in held:
        if what := isolation.cannot_copy(thing):
            yield f"`{path}` is {what}, which a copy would share with you, so nothing was read."
        if is_a(thing, threading.Thread) and thing.ident in job.threads:
            yield f"`{path}` is a running thread, which a copy would lack, so nothing was read."
