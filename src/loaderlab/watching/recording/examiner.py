"""Look at each fetch where it happens: its samples, its random draws and its numbers."""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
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
from loaderlab.objects import is_a, items
from loaderlab.observing.everywhere import in_a_worker_process
from loaderlab.observing.lengths import known_length
from loaderlab.observing.plain import WithoutModes, row
from loaderlab.watching.recording.draws import Draws, is_due
from loaderlab.watching.recording.fields import Fields
from loaderlab.watching.recording.guard import ours
from loaderlab.watching.recording.ledger import MAX_UNREAD
from loaderlab.watching.recording.marks import Mark, Marker
from loaderlab.watching.recording.pulse import Doing, Pulse

CLOSELY = 4  # of a worker's first batches in an epoch are searched for padding and contrast
LARGE = 2**20  # bytes. One such batch holds enough values for that.
MAX_MARKED = 4096  # samples of one batch
MAX_STORED_PARTS = 256  # of what a dataset holds for a sample. It may read few of them.


class Seen(NamedTuple):
    marks: list[Mark]
    samples: int
    records: list[Any]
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
        examiner.begin(self, {"dataset": dataset, "collate_fn": collate_fn}, keys, batched)
        return examiner


class Examiner:
    """For one loader in one worker, or in the loop's process. After an error it does nothing."""

    def __init__(self) -> None:
        self.error, self.epoch, self.large = "", -1, False
        self.pulse: Pulse | None = None
        self.draws: Draws | None = None
        self.known: Known = {}
        self.marker = Marker()
        self.records: list[Any] = []
        self.data: list[Any] = []
        self.dataset: Any = None

    def begin(self, probe: Probe, roots: dict[str, Any], keys: Any, batched: bool) -> None:
        self._guarded(self._begin, probe, roots, keys, batched)

    def samples(self, data: Any, keys: tuple[Any, ...] | None) -> None:
        self._guarded(self._samples, data, keys)

    def end(self, batch: Any, failed: bool) -> Seen:
        try:
            if self.error and self.draws:
                with suppress(Exception):
                    self.draws.end(())  # which takes its profile hook out
            return self._guarded(self._end, batch, failed) or Seen([], 0, [], error=self.error)
        finally:
            self.data, self.records, self.dataset = [], [], None

    def _guarded(self, method: Any, *arguments: Any) -> Any:
        try:
            with WithoutModes():
                return None if self.error else method(*arguments)
        except Exception as error:
            self.error = ours(error)

    def _begin(self, probe: Probe, roots: dict[str, Any], keys: Any, batched: bool) -> None:
        if probe.epoch != self.epoch:
            self.epoch, self.fetches, self.position, self.known = probe.epoch, 0, 0, {}
            self.serves_what_it_stores = _is_a_table(roots["dataset"])
        self.probe, self.dataset, self.batched = probe, roots["dataset"], batched
        self.keys: tuple[Key, ...] = ()
        self.data = []
        self.marks: list[Mark] = []
        self.unmarked: set[str] = set()
        self.fetches += 1
        if probe.workers and self.fetches == 1 and not self.pulse and in_a_worker_process():
            name = f"{probe.process}-{probe.loader}-{_worker()}.pulse"
            self.pulse = Pulse(Path(probe.folder, name))
        self._say("fetching", tuple(map(plain, (keys or ())[:8])))
        # Workers that are threads share their generators, and so cannot repeat each other.
        due = probe.draws and is_due(self.fetches) and (self.pulse or not probe.workers)
        stock = any(roots["collate_fn"] is f for f in (default_collate, default_convert))
        self.own_collate = due and not stock
        if due:
            self.draws = self.draws or Draws(roots)
            self.draws.begin("sample", self.fetches)

    def _drawn(self) -> list[Any]:
        return self.draws.end(self.keys[-1:]) if self.draws else []

    def _samples(self, data: Any, keys: tuple[Any, ...] | None) -> None:
        self.keys = tuple(map(plain, keys or ()))
        self.records = self._drawn()
        if self.batched and is_a(data, list):
            self.data = [sample for _, sample in items(data)]
        else:  # it may be a whole batch already
            whole = Fields.of(data, columns=True)
            self.data = samples_in(whole, self.batched, len(self.keys))
            if self.data[0:1] and self.data[0] is whole:
                self.data = [data]
            else:
                self.unmarked.update(whole.unread, whole.undecoded)
        if self.probe.marks:
            keyed = len(self.keys) == len(self.data)
            for position, sample in enumerate(self.data[:MAX_MARKED]):
                fields = Fields.of(sample)
                self.unmarked.update(fields.unread, fields.undecoded)
                stored = self._stored(self.keys[position], fields) if keyed else None
                self.marks.append(self.marker.mark(fields, stored))
        if self.draws and self.own_collate:
            self.draws.begin("collate", self.fetches)

    def _stored(self, key: Key, sample: Fields) -> dict[str, Any] | None:
        if self.serves_what_it_stores:
            return sample
        stored: dict[str, Any] = {}
        if home := home_of(self.dataset, key, self.known, known_length):
            for name, table in home.tables.items():
                entry = Fields.of(row(table, home.row), room=MAX_STORED_PARTS)
                if entry.unread or entry.undecoded:
                    return None
                stored |= {name + path: leaf for path, leaf in entry.items()}
        return stored

    def _end(self, batch: Any, failed: bool) -> Seen | None:
        records = [*self.records, *self._drawn()]
        # After Ctrl-C, the report must still say what this worker was fetching.
        if sys.exception() is None or is_a(sys.exception(), Exception):
            self._say("idle")
        if failed:
            return None
        size, fields = len(self.data), Fields.of(batch)
        keys = self.keys or tuple(range(self.position, self.position + size))
        self.position += size
        if self.fetches == 1:
            self.large = sum(getattr(leaf, "nbytes", 0) for leaf in fields.values()) > LARGE
        closely = self.probe.draws and self.fetches <= (1 if self.large else CLOSELY)
        found = list(contents.look(fields, keys, [], closely))
        if any(isinstance(one, contents.NotFinite) for one in found):  # now ask whose it is
            found = list(contents.look(fields, keys, list(map(Fields.of, self.data)), closely))
        collated = hash(Marker().mark(fields)[1]) if self.own_collate else None
        missed = tuple(fields.unread[:MAX_UNREAD]), tuple(sorted(self.unmarked)[:MAX_UNREAD])
        return Seen(self.marks, size, records + found, *missed, collated)

    def _say(self, state: str, keys: tuple[Key, ...] = ()) -> None:
        if self.pulse:
            self.pulse.say(Doing(state, self.probe.loader, self.epoch, self.fetches, keys))


def forget(folder: str, loader: int | None = None) -> None:
    """An examiner knows its dataset, which must not outlive the loader for our sake."""
    for home in list(_examiners):
        if home[0] == folder and loader in (None, home[2]):
            _examiners.pop(home, None)


def _is_a_table(dataset: Any) -> bool:
    while type(dataset) is Subset:
        dataset = dataset.dataset
    return type(dataset) in (TensorDataset, list, tuple, range, torch.Tensor)


def _worker() -> int:
    info = get_worker_info()
    return info.id if info else 0


_examiners: dict[tuple[str, str, int, int], Examiner] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_examiners.clear)
