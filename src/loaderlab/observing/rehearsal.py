"""Change how torch loads, in a copy of the process that will be thrown away.

Unlike ``hooks.py``, little here is undone, so it must never run in the user's own process.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from torch.utils.data import DataLoader, _DatasetKind, _utils
from torch.utils.data.dataloader import _BaseDataLoaderIter

Collate = Callable[[Any], Any]
# From the dataset, whether torch batches, the collate function, and a maker of the real fetcher
# for any dataset and collate function.
MakeFetcher = Callable[[Any, bool, Collate, Callable[[Any, Collate], Any]], Any]

LoaderIterator = _BaseDataLoaderIter
pin = _utils.pin_memory.pin_memory
_create_fetcher = _DatasetKind.create_fetcher
_callers_iterators: list[Any] = []  # if one were dropped, it would stop the caller's workers


def on_fetcher(make: MakeFetcher) -> None:
    """torch asks for a fetcher in each epoch, in each worker or else in the loop's process."""

    def create(kind: Any, dataset: Any, batched: bool, collate: Collate, drop_last: bool) -> Any:
        def real(dataset: Any, collate: Collate) -> Any:
            return _create_fetcher(kind, dataset, batched, collate, drop_last)

        return make(dataset, batched, collate, real)

    setattr(_DatasetKind, "create_fetcher", staticmethod(create))  # noqa: B010


def forget_workers(loader: DataLoader[Any]) -> None:
    _callers_iterators.append(loader._iterator)
    loader._iterator = None


def ignore_dead_workers() -> None:
    """Leave SIGCHLD to us. torch's handler would raise, and not say which read was to blame."""
    setattr(_utils.signal_handling, "_set_SIGCHLD_handler", lambda: None)  # noqa: B010


@contextmanager
def as_worker(dataset: Any, workers: int) -> Iterator[None]:
    """Make ``get_worker_info`` answer as it would in worker 0."""
    info = _utils.worker.WorkerInfo(id=0, num_workers=workers, seed=0, dataset=dataset)
    vars(_utils.worker)["_worker_info"] = info
    try:
        yield
    finally:
        vars(_utils.worker)["_worker_info"] = None
