"""The first probe: all that can be learnt without reading a sample."""

from loaderlab.diagnosis.experiments.resuming import holders
from loaderlab.diagnosis.experiments.samplers import run_sampler
from loaderlab.diagnosis.job import Job
from loaderlab.inspecting import pickling
from loaderlab.inspecting.loaders import epoch_setters
from loaderlab.inspecting.reach import shipped
from loaderlab.recording.evidence import Offered
from loaderlab.sandbox.journal import Journal


def survey(job: Job, journal: Journal) -> None:
    try_pickling(job, journal)
    for path in holders(job):
        journal.write(Offered("state", path))
    for path, _ in epoch_setters(job.loader):
        journal.write(Offered("epoch", path))
    if job.settings.loaders:
        run_sampler(job, journal)


def try_pickling(job: Job, journal: Journal) -> None:
    if job.settings.workers:
        for record in pickling.obstacles(shipped(job.loader), starting=True):
            journal.write(record)
