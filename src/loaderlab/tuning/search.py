"""Decide which setting to try next, within the time and the machine's limits."""

import math
import os
import statistics
import sys
from time import monotonic

from loaderlab import resources
from loaderlab.draw import count, size
from loaderlab.tuning import steps
from loaderlab.tuning.bench import Bench, LoaderFailed
from loaderlab.tuning.copies import NO_WORKERS, Settings
from loaderlab.tuning.steps import Step, StepTime
from loaderlab.tuning.trials import Trial

EQUAL = 1.05  # settings whose times differ by less are equally fast
CLOSE = 1.15  # settings this near to the best are measured again
REPEATS = 5
MAX_WORKERS = 64
HEADROOM = 0.8  # the share of the free memory that a setting may use
FOR_COMPARING = 0.3  # the share of the time that is kept for comparing the data
FOR_THE_STEP = 0.25  # the share for which a slow step is timed
TRIALS = 25  # about as many as a search needs, so each gets this part of the time


class Search:
    def __init__(self, bench: Bench, seconds: float, deadline: float) -> None:
        self.bench, self.original = bench, bench.original
        self.trials: dict[Settings, list[Trial]] = {}
        self.failures: dict[Settings, str] = {}
        self.limits: list[str] = []  # why more was not tried
        self.steps = {False: StepTime(0)}  # by whether the batch is pinned
        # For each number of workers that was compared with the user's: why it is not advised.
        self.objections = {self.original.settings.workers: ""}
        self._seconds, self._deadline = seconds, deadline
        self._length = seconds / TRIALS
        self._ranks = int(os.environ.get("LOCAL_WORLD_SIZE") or 1)  # that share this machine
        self._last = 0.0, 1  # how long the last trial took, and its workers

    def run(self, step: float | Step) -> None:
        try:
            self._begin(step)
            self._try_the_users()
            self._climb()
            self._refine()
            self._compare()
        finally:
            _show("")

    @property
    def pins(self) -> bool:
        return True in self.steps

    @property
    def now(self) -> Settings:
        """The user's settings, in the form in which they are tried."""
        now = self.original.settings
        return now._replace(pinned=now.pinned and self.pins) if now.workers else NO_WORKERS

    def times(self, persistent: bool | None = None) -> dict[Settings, float]:
        """Seconds for each batch of a whole epoch, with the step and the workers' start."""
        persistent = self.original.persistent if persistent is None else persistent
        played = [
            t.step for s, runs in self.trials.items() if s.workers and not s.pinned for t in runs
        ]
        times = {}
        for settings, runs in self.trials.items():
            times[settings] = statistics.median(trial.per_batch for trial in runs)
            if not settings.workers:  # nothing overlaps, so the step is simply added
                times[settings] += min(played, default=self.steps[False].seconds)
            elif not persistent and (batches := runs[0].epoch_batches or runs[0].promised):
                times[settings] += statistics.median(trial.start for trial in runs) / batches
        return times

    def best(self) -> Settings:
        """The cheapest of the fastest settings, among those that nothing speaks against."""
        times = {s: time for s, time in self.times().items() if not self.objections.get(s.workers)}
        return _cheapest_of_the_fastest(times) if times else self.now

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

    def _begin(self, step: float | Step) -> None:
        """Measure the loader alone, and then the step on its batches."""
        self.bench.keeps_batches = callable(step) or steps.can_pin()
        if not self._try(NO_WORKERS) and self.original.is_wrapped and self.original.whole:
            self.original.whole = False  # it may need an accelerator, or threads, that a copy lacks
            self.failures.clear()
            self._try(NO_WORKERS)
        if not self.trials and self.bench.keeps_batches:  # it may count on being in a worker
            self._try(Settings(1))
        self.bench.keeps_batches = False
        batches = [batch for runs in self.trials.values() for batch in runs[0].batches]
        if callable(step) and not batches:
            if self.trials:
                raise RuntimeError("Its batches cannot be pickled. Pass the step's seconds.")
            raise self.failure()
        self.trials.pop(Settings(1), None)  # it had no step
        _show("Tuning: timing the step")
        self.steps = steps.time_step(step, batches, self._seconds * FOR_THE_STEP)
        self._deadline += self.steps[False].warm_up

    def failure(self) -> RuntimeError:
        reasons = [f"With {describe(s)}: {why}" for s, why in self.failures.items()]
        return RuntimeError(
            "\n".join(["tune could not run this loader.", *(reasons or self.limits)])
        )

    def _try_the_users(self) -> None:
        if self.now.workers <= self._max_workers()[0]:
            self._try(self.now)

    def _compare(self) -> None:
        """Go down from the best, until a number of workers serves the same data as the user's."""
        while (workers := self.best().workers) not in self.objections:
            self._compare_with(workers)
            if self.objections[workers] and Settings(1) in self.trials and 1 not in self.objections:
                self._compare_with(1)  # the likeliest to pass, so it must not come last

    def _compare_with(self, workers: int) -> None:
        _show(f"Tuning: comparing the data of {count(workers, 'worker')} with yours")
        slowest = max(runs[0].per_batch for runs in self.trials.values())
        self.objections[workers] = self.bench.objection(workers, slowest, self._deadline)

    def _climb(self) -> None:
        """Double the workers while that helps, then look between the best and the one before."""
        limit, reason = self._max_workers()
        ladder = sorted({min(2**power, limit) for power in range(limit.bit_length() + 1)})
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
            self.limits.append(f"More than {count(limit, 'worker')} were not tried: {reason}.")
        for _ in range(4 if self.trials else 0):
            best = self.best()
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
        times = {settings: time for settings, time in self.times().items() if settings.workers}
        if not times:
            return
        base = _cheapest_of_the_fastest(times)
        if self.trials[base][0].per_batch > EQUAL * self.trials[base][0].step:
            for prefetch in (4, 8):
                self._try(base._replace(prefetch=prefetch))
        if self.pins:
            self._try(base._replace(pinned=not base.pinned))
        for repeat in range(2, REPEATS + 1):
            times = self.times()
            close = [
                settings for settings in times if times[settings] <= CLOSE * min(times.values())
            ]
            for settings in sorted(close) if len(close) > 1 else ():
                self._try(settings, times=repeat)

    def _max_workers(self) -> tuple[int, str]:
        cores = resources.cores() / self._ranks
        busy = self.trials[NO_WORKERS][0].busy if NO_WORKERS in self.trials else 0
        # Workers that wait take turns on a core, though never perfectly.
        room = round(cores) if busy > 0.8 else math.ceil(1.5 * cores / max(busy, 0.01))
        known = [runs[0].epoch_batches or runs[0].promised for runs in self.trials.values()]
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
        began, (took, workers) = monotonic(), self._last
        until = self._deadline - self._seconds * FOR_COMPARING * bool(self.trials)
        expected = self._length + max(0, took - self._length) * max(1, settings.workers / workers)
        late = began + (expected if settings.workers > 1 else 0) > until
        if reason := "the time ran out" if late else self._lack(settings):
            if times == 1 and not any(reason in limit for limit in self.limits):
                self.limits.append(f"`{name}` was not tried: {reason}.")
            return None
        used = self._seconds - (self._deadline - began)
        _show(f"Tuning: {used:.0f} s of at most {self._seconds:g}. Trying {name}")
        if not settings.workers and self.now.workers:  # it may hang, where the user's do not
            until = (began + until) / 2
        try:
            trial = self.bench.measure(settings, self.steps[settings.pinned], self._length, until)
        except LoaderFailed as error:
            if settings not in self.trials:
                self.failures[settings] = str(error)
            return None
        self._last = monotonic() - began, max(settings.workers, 1)
        self.trials.setdefault(settings, []).append(trial)
        return settings


def _cheapest_of_the_fastest(times: dict[Settings, float]) -> Settings:
    return min(settings for settings in times if times[settings] <= EQUAL * min(times.values()))


def describe(settings: Settings) -> str:
    """The arguments that are not the defaults.

    >>> describe(Settings(4, pinned=True))
    'num_workers=4, pin_memory=True'
    """
    arguments = settings.arguments()
    defaults = {"prefetch_factor": (None, 2), "persistent_workers": [False], "pin_memory": [False]}
    return ", ".join(f"{k}={v}" for k, v in arguments.items() if v not in defaults.get(k, ()))


def _show(text: str) -> None:
    """One line that rewrites itself, in a terminal and in a notebook. A log would keep each."""
    in_a_notebook = type(sys.stdout).__module__.startswith("ipykernel")  # where stderr is red
    stream = sys.stdout if in_a_notebook else sys.stderr
    if in_a_notebook or (stream and stream.isatty()):
        print(f"\r{text:<99}", end="" if text else "\r", file=stream, flush=True)
