"""The first probe: all that can be learnt without reading a sample."""

from loaderlab.diagnosis.experiments.resuming import holders
from loaderlab.diagnosis.experiments.samplers import run_sampler
from loaderlab.diagnosis.job import Job
from loaderlab.findings.classes import class_tables
from loaderlab.inspecting import pickling
from loaderlab.inspecting.loaders import epoch_setters
from loaderlab.inspecting.reach import shipped, walk
from loaderlab.objects import class_attribute
from loaderlab.recording.evidence import Offered

_RESEEDERS = ("set_random_seed", "set_random_state")  # of albumentations and of MONAI


def survey(job: Job) -> None:
    try_pickling(job)
    job.write(*(Offered("state", path) for path in holders(job)))
    job.write(*(Offered("epoch", path) for path, _ in epoch_setters(job.loader)))
    for path, thing in walk({"dataset": job.loader.dataset}):
        names = (name for name in _RESEEDERS if class_attribute(type(thing), name))
        job.write(*(Offered("seed", f"{path}.{name}") for name in names))
    if job.settings.role != "unknown":
        job.write(*class_tables(job.loader.dataset))
    if job.settings.loaders:
        run_sampler(job)


def try_pickling(job: Job) -> None:
    if job.settings.workers:
        job.write(*pickling.obstacles(shipped(job.loader), starting=True))
