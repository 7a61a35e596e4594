"""Time the training step, once, in the user's process. The trials then play it by its time.

So the step may use an accelerator, which a forked process cannot.
"""

import itertools
import pickle
import statistics
import time
from collections.abc import Callable
from time import perf_counter, thread_time
from typing import Any, NamedTuple

import torch

from loaderlab.inspecting import generators
from loaderlab.observing import rehearsal
from loaderlab.resources import CPU_TICK
from loaderlab.tracing import payload

Step = Callable[[Any], object]

ENOUGH_CALLS = 20  # after the warm-up: their median is steady, and a long warm-up has shown its end
MIN_CALLS = 6  # however slow they are, since compiling can take the first few
WARM = 2  # the warm-up ends with the first call that takes at most this many times the quickest


class StepTime(NamedTuple):
    seconds: float
    computing: float = 0  # the part of it for which a core is busy
    warm_up: float = 0

    def play(self) -> None:
        clock = perf_counter if CPU_TICK else thread_time
        began = clock()
        while clock() - began < self.computing:
            pass
        if self.seconds > self.computing:
            time.sleep(self.seconds - self.computing)


def accelerator_in_use() -> str | None:
    """Asking starts none. MPS does not tell whether it has started, and counts if it is there."""
    try:
        device = torch.accelerator.current_accelerator()
    except RuntimeError:  # torch 2.6 says so, where later ones give None
        return None
    if device is None:
        return None
    module = torch.get_device_module(device)
    started = getattr(module, "is_initialized", torch.accelerator.is_available)
    return device.type if started() else None


def can_pin() -> bool:
    return accelerator_in_use() not in (None, "mps")


def time_step(step: float | Step, batches: list[bytes], seconds: float) -> dict[bool, StepTime]:
    """The step's time without pinning (False) and, where that can be tried, with it (True)."""
    if not callable(step) and not (batches and can_pin()):
        return {False: StepTime(step)}
    run, rest = (step, 0.0) if callable(step) else (_to_the_accelerator, step)
    devices = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with generators.kept(), torch.random.fork_rng(devices):
        times = {False: _time(run, batches, pickle.loads, seconds)}
        if can_pin():
            times[True] = _time(run, batches, _pinned, seconds / 2)
            pinning = _time(rehearsal.pin, batches, pickle.loads, seconds / 2).seconds
            # torch pins in a thread, beside the step. The slower of the two sets the pace.
            times[True] = times[True]._replace(seconds=max(times[True].seconds, pinning - rest))
    return {pinned: one._replace(seconds=one.seconds + rest) for pinned, one in times.items()}


def _time(
    step: Step, batches: list[bytes], load: Callable[[bytes], Any], seconds: float
) -> StepTime:
    """Each call gets a fresh batch, since a step may change it."""
    calls: list[StepTime] = []
    for batch in map(load, itertools.cycle(batches)):
        began, computed = perf_counter(), thread_time()
        step(batch)
        computing = thread_time() - computed
        if accelerator_in_use():  # its calls return before the work is done
            torch.accelerator.synchronize()
        took = perf_counter() - began
        calls.append(StepTime(took, computing))
        bar = WARM * min(calls).seconds
        steady = calls[next(i for i, call in enumerate(calls) if call.seconds <= bar) :]
        late = sum(call.seconds for call in steady) > seconds and len(calls) >= MIN_CALLS
        if late or len(steady) >= ENOUGH_CALLS:
            break
    warm_up = sum(call.seconds for call in calls[: len(calls) - len(steady)])
    took, computing, _ = statistics.median_low(steady)
    if CPU_TICK:  # one call gets a whole tick or nothing
        computing = statistics.fmean(call.computing for call in steady)
    return StepTime(took, min(computing, took), warm_up)


def _pinned(batch: bytes) -> Any:
    return rehearsal.pin(pickle.loads(batch))


def _to_the_accelerator(batch: Any) -> None:
    """This copy is what pinning speeds up."""
    for leaf in payload.leaves(batch):
        if isinstance(leaf, torch.Tensor):
            leaf.to(accelerator_in_use(), non_blocking=True)
