"""Go through the ``__iter__`` of a subclass or a wrapper, which may set the epoch, for one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from torch.utils.data import DataLoader

from loaderlab.objects import attributes, is_a
from loaderlab.observing import rehearsal


class _Leave(BaseException):
    """Gets us out of their code, at the moment when it starts an epoch of the DataLoader."""


@contextmanager
def _on_start(loader: DataLoader[Any], start: Callable[[Callable[[], Any]], Any]) -> Iterator[None]:
    real = DataLoader.__iter__

    def ours(self: DataLoader[Any]) -> Any:
        return start(lambda: real(self)) if self is loader else real(self)

    setattr(DataLoader, "__iter__", ours)  # noqa: B010
    try:
        with suppress(_Leave):
            yield
    finally:
        setattr(DataLoader, "__iter__", real)  # noqa: B010


def one_epoch(outer: Any, loader: DataLoader[Any]) -> Iterator[Any]:
    """Iterate ``outer``, until it ends or starts ``loader`` for a second time."""
    started: list[bool] = []

    def once(real: Callable[[], Any]) -> Any:
        if started:
            raise _Leave
        started.append(True)
        return real()

    with _on_start(loader, once):
        yield from outer


def own_epoch(loader: DataLoader[Any]) -> Iterator[Any]:
    """What torch gives out, once a subclass has prepared the epoch. The subclass gets nothing."""
    held = (value for name, value in attributes(loader).items() if name != "_iterator")
    started: list[Any] = []

    def take_over(real: Callable[[], Any]) -> Any:
        started.append(real())
        raise _Leave

    # If it keeps an iterator of its own, those workers' batches are the caller's.
    if any(is_a(value, (rehearsal.LoaderIterator, Iterator)) for value in held):
        started.append(DataLoader.__iter__(loader))
    else:
        with _on_start(loader, take_over):
            yield from loader
    for batches in started:
        yield from batches
