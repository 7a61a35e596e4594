"""Write down each fetch, in the process that makes it: its samples, its draws and its batch."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from torch.utils.data import default_collate

from loaderlab.inspecting.loaders import is_stock
from loaderlab.inspecting.values import Key
from loaderlab.recording.draws import Draws, is_due
from loaderlab.recording.evidence import Operation, Unread
from loaderlab.recording.fields import Fields, in_any_sample, samples_in
from loaderlab.recording.fingerprints import print_of
from loaderlab.recording.marking import Marker
from loaderlab.recording.passes import Draw, Seen
from loaderlab.recording.rows import Table

MAX_MARKED = 4096  # samples of one batch
FEW_SHAPES, MAX_SHAPES = 6, 12  # parts of a batch: more would not fit a line of the report
MAX_SAID = 4096  # facts that are remembered, so that each is recorded once
MAX_UNREAD = 8  # parts that are named as unread; one is enough to say so

# From a batch, its keys, its samples and its number, to the records that the rules want of it.
Examine = Callable[[Fields, tuple[Key, ...], list[Any], int], list[Any]]


class Recorder:
    """For one epoch. Call ``begin``, ``samples`` and ``end`` for each fetch.

    Unless it is ``in_a_copy`` of the loader, none of the user's code is run.
    """

    in_a_copy = False

    def __init__(self, dataset: Any, collate_fn: Any, batched: bool, examine: Examine) -> None:
        self.roots = {"dataset": dataset, "collate_fn": collate_fn}
        self.fetches = self.position = 0
        self.data: list[Any] = []
        self._batched, self._examine = batched, examine
        self._marker = Marker(dataset, self.in_a_copy)
        self.stacks = batched and collate_fn is default_collate  # and leaves the samples alone
        self._stock = is_stock(collate_fn)
        self._said: set[Any] = set()

    @cached_property
    def draws(self) -> Draws:
        return Draws(self.roots, self.in_a_copy)

    def begin(self, marks: bool, listens: bool) -> None:
        """Whether to make a table, and whether to note the draws if this fetch is due for that."""
        self.fetches += 1
        self._marks, self._listens = marks, listens
        self._due = listens and is_due(self.fetches)
        self._keys: tuple[Key, ...] = ()
        self._table: Table | None = None
        if self._due and not self.in_a_copy:  # a copy listens to single reads
            self.draws.begin("sample", self.fetches)

    def samples(self, data: Any, keys: tuple[Key, ...]) -> None:
        """Just before ``collate_fn`` gets ``data``."""
        self._keys = keys
        self.stop_listening()
        self.data = samples_in(data, self._batched, len(keys), self.in_a_copy)
        if self._marks and not self.stacks:
            self._table = self.mark(keys, None)
        if self._due and not self._stock:
            self.draws.begin("collate", self.fetches)

    def stop_listening(self) -> None:
        if self._due:
            self.draws.end(self._keys[-1:])

    def mark(self, keys: tuple[Key, ...], batch: Fields | None) -> Table:
        return self._marker.table(keys[:MAX_MARKED], self.data[:MAX_MARKED], batch)

    def end(self, batch: Any) -> Seen:
        self.stop_listening()
        size, fields = len(self.data), Fields.of(batch, in_a_copy=self.in_a_copy)
        table = self.mark(self._keys, fields) if self._marks and self.stacks else self._table
        keys = self._keys or tuple(range(self.position, self.position + size))
        records = self._examine(fields, keys, self.data, self.fetches * self._listens)
        self.position, self.data = self.position + size, []
        facts: list[Any] = [Unread("batch", part) for part in fields.unread[:MAX_UNREAD]]
        facts += [Unread("sample", part) for part in self._marker.unmarked[:MAX_UNREAD]]
        self._marker.unmarked.clear()
        draws: tuple[Draw, ...] = ()
        if self._due or (self.in_a_copy and self._listens):
            draws = self.draws.take()
            facts += map(Operation, self.draws.signs)
        if facts and len(self._said) < MAX_SAID:
            records += [fact for fact in dict.fromkeys(facts) if fact not in self._said]
            self._said.update(facts)
        arrays = [(path, leaf) for path, leaf in fields.items() if type(leaf) is np.ndarray]
        shapes = [(path, leaf.shape) for path, leaf in arrays]
        shapes = shapes if len(shapes) <= FEW_SHAPES else _extremes(shapes)
        collated = print_of(fields) if self._due and not self._stock else None
        nbytes = sum([leaf.nbytes for _, leaf in arrays])
        return Seen(size, table, collated, draws, tuple(records), tuple(shapes), nbytes)


def _extremes(shapes: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """Of the samples in a list, only the least and the most of each dimension."""
    alike = defaultdict(list)
    for path, shape in shapes:
        alike[in_any_sample(path), len(shape)].append(shape)
    return [
        (path, tuple(map(end, zip(*found, strict=True))))
        for (path, _), found in islice(alike.items(), MAX_SHAPES)
        for end in (min, max)
    ]
