"""Measure one setting for a moment. These are probes: they run in a disposable process."""

import gc
import itertools
import multiprocessing
import pickle
import statistics
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter, process_time
from typing import Any

import psutil

from loaderlab.inspecting.values import length
from loaderlab.observing.meter import seconds_queued
from loaderlab.observing.wrappers import loaders_in
from loaderlab.sandbox.journal import Journal
from loaderlab.tracing import payload
from loaderlab.tuning.copies import Recipe
from loaderlab.tuning.steps import StepTime

MAX_BATCHES = 200_000  # in one trial, since each costs a clock reading
MAX_EPOCHS = 20
KEPT_BATCHES, KEPT_BYTES = 8, 2**26  # for timing the step: varied, and yet quick to send


@dataclass
class Trial:
    """Times are in seconds."""

    per_batch: float = 0  # once the workers are up, with the step
    start: float = 0  # what starting and stopping the workers adds to an epoch
    step: float = 0
    epoch_batches: int | None = None  # if an epoch was read to its end
    promised: int | None = None  # len(loader)
    batch_bytes: int = 0
    worker_bytes: int = 0  # memory that the workers do not share with anyone
    busy: float = 1  # the share of the loading that was computing
    batches: list[bytes] = field(default_factory=list)  # the first few, pickled, if asked for


@dataclass(frozen=True)
class Plan:
    """The workers should persist, so that a second epoch shows what their start costs."""

    recipe: Recipe
    step: StepTime
    seconds: float  # enough to measure for
    until: float  # by time.monotonic
    keeps_batches: bool = False


def measure(plan: Plan, subject: Any, journal: Journal) -> None:
    loader = plan.recipe.apply(subject, journal, timeout=max(plan.until - time.monotonic(), 0.01))
    trial, inner = Trial(promised=length(loader)), loaders_in(loader)[0]
    workers = plan.recipe.settings.workers

    def step(batch: Any) -> None:
        if plan.keeps_batches:
            _keep(batch, trial.batches)
        plan.step.play()

    others = set(multiprocessing.active_children())
    began, computed, queued = perf_counter(), process_time(), seconds_queued()
    try:
        _run(loader, trial, step, plan)
        running = perf_counter() - began - (seconds_queued() - queued)
        trial.busy = min(1, (process_time() - computed) / max(running, 1e-9))
        for worker in set(multiprocessing.active_children()) - others:
            with suppress(psutil.Error):
                process = psutil.Process(worker.pid)
                try:
                    trial.worker_bytes += process.memory_full_info().uss
                except psutil.AccessDenied:  # on macOS. This counts shared libraries too
                    trial.worker_bytes += process.memory_info().rss
    except Exception as error:
        traceback.clear_frames(error.__traceback__)  # so that its workers stop now
        raise
    finally:
        began = perf_counter()
        # Workers finish the batch in hand before they stop. At an epoch's end they have none.
        vars(inner)["_iterator"] = None
        stopping = perf_counter() - began
        if set(multiprocessing.active_children()) - others:
            gc.collect()  # a wrapper in a cycle holds them
    if workers:
        trial.start += stopping if trial.epoch_batches else 0
    else:
        trial.per_batch, trial.start = max(trial.per_batch - trial.step, 1e-9), 0
    journal.write(trial)


def _keep(batch: Any, kept: list[bytes]) -> None:
    if len(kept) < KEPT_BATCHES and sum(map(len, kept)) < KEPT_BYTES:
        with suppress(pickle.PicklingError, TypeError, AttributeError, RuntimeError):
            kept.append(pickle.dumps(batch))


def _run(loader: Any, trial: Trial, step: Callable[[Any], None], plan: Plan) -> None:
    turn = max(plan.recipe.settings.workers, 1)  # batches come in turns: one from each worker
    stepping, arrivals = 0.0, list[float]()
    ends = [perf_counter()]  # of whole epochs
    for epoch in itertools.count():
        for batch in loader:
            if len(arrivals) < 2:
                trial.batch_bytes = max(trial.batch_bytes, payload.measure(batch).nbytes)
            arrivals.append(now := perf_counter())
            step(batch)
            stepping += perf_counter() - now
            enough = len(arrivals) > 3 * turn and now - arrivals[turn - 1] > plan.seconds
            if enough or time.monotonic() > plan.until or len(arrivals) > MAX_BATCHES:
                return _estimate(trial, arrivals, ends, turn, stepping)
        if not epoch:
            trial.epoch_batches = len(arrivals)
        if not arrivals:
            raise ValueError("The loader gave no batch")
        if len(arrivals) == epoch * (trial.epoch_batches or 0):  # a stream that works only once
            break
        ends.append(perf_counter())
        if epoch and (ends[-1] - ends[1] > plan.seconds / 2 or epoch == MAX_EPOCHS):
            break
    return _estimate(trial, arrivals, ends, turn, stepping)


def _estimate(
    trial: Trial, arrivals: list[float], ends: list[float], turn: int, stepping: float
) -> None:
    trial.step = stepping / len(arrivals)
    if len(ends) > 2 and trial.epoch_batches:
        first, *later = (end - start for start, end in itertools.pairwise(ends))
        trial.per_batch = statistics.median(later) / trial.epoch_batches
        trial.start = max(0, first - statistics.median(later))
        return
    arrivals = arrivals[: trial.epoch_batches]
    skipped = turn if len(arrivals) > 3 * turn else 0  # the workers do not start all at once
    if counted := (len(arrivals) - 1 - skipped) // turn * turn:
        trial.per_batch = (arrivals[skipped + counted] - arrivals[skipped]) / counted
        trial.start = max(0, arrivals[skipped] - ends[0] - (skipped + turn) * trial.per_batch)
    else:
        trial.per_batch = (arrivals[-1] - ends[0]) / len(arrivals) + trial.step
