"""``trace`` and the object that it returns."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, cast

from loaderlab import resources
from loaderlab.draw import Picture
from loaderlab.objects import class_attribute, is_a
from loaderlab.text import printable
from loaderlab.tracing import chrome, pictures
from loaderlab.tracing.advice import advise
from loaderlab.tracing.epoch import Epoch
from loaderlab.tracing.log import Log
from loaderlab.tracing.records import BatchRecord
from loaderlab.tracing.standin import StandIn
from loaderlab.tracing.summary import Summary, hot_spots, summarise


class Traced(StandIn):
    """Stands in for ``loader``. Attributes such as ``dataset`` and ``sampler`` are the loader's."""

    __slots__ = ("_trace_epoch", "_trace_log")
    OWN = StandIn.OWN | {"batches", "timeline", "summary", "save", "__next__", *__slots__}
    _trace_log: Log
    _trace_epoch: Epoch | None  # only if the loader is its own iterator

    def __iter__(self) -> Iterator[Any]:
        return Epoch(self.loader, self._trace_log)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _traced, (self.loader, self._trace_log)

    def __repr__(self) -> str:
        totals = self._trace_log.totals_so_far()
        done = f"{totals.batches:,} batches in {totals.epochs:,} epochs"
        return f"<traced {printable(type(self).__name__)}: {done} so far>"

    @property
    def batches(self) -> list[BatchRecord]:
        """A record for each batch that reached the loop, oldest first."""
        return self._trace_log.records_so_far()

    def timeline(self, *, epoch: int | None = None, batches: slice | None = None) -> Picture:
        """Draw who did what, when. Zoom in with ``epoch=1`` or ``batches=slice(200, 240)``."""
        if not isinstance(batches, slice | None):
            raise TypeError(f"batches must be a slice, such as slice(0, 40); got {batches!r}")
        log, records = self._trace_log, self.batches
        chosen = [record for record in records if epoch in (None, record.epoch)]
        chosen = chosen[batches or slice(None)]
        if records and not chosen:
            raise ValueError(
                f"No batch matches epoch={epoch}, batches={batches}. The trace holds "
                f"{len(records):,} batches, of epochs {records[0].epoch} to {records[-1].epoch}."
            )
        inner = log.inner_beside(chosen)
        return pictures.timeline(chosen, log.totals.workers, log.totals.batches, inner)

    def summary(self) -> Summary:
        """Say where the loop's and the loader's time went, and what to try next."""
        self._trace_log.read_events()
        totals = self._trace_log.totals_so_far()
        return summarise(totals, advise(totals, hot_spots(totals), resources.cores()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the records as Chrome trace JSON, which Perfetto opens."""
        records = self.batches
        loader = "DataLoader", records, self._trace_log.inner_beside(records)
        chrome.save(loader, Path(path).expanduser())


def _next(traced: Traced) -> Any:
    if traced._trace_epoch is None:
        object.__setattr__(traced, "_trace_epoch", Epoch(traced.loader, traced._trace_log, False))
    return next(traced._trace_epoch)  # type: ignore[arg-type]


def _traced(loader: Any, log: Log) -> Traced:
    methods = {"__next__": _next} if class_attribute(type(loader), "__next__") else {}
    traced = Traced.of(loader, lambda rebuilt: _traced(rebuilt, log), **methods)
    object.__setattr__(traced, "_trace_log", log)
    object.__setattr__(traced, "_trace_epoch", None)
    return traced


def trace(loader: Iterable[Any], *, keep: int = 100_000) -> Traced:
    """Wrap ``loader``, and loop over the result in its place. The batches are the same.

    ``loader`` is a DataLoader, a subclass, a wrapper round one, or any other iterable. The latest
    ``keep`` batches are kept in detail. The summary counts all of them.

    >>> from torch.utils.data import DataLoader
    >>> traced = trace(DataLoader(range(5), batch_size=2))
    >>> [batch.tolist() for batch in traced]
    [[0, 1], [2, 3], [4]]
    >>> [record.indices for record in traced.batches]
    [(0, 1), (2, 3), (4,)]
    """
    if is_a(loader, Traced):
        loader = cast(Traced, loader).loader
    kind = type(loader)
    is_iterable = class_attribute(kind, "__iter__") or class_attribute(kind, "__getitem__")
    if not is_iterable or kind in (str, bytes):
        hint = " Call it, and pass the loader that it returns." if callable(loader) else ""
        raise TypeError(
            f"trace needs a DataLoader or another iterable of batches; got "
            f"{printable(kind.__name__)}.{hint}"
        )
    if not isinstance(keep, int) or keep < 1:
        raise ValueError(f"keep must be a whole number of batches, 1 or more; got {keep!r}")
    return _traced(loader, Log(keep))
