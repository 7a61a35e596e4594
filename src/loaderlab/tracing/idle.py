"""For how long a GPU stood idle while the loop waited for a batch.

CUDA calls return at once, so the loop can wait in ``next`` while the GPU still works, and that
costs nothing. We put an event into the GPU's queue as ``next`` begins, and another as it ends.
Nothing lies between the two, so their distance is idle time. It is read once both are done, and
nobody waits for that.
"""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

MAX_PENDING = 1024  # waits. A GPU's queue is shorter.


class Wait(NamedTuple):
    seconds: float  # by the loop's clock
    idle: float
    is_first: bool  # for a worker's first batch


def uses_a_gpu() -> bool:
    """An event on a device that the program does not use would start CUDA there."""
    try:
        return torch.cuda.is_initialized() and torch.cuda.memory_reserved() > 0
    except RuntimeError:  # an allocator of the program's own keeps no statistics
        return False


class IdleTimer:
    def __init__(self) -> None:
        self._began: Any = None
        self._pending: deque[tuple[Any, Any, float, bool]] = deque(maxlen=MAX_PENDING)

    def begin(self) -> None:
        self._began = _event()

    def end(self, seconds: float, is_first: bool) -> None:
        began, self._began = self._began, None
        if began and (ended := _event()):
            self._pending.append((began, ended, seconds, is_first))

    def done(self) -> Iterator[Wait]:
        try:
            while self._pending and not _is_capturing() and self._pending[0][1].query():
                began, ended, seconds, is_first = self._pending.popleft()
                yield Wait(seconds, began.elapsed_time(ended) / 1000, is_first)
        except RuntimeError:  # an error on the device, which the program's own next call will meet
            self._pending.clear()


def _is_capturing() -> bool:
    """An event would become a part of the CUDA graph, and a question about one would spoil it."""
    return bool(torch.cuda.is_current_stream_capturing())


def _event() -> Any:
    try:
        if not _is_capturing():
            (event := torch.cuda.Event(enable_timing=True)).record()
            return event
    except RuntimeError:  # the same, or this process is a fork
        pass
    return None
