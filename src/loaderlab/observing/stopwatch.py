"""Time one fetch, in whichever process runs it."""

from collections.abc import Callable, Iterator, Sized
from time import perf_counter
from typing import Any

import numpy as np
import torch
from torch.utils.data import Subset

from loaderlab.observing.records import Fetch, Visit


class Stopwatch:
    """Stands in for the dataset (or its iterator) and for ``collate_fn``, during one fetch."""

    __slots__ = ("collate_fn", "fetched", "keys", "marks", "source", "visit", "visiting")

    def __init__(self, source: Any, collate_fn: Callable[[Any], Any], visit: Visit | None) -> None:
        self.source, self.collate_fn, self.visit = source, collate_fn, visit
        self.visiting = 0.0  # seconds, which are not the loader's
        self.keys: tuple[Any, ...] | None = None
        self.marks: list[float] = [perf_counter()]  # then the end of each sample
        self.fetched = 0.0

    def __next__(self) -> Any:
        sample = next(self.source)
        self.marks.append(perf_counter())
        return sample

    def __getitem__(self, key: Any) -> Any:
        """Without automatic batching. A list of indices is then a batch, fetched in one call."""
        is_batch = isinstance(key, list | range) or getattr(key, "ndim", 0) > 0
        self.keys = _plain(key if is_batch else [key])
        sample = self.source[key]
        if not is_batch:
            self.marks.append(perf_counter())
        return sample

    def __getitems__(self, keys: Any) -> Any:
        dataset, subsets = self.source, []
        while fetch_many := getattr(dataset, "__getitems__", None):
            if getattr(fetch_many, "__func__", None) is not Subset.__getitems__:
                self.keys = _plain(keys) if isinstance(keys, Sized) else None  # not an iterator
                return self.source.__getitems__(keys)
            subsets.append(dataset)  # it only renumbers, so the samples under it can be timed
            dataset = dataset.dataset
        samples, mark, now = [], self.marks.append, perf_counter
        given = keys
        if subsets or type(keys) is not list:
            keys = _renumbered(keys, subsets, given := [])
        for key in keys:
            samples.append(dataset[key])
            mark(now())
        self.keys = _plain(given)
        return samples

    def collate(self, samples: Any) -> Any:
        self.fetched = self.marks[-1] if len(self.marks) > 1 else perf_counter()
        if self.visit:
            began = perf_counter()
            self.visit.samples(samples)
            self.visiting = perf_counter() - began
        return self.collate_fn(samples)

    def record(self, ended: float, use: tuple[Any, ...], seen: Any) -> Fetch:
        keys, marks = self.keys, self.marks
        timed = len(marks) - 1
        size = (timed or None) if keys is None else len(keys)
        built = marks[0], self.fetched or ended, ended - self.visiting
        if self.visiting:
            seconds = built[2] - built[0]
            computing = min(use[0] * seconds / (seconds + self.visiting), seconds)
            use = computing, min(use[1], seconds - computing), use[2]
        fields = keys, size, tuple(marks) if timed else None, built, *use, seen
        return tuple.__new__(Fetch, fields)  # Fetch(*fields), without a call of Python code


def _renumbered(keys: Any, subsets: list[Any], given: list[Any]) -> Iterator[Any]:
    """One at a time, as torch reads them: a lazy batch of keys may draw random numbers."""
    for key in keys:
        given.append(key)
        for subset in subsets:
            key = subset.indices[key]
        yield key


def _plain(keys: Any) -> tuple[Any, ...]:
    """Keys as Python values. A tensor key would cost a piece of shared memory on its way back."""
    plain = tuple(keys)
    if not plain or type(plain[0]) in (int, str):
        return plain
    arrays = (torch.Tensor, np.ndarray, np.generic)
    return tuple(key.tolist() if isinstance(key, arrays) else key for key in plain)
