"""Iterate the real loader as a training loop does, and record which samples the loop gets.

The samples are described where they are collated, and the description is matched with the loop's
batch by its fingerprint. A batch that a wrapper has changed or regrouped is taken apart instead.
"""

import os
import random
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from torch.utils.data import get_worker_info

from loaderlab.diagnosis.experiments.samplers import MAX_KEYS
from loaderlab.diagnosis.experiments.subclasses import one_epoch
from loaderlab.diagnosis.experiments.workers import Workers
from loaderlab.diagnosis.job import Job, read_one
from loaderlab.findings.judge import examine
from loaderlab.findings.splits import class_tables
from loaderlab.findings.values import Searched
from loaderlab.inspecting import generators, opened
from loaderlab.inspecting.loaders import index_sampler, keys_in
from loaderlab.inspecting.reach import shipped
from loaderlab.inspecting.values import Key, explain, length, plain_all
from loaderlab.objects import is_a
from loaderlab.recording.fields import Fields, samples_in, split
from loaderlab.recording.fingerprints import fingerprints, prints
from loaderlab.recording.marking import Marker
from loaderlab.recording.rows import FILE, Pass, Row, Table
from loaderlab.sandbox import gate
from loaderlab.sandbox.journal import Follower, Journal
from loaderlab.sandbox.launching import Pace

MAX_ROWS = 10_000  # of one pass
SPREAD = 48  # samples from all over a dataset
GLIMPSE = 2**16  # bytes of a file, which with its size stand for all of it


class Server:
    def __init__(self, job: Job, journal: Journal, pace: Pace | None = None) -> None:
        self.job, self.journal, self.pace = job, journal, pace
        descriptor, name = tempfile.mkstemp()
        os.close(descriptor)
        self.notes, self.follower = Journal(Path(name)), Follower(Path(name))
        self.built: defaultdict[int, deque[list[Row]]] = defaultdict(deque)
        self.workers = Workers(job, journal, self.tap)
        self.marker = Marker(job.loader.dataset, in_a_copy=True)

    def tap(self, dataset: Any, batched: bool, collate: Any, real: Any) -> Any:
        """torch's own fetcher, which also describes each batch."""
        rows: list[Row] = []
        order: list[Any] = []

        def describe(data: Any) -> Any:
            keys = [] if self.job.settings.stream else keys_in(order[0], batched)
            samples = samples_in(data, batched, len(keys), in_a_copy=True)
            rows[:] = self.describe(plain_all(keys), samples, list(order[1]))
            return collate(data)

        def fetch(index: Any) -> Any:
            with gate.reading(), opened.files() as files:
                order[:] = index, files
                batch = original(index)
            self.notes.write((_print(batch), rows))
            return batch

        fetcher = real(describe)
        original, fetcher.fetch = fetcher.fetch, fetch
        return fetcher

    def describe(self, keys: tuple[Key, ...], samples: list[Any], files: list[str]) -> list[Row]:
        """``files`` are those that reading opened."""
        table = self.marker.table(keys, samples)
        self.marker.add_slots(table, id)  # every copy is a fork, so ids agree
        each = (
            0
            if not keys or len(keys) != len(samples) or len(files) % len(keys)
            else len(files) // len(keys)
        )
        for i in range(each):
            table.columns[f"{FILE}{i}"] = fingerprints(list(map(_glimpse, files[i::each])))
        rows = list(table.rows(getattr(get_worker_info(), "id", 0)))
        for row, sample in zip(rows, samples, strict=True):
            if self.job.label is not None and not is_a(sample, Fields):
                row.classes["label"] = self.job.class_of(sample, row.key, self.journal)
        return rows

    def serve(
        self,
        name: str,
        epoch: int,
        share: float,
        most: int = MAX_ROWS,
        after_step: Callable[[int], None] = lambda _: None,
    ) -> Pass:
        """One epoch, or as much of it as fits in a ``share`` of the time left."""
        until = time.monotonic() + self.job.time_left * share
        steps = _steps(self.job)
        batches: list[tuple[Row, ...]] = []
        marks, count, complete, fetched, problem = [], 0, False, False, ""
        self.follower.news()
        self.built.clear()
        if self.pace:
            self.pace.begin()
        while True:
            wanted = not batches or (count < most and time.monotonic() < until)
            if not (self.pace.allows(len(batches), wanted) if self.pace else wanted):
                break
            try:
                batch = next(steps)
            except StopIteration:
                complete = True
                break
            except Exception as error:
                problem = explain(error)
                break
            for mark, rows in self.follower.news():
                self.built[mark].append(rows)
                fetched = True
            marks.append(_print(batch))
            known = self.built.get(marks[-1])
            rows = known.popleft() if known else self.take_apart(batch)
            batches.append(tuple(rows))
            if self.job.settings.wrapped and name == "served" and epoch == 0:
                self.look(batch, rows, count, len(batches))
            count += len(rows)
            after_step(len(batches))
        steps.close()
        done = Pass(name, epoch, tuple(batches), complete, tuple(marks), fetched, problem)
        self.journal.write(done)
        return done

    def take_apart(self, batch: Any) -> list[Row]:
        samples = split(Fields.of(batch, columns=True, in_a_copy=True)) or [batch]
        return list(self.marker.table((), samples).rows())

    def look(self, batch: Any, rows: list[Row], count: int, number: int) -> None:
        keys = tuple(count + i if row.key is None else row.key for i, row in enumerate(rows))
        for record in (
            *examine(Fields.of(batch, in_a_copy=True), keys, [], number),
            Searched(len(rows)),
        ):
            self.journal.write(record)

    def spread(self) -> None:
        """Read samples from all over the dataset, twice. Every rank reads them with equal seeds."""
        dataset, size = self.job.loader.dataset, length(self.job.loader.dataset)
        if self.job.settings.stream or not size:
            return
        keys = random.Random(0).sample(range(size), min(size, SPREAD))
        for epoch in range(2):
            for generator in generators.find(shipped(self.job.loader)).values():
                generators.seed(generator, epoch)
            rows, reserve = [], self.job.time_left * 0.8
            for key in keys:
                if self.job.time_left < reserve:
                    break
                try:
                    with gate.reading(), opened.files() as files:
                        sample = read_one(self.job, dataset, key)
                except Exception:  # its keys are not numbers, or it can be read only in a worker
                    return
                rows += self.describe((key,), [sample], files)
            self.journal.write(Pass("spread", epoch, (tuple(rows),), False))

    def list_keys(self) -> None:
        """An epoch of the sampler alone, which covers far more than reading can."""
        loader, settings = self.job.loader, self.job.settings
        if settings.stream or settings.wrapped:
            return
        batched, listed = loader.batch_sampler is not None, list[list[Any]]()
        count, steps = 0, iter(index_sampler(loader)[1])
        for index in steps:
            listed.append(keys_in(index, batched))
            if (count := count + len(listed[-1])) > MAX_KEYS:
                break
        batches = tuple(map(self.listed_rows, listed))
        self.journal.write(Pass("listed", 0, batches, count <= MAX_KEYS))

    def listed_rows(self, keys: list[Any]) -> tuple[Row, ...]:
        table = Table(list(plain_all(keys)))
        if self.job.settings.role != "unknown" and self.job.time_left > 0:
            self.marker.add_stored(table)
            self.marker.add_slots(table, id)
        return table.rows()


def _steps(job: Job) -> Generator[Any, None, None]:
    if job.settings.loaders:
        yield from one_epoch(job.outer, job.loader)
        return
    steps = iter(job.outer)
    while True:
        with gate.reading():
            found = list(islice(steps, 1))
        if not found:
            return
        yield found[0]


def _glimpse(file: str) -> bytes:
    """Stands for a file's contents, so that a copy under another name is known."""
    with suppress(OSError):
        if os.path.isfile(file):
            with open(file, "rb") as stream:
                return b"%d " % os.fstat(stream.fileno()).st_size + stream.read(GLIMPSE)
    return b""


def _print(batch: Any) -> int:
    return hash(tuple(prints(batch).values()))


def serve_epochs(job: Job, journal: Journal, pace: Pace | None = None, *, epochs: int = 2) -> None:
    """``epochs`` is 0 for samples so slow that a batch could not be waited for."""
    settings, server = job.settings, Server(job, journal, pace)
    compared = settings.role != "unknown" or settings.ranks > 1
    for record in class_tables(job.loader.dataset) if settings.role != "unknown" else ():
        journal.write(record)
    passes = []
    for epoch in range(epochs):
        job.begin_epoch(epoch, journal)
        passes.append(server.serve("served", epoch, 0.4, MAX_ROWS if compared else 2_000))
        if passes[-1].error:
            return
    if compared and (pace or not epochs or not passes[0].complete):
        server.list_keys()
    if compared or not all(one.complete for one in passes):
        server.spread()
