"""Let a checker run several ranks in this process, in a way that cannot hang.

Each rank runs until it reaches an all-reduce whose sum is not known yet. When all have reached
it, the sum is made, and every rank runs again from its start.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import torch
import torch.distributed as dist

from loaderlab.course.checking import NotYet
from loaderlab.lessons.common.results import shown

MAX_COLLECTIVES = 40  # several for each class, which no answer needs

AllReduce = Callable[..., Any]
OPERATIONS: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "SUM": torch.add,
    "AVG": torch.add,
    "PRODUCT": torch.mul,
    "MIN": torch.minimum,
    "MAX": torch.maximum,
    "BAND": torch.bitwise_and,
    "BOR": torch.bitwise_or,
    "BXOR": torch.bitwise_xor,
}


class _Waiting(BaseException):
    """Not an ``Exception``, so that it passes through the answer's own ``except``."""

    def __init__(self, tensor: torch.Tensor, operation: str) -> None:
        self.tensor, self.operation = tensor.detach().clone(), operation


class _Work:
    """What ``async_op=True`` returns. The result can be relied on only after a wait."""

    def __init__(self, tensor: torch.Tensor, total: torch.Tensor) -> None:
        self.tensor, self.total, self.done = tensor, total, False

    def wait(self, timeout: object = None) -> bool:
        if not self.done:
            self.tensor.detach().copy_(self.total)
        self.done = True
        return True

    def is_completed(self) -> bool:
        return self.wait()

    def result(self) -> list[torch.Tensor]:
        self.wait()
        return [self.tensor]

    def get_future(self) -> torch.futures.Future[list[torch.Tensor]]:
        future: torch.futures.Future[list[torch.Tensor]] = torch.futures.Future()
        future.set_result(self.result())
        return future


def on_ranks(work: Callable[[int, AllReduce], Any], world_size: int, case: str) -> list[Any]:
    """The result of ``work(rank, all_reduce)`` on each rank. ``case`` begins any feedback."""
    sums: list[torch.Tensor] = []
    while len(sums) <= MAX_COLLECTIVES:
        results, sent = {}, {}
        for rank in range(world_size):
            try:
                results[rank] = work(rank, _all_reduce(sums))
            except _Waiting as waiting:
                sent[rank] = waiting
        if not sent:
            return list(results.values())
        if results:
            raise NotYet(
                f"{case} the job would hang. Rank {min(sent)} waits in its call number "
                f"{len(sums) + 1} of `all_reduce`, and rank {min(results)} has returned. Every "
                "rank must call it equally often, however many batches it has."
            )
        tensors = [waiting.tensor for waiting in sent.values()]
        kinds = sorted({f"`{tuple(t.shape)}, {t.dtype}`" for t in tensors})
        if len(kinds) > 1:
            raise NotYet(
                f"{case} the ranks gave `all_reduce` tensors of {' and '.join(kinds)}. The shape "
                "and dtype must be equal, also on a rank that has not seen every class."
            )
        operation, *others = {waiting.operation for waiting in sent.values()}
        if others:
            raise NotYet(f"{case} the ranks gave one `all_reduce` different values of `op`.")
        total = reduce(OPERATIONS[operation], tensors)
        sums.append(total / world_size if operation == "AVG" else total)
    raise NotYet(f"{case} `all_reduce` was called over {MAX_COLLECTIVES} times. What ends that?")


def _all_reduce(sums: list[torch.Tensor]) -> AllReduce:
    known = iter(sums)

    def all_reduce(
        tensor: torch.Tensor, op: Any = None, group: Any = None, async_op: bool = False
    ) -> _Work | None:
        op = dist.ReduceOp.SUM if op is None else op
        operation = next((name for name in OPERATIONS if op == getattr(dist.ReduceOp, name)), None)
        if operation is None:
            raise NotYet(f"`op` must be a `dist.ReduceOp`, and it was {shown(op)}.")
        if not isinstance(tensor, torch.Tensor):
            raise NotYet(f"`all_reduce` takes a tensor, and it was given {shown(tensor)}.")
        if (total := next(known, None)) is None:
            raise _Waiting(tensor, operation)
        work = _Work(tensor, total)
        if async_op:
            return work
        work.wait()
        return None

    return all_reduce
