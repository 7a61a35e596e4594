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
from itertools import islice
from pathlib import Path
from typing import Any

from loaderlab.diagnosis.experiments.samplers import MAX_KEYS
from loaderlab.diagnosis.experiments.subclasses import one_epoch
from loaderlab.diagnosis.experiments.workers import Workers
from loaderlab.diagnosis.job import Job, index_sampler, keys_in, read_one
from loaderlab.diagnosis.looking import generators, opened
from loaderlab.diagnosis.looking.objects import shipped
from loaderlab.diagnosis.looking.origins import glimpse, origin
from loaderlab.diagnosis.looking.rows import FILE, Pass, Row, row_of, samples_in, split
from loaderlab.diagnosis.looking.values import Key, Sample, explain, length, plain, prints
from loaderlab.diagnosis.sandbox import gate
from loaderlab.diagnosis.sandbox.journal import Follower, Journal
from loaderlab.diagnosis.sandbox.launching import Pace
from loaderlab.diagnosis.topics import contents
from loaderlab.diagnosis.topics.splits import class_tables
from loaderlab.objects import is_a

MAX_ROWS = 10_000  # of one pass
SPREAD = 48  # samples from all over a dataset


class Server:
    def __init__(self, job: Job, journal: Journal, pace: Pace | None = None) -> None:
        self.job, self.journal, self.pace = job, journal, pace
        descriptor, name = tempfile.mkstemp()
        os.close(descriptor)
        self.notes, self.follower = Journal(Path(name)), Follower(Path(name))
        self.built: defaultdict[int, deque[list[Row]]] = defaultdict(deque)
        self.workers = Workers(job, journal, self.tap)

    def tap(self, dataset: Any, batched: bool, collate: Any, real: Any) -> Any:
        """torch's own fetcher, which also describes each batch."""
        rows: list[Row] = []
        order: list[Any] = []

        def describe(data: Any) -> Any:
            rows[:] = self.describe(dataset, order[0], batched, data, list(order[1]))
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

    def describe(
        self, dataset: Any, index: Any, batched: bool, data: Any, files: list[str]
    ) -> list[Row]:
        keys = None if self.job.settings.stream else keys_in(index, batched)
        samples = samples_in(data, batched, len(keys or ()))
        if keys is None or len(keys) != len(samples):
            return [self.row(sample, None, {}) for sample in samples]
        each = 0 if len(files) % len(keys) else len(files) // len(keys)
        return [
            self.row(
                sample,
                plain(key),
                origin(dataset, key) | _glimpses(files[i * each : (i + 1) * each]),
            )
            for i, (key, sample) in enumerate(zip(keys, samples, strict=True))
        ]

    def row(self, sample: Any, key: Key | None, source: dict[str, Any]) -> Row:
        row = row_of(sample, key, source)
        if self.job.label is not None and not is_a(sample, Sample):
            row.classes["label"] = self.job.class_of(sample, key, self.journal)
        return row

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
            rows = known.popleft() if known else [row_of(one) for one in split(batch) or [batch]]
            batches.append(tuple(rows))
            if self.job.settings.wrapped and name == "served" and epoch == 0:
                self.look(batch, rows, count)
            count += len(rows)
            after_step(len(batches))
        steps.close()
        done = Pass(name, epoch, tuple(batches), complete, tuple(marks), fetched, problem)
        self.journal.write(done)
        return done

    def look(self, batch: Any, rows: list[Row], count: int) -> None:
        keys = tuple(count + i if row.key is None else row.key for i, row in enumerate(rows))
        for record in contents.look(batch, keys, [], count < 256):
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
                rows.append(self.row(sample, key, origin(dataset, key) | _glimpses(files)))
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
        batches = tuple(tuple(self.listed_row(key) for key in keys) for keys in listed)
        self.journal.write(Pass("listed", 0, batches, count <= MAX_KEYS))

    def listed_row(self, key: Any) -> Row:
        if self.job.settings.role == "unknown" or self.job.time_left < 0:
            return Row(plain(key), {}, {}, {})
        return row_of(Sample(), plain(key), origin(self.job.loader.dataset, key))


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


def _glimpses(files: list[str]) -> dict[str, bytes]:
    return {f"{FILE}{i}": glimpse(file) for i, file in enumerate(files)}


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
