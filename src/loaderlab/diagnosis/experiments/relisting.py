"""Build and run the loader again, with every directory listed in another order."""

import glob
import os
import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from loaderlab.diagnosis.experiments.serving import Server
from loaderlab.diagnosis.job import Job, job_for
from loaderlab.findings.listings import LISTING_CHECK, Listed
from loaderlab.inspecting import generators, makers
from loaderlab.inspecting.values import explain
from loaderlab.observing.places import is_installed
from loaderlab.recording.passes import Pass
from loaderlab.sandbox import gate, writes
from loaderlab.sandbox.records import Unchecked


def serve_with_listings(job: Job, name: str = "") -> None:
    """``name`` is one of ``LISTINGS``. Without it, only learn whether any folder is listed."""
    listed: set[str] = set()  # the first folder, which a finding names

    def arrange(folder: Any, entries: list[Any], key: Any = None) -> list[Any]:
        entries.sort(key=key)
        if len(entries) > 1 and not isinstance(folder, int):
            folder = os.path.abspath(os.fsdecode(folder))
            if not (is_installed(folder) or f"{folder}/".startswith(("/proc/", "/sys/"))):
                if not listed:
                    listed.add(folder)
                    job.write(Listed(folder))
                if name == "shuffled":  # each folder in its own order, and never the sorted one
                    usual, chance = list(entries), random.Random(folder)
                    while entries == usual:
                        chance.shuffle(entries)
        return entries

    def give_up(problem: str) -> None:
        job.write(Unchecked(LISTING_CHECK, f"Running it again raised {problem}."))

    _replace_listings(arrange)
    job.forbid_writes(LISTING_CHECK)
    writes.forbid_compiled_code()
    if job.factory is not None:
        for generator in generators.find({}).values():
            generators.seed(generator, 0)
        try:
            with gate.reading():
                made = job.factory()
        except Exception as error:
            if name == "shuffled":
                job.write(Pass(name, 0, error=explain(error)))
            else:
                give_up(explain(error))
            return
        job = replace(job_for(made, job.before_epoch), wind_up=job.wind_up, journal=job.journal)
    if name:
        server = Server(job)
        for epoch in range(2):
            job.begin_epoch(epoch)
            done = server.serve(name, epoch, (0.6, 1)[epoch])
            if done.error and name != "shuffled":
                return give_up(done.error)


class _Entries:
    """What ``os.scandir`` returns: an iterator that is also a context manager."""

    def __init__(self, entries: list[Any]) -> None:
        self.entries = iter(entries)

    def __iter__(self) -> "_Entries":
        return self

    def __next__(self) -> Any:
        return next(self.entries)

    def close(self, *_: object) -> None:
        self.entries = iter(())

    __enter__, __exit__ = __iter__, close


def _replace_listings(arrange: Callable[..., list[Any]]) -> None:
    """``glob``, ``pathlib`` and ``os.walk`` all go through these two."""
    real_listdir, real_scandir = os.listdir, os.scandir

    def listdir(path: Any = ".") -> list[Any]:
        return arrange(path or ".", real_listdir(path))

    def scandir(path: Any = ".") -> _Entries:
        return _Entries(arrange(path or ".", list(real_scandir(path)), lambda entry: entry.name))

    makers.swap({id(real_listdir): listdir, id(real_scandir): scandir}, os)
    globber: Any = getattr(glob, "_StringGlobber", None)  # Python 3.13's pathlib keeps its own
    if getattr(globber, "scandir", None) is real_scandir:
        globber.scandir = staticmethod(scandir)
