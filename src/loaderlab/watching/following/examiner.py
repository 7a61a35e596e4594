"""Look at each fetch where it happens: its samples, its random draws and its numbers."""

import gc
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from torch.utils.data import default_collate, default_convert, get_worker_info

from loaderlab.findings.growth import Gauge
from loaderlab.findings.judge import examine
from loaderlab.inspecting.values import Key, plain_all
from loaderlab.objects import is_a
from loaderlab.observing.everywhere import in_a_worker_process
from loaderlab.observing.plain import ARRAYS, WithoutModes
from loaderlab.recording.draws import Draws, is_due
from loaderlab.recording.fields import Fields, samples_in
from loaderlab.recording.fingerprints import fingerprint
from loaderlab.recording.marking import Marker
from loaderlab.recording.rows import Table
from loaderlab.watching.following.guard import ours
from loaderlab.watching.following.ledger import MAX_UNREAD, Shapes
from loaderlab.watching.following.pulse import Doing, Pulse

MAX_MARKED = 4096  # samples of one batch
MAX_SHAPES = 12  # parts of a batch: more would not fit a line of the report
SHOWN_KEYS = 8  # of the batch that a worker hangs in


class Seen(NamedTuple):
    shapes: Shapes
    records: list[Any]
    table: Table | None = None
    unread: tuple[str, ...] = ()  # parts of the batch
    unmarked: tuple[str, ...] = ()  # parts of its samples
    collated: int | None = None  # the batch's fingerprint, if its collation may have been random
    error: str = ""  # of ours


class Probe(NamedTuple):
    folder: str
    process: str  # of the loop
    loader: int
    epoch: int
    workers: int
    marks: bool = False
    draws: bool = False

    def visit(self, dataset: Any, collate_fn: Any, keys: Any, batched: bool) -> "Examiner":
        home = self.folder, self.process, self.loader, self.workers and threading.get_ident()
        examiner = _examiners.get(home) or _examiners.setdefault(home, Examiner())
        examiner.guarded(examiner.begin, self, dataset, collate_fn, keys, batched)
        return examiner


class Examiner:
    """For one loader in one worker, or in the loop's process. After an error it does nothing."""

    def __init__(self) -> None:
        self.error, self.epoch = "", -1
        self.pulse: Pulse | None = None
        self.draws: Draws | None = None
        self.gauge: Gauge | None = None
        self.data: list[Any] = []

    def samples(self, data: Any, keys: tuple[Any, ...] | None) -> None:
        self.guarded(self._samples, data, keys)

    def end(self, batch: Any, failed: bool) -> Seen:
        try:
            if self.error and self.draws:
                with suppress(Exception):
                    self.draws.end(())  # which takes its profile hook out
            return self.guarded(self._end, batch, failed) or Seen(
                Shapes(0, {}), [], error=self.error
            )
        finally:
            self.data = []

    def guarded(self, method: Any, *arguments: Any) -> Any:
        """Our short-lived objects must not start the collector: a full round can take 0.5 s."""
        collects = gc.isenabled()
        try:
            gc.disable()
            with WithoutModes():
                return None if self.error else method(*arguments)
        except Exception as error:
            self.error = ours(error)
        finally:
            if collects:
                gc.enable()

    def begin(self, probe: Probe, dataset: Any, collate_fn: Any, keys: Any, batched: bool) -> None:
        roots = {"dataset": dataset, "collate_fn": collate_fn}
        if probe.epoch != self.epoch:
            self.epoch, self.fetches, self.position = probe.epoch, 0, 0
            self.marker = Marker(dataset)
            if probe.workers and not self.pulse and in_a_worker_process():
                name = f"{probe.process}-{probe.loader}-{getattr(get_worker_info(), 'id', 0)}.pulse"
                self.pulse = Pulse(Path(probe.folder, name))
        self.probe, self.batched = probe, batched
        self.keys: tuple[Key, ...] = ()
        self.records: list[Any] = []
        self.table: Table | None = None
        self.fetches += 1
        self._say("fetching", keys)
        self.stacks = batched and collate_fn is default_collate  # and leaves the samples alone
        # Workers that are threads share their generators, and so cannot repeat each other.
        due = probe.draws and is_due(self.fetches) and bool(self.pulse or not probe.workers)
        stock = collate_fn is default_collate or collate_fn is default_convert
        self.own_collate = due and not stock
        self.gauge = self.gauge or Gauge(roots)
        self.gauge.begin()
        if due:
            self.draws = self.draws or Draws(roots)
            self.draws.begin("sample", self.fetches)

    def _samples(self, data: Any, keys: tuple[Any, ...] | None) -> None:
        self.keys = plain_all(keys or ())
        self.records = self.draws.end(self.keys[-1:]) if self.draws else []
        self.data = samples_in(data, self.batched, len(self.keys))
        if self.probe.marks and not self.stacks:
            self._mark(None)
        if self.draws and self.own_collate:
            self.draws.begin("collate", self.fetches)

    def _mark(self, batch: Fields | None) -> None:
        self.table = self.marker.table(self.keys[:MAX_MARKED], self.data[:MAX_MARKED], batch)

    def _end(self, batch: Any, failed: bool) -> Seen | None:
        assert self.gauge
        records = self.records + (self.draws.end(self.keys[-1:]) if self.draws else [])
        # After Ctrl-C, the report must still say what this worker was fetching.
        if sys.exception() is None or is_a(sys.exception(), Exception):
            self._say("idle")
        if failed:
            return None
        size, fields = len(self.data), Fields.of(batch)
        if self.probe.marks and self.stacks:
            self._mark(fields)
        keys = self.keys or tuple(range(self.position, self.position + size))
        self.position += size
        records += examine(fields, keys, self.data, self.fetches * self.probe.draws)
        records += filter(None, [self.gauge.end(self.epoch, size, fields)])
        collated = hash(tuple(map(fingerprint, fields.values()))) if self.own_collate else None
        arrays = [
            (path, tuple(leaf.shape)) for path, leaf in fields.items() if type(leaf) in ARRAYS
        ]
        missed = tuple(fields.unread[:MAX_UNREAD]), tuple(self.marker.unmarked)[:MAX_UNREAD]
        self.marker.unmarked.clear()
        return Seen(Shapes(size, dict(arrays[:MAX_SHAPES])), records, self.table, *missed, collated)

    def _say(self, state: str, keys: Any = None) -> None:
        if self.pulse:
            shown = plain_all((keys or ())[:SHOWN_KEYS])
            self.pulse.say(Doing(state, self.probe.loader, self.epoch, self.fetches, shown))


def forget(folder: str, loader: int | None = None) -> None:
    """An examiner knows its dataset, which must not outlive the loader for our sake."""
    for home in list(_examiners):
        if home[0] == folder and loader in (None, home[2]):
            _examiners.pop(home, None)


_examiners: dict[tuple[str, str, int, int], Examiner] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_examiners.clear)
