"""The first probe: all that can be learnt without reading a sample."""

from loaderlab.diagnosis.experiments.resuming import holders
from loaderlab.diagnosis.experiments.samplers import run_sampler
from loaderlab.diagnosis.job import Job
from loaderlab.findings.classes import class_tables
from loaderlab.inspecting import pickling
from loaderlab.inspecting.loaders import epoch_setters, reseeders
from loaderlab.inspecting.reach import shipped
from loaderlab.recording.evidence import Offered
from loaderlab.recording.names import places_of


def survey(job: Job) -> None:
    try_pickling(job)
    job.write(*(Offered("state", path) for path in holders(job)))
    job.write(*(Offered("epoch", path) for path, _ in epoch_setters(job.loader)))
    job.write(*(Offered("seed", path) for path in reseeders(job.loader)))
    if job.settings.role != "unknown":
        job.write(*class_tables(job.loader.dataset), places_of(job.loader.dataset))
    if job.settings.loaders:
        run_sampler(job)


def try_pickling(job: Job) -> None:
    if job.settings.workers:
        job.write(*pickling.obstacles(shipped(job.loader), starting=True))
