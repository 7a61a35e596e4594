"""Turn the events of one pass into records: match what the loop got with what was fetched.

A wrapper may read ahead, drop batches or regroup them. So a batch is matched with a fetch only on
evidence: the two have kept in step all along, or they hold the very same tensor.
"""

import math
import threading
import weakref
from time import perf_counter, process_time, thread_time
from typing import Any, NamedTuple

import torch

from loaderlab.observing import Fetch, Source, Taken
from loaderlab.tracing import payload
from loaderlab.tracing.idle import uses_a_gpu
from loaderlab.tracing.log import Log
from loaderlab.tracing.records import BatchRecord

MAX_AHEAD = 64  # batches that a wrapper may hold back, and still have them matched
GPU_LOOKS = 64  # batches, within which a program that uses a GPU has begun to
CATCH_UP = 0.1  # seconds for which quick turns may pile up
WEIGH = 1  # seconds between two looks at what a batch holds
LOOKS = 300  # at where the fetches are. Past this many, we look less and less often.
# Seconds between two looks. A look can stop the fetch for 0.2 ms, which is as long as a whole quick
# sample takes. So the first looks come sooner only where the samples are slow.
SOONEST, USUAL, RAREST = 0.003, 0.012, 0.025
SLOW_SAMPLE = 0.0005


# A batch's worker; the call to iter(), if it is that worker's first; and its fetch.
_Origin = tuple[int | None, tuple[float, float] | None, Fetch | None]
_UNKNOWN: _Origin = None, None, None


class _Unmatched(NamedTuple):
    record: BatchRecord  # whose "loop" is the wrapper
    origin: _Origin
    tensor: weakref.ref[Any] | None
    rows: int | None


class Recorder:
    def __init__(self, log: Log, wrapped: bool) -> None:
        self.log = log
        self.unmatched: dict[int, _Unmatched] = {}
        self.interval = _interval(log)
        self.wrapped = wrapped
        self._held: tuple[Any, float, float] | None = None
        self._noted: Taken | None = None
        self._turns: list[tuple[float, bool, Taken | None, float]] = []
        self._caught_up = self._weighed = -math.inf
        self._cpu = threading.get_ident(), thread_time(), process_time()
        log.totals.threads = torch.get_num_threads()
        self._in_step = True
        self._restarted = False  # a wrapper has begun another epoch of an inner loader
        self._thread = threading.get_ident()
        self._asked = self._last_taken = perf_counter()
        self._opened = self._asked, self._asked
        self._epoch: int | None = None
        self._served = self._taken = 0
        self._starting = 0.0  # the part of this wait in which a worker was not up yet
        self._overhead = 0.0  # the part that was our own work
        self._is_first = False  # this wait is for a worker's first batch
        self._longest_step = self._ended = 0.0
        self._workers: dict[Source, tuple[int, set[int]]] = {}  # its first id, and those seen
        self.gpu = log.gpu if uses_a_gpu() else None  # its ``begin`` comes before each wait
        if log.totals.epochs == 1:
            log.totals.first_start = log.totals.startup + log.totals.first_wait
            log.totals.first_epoch = log.totals.steady_work, log.totals.steady_fetches
        log.open.add(self)

    def opened(self, now: float) -> None:
        self._opened = self._asked, now
        self.log.totals.startup += self._opened[1] - self._asked

    def note(self, taken: Taken, batch: Any) -> None:
        if self.wrapped:
            self._taken_by_a_wrapper(taken, batch)
        else:
            self._noted = taken

    def turn(self, asked: float, after_a_pause: bool, batch: Any) -> None:
        """The loop has received ``batch``. Quick turns are worked out later, many at a time."""
        now = perf_counter()
        if self.gpu:
            ours = self._noted.fetch.overhead if self._noted and self._noted.fetch else 0
            is_first = self._served + len(self._turns) < max(1, self.log.totals.workers)
            self.gpu.end(max(0, now - asked - ours), is_first)
            self.log.read_events()
        elif self._served < GPU_LOOKS and not self._turns and uses_a_gpu():
            self.gpu = self.log.gpu
        if self.wrapped:
            self._received(now, self._match(batch))
            return
        self._turns.append((asked, after_a_pause, self._noted, now))
        self._noted = None
        if now - self._caught_up > CATCH_UP:
            self._weigh(batch)
            self.catch_up()

    def catch_up(self) -> None:
        turns, self._turns, self._caught_up = self._turns, [], perf_counter()
        if (turns or self._held) and (before := self._cpu)[0] == threading.get_ident():
            self._cpu = before[0], thread_time(), process_time()
            self.log.totals.own_cpu += (own := self._cpu[1] - before[1])
            self.log.totals.other_cpu += self._cpu[2] - before[2] - own
        for asked, after_a_pause, taken, received in turns:
            self._end_step(asked, after_a_pause)
            self._received(received, self._add(taken) if taken else _UNKNOWN)

    def asked(self, now: float, after_a_pause: bool) -> None:
        self.catch_up()
        self._end_step(now, after_a_pause)

    def _end_step(self, now: float, after_a_pause: bool) -> None:
        """After a pause the step's end is unknown, and it counts as no longer than the others."""
        self._asked, self._thread = now, threading.get_ident()
        if self._ended and not after_a_pause:  # a loop that takes several batches at a time
            self.log.totals.step += now - self._ended
        self._ended = 0.0
        if self._held:
            (fields, asked, received), self._held = self._held, None
            if after_a_pause:
                now = min(now, received + self._longest_step)
            elif now - received > self._longest_step:
                self._longest_step = now - received
            self.log.add(tuple.__new__(BatchRecord, (*fields, (asked, received, now))))

    def held(self) -> BatchRecord | None:
        """The batch whose step is still running. That step counts as empty until it ends."""
        if not self._held:
            return None
        fields, asked, received = self._held
        return BatchRecord._make((*fields, (asked, received, received)))

    def _add(self, taken: Taken) -> _Origin:
        fetch, worker, is_new, opened = taken.fetch, taken.worker, False, None
        if worker is not None:
            worker, is_new = self._identify(taken.source, worker)
        if is_new and fetch:
            self._starting += max(0, fetch.built[0] - max(self._asked, self._last_taken))
            opened = None if self._restarted else self._opened
        self._last_taken = taken.received
        self._is_first |= is_new
        self._overhead += (ours := fetch.overhead if fetch else 0)
        self.log.totals.own_cpu -= ours if worker is None else 0
        self.log.totals.add_taken(taken, worker, is_new or not self.log.totals.taken)
        if fetch and (fetch.places or not self._served):
            self.interval = _interval(self.log)
        return worker, opened, fetch

    def _weigh(self, batch: Any) -> None:
        if (now := perf_counter()) > self._weighed + WEIGH:
            self.log.totals.payload, self._weighed = payload.measure(batch), now

    def _taken_by_a_wrapper(self, taken: Taken, batch: Any) -> None:
        """It may be in another thread."""
        self._weigh(batch)
        origin, tensor = self._add(taken), payload.first_tensor(batch)
        served = taken.asked, taken.received, taken.received
        record = BatchRecord._make((*self._fields(self._taken, origin), served))
        link = None if tensor is None else weakref.ref(tensor)
        self._in_step = self._in_step and threading.get_ident() == self._thread
        self.unmatched[self._taken] = _Unmatched(record, origin, link, payload.rows(tensor))
        if old := self.unmatched.pop(self._taken - MAX_AHEAD, None):
            self.log.inner.add(old.record)
        self._taken += 1

    def _received(self, now: float, origin: _Origin) -> None:
        totals = self.log.totals
        waited = max(0, now - self._asked - self._overhead)
        starting = min(self._starting, waited)
        totals.startup += starting
        totals.wait += waited - starting
        if self._is_first or not totals.batches:
            totals.first_batches += 1
            totals.first_wait += waited - starting
        totals.batches += 1
        self._starting, self._overhead, self._is_first = 0, 0, False
        if not self._served:
            origin = origin[0], self._opened, origin[2]
        self._held = self._fields(self._served, origin), self._asked, now
        self._served += 1

    def ended(self) -> None:
        self._ended = perf_counter()
        self.log.totals.startup += self._ended - self._asked
        self.log.totals.empty_passes += not self._served
        self.log.read_events()
        self.flush()

    def flush(self) -> None:
        for key in list(self.unmatched):
            self.log.inner.add(self.unmatched.pop(key).record)

    def _fields(self, number: int, origin: _Origin) -> tuple[Any, ...]:
        """All that a record holds, except for the times at which it was served."""
        if self._epoch is None:  # a pass that serves nothing is no epoch: frameworks make such
            self._epoch = self.log.totals.epochs
            self.log.totals.epochs += 1
        worker, opened, fetch = origin
        indices, size, marks, built = fetch[:4] if fetch else (None,) * 4
        return self._epoch, number, worker, indices, size, self.log.origin, opened, marks, built

    def _match(self, batch: Any) -> _Origin:
        candidates = self.unmatched.copy()
        tensor = payload.first_tensor(batch) if candidates else None
        rows = {payload.rows(tensor), *(one.rows for one in candidates.values())} - {None}
        self._in_step = self._in_step and len(candidates) == 1 and len(rows) <= 1
        for key, (_, origin, link, _) in candidates.items():
            if self._in_step or (link and tensor is not None and link() is tensor):
                self.unmatched.pop(key, None)
                return origin
        return _UNKNOWN

    def _identify(self, loader: Source, worker: int) -> tuple[int, bool]:
        """The worker, and whether this is its first batch. Loaders side by side share no ids."""
        if loader not in self._workers:
            running = {source: ids for source, ids in self._workers.items() if not source.ended}
            self._restarted = self._restarted or len(running) < len(self._workers)
            first = max((ids[0] + source.workers for source, ids in running.items()), default=0)
            self._workers = running | {loader: (first, set())}
        first, seen = self._workers[loader]
        is_new = worker not in seen
        seen.add(worker)
        return first + worker, is_new


def _interval(log: Log) -> float:
    work = log.totals.fetch + log.totals.collate
    least = SOONEST if work >= SLOW_SAMPLE * log.totals.samples else USUAL
    return min(max(work / LOOKS, least), RAREST)
