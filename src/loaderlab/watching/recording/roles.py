"""Tell training from validation, by whose batches lead to the steps of an optimizer."""

import itertools
from collections import Counter
from typing import Any, NamedTuple, Protocol
from weakref import WeakKeyDictionary

import torch

from loaderlab.watching.recording.ledger import EpochRecord, Ledger

MAX_OPTIMIZERS = 64  # that are remembered for a loader


class Epoch(Protocol):
    ledger: Ledger
    record: EpochRecord
    closed: bool


class _Asked(NamedTuple):
    epoch: Epoch
    with_gradients: bool


class Roles:
    def __init__(self) -> None:
        self._numbers: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        self._new_numbers = itertools.count()
        self._fresh: dict[Ledger, _Asked] = {}  # since the last step, the latest last
        self._fed: list[Epoch] = []  # the last step
        self._latest: int | None = None  # optimizer
        self._steps = 0
        self._shared: Counter[Ledger] = Counter()  # steps that other loaders may have fed too
        self._since: dict[Ledger, int] = {}

    def asked(self, epoch: Epoch) -> None:
        ledger = epoch.ledger
        self._fresh.pop(ledger, None)
        self._fresh[ledger] = _Asked(epoch, torch.is_grad_enabled())
        if self._latest is not None and len(ledger.judged) < MAX_OPTIMIZERS:
            ledger.judged.add(self._latest)

    def stepped(self, optimizer: Any) -> None:
        if optimizer not in self._numbers:
            self._numbers[optimizer] = next(self._new_numbers)
        self._latest = self._numbers[optimizer]
        if self._fresh:  # else a second optimizer steps on the same batch
            self._steps += 1
            self._fed = self._feeders()
        for epoch in self._fed:
            if len(epoch.ledger.trained) < MAX_OPTIMIZERS:
                epoch.ledger.trained.add(self._latest)
                epoch.record.optimizers.add(self._latest)

    def _feeders(self) -> list[Epoch]:
        """Validation runs between two steps, too. But it has ended by the next training batch."""
        fresh, self._fresh = list(self._fresh.values()), {}
        fresh = [asked for asked in fresh if asked.with_gradients] or fresh
        epochs = [asked.epoch for asked in fresh[:-1] if not asked.epoch.closed] + [fresh[-1].epoch]
        for ledger in (epoch.ledger for epoch in epochs):
            self._shared[ledger] += 1
            possible = self._steps - self._since.setdefault(ledger, self._steps) + 1
            # Loaders in a ``zip`` feed every step. One for a quick validation feeds a few.
            if len(epochs) == 1 or self._shared[ledger] > max(2, possible / 2):
                ledger.trains = True
        return epochs
