"""Measure one setting for a moment."""

import gc
import itertools
import multiprocessing
import pickle
import random
import statistics
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from time import perf_counter, process_time
from typing import Any

import numpy as np
import psutil
import torch

from loaderlab import objects
from loaderlab.observing.meter import seconds_queued
from loaderlab.observing.wrappers import parts
from loaderlab.tracing import payload
from loaderlab.tuning.copies import Original, Settings

Step = Callable[[Any], object]

MAX_BATCHES = 200_000  # in one trial, since each costs a clock reading
MAX_EPOCHS = 20
GRACE = 5  # seconds for a read in flight to end, as torch gives its workers
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, torch.Generator)


class LoaderFailed(Exception):
    """The loader raised an error or was too slow. The user's step did not."""


@dataclass
class Trial:
    """Times are in seconds."""

    per_batch: float = 0  # once the workers are up, with the step
    start: float = 0  # what starting and stopping the workers adds to an epoch
    step: float = 0
    epoch_batches: int | None = None  # if an epoch was read to its end
    batch_bytes: int = 0
    worker_bytes: int = 0  # memory that the workers do not share with anyone
    firsts: list[int] = field(default_factory=list)  # a hash of the first two batches
    busy: float = 1  # the share of the loading that was computing
    draws: bool = True  # whether loading may use random numbers


def with_workers(
    original: Original, settings: Settings, step: Step, length: float, deadline: float
) -> Trial:
    """The workers persist, so a second epoch shows what their start costs."""
    timeout = max(deadline - perf_counter(), 0.01)
    loader = original.with_settings(settings._replace(persistent=True), timeout)
    others = multiprocessing.active_children()
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This DataLoader will create")
            trial = _measure(loader, settings.workers, step, length, deadline)
        for worker in set(multiprocessing.active_children()) - set(others):
            with suppress(psutil.Error):
                trial.worker_bytes += psutil.Process(worker.pid).memory_full_info().uss
    finally:
        began = perf_counter()
        del loader
        # Workers finish the batch in hand before they stop. At an epoch's end they have none.
        stopping = perf_counter() - began
        if set(multiprocessing.active_children()) - set(others):
            gc.collect()  # a wrapper in a cycle holds them
    trial.start += stopping if trial.epoch_batches else 0
    return trial


def alone(original: Original, length: float, deadline: float) -> Trial:
    """Without workers or a step. It runs in a child, since reading may change the dataset."""
    receiver, sender = original.context.Pipe(duplex=False)
    arguments = original.with_settings(Settings(0)), original.dataset, length, deadline, sender
    child = original.context.Process(target=_run_alone, args=arguments)
    try:
        child.start()
    except Exception as error:
        raise LoaderFailed(f"It cannot be sent to another process: {error!r}") from error
    sender.close()
    try:
        if not receiver.poll(max(deadline - perf_counter(), 0)):
            raise LoaderFailed("The time ran out before it gave its first batches.")
        result: Trial | str = receiver.recv()
    except EOFError:
        raise LoaderFailed("Its process ended without a result.") from None
    finally:
        child.join(GRACE)
        child.kill()
        child.join()
        receiver.close()
    if isinstance(result, str):
        raise LoaderFailed(result)
    return result


def _run_alone(loader: Any, data: Any, length: float, deadline: float, sender: Connection) -> None:
    torch.set_num_threads(1)  # a fork of a process that has used torch's threads can hang
    states: list[bytes] = []

    def note_the_generators(_: Any) -> None:
        if len(states) < 2:  # from the first batch on, since the sampler draws before it
            generators = random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()
            states.append(pickle.dumps(generators))

    began, computed, queued = perf_counter(), process_time(), seconds_queued()
    try:
        trial = _measure(loader, 0, note_the_generators, length, (began + deadline) / 2)
    except LoaderFailed as error:
        sender.send(str(error))
        return
    running = perf_counter() - began - (seconds_queued() - queued)
    trial.busy = min(1, (process_time() - computed) / running)
    trial.per_batch, trial.start = max(trial.per_batch - trial.step, 1e-9), 0
    holds_a_generator = any(objects.is_a(part, _GENERATORS) for part in parts(data))
    trial.draws = holds_a_generator or len(set(states)) != 1 or trial.epoch_batches == 1
    sender.send(trial)


def _measure(loader: Any, workers: int, step: Step, length: float, deadline: float) -> Trial:
    trial, turn = Trial(), max(workers, 1)  # batches come in turns: one from each worker
    began, stepping = perf_counter(), 0.0
    arrivals: list[float] = []
    ends = [began]  # of whole epochs
    for epoch in itertools.count():
        batches = None
        while True:
            try:
                batches = iter(loader) if batches is None else batches
                batch = next(batches)
            except StopIteration:
                break
            except Exception as error:
                text = "".join(traceback.format_exception_only(error)).strip()
                traceback.clear_frames(error.__traceback__)  # so that its workers stop now
                batches = loader = None
                raise LoaderFailed(text) from None
            if len(arrivals) < 2:
                trial.batch_bytes = max(trial.batch_bytes, payload.measure(batch).nbytes)
                trial.firsts.append(_fingerprint(batch))
            arrivals.append(now := perf_counter())
            step(batch)
            stepping += perf_counter() - now
            enough = len(arrivals) > 3 * turn and now - arrivals[turn - 1] > length
            if enough or now > deadline or len(arrivals) > MAX_BATCHES:
                return _estimate(trial, arrivals, ends, turn, stepping)
        if not epoch:
            trial.epoch_batches = len(arrivals)
        if not arrivals:
            raise LoaderFailed("It gave no batch.")
        if len(arrivals) == epoch * (trial.epoch_batches or 0):  # a stream that works only once
            break
        ends.append(perf_counter())
        if epoch and (ends[-1] - ends[1] > length / 2 or epoch == MAX_EPOCHS):
            break
    return _estimate(trial, arrivals, ends, turn, stepping)


def _estimate(
    trial: Trial, arrivals: list[float], ends: list[float], turn: int, stepping: float
) -> Trial:
    trial.step = stepping / len(arrivals)
    if len(ends) > 2 and trial.epoch_batches:
        first, *later = (end - start for start, end in itertools.pairwise(ends))
        trial.per_batch = statistics.median(later) / trial.epoch_batches
        trial.start = max(0, first - statistics.median(later))
        return trial
    arrivals = arrivals[: trial.epoch_batches]
    skipped = turn if len(arrivals) > 3 * turn else 0  # the workers do not start all at once
    if counted := (len(arrivals) - 1 - skipped) // turn * turn:
        trial.per_batch = (arrivals[skipped + counted] - arrivals[skipped]) / counted
        trial.start = max(0, arrivals[skipped] - ends[0] - (skipped + turn) * trial.per_batch)
    else:
        trial.per_batch = (arrivals[-1] - ends[0]) / len(arrivals) + trial.step
    return trial


def _fingerprint(batch: Any) -> int:
    """Of a few hundred values from each part. 0 if the batch shows no values."""
    values = []
    for leaf in payload.leaves(batch):
        if payload.is_array(leaf):
            flat = leaf.reshape(-1)
            leaf = flat[:: len(flat) // 256 + 1].tolist()
        values.append(repr(leaf))
    return hash(tuple(values)) if values else 0
