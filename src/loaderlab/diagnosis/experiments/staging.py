"""Play the training loop on a copy, and put what the recorder has seen into a ``Pass``."""

import os
import sys
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from typing import Any

import psutil

from loaderlab.diagnosis.job import Job
from loaderlab.findings.judge import examine
from loaderlab.inspecting.values import Key, explain
from loaderlab.objects import is_a
from loaderlab.recording.fields import Fields
from loaderlab.recording.fingerprints import digest, fingerprints
from loaderlab.recording.marking import Marker
from loaderlab.recording.passes import Pass, Seen
from loaderlab.recording.recorder import Recorder
from loaderlab.recording.rows import FILE, Table
from loaderlab.sandbox import databases, gate
from loaderlab.sandbox.launching import Pace
from loaderlab.sandbox.records import CutOff

GLIMPSE = 2**16  # bytes of a file, which with its size stand for all of it

# Each batch with its worker. At its end it returns whether that was the end of the epoch.
Steps = Generator[tuple[Seen, int], None, bool]
AfterStep = Callable[[int], None] | None


class CopyRecorder(Recorder):
    """In a copy it can also ask ``label``, and look into the files that were read."""

    in_a_copy = True

    def __init__(self, job: Job, dataset: Any, collate: Any, batched: bool, looks: bool) -> None:
        super().__init__(dataset, collate, batched, examine if looks else lambda *_: [])
        self.job = job
        self.files: list[str] = []  # that this fetch has opened

    def mark(self, keys: tuple[Key, ...], batch: Fields | None) -> Table:
        table = super().mark(keys, batch)
        each, odd = divmod(len(self.files), len(table.keys) or 1)
        for i in range(each if keys and not odd else 0):
            table.columns[f"{FILE}{i}"] = fingerprints(list(map(_glimpse, self.files[i::each])))
        if self.job.label and not any(is_a(sample, Fields | None) for sample in self.data):
            labels = map(self.job.class_of, self.data, table.keys)
            numbers = [one if type(one) is int else digest(str(one)) >> 8 for one in labels]
            table.columns["label"] = fingerprints(numbers)
        return table


def _glimpse(file: str) -> bytes:
    """Stands for a file's contents, so that a copy under another name is known."""
    with suppress(OSError):
        if os.path.isfile(file):
            with open(file, "rb") as stream:
                return b"%d " % os.fstat(stream.fileno()).st_size + stream.read(GLIMPSE)
    return b""


def play(
    job: Job,
    done: Pass,
    steps: Steps,
    reserve: float,
    most: int,
    after_step: AfterStep = None,
    pace: Pace | None = None,
) -> Pass:
    """Add steps until there are ``most`` samples, or only a ``reserve`` of seconds is left."""
    marker = Marker(job.loader.dataset, in_a_copy=True)
    if pace:
        pace.begin()
    with closing(steps):
        while True:
            if done.samples >= most and _being_written(job):  # it may be filling a cache
                most = sys.maxsize
            wanted = done.samples < most and job.time_left >= reserve
            wanted |= done.steps < max(1, job.loader.num_workers)  # so that they can be compared
            if not (pace.allows(done.steps, wanted) if pace else wanted):
                break
            try:
                seen, worker = next(steps)
            except StopIteration as end:
                done.ended = end.value
                break
            except Exception as error:
                done.error = explain(error)
                break
            if seen.table and job.compares:
                marker.add_slots(seen.table, id)  # every copy is a fork, so ids agree
            done.add(seen, worker)
            if after_step:
                after_step(done.steps)
        if not done.ended and (files := _being_written(job)):
            job.write(CutOff(tuple(files)))
    job.write(done)
    return done


def _being_written(job: Job) -> list[str]:
    """A stream can keep a file open from one read to the next."""
    if not (job.settings.stream and job.journal):
        return []
    processes = [psutil.Process(), *psutil.Process().children()]
    files = gate.files_being_written(processes, job.journal.path.parent)
    return [file for file in files if not databases.is_part_of_one(file)]  # those stay whole
