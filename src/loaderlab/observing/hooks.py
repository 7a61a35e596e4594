"""Hooks on torch's private names. ``tests/observing`` holds torch to them.

A worker learns that it is observed from its order: the message with the indices of its next
batch. The record of the fetch comes back with the batch. Both ride in a ``_Parcel``, which
unpacks itself when it is unpickled. So neither torch nor the user ever receives one, and it works
under every start method, also for workers that were running already.
"""

import functools
import itertools
import multiprocessing.queues
import os
import sys
import threading
from collections.abc import Callable, Collection
from time import perf_counter
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from torch.utils.data import dataloader
from torch.utils.data._utils import fetch as fetchers

from loaderlab.observing import patching
from loaderlab.observing.meter import Meter
from loaderlab.observing.plain import plain_keys
from loaderlab.observing.profiler import Profiler
from loaderlab.observing.records import Fetch, Probe, Source, Taken
from loaderlab.observing.stopwatch import Stopwatch

_SETTINGS = ("_num_workers", "_persistent_workers", "_auto_collation")
_TASKS = ("_index_queues", "_task_info")


class Observer:
    """Reports each batch that a DataLoader gives out during ``call``, until ``close``.

    A wrapper may run its loader in another thread. Such a loader is known by its dataset.
    """

    def __init__(self, report: Callable[[Taken, Any], None], datasets: Collection[Any]) -> None:
        self.report = report
        self.interval = 0.002  # seconds between two looks at where a fetch is
        self.probe: Probe | None = None
        self.missing: set[str] = set()  # private names that we need, and this torch lacks
        self._datasets = datasets
        self._thread = threading.get_ident()
        with _lock:
            _observers.append(self)
            self.missing.update(_install())
        _local.meter = Meter()  # this loader's fetches may be nothing like the last one's

    def call(self, function: Callable[[Any], Any], argument: Any) -> Any:
        outer = _local.observers
        _local.observers, self._thread = (*outer, self), threading.get_ident()
        try:
            return function(argument)
        finally:
            _local.observers = outer

    def close(self) -> None:
        with _lock:
            if self in _observers:
                _observers.remove(self)
                if not _observers:
                    _uninstall()

    def runs_elsewhere(self, dataset: Any) -> bool:
        return threading.get_ident() != self._thread and any(d is dataset for d in self._datasets)


class _Local(threading.local):
    observers: tuple[Observer, ...] = ()  # whose ``call`` this thread is in
    order: tuple[Any, ...] | None = None  # for the next fetch: the tap, task, interval and probe

    def __init__(self) -> None:
        self.meter = Meter()


class _Parcel:
    def __init__(self, unpack: Callable[..., Any], *contents: Any) -> None:
        self.recipe = unpack, contents

    def __reduce__(self) -> tuple[Any, ...]:
        return self.recipe


class _Tap:
    """Collects the records of one epoch of one iterator."""

    def __init__(self, iterator: Any) -> None:
        self.source = Source(
            iterator._num_workers,
            iterator._persistent_workers,
            getattr(iterator, "_in_order", True),
            iterator._auto_collation,
        )
        self.number = next(_numbers)
        self.interval = 0.0  # 0: nobody observes
        self.probe: Probe | None = None
        self.workers: dict[Any, int] = {}  # by task, as is the next
        self.arrived: dict[Any, tuple[Fetch, float]] = {}
        self.tasks: Any = None  # torch makes a new table of tasks for each epoch
        _taps[iterator] = _taps_by_number[self.number] = self

    def __del__(self) -> None:
        self.source.ended = True

    def collect(self, now: float) -> tuple[int | None, Fetch | None, float]:
        """Of the batch that torch has just given out: its worker, its record and its arrival."""
        worker, (fetch, arrived) = None, self.arrived.pop(None, (None, now))
        if self.workers:
            for task in [task for task in self.workers if task not in self.tasks]:
                builder = self.workers.pop(task)
                if task in self.arrived:
                    worker, (fetch, arrived) = builder, self.arrived.pop(task)
        return worker, fetch, arrived


class _OrderQueue:
    """Stands in for the queue to one worker, and packs each order into a parcel."""

    def __init__(self, queue: Any, tap: _Tap, worker: int) -> None:
        self.queue, self.tap, self.worker = queue, tap, worker

    def put(self, message: Any, *options: Any, **more: Any) -> None:
        tap = self.tap
        if tap.interval and type(message) is tuple and message and type(message[0]) is int:
            tap.workers[message[0]] = self.worker
            order = message[0], tap.interval, tap.probe
            if isinstance(self.queue, multiprocessing.queues.Queue):
                message = _Parcel(_open_order, message, (tap.number, *order))
            elif type(keys := message[-1]) is list:  # a thread gets this very list
                _orders_for_threads[id(keys)] = (tap, *order), keys
        self.queue.put(message, *options, **more)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.queue, name)


def _open_order(message: Any, order: tuple[Any, ...]) -> Any:
    """Runs in a worker."""
    if not _installed:
        _install()
    _local.order = order
    return message


def _open_result(batch: Any, number: int, task: Any, fetch: Fetch) -> Any:
    """Runs in the loop's process."""
    if tap := _taps_by_number.get(number):
        tap.arrived[task] = fetch, perf_counter()
    return batch


def _tap_queues(iterator: Any, tap: _Tap | None) -> None:
    queues = getattr(iterator, "_index_queues", [])
    for worker, queue in enumerate(queues):
        queue = queue.queue if isinstance(queue, _OrderQueue) else queue
        queues[worker] = _OrderQueue(queue, tap, worker) if tap else queue


def _observers_of(iterator: Any) -> tuple[Observer, ...]:
    dataset = getattr(iterator, "_dataset", None)
    return _local.observers or tuple(o for o in _observers if o.runs_elsewhere(dataset))


def _is_known(iterator: Any, names: Collection[str], observers: tuple[Observer, ...]) -> bool:
    missing = [name for name in names if not hasattr(iterator, name)]
    for observer in observers:
        observer.missing.update(missing)
    return not missing


def _reset(iterator: Any, *arguments: Any, original: Any, **more: Any) -> Any:
    """torch calls this at the start of an epoch, just before it sends the first orders."""
    _taps.pop(iterator, None)
    tap = None
    if (observers := _observers_of(iterator)) and _is_known(iterator, _SETTINGS, observers):
        tap = _Tap(iterator)
        tap.interval, tap.probe = observers[-1].interval, observers[-1].probe
    _tap_queues(iterator, tap)
    return original(iterator, *arguments, **more)


def _next(iterator: Any, *, original: Any) -> Any:
    outer, tap = _local.observers, _taps.get(iterator)
    observers = outer or _observers_of(iterator)
    if tap is None or tap.source.workers or not observers:
        tap = _prepare(iterator, tap, observers)
        if tap is None:
            return original(iterator)
    source = tap.source
    tap.interval = interval = observers[-1].interval
    tap.probe = probe = observers[-1].probe
    # A loader that the dataset or the sampler runs for itself is not the loop's.
    _local.observers, _local.order = (), None if source.workers else (tap, None, interval, probe)
    asked = perf_counter()
    try:
        batch = original(iterator)
    except StopIteration:
        source.ended = True
        raise
    finally:
        received = perf_counter()
        _local.observers, _local.order = outer, None
        worker, fetch, arrived = tap.collect(received)
    taken = tuple.__new__(Taken, (source, worker, fetch, asked, arrived, received))
    for observer in observers:
        observer.report(taken, batch)
    return batch


def _prepare(iterator: Any, tap: _Tap | None, observers: tuple[Observer, ...]) -> _Tap | None:
    """The tap to use now. An iterator that was made before anyone observed gets a new one."""
    tasks = getattr(iterator, "_task_info", None)
    if observers and (tap is None or (tap.tasks is not None and tap.tasks is not tasks)):
        tap = _Tap(iterator) if _is_known(iterator, _SETTINGS, observers) else None
    if tap is None:
        return None
    if not observers or (tap.source.workers and not _is_known(iterator, _TASKS, observers)):
        tap.interval = 0
        return None
    if not tap.interval:
        _tap_queues(iterator, tap)
    tap.tasks = tasks
    return tap


def _fetch(fetcher: Any, possibly_batched_index: Any, *, original: Any) -> Any:
    keys = possibly_batched_index
    order, _local.order = _local.order, None
    if order is None and _orders_for_threads:
        order, _ = _orders_for_threads.pop(id(keys), (None, None))
    parts = vars(fetcher)
    field = "dataset_iter" if "dataset_iter" in parts else "dataset"
    if order is None or field not in parts or "collate_fn" not in parts:
        return original(fetcher, keys)
    tap, task, interval, probe = order
    travels = type(tap) is int  # the tap is in another process, and this is its number
    if travels and sys._getframe(1).f_code.co_name != "_worker_loop":
        return original(fetcher, keys)  # this caller might use the batch, and not just send it
    source, collate_fn, meter = parts[field], parts["collate_fn"], _local.meter
    batched = parts.get("auto_collation", True)
    given = plain_keys(keys, batched) if field == "dataset" else None
    entered = perf_counter() if probe else 0
    visit = probe and probe.visit(parts.get("dataset"), collate_fn, given, batched)
    batch, failed = None, True
    try:
        meter.begin(_profiler, interval, travels)
        parts[field] = watch = Stopwatch(source, collate_fn, given, visit)
        parts["collate_fn"] = watch.collate
        batch, failed = original(fetcher, keys), False
    finally:
        ended = perf_counter()
        parts[field], parts["collate_fn"] = source, collate_fn
        use = meter.end(_profiler, ended)
        seen = visit and visit.end(batch, failed)
    fetch = watch.record(entered, ended, use, seen)
    if travels:
        return _Parcel(_open_result, batch, tap, task, fetch)
    tap.arrived[task] = fetch, ended
    return batch


_HOOKS: list[tuple[Any, str, str, Callable[..., Any]]] = [
    (dataloader, "_BaseDataLoaderIter", "_reset", _reset),
    (dataloader, "_BaseDataLoaderIter", "__next__", _next),
    (fetchers, "_MapDatasetFetcher", "fetch", _fetch),
    (fetchers, "_IterableDatasetFetcher", "fetch", _fetch),
]


def _wrap(hook: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    """A copy of ``hook`` that knows its ``original``. A closure round it would cost a call more."""
    copy = FunctionType(hook.__code__, globals())
    copy.__kwdefaults__ = {"original": original}
    return functools.update_wrapper(copy, original)


def _install() -> list[str]:
    """Put in all the hooks or none. Return the names that are missing."""
    missing = [f"{k}.{n}" for m, k, n, _ in _HOOKS if not hasattr(getattr(m, k, None), n)]
    for module, kind, name, hook in [] if missing else _HOOKS:
        patching.install(_installed, getattr(module, kind), name, functools.partial(_wrap, hook))
    if not missing and hasattr(dataloader, "warnings"):
        patching.install(_installed, dataloader, "warnings", lambda _: patching.Warnings())
    return missing


def _uninstall() -> None:
    patching.uninstall(_installed)
    for iterator, tap in list(_taps.items()):
        tap.interval = 0
        _tap_queues(iterator, None)
    _orders_for_threads.clear()
    _profiler.stop()


def _forget_the_parent() -> None:
    """A forked worker has the hooks, but none of its parent's observers and threads."""
    global _lock, _profiler
    _profiler.end_all()
    _lock, _profiler = threading.RLock(), Profiler(_fetch.__code__)
    _local.observers, _local.order, _local.meter = (), None, Meter()
    _observers.clear()


_lock = threading.RLock()
_local = _Local()
_observers: list[Observer] = []
_installed: patching.Installed = {}
_orders_for_threads: dict[int, tuple[Any, Any]] = {}  # by the id of their list of keys
_numbers = itertools.count()
_taps: WeakKeyDictionary[Any, _Tap] = WeakKeyDictionary()
_taps_by_number: WeakValueDictionary[int, _Tap] = WeakValueDictionary()
_profiler = Profiler(_fetch.__code__)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parent)
