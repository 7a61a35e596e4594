"""Decide which setting to try next, within the time and the machine's limits."""

import math
import os
import statistics
import sys
import time
from collections.abc import Callable
from time import perf_counter
from typing import Any

import torch

from loaderlab import resources
from loaderlab.draw import count, size
from loaderlab.tracing import payload
from loaderlab.tuning import trials
from loaderlab.tuning.copies import Original, Settings
from loaderlab.tuning.trials import LoaderFailed, Step, Trial

EQUAL = 1.05  # settings whose times differ by less are equally fast
CLOSE = 1.15  # settings this near to the best are measured again
REPEATS = 5
MAX_WORKERS = 64
HEADROOM = 0.8  # the share of the free memory that a setting may use
NO_WORKERS = Settings(0, prefetch=None)


class Search:
    def __init__(self, original: Original, step: float | Step, seconds: float) -> None:
        self.original = original
        self.trials: dict[Settings, list[Trial]] = {}  # each covers both kinds of persistence
        self.failures: dict[Settings, str] = {}
        self.limits: list[str] = []  # why more was not tried
        self.device = _pinning_device()
        self._step = _as_a_function(step, self.device)
        self._seconds, self._deadline = seconds, perf_counter() + seconds
        self._length = seconds / 25  # of one trial
        self._ranks = int(os.environ.get("LOCAL_WORLD_SIZE") or 1)  # that share this machine
        self._last = 0.0, 1  # how long the last trial took, and its workers

    def run(self) -> None:
        try:
            self._try(NO_WORKERS)
            self._climb()
            self._refine()
        finally:
            _show("")

    def times(self) -> dict[Settings, float]:
        """Seconds for each batch of a whole epoch, with the step and the workers' start."""
        steps = [
            t.step for s, runs in self.trials.items() if s.workers and not s.pinned for t in runs
        ]
        times = {}
        for settings, runs in self.trials.items():
            steady = statistics.median(trial.per_batch for trial in runs)
            if not settings.workers:  # nothing overlaps, so the step is simply added
                times[settings] = steady + min(steps, default=0)
            elif batches := runs[0].epoch_batches or self.original.batches:
                times[settings._replace(persistent=True)] = steady
                times[settings] = steady + statistics.median(t.start for t in runs) / batches
            else:  # with no known end, persistence cannot be judged
                times[settings._replace(persistent=self.original.settings.persistent)] = steady
        return times

    def best(self) -> Settings:
        times = self.times()
        return min(settings for settings in times if times[settings] <= EQUAL * min(times.values()))

    def memory(self, settings: Settings) -> int:
        """The workers' own memory, measured or scaled up, and a full queue of batches."""
        measured = {
            s.workers: runs[-1].worker_bytes for s, runs in self.trials.items() if s.workers
        }
        nearest = min(measured, key=lambda n: abs(n - settings.workers), default=1)
        queue = self._queue_bytes(settings) * (1 + settings.pinned)
        return measured.get(nearest, 0) * settings.workers // nearest + queue

    def _queue_bytes(self, settings: Settings) -> int:
        batch = max((runs[0].batch_bytes for runs in self.trials.values()), default=0)
        return batch * ((settings.prefetch or 0) * settings.workers + 1)

    def _climb(self) -> None:
        """Double the workers while that helps, then look between the best and the one before."""
        most, reason = self._most_workers()
        ladder = sorted({min(2**power, most) for power in range(most.bit_length() + 1)})
        fastest, misses = math.inf, 0
        for workers in ladder:
            settings = self._try(Settings(workers)) or self._try_with_less_memory(workers)
            if settings is None:
                break
            trial = self.trials[settings][-1]
            misses = 0 if trial.per_batch * EQUAL < fastest else misses + 1
            fastest = min(fastest, trial.per_batch)
            if misses == 2 or self._keeps_up(workers, trial):
                break
        else:
            self.limits.append(f"More than {count(most, 'worker')} were not tried: {reason}.")
        for _ in range(4 if self.trials else 0):
            best = self.best()._replace(persistent=False)
            tried = {settings.workers for settings in (*self.trials, *self.failures)}
            below = max((n for n in tried if n < best.workers), default=best.workers)
            above = min((n for n in tried if n > best.workers), default=best.workers)
            between = {(below + best.workers) // 2, (best.workers + above) // 2} - tried
            if not (between and self._try(best._replace(workers=min(between)))):
                break

    def _keeps_up(self, workers: int, trial: Trial) -> bool:
        """Whether the step sets the pace, so that more workers would only stand idle."""
        building = self.trials[NO_WORKERS][0].per_batch if NO_WORKERS in self.trials else math.inf
        spare = workers * trial.step > 1.5 * building and trial.per_batch < 1.5 * trial.step
        return spare or trial.per_batch <= EQUAL * trial.step

    def _refine(self) -> None:
        now = self.original.settings
        if now.workers and now.workers <= self._most_workers()[0]:
            self._try(Settings(now.workers, now.pinned and bool(self.device), now.prefetch))
        times = {settings: time for settings, time in self.times().items() if settings.workers}
        if not times:
            return
        base = min(s for s in times if times[s] <= EQUAL * min(times.values()))
        base = base._replace(persistent=False)
        if self.trials[base][0].per_batch > EQUAL * self.trials[base][0].step:
            for prefetch in (4, 8):
                self._try(base._replace(prefetch=prefetch))
        if self.device:
            self._try(base._replace(pinned=not base.pinned))
        for repeat in range(2, REPEATS + 1):
            times = self.times()
            close = [
                settings for settings in times if times[settings] <= CLOSE * min(times.values())
            ]
            rivals = {settings._replace(persistent=False) for settings in close}
            for settings in sorted(rivals) if len(close) > 1 else ():
                self._try(settings, times=repeat)

    def _most_workers(self) -> tuple[int, str]:
        cores = resources.cores() / self._ranks
        busy = self.trials[NO_WORKERS][0].busy if NO_WORKERS in self.trials else 0
        # Workers that wait take turns on a core, though never perfectly.
        room = round(cores) if busy > 0.8 else math.ceil(1.5 * cores / max(busy, 0.01))
        known = [runs[0].epoch_batches for runs in self.trials.values()] + [self.original.batches]
        limits = [
            (max(room, 1), f"they would compete for the {cores:.3g} cores that this process has"),
            (max(MAX_WORKERS, round(cores)), "that is the limit of `tune`"),
            *((n, f"an epoch has only {count(n, 'batch', 'batches')}") for n in known if n),
        ]
        return min(limits)

    def _try_with_less_memory(self, workers: int) -> Settings | None:
        return self._try(Settings(workers, prefetch=1)) if self._lack(Settings(workers)) else None

    def _lack(self, settings: Settings) -> str | None:
        """What the machine has too little of, for these settings."""
        for name, needed, free in (
            ("memory", self.memory(settings), resources.free_memory()),
            ("shared memory", self._queue_bytes(settings), resources.free_shared_memory()),
        ):
            if settings.workers and free is not None and needed > HEADROOM * free / self._ranks:
                return f"it needs about {size(needed)} of {name}, and {size(free)} is free"
        return None

    def _try(self, settings: Settings, times: int = 1) -> Settings | None:
        """Measure ``settings``, unless that has been done ``times`` times. None if it cannot be."""
        if settings in self.failures or len(self.trials.get(settings, ())) >= times:
            return None if settings in self.failures else settings
        name = describe(settings)
        began, (took, workers) = perf_counter(), self._last
        expected = self._length + max(0, took - self._length) * max(1, settings.workers / workers)
        late = began + (expected if settings.workers > 1 else 0) > self._deadline
        if reason := "the time ran out" if late else self._lack(settings):
            if times == 1 and not any(reason in limit for limit in self.limits):
                self.limits.append(f"`{name}` was not tried: {reason}.")
            return None
        used = self._seconds - (self._deadline - began)
        _show(f"Tuning: {used:.0f} s of at most {self._seconds:g}. Trying {name}")
        try:
            if settings.workers:
                trial = trials.with_workers(
                    self.original, settings, self._step, self._length, self._deadline
                )
            else:
                trial = trials.alone(self.original, self._length, self._deadline)
            self._check_the_stream(settings, trial)
        except LoaderFailed as error:
            if settings not in self.trials:
                timed_out = perf_counter() > self._deadline
                self.failures[settings] = (
                    "The time ran out. Give it more seconds." if timed_out else str(error)
                )
            return None
        self._last = perf_counter() - began, max(settings.workers, 1)
        self.trials.setdefault(settings, []).append(trial)
        return settings

    def _check_the_stream(self, settings: Settings, trial: Trial) -> None:
        """A stream that is not split between workers looks faster with them, and is wrong."""
        single = next((runs[0] for s, runs in self.trials.items() if s.workers <= 1), None)
        if not self.original.is_stream or settings.workers < 2 or single is None:
            return
        usual, now = single.epoch_batches, trial.epoch_batches
        if len(set(single.firsts)) == len(trial.firsts) == 2 and len(set(trial.firsts)) == 1:
            raise LoaderFailed(
                "Two workers gave the same batch: the stream is not split among them."
            )
        if usual and now and now >= max(1.5 * usual, usual + settings.workers):
            raise LoaderFailed(
                f"An epoch grew from {usual:,} batches to {now:,}: workers repeat the stream."
            )


def describe(settings: Settings) -> str:
    """The arguments that are not the defaults.

    >>> describe(Settings(4, persistent=True))
    'num_workers=4, persistent_workers=True'
    """
    arguments = settings.arguments()
    defaults = {"prefetch_factor": (None, 2), "persistent_workers": [False], "pin_memory": [False]}
    return ", ".join(f"{k}={v}" for k, v in arguments.items() if v not in defaults.get(k, ()))


def _pinning_device() -> str | None:
    accelerator = torch.accelerator.is_available() and torch.accelerator.current_accelerator()
    return accelerator.type if accelerator and accelerator.type != "mps" else None


def _as_a_function(step: float | Step, device: str | None) -> Callable[[Any], None]:
    def run(batch: Any) -> None:
        if callable(step):
            step(batch)
        else:
            for leaf in payload.leaves(batch) if device else ():
                if isinstance(leaf, torch.Tensor):
                    leaf.to(device, non_blocking=True)  # this copy is what pinning speeds up
            if step:
                time.sleep(step)
        if device:
            torch.accelerator.synchronize()

    return run


def _show(text: str) -> None:
    """One line that rewrites itself, in a terminal and in a notebook."""
    in_a_notebook = type(sys.stdout).__module__.startswith("ipykernel")  # where stderr is red
    stream = sys.stdout if in_a_notebook else sys.stderr
    print(f"\r{text:<99}", end="" if text else "\r", file=stream, flush=True)
