"""A model of a GPU's queue. It takes the place of ``torch.cuda``, and has a clock of its own."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from loaderlab import draw
from loaderlab.draw import Kind, Lane, Span

LAUNCH_MS = 1  # for which the loop is busy when it queues a step
QUERY_MS = 0.001  # so that a loop which asks until the GPU is done comes to an end

LOADING = Kind("loop waits for data", draw.RED, "hollow", ".")
BLOCKED = Kind("loop waits for the GPU", draw.GREY, "dotted", "w")
LAUNCH = Kind("loop queues the step", draw.SKY, "block", "q")
COMPUTE = Kind("GPU computes", draw.GREEN, "capped", "T")


class ModelGPU(draw.Displayable):
    """One stream, and the loop that feeds it. Nothing really waits, and all times are in ms.

    >>> gpu = ModelGPU()
    >>> for batch in gpu.loader([4, 4, 30]):
    ...     gpu.compute(10)
    >>> gpu.now, gpu.done, gpu.idle_in_next
    (41.0, 50.0, 20.0)
    """

    def __init__(self) -> None:
        self.now = 0.0  # the loop's clock
        self.done = 0.0  # when the GPU will have finished all that is queued
        self.idle_in_next = 0.0  # for how long the GPU had no work while the loop loaded
        self._loop: list[Span] = []
        self._steps: list[Span] = []

    def loader(self, milliseconds: Sequence[float]) -> DataLoader[torch.Tensor]:
        """A loader without workers, whose batch ``n`` takes ``milliseconds[n]`` to load."""
        return DataLoader(_Batches(self, milliseconds), batch_size=None)

    def compute(self, milliseconds: float) -> None:
        """Queue a step. The GPU begins it as soon as the earlier ones are done."""
        start = max(self.now, self.done)
        self.done = start + milliseconds
        self._steps.append(Span(start / 1000, self.done / 1000, COMPUTE, str(len(self._steps))))
        self._spend(LAUNCH_MS, LAUNCH)

    def _load(self, milliseconds: float) -> None:
        self.idle_in_next += max(0, self.now + milliseconds - max(self.now, self.done))
        self._spend(milliseconds, LOADING)

    def _wait_until(self, moment: float) -> None:
        if moment > self.now:
            self._spend(moment - self.now, BLOCKED)

    def _spend(self, milliseconds: float, kind: Kind) -> None:
        self._loop.append(Span(self.now / 1000, (self.now + milliseconds) / 1000, kind))
        self.now += milliseconds

    def picture(self) -> draw.Picture:
        waited = 1000 * sum(span.end - span.start for span in self._loop if span.kind == LOADING)
        whole = max(self.now, self.done)
        idle = max(0, whole - 1000 * sum(span.end - span.start for span in self._steps))
        return draw.picture(
            f"In {whole:.0f} ms, the loop waited {waited:.0f} ms for data, and the GPU was idle "
            f"for {idle:.0f} ms",
            draw.lanes([Lane("Python loop", self._loop), Lane("GPU", self._steps)]),
            note=f"Assumed: the loop needs {LAUNCH_MS} ms to queue a step.",
            model=True,
        )

    # The rest has the names and the arguments of torch.cuda's own.

    def Event(self, enable_timing: bool = False, *_flags: bool, **_named: bool) -> "ModelEvent":
        return ModelEvent(self, enable_timing)

    def synchronize(self, device: Any = None) -> None:
        self._wait_until(self.done)

    def current_stream(self, device: Any = None) -> "ModelStream":
        return ModelStream(self)

    default_stream = current_stream

    def current_device(self) -> int:
        return 0

    def is_available(self) -> bool:
        return True

    is_initialized = is_available


class _Batches(Dataset[torch.Tensor]):
    def __init__(self, gpu: ModelGPU, milliseconds: Sequence[float]) -> None:
        self.gpu, self.milliseconds = gpu, milliseconds

    def __len__(self) -> int:
        return len(self.milliseconds)

    def __getitem__(self, index: int) -> torch.Tensor:
        self.gpu._load(self.milliseconds[index])
        return torch.tensor([index, index])


class ModelEvent:
    """It fails where a CUDA event does, with the same words."""

    def __init__(self, gpu: ModelGPU, enable_timing: bool) -> None:
        self._gpu, self._enable_timing = gpu, enable_timing
        self._reached: float | None = None

    def record(self, stream: Any = None) -> None:
        self._reached = max(self._gpu.now, self._gpu.done)

    def wait(self, stream: Any = None) -> None:
        """With one stream, all later work comes after the event anyway."""

    def synchronize(self) -> None:
        self._gpu._wait_until(self._reached or 0)

    def query(self) -> bool:
        self._gpu.now += QUERY_MS
        return (self._reached or 0) <= self._gpu.now

    def elapsed_time(self, end_event: "ModelEvent") -> float:
        if not (self._enable_timing and end_event._enable_timing):
            raise ValueError("Both events must be created with argument 'enable_timing=True'.")
        if self._reached is None or end_event._reached is None:
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        if not (self.query() and end_event.query()):
            raise RuntimeError("Both events must be completed before calculating elapsed time.")
        return end_event._reached - self._reached


class ModelStream:
    def __init__(self, gpu: ModelGPU) -> None:
        self._gpu = gpu

    def record_event(self, event: ModelEvent | None = None) -> ModelEvent:
        event = event or self._gpu.Event()
        event.record()
        return event

    def wait_event(self, event: ModelEvent) -> None:
        event.wait(self)

    def synchronize(self) -> None:
        self._gpu.synchronize()

    def query(self) -> bool:
        return self.record_event().query()
