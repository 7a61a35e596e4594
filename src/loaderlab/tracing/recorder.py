"""Turn the events of one pass into records: match what the loop got with what was fetched.

A wrapper may read ahead, drop batches or regroup them. So a batch is matched with a fetch only on
evidence: the two have kept in step all along, or they hold the very same tensor.
"""

import threading
import weakref
from time import perf_counter
from typing import Any, NamedTuple

from loaderlab.observing import Source, Taken
from loaderlab.tracing import payload
from loaderlab.tracing.log import Log
from loaderlab.tracing.records import BatchRecord

MAX_AHEAD = 64  # batches that a wrapper may hold back, and still have them matched
LOOKS = 500  # at where the fetches are. Past this many, we look less and less often.
INTERVALS = 0.002, 0.02  # seconds between two looks: at first, and in the end


class _Unmatched(NamedTuple):
    record: BatchRecord  # whose "loop" is the wrapper
    tensor: weakref.ref[Any] | None
    rows: int | None


class Recorder:
    def __init__(self, log: Log, wrapped: bool) -> None:
        self.log = log
        self.held: BatchRecord | None = None  # its step is still running
        self.unmatched: dict[int, _Unmatched] = {}
        self.interval = _interval(log)
        self._wrapped = wrapped
        self._in_step = True
        self._restarted = False  # a wrapper has begun another epoch of an inner loader
        self._thread = threading.get_ident()
        self._asked = self._last_taken = perf_counter()
        self._opened = self._asked, self._asked
        self._epoch: int | None = None
        self._served = self._taken = 0
        self._starting = 0.0  # the part of this wait in which a worker was not up yet
        self._longest_step = 0.0
        self._workers: dict[Source, tuple[int, set[int]]] = {}  # its first id, and those seen
        log.open.add(self)

    def opened(self) -> None:
        self._opened = self._asked, perf_counter()
        self.log.totals.startup += self._opened[1] - self._asked

    def asked(self, now: float, after_a_pause: bool) -> None:
        """After a pause the step's end is unknown, and it counts as no longer than the others."""
        self._asked, self._thread = now, threading.get_ident()
        if record := self.held:
            asked, received, _ = record.served
            if after_a_pause:
                now = min(now, received + self._longest_step)
            elif now - received > self._longest_step:
                self._longest_step = now - received
            self.held = None
            self.log.add(BatchRecord._make((*record[:-1], (asked, received, now))))

    def taken(self, taken: Taken, batch: Any) -> None:
        """A DataLoader gave out ``batch``, perhaps to a wrapper, and perhaps in another thread."""
        totals, fetch, opened = self.log.totals, taken.fetch, None
        worker, is_new = self._identify(taken)
        if is_new and fetch:
            self._starting += max(0, fetch.built[0] - max(self._asked, self._last_taken))
            opened = None if self._restarted else self._opened
        self._last_taken = taken.received
        if totals.taken % payload.EVERY == 0:
            totals.payload, self.interval = payload.measure(batch), _interval(self.log)
        totals.add_taken(taken, worker, is_new)
        indices, size, marks, built = fetch[:4] if fetch else (None,) * 4
        served = taken.asked, taken.received, taken.received
        place = self._epoch_number(), self._taken, worker, indices, size
        record = BatchRecord(*place, self.log.origin, opened, marks, built, served)
        tensor = payload.first_tensor(batch) if self._wrapped else None
        link = None if tensor is None else weakref.ref(tensor)
        self._in_step = self._in_step and threading.get_ident() == self._thread
        self.unmatched[self._taken] = _Unmatched(record, link, _rows(tensor))
        if old := self.unmatched.pop(self._taken - MAX_AHEAD, None):
            self.log.inner.add(old.record)
        self._taken += 1

    def received(self, batch: Any) -> None:
        now, totals = perf_counter(), self.log.totals
        starting, self._starting = min(self._starting, now - self._asked), 0
        totals.batches += 1
        totals.startup += starting
        totals.wait += now - self._asked - starting
        match = self._match(batch)
        worker, indices, size, _, opened, marks, built = match[2:9] if match else (None,) * 7
        place = self._epoch_number(), self._served, worker, indices, size
        opened = opened if self._served else self._opened
        served = self._asked, now, now
        self.held = BatchRecord(*place, self.log.origin, opened, marks, built, served)
        self._served += 1

    def ended(self) -> None:
        self.log.totals.startup += perf_counter() - self._asked
        self.log.totals.empty_passes += not self._served
        self.flush()

    def flush(self) -> None:
        for key in list(self.unmatched):
            self.log.inner.add(self.unmatched.pop(key).record)

    def _match(self, batch: Any) -> BatchRecord | None:
        if not self._wrapped and len(self.unmatched) == 1:
            return self.unmatched.popitem()[1].record
        candidates = self.unmatched.copy()
        tensor = payload.first_tensor(batch) if candidates else None
        rows = {_rows(tensor), *(candidate.rows for candidate in candidates.values())} - {None}
        self._in_step = self._in_step and len(candidates) == 1 and len(rows) <= 1
        for key, (record, link, _) in candidates.items():
            if self._in_step or (link and tensor is not None and link() is tensor):
                self.unmatched.pop(key, None)
                return record
        return None

    def _identify(self, taken: Taken) -> tuple[int | None, bool]:
        """The worker, and whether this is its first batch. Loaders side by side share no ids."""
        if taken.worker is None:
            return None, False
        if taken.source not in self._workers:
            running = {source: ids for source, ids in self._workers.items() if not source.ended}
            self._restarted = self._restarted or len(running) < len(self._workers)
            first = max((ids[0] + source.workers for source, ids in running.items()), default=0)
            self._workers = running | {taken.source: (first, set())}
        first, seen = self._workers[taken.source]
        is_new = taken.worker not in seen
        seen.add(taken.worker)
        return first + taken.worker, is_new

    def _epoch_number(self) -> int:
        """A pass that serves nothing is no epoch. Frameworks make such passes to test a loader."""
        if self._epoch is None:
            self._epoch = self.log.totals.epochs
            self.log.totals.epochs += 1
        return self._epoch


def _rows(tensor: Any) -> int | None:
    return tensor.shape[0] if tensor is not None and tensor.ndim else None


def _interval(log: Log) -> float:
    return min(max((log.totals.fetch + log.totals.collate) / LOOKS, INTERVALS[0]), INTERVALS[1])
