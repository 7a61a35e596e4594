"""Let a checker run several ranks in this process, in a way that cannot hang.

Each rank runs until it reaches an all-reduce whose sum is not known yet. When all have reached
it, the sum is made, and every rank runs again from its start.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from loaderlab.course.checking import NotYet
from loaderlab.lessons.common.results import shown

MAX_COLLECTIVES = 40  # several for each class, which no answer needs

AllReduce = Callable[[torch.Tensor], None]


class _Waiting(BaseException):
    """Not an ``Exception``, so that it passes through the answer's own ``except``."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor.clone()


def on_ranks(work: Callable[[int, AllReduce], Any], world_size: int, case: str) -> list[Any]:
    """The result of ``work(rank, all_reduce)`` on each rank. ``case`` begins any feedback."""
    sums: list[torch.Tensor] = []
    while len(sums) <= MAX_COLLECTIVES:
        results, sent = {}, {}
        for rank in range(world_size):
            try:
                results[rank] = work(rank, _all_reduce(sums))
            except _Waiting as waiting:
                sent[rank] = waiting.tensor
        if not sent:
            return list(results.values())
        if results:
            raise NotYet(
                f"{case} the job would hang. Rank {min(sent)} waits in its call number "
                f"{len(sums) + 1} of `all_reduce`, and rank {min(results)} has returned. Every "
                "rank must call it equally often, however many batches it has."
            )
        kinds = sorted({f"`{tuple(t.shape)}, {t.dtype}`" for t in sent.values()})
        if len(kinds) > 1:
            raise NotYet(
                f"{case} the ranks gave `all_reduce` tensors of {' and '.join(kinds)}. The shape "
                "and dtype must be equal, also on a rank that has not seen every class."
            )
        tensors = torch.stack(list(sent.values()))
        sums.append(tensors.sum(0, dtype=tensors.dtype))
    raise NotYet(f"{case} `all_reduce` was called over {MAX_COLLECTIVES} times. What ends that?")


def _all_reduce(sums: list[torch.Tensor]) -> AllReduce:
    known = iter(sums)

    def all_reduce(tensor: torch.Tensor, op: object = None) -> None:
        if op is not None and op != dist.ReduceOp.SUM:
            raise NotYet("This `all_reduce` can only add. Sums of counts are all that you need.")
        if not isinstance(tensor, torch.Tensor):
            raise NotYet(f"`all_reduce` takes a tensor, and it was given {shown(tensor)}.")
        if (total := next(known, None)) is None:
            raise _Waiting(tensor)
        tensor.copy_(total)

    return all_reduce
