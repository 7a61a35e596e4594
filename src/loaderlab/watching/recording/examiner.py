"""Look at each fetch where it happens: its samples, its random draws and its numbers."""

import os
import sys
import threading
from pathlib import Path
from time import perf_counter, thread_time
from typing import Any, NamedTuple

import torch
from torch.utils.data import (
    Subset,
    TensorDataset,
    default_collate,
    default_convert,
    get_worker_info,
)

from loaderlab.diagnosis.looking.origins import Known, home_of
from loaderlab.diagnosis.looking.rows import samples_in
from loaderlab.diagnosis.looking.values import Key, plain
from loaderlab.diagnosis.topics import contents
from loaderlab.objects import is_a
from loaderlab.observing.everywhere import in_a_worker_process
from loaderlab.watching.recording.draws import Draws, is_due
from loaderlab.watching.recording.guard import ours
from loaderlab.watching.recording.marks import Mark, Marker
from loaderlab.watching.recording.pulse import Doing, Pulse

CLOSELY = 4  # of a worker's first batches in an epoch are searched for padding and contrast
MAX_MARKED = 4096  # samples of one batch
# A batch with more bytes of floats than LARGE is costly to search for NaN and infinity. A worker
# may spend ALLOWANCE seconds of an epoch on that, and a SHARE of the time that passes.
LARGE, ALLOWANCE, SHARE = 2**20, 0.01, 0.001


class Seen(NamedTuple):
    marks: list[Mark]
    samples: int
    checked: bool  # for values that are not finite
    records: list[Any]
    collated: int | None = None  # the batch's fingerprint, if its collation may have been random
    error: str = ""  # of ours


class Probe(NamedTuple):
    folder: str
    process: int  # of the loop
    loader: int
    epoch: int
    stream: bool
    workers: int
    marks: bool = False
    draws: bool = False

    def visit(self, dataset: Any, collate_fn: Any, keys: Any, batched: bool) -> "Examiner":
        home = self.folder, self.process, self.loader, self.workers and threading.get_ident()
        examiner = _examiners.get(home) or _examiners.setdefault(home, Examiner())
        examiner.begin(self, {"dataset": dataset, "collate_fn": collate_fn}, keys, batched)
        return examiner


class Examiner:
    """For one loader in one worker, or in the loop's process. After an error it does nothing."""

    def __init__(self) -> None:
        self.error, self.epoch, self.large = "", -1, True
        self.pulse: Pulse | None = None
        self.draws: Draws | None = None
        self.known: Known = {}
        self.marker = Marker()
        self.records: list[Any] = []
        self.dataset: Any = None

    def begin(self, probe: Probe, roots: dict[str, Any], keys: Any, batched: bool) -> None:
        if self.error:
            return
        try:
            if probe.epoch != self.epoch:
                self.epoch, self.fetches, self.position, self.known = probe.epoch, 0, 0, {}
                self.began, self.searching = perf_counter(), 0.0
                self.serves_what_it_stores = _is_a_table(roots["dataset"])
            self.probe, self.dataset, self.batched = probe, roots["dataset"], batched
            self.keys = None if probe.stream else _keys(keys, batched)
            self.data: list[Any] = []
            self.marks: list[Mark] = []
            self.fetches += 1
            if probe.workers and self.fetches == 1 and not self.pulse and in_a_worker_process():
                name = f"{probe.process}-{probe.loader}-{_worker()}.pulse"
                self.pulse = Pulse(Path(probe.folder, name))
            self._say("fetching", tuple((self.keys or ())[:8]))
            # Workers that are threads share their generators, and so cannot repeat each other.
            due = probe.draws and is_due(self.fetches) and (self.pulse or not probe.workers)
            stock = any(roots["collate_fn"] is f for f in (default_collate, default_convert))
            self.own_collate = due and not stock
            if due:
                self.draws = self.draws or Draws(roots)
                self.draws.begin("sample", self.fetches)
        except Exception as error:
            self.error = ours(error)

    def _drawn(self) -> list[Any]:
        return self.draws.end(tuple((self.keys or ())[-1:])) if self.draws else []

    def samples(self, data: Any) -> None:
        if self.error:
            return
        try:
            self.records = self._drawn()
            self.data = list(samples_in(data, self.batched, len(self.keys or ())))
            marker = self.marker
            marker.floats, marker.suspect = 0, False
            if self.probe.marks or self.fetches == 1:
                keyed = self.probe.marks and self.keys and len(self.keys) == len(self.data)
                self.marks = [
                    marker.mark(sample, self._stored(i, sample) if keyed else None)
                    for i, sample in enumerate(self.data[:MAX_MARKED])
                ]
                self.large = marker.floats > LARGE or marker.off_the_cpu
            if self.draws and self.own_collate:
                self.draws.begin("collate", self.fetches)
        except Exception as error:
            self.error = ours(error)

    def _stored(self, position: int, sample: Any) -> dict[str, Any] | None:
        assert self.keys
        if self.serves_what_it_stores:
            return {"": sample}
        home = home_of(self.dataset, self.keys[position], self.known)
        return home and {name: table[home.row] for name, table in home.tables.items()}

    def end(self, batch: Any, failed: bool) -> Seen:
        try:
            records = [*self.records, *self._drawn()]
            # After Ctrl-C, the report must still say what this worker was fetching.
            if not self.error and isinstance(sys.exception(), Exception | None):
                self._say("idle")
            if not self.error and not failed:
                return self._seen(batch, records)
        except Exception as error:
            self.error = ours(error)
        finally:
            self.data, self.records, self.dataset = [], [], None
        return Seen([], 0, False, [], error=self.error)

    def _seen(self, batch: Any, records: list[Any]) -> Seen:
        marker, size = self.marker, len(self.data)
        keys = tuple(self.keys or range(self.position, self.position + size))
        self.position += size
        closely = self.probe.draws and self.fetches <= (1 if self.large else CLOSELY)
        allowed = self.searching < ALLOWANCE + SHARE * (perf_counter() - self.began)
        if checked := not self.large or allowed or marker.suspect:
            before = thread_time()
            records += contents.look(batch, keys, self.data, closely)
            self.searching += thread_time() - before
        collated = hash(Marker().mark(batch)[1]) if self.own_collate else None
        return Seen(self.marks if self.probe.marks else [], size, checked, records, collated)

    def _say(self, state: str, keys: tuple[Key, ...] = ()) -> None:
        if self.pulse:
            self.pulse.say(Doing(state, self.probe.loader, self.epoch, self.fetches, keys))


def forget(folder: str, loader: int | None = None) -> None:
    """An examiner knows its dataset, which must not outlive the loader for our sake."""
    for home in list(_examiners):
        if home[0] == folder and loader in (None, home[2]):
            _examiners.pop(home, None)


def _keys(index: Any, batched: bool) -> list[Key] | None:
    """None for a batch of keys that can be read only once."""
    if (
        is_a(index, list | range)
        or getattr(index, "ndim", 0) > 0
        or (batched and is_a(index, tuple))
    ):
        return [plain(key) for key in (index.tolist() if hasattr(index, "ndim") else index)]
    return None if batched else [plain(index)]


def _is_a_table(dataset: Any) -> bool:
    while type(dataset) is Subset:
        dataset = dataset.dataset
    return type(dataset) in (TensorDataset, list, tuple, range, torch.Tensor)


def _worker() -> int:
    info = get_worker_info()
    return info.id if info else 0


_examiners: dict[tuple[str, int, int, int], Examiner] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_examiners.clear)
