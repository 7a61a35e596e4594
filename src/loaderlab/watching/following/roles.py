"""Tell training from validation, by whose batches lead to the steps of an optimizer."""

import gc
import itertools
from collections import Counter
from typing import Any, NamedTuple, Protocol
from weakref import WeakKeyDictionary

import torch
from torch.nn.parallel import DistributedDataParallel

from loaderlab.findings.values import SteppedOn
from loaderlab.objects import is_a
from loaderlab.observing.plain import WithoutModes, bare
from loaderlab.tracing.idle import uses_a_gpu
from loaderlab.watching.following.ledger import EpochRecord, Ledger

MAX_OPTIMIZERS = 64  # that are remembered for an epoch
# Steps after a first NaN. A wrapper may have read ahead.
LOOKS_AT_WEIGHTS = {*range(1, 9), 16, 32, 64}


class Epoch(Protocol):
    ledger: Ledger
    record: EpochRecord
    closed: bool


class _Asked(NamedTuple):
    epoch: Epoch
    with_gradients: bool


class Compiled:
    """A call of ours would break a compiled step's graph. An assignment does not."""

    optimizer: Any = None  # that has stepped since the last batch


compiled = Compiled()


class Roles:
    def __init__(self) -> None:
        self._numbers: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        self._new_numbers = itertools.count()
        self._fresh: dict[Ledger, _Asked] = {}  # since the last step, the latest last
        self._fed: list[Epoch] = []  # the last step
        self._recent: set[int] = set()  # loaders that have trained since the last validation
        self._steps = 0
        self._shared: Counter[Ledger] = Counter()  # steps that other loaders may have fed too
        self._since: dict[Ledger, int] = {}

    def asked(self, epoch: Epoch) -> None:
        if (optimizer := compiled.optimizer) is not None:
            compiled.optimizer = None
            self.stepped(optimizer)
        ledger = epoch.ledger
        self._fresh.pop(ledger, None)
        self._fresh[ledger] = _Asked(epoch, torch.is_grad_enabled())
        ledger.judged |= self._recent

    def stepped(self, optimizer: Any) -> None:
        if optimizer not in self._numbers:
            self._numbers[optimizer] = next(self._new_numbers)
            self._recent = set()
            ended = {asked.epoch.closed for asked in self._fresh.values()} == {True}
            if ended and not _trained_weights(optimizer):
                self._fresh, self._fed = {}, []  # a step before its first batch, as for a warm-up
        if self._fresh:  # else a second optimizer steps on the same batch
            self._steps += 1
            asked, self._fed = set(self._fresh), self._feeders()
            for epoch in self._fed:
                epoch.record.updates += 1
            if not all(one.trains for one in asked - {epoch.ledger for epoch in self._fed}):
                self._recent = set()  # a validation has run in between
        for epoch in self._fed:
            self._recent.add(epoch.ledger.number)
            if (process := epoch.ledger.process).ranks > 1 and process.replicates is None:
                process.replicates = _has_replica()
            if len(epoch.record.optimizers) < MAX_OPTIMIZERS:
                epoch.record.optimizers.add(self._numbers[optimizer])
            steps = epoch.ledger.not_finite
            for field in steps:
                steps[field] += 1
                if steps[field] in LOOKS_AT_WEIGHTS and (finite := _are_finite(optimizer)):
                    process.stepped_on[field] = SteppedOn(field, spoiled=not all(finite))

    def _feeders(self) -> list[Epoch]:
        """Validation runs between two steps, too. But it has ended by the next training batch."""
        fresh, self._fresh = list(self._fresh.values()), {}
        if with_gradients := [asked for asked in fresh if asked.with_gradients]:
            fresh = with_gradients
        elif fresh[-1].epoch.record.ended:
            return []  # it was read to its end without gradients, so the step has other data
        epochs = [asked.epoch for asked in fresh[:-1] if not asked.epoch.closed] + [fresh[-1].epoch]
        for ledger in (epoch.ledger for epoch in epochs):
            self._shared[ledger] += 1
            possible = self._steps - self._since.setdefault(ledger, self._steps) + 1
            # Loaders in a ``zip`` feed every step. One for a quick validation feeds a few.
            if len(epochs) == 1 or self._shared[ledger] > max(2, possible / 2):
                ledger.trains = True
        return epochs


def _trained_weights(optimizer: Any) -> list[Any]:
    with WithoutModes():
        weights = (one for group in optimizer.param_groups for one in group["params"])
        return [bare(one) for one in weights if one.grad is not None]


def _are_finite(optimizer: Any) -> list[bool]:
    """For each weight that trains. On a GPU, this waits for the step."""
    if uses_a_gpu() and torch.cuda.is_current_stream_capturing():
        return []
    with WithoutModes():
        trained = _trained_weights(optimizer)
        dense = (w for w in trained if type(w) is torch.Tensor and w.layout is torch.strided)
        return [bool(one.isfinite().all()) for one in dense]


def _has_replica() -> bool:
    """Whether a ``DistributedDataParallel`` exists. This walks the heap, so ask only once."""
    kinds = DistributedDataParallel, *DistributedDataParallel.__subclasses__()
    return any(is_a(thing, DistributedDataParallel) for thing in gc.get_referrers(*kinds))
