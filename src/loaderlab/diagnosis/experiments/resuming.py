"""Save a loader's state in mid-epoch, load it in a fresh copy, and go on.

The run that saves is not stopped. So it is also the unbroken run, and nothing has to be repeatable.
"""

import pickle
from functools import partial
from itertools import islice
from typing import Any

import torch

from loaderlab.diagnosis.experiments.serving import Server
from loaderlab.diagnosis.job import Job, call_setters
from loaderlab.findings.resume import Saved
from loaderlab.inspecting import generators
from loaderlab.inspecting.loaders import samplers
from loaderlab.inspecting.reach import is_library
from loaderlab.inspecting.values import explain
from loaderlab.objects import is_a
from loaderlab.recording.passes import Pass
from loaderlab.sandbox.records import Skipped


def holders(job: Job) -> dict[str, Any]:
    """The outermost objects with ``state_dict`` and ``load_state_dict``."""
    if _has_state(job.outer) and not _only_hands_on(job):
        return {"loader": job.outer}
    if _has_state(job.loader):
        return {"loader": job.loader}
    found = {path: one for path, one in samplers(job.loader) if _has_state(one)}
    found = dict(islice(found.items(), 1))
    dataset = job.loader.dataset
    # A library's dataset has the two methods for StatefulDataLoader, whether you resume or not.
    unused = is_library(type(dataset).__module__) and job.settings.workers
    return found | ({"dataset": dataset} if _has_state(dataset) and not unused else {})


def _has_state(thing: Any) -> bool:
    methods = (hasattr(type(thing), name) for name in ("state_dict", "load_state_dict"))
    return all(methods) and not is_a(thing, torch.nn.Module)


def _only_hands_on(job: Job) -> bool:
    """Accelerate's wrapper has the methods even when the loader inside does not."""
    return (
        is_library(type(job.outer).__module__)
        and job.settings.loaders > 0
        and not _has_state(job.loader)
    )


def run_and_save(job: Job, start: Saved | None = None) -> None:
    """Two epochs from the beginning, or the rest of an epoch from ``start`` and the next one."""
    server, held = Server(job), holders(job)
    name, first = (start.resumed, start.epoch) if start else ("unbroken", 0)

    def save(epoch: int, step: int) -> None:
        if step & (step + 1) == 0 and (start is None or epoch == first):  # 1, 3, 7, 15...
            try:
                state = pickle.dumps({path: one.state_dict() for path, one in held.items()})
            except Exception as error:
                job.write(Skipped("a resume", f"Saving the state raised {explain(error)}."))
            else:
                job.write(Saved(name, epoch, step, state))

    for epoch in (first, first + 1):
        call_setters(job, epoch)
        for generator in () if job.settings.loaders else generators.find({}).values():
            generators.seed(generator, epoch)  # we cannot see its sampler, so it gets this help
        if start and epoch == first:
            try:
                for path, state in pickle.loads(start.state).items():
                    held[path].load_state_dict(state)
            except Exception as error:
                job.write(Pass(name, epoch, error=explain(error)))
                return
        job.begin_epoch(epoch)
        share = 0.5 if epoch == first else 1
        done = server.serve(name, epoch, share, partial(save, epoch))
        if start and not done.complete:
            return
