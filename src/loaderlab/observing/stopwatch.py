"""Time one fetch, in whichever process runs it."""

from collections.abc import Callable, Iterator
from functools import partial
from time import perf_counter
from types import MethodType, SimpleNamespace
from typing import Any

from torch.utils.data import Subset

from loaderlab.observing.plain import plain_keys
from loaderlab.observing.records import Fetch, Visit


class Timed:
    """Stands in for a dataset, and passes on each question of torch's: no more, and no fewer."""

    __slots__ = ("keys", "marks", "source")

    def __init__(self, source: Any, marks: list[float]) -> None:
        self.source, self.marks = source, marks
        self.keys: list[Any] = []

    def __next__(self) -> Any:
        sample = next(self.source)
        self.marks.append(perf_counter())
        return sample

    def __getitem__(self, key: Any) -> Any:
        self.keys.append(key)
        sample = self.source[key]
        self.marks.append(perf_counter())
        return sample

    @property
    def __getitems__(self) -> Any:
        fetch_many = self.source.__getitems__
        if type(self.source) is Subset and type(fetch_many) is MethodType:
            return partial(self._through, fetch_many.__func__)
        return fetch_many

    def _through(self, fetch_many: Any, keys: Any) -> Any:
        """A ``Subset`` only renumbers, so the samples under it can be timed."""
        inner = Timed(self.source.dataset, self.marks)
        subset = SimpleNamespace(dataset=inner, indices=self.source.indices)
        if type(keys) is not list:
            return fetch_many(subset, self._noted(keys))
        return fetch_many(subset, keys)

    def _noted(self, keys: Any) -> Iterator[Any]:
        for key in keys:
            self.keys.append(key)
            yield key


class Stopwatch(Timed):
    """Stands in for the dataset (or its iterator) and for ``collate_fn``, during one fetch."""

    __slots__ = ("collate_fn", "fetched", "given", "visit", "visiting")

    def __init__(
        self,
        source: Any,
        collate_fn: Callable[[Any], Any],
        given: tuple[Any, ...] | None,
        visit: Visit | None,
    ) -> None:
        self.source, self.collate_fn, self.visit = source, collate_fn, visit
        self.given, self.keys = given, []
        self.visiting = 0.0  # seconds, which are not the loader's
        self.marks = [perf_counter()]  # then the end of each sample
        self.fetched = 0.0

    def collate(self, samples: Any) -> Any:
        self.fetched = self.marks[-1] if len(self.marks) > 1 else perf_counter()
        if self.visit:
            began = perf_counter()
            self.visit.samples(samples, self._indices())
            self.visiting = perf_counter() - began
        return self.collate_fn(samples)

    def _indices(self) -> tuple[Any, ...] | None:
        """Keys that only iterating could tell are known once torch has asked for them."""
        return plain_keys(self.keys, True) if self.given is None and self.keys else self.given

    def record(self, entered: float, ended: float, use: tuple[Any, ...], seen: Any) -> Fetch:
        keys, marks = self._indices(), self.marks
        size = (len(marks) - 1 or None) if keys is None else len(keys)
        timed = len(marks) - 1 == size  # else one call has fetched the whole batch
        built = marks[0], self.fetched or ended, ended - self.visiting
        if self.visiting:
            seconds = built[2] - built[0]
            computing = min(use[0] * seconds / (seconds + self.visiting), seconds)
            use = computing, min(use[1], seconds - computing), use[2]
        overhead = perf_counter() - entered - (built[2] - built[0]) if self.visit else 0
        fields = keys, size, tuple(marks) if timed else None, built, *use, seen, overhead
        return tuple.__new__(Fetch, fields)  # Fetch(*fields), without a call of Python code
