"""Iterate what the training loop iterates, under the same hooks as ``watch``.

The record of a fetch is matched with the loop's batch by its fingerprint. A batch that a wrapper
has changed or regrouped is taken apart instead.
"""

from collections import defaultdict, deque
from contextlib import ExitStack, closing
from typing import Any

from loaderlab.diagnosis.experiments.samplers import list_for_comparing
from loaderlab.diagnosis.experiments.staging import AfterStep, CopyRecorder, Steps, play
from loaderlab.diagnosis.experiments.subclasses import one_epoch
from loaderlab.diagnosis.experiments.workers import Workers
from loaderlab.diagnosis.job import Job
from loaderlab.findings.judge import examine
from loaderlab.findings.values import Searched
from loaderlab.inspecting import opened
from loaderlab.inspecting.values import plain_all
from loaderlab.observing import Observer, Taken
from loaderlab.recording.fields import Fields, split
from loaderlab.recording.fingerprints import print_of
from loaderlab.recording.marking import Marker
from loaderlab.recording.passes import Pass, Seen
from loaderlab.sandbox import gate
from loaderlab.sandbox.launching import Pace

NEVER = 3600  # seconds between two looks for hot spots


class Server:
    current: "Server"  # a forked worker finds it here

    def __init__(self, job: Job, pace: Pace | None = None) -> None:
        self.job, self.pace, self.workers = job, pace, Workers(job)
        self.recorder: CopyRecorder | None = None
        self.searched = 0  # samples of the next epoch that are wanted, even if they are not kept
        Server.current = self

    def serve(self, name: str, epoch: int, share: float, after_step: AfterStep = None) -> Pass:
        """One epoch, or as much of it as fits in a ``share`` of the time left."""
        job, done = self.job, Pass(name, epoch, fetched=False)
        most = job.rows if name == "served" else job.FEW_ROWS
        reserve = job.time_left * (1 - share)
        steps = self._steps(done, kept=most)
        return play(job, done, steps, reserve, max(most, self.searched), after_step, self.pace)

    def _steps(self, done: Pass, kept: int) -> Steps:
        built: defaultdict[int, deque[tuple[Seen, int]]] = defaultdict(deque)

        def note(taken: Taken, batch: Any) -> None:
            if taken.fetch and (seen := taken.fetch.seen):
                built[print_of(Fields.of(batch, in_a_copy=True))].append((seen, taken.worker or 0))
                done.fetched = True

        job, end = self.job, object()
        batches = one_epoch(job.outer, job.loader) if job.settings.loaders else gate.each(job.outer)
        with closing(Observer(note, [job.loader.dataset])) as observer:
            observer.probe, observer.interval = _Probe(), NEVER
            while (batch := observer.call(lambda one: next(one, end), batches)) is not end:
                mark = print_of(fields := Fields.of(batch, in_a_copy=True))
                seen, worker = built[mark].popleft() if built.get(mark) else _taken_apart(batch)
                if job.settings.wrapped and (done.name, done.epoch) == ("served", 0):
                    own = enumerate(seen.table.keys if seen.table else (), done.samples)
                    keys = tuple(position if key is None else key for position, key in own)
                    job.write(*examine(fields, keys, [], done.steps + 1), Searched(len(keys)))
                beyond = done.samples >= kept and self.searched
                yield seen._replace(print=mark, table=None if beyond else seen.table), worker
        return True


class _Probe:
    def visit(self, dataset: Any, collate_fn: Any, keys: Any, batched: bool) -> "_Visit | None":
        server = Server.current
        if dataset is not server.workers.dataset:
            return None
        if server.recorder is None:
            server.recorder = CopyRecorder(server.job, dataset, collate_fn, batched, looks=False)
        return _Visit(server.recorder)


class _Visit:
    def __init__(self, recorder: CopyRecorder) -> None:
        self.recorder, self.reading = recorder, ExitStack()
        recorder.begin(marks=True, listens=False)
        self.reading.enter_context(gate.reading())
        recorder.files = self.reading.enter_context(opened.files())

    def samples(self, data: Any, keys: tuple[Any, ...] | None) -> None:
        self.recorder.samples(data, plain_all(keys or ()))

    def end(self, batch: Any, failed: bool) -> Seen | None:
        self.reading.close()
        return None if failed else self.recorder.end(batch)


def _taken_apart(batch: Any) -> tuple[Seen, int]:
    samples = split(Fields.of(batch, columns=True, in_a_copy=True)) or [batch]
    return Seen(len(samples), Marker(None, in_a_copy=True).table((), samples)), 0


def serve_epochs(job: Job, pace: Pace | None = None, *, epochs: int = 2, searched: int = 0) -> None:
    """``epochs`` is 0 for samples so slow that a batch could not be waited for."""
    server = Server(job, pace)
    for epoch, share in enumerate(((0.45, 0.45) if pace else (0.65, 0.9))[:epochs]):
        job.begin_epoch(epoch)
        server.searched = 0 if epoch else searched
        if server.serve("served", epoch, share).error:
            return
    if pace:
        list_for_comparing(job)
