"""Go through a ``DataLoader`` subclass's own ``__iter__``, which may set the epoch, for one."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from torch.utils.data import DataLoader

from loaderlab.objects import attributes, is_a
from loaderlab.observing import rehearsal


class _SecondEpoch(BaseException):
    """Stops a subclass that starts epoch after epoch for ever."""


def has_own_iter(loader: DataLoader[Any]) -> bool:
    """Not if it keeps an iterator of its own: those workers' batches are the caller's."""
    held = (value for name, value in attributes(loader).items() if name != "_iterator")
    running = any(is_a(value, (rehearsal.LoaderIterator, Iterator)) for value in held)
    return type(loader).__iter__ is not DataLoader.__iter__ and not running


def one_epoch(outer: Any, loader: DataLoader[Any]) -> Iterator[Any]:
    """Iterate ``outer``, until it ends or starts ``loader`` for a second time."""
    real, started = DataLoader.__iter__, list[bool]()

    def once(self: DataLoader[Any]) -> Any:
        if self is loader:
            if started:
                raise _SecondEpoch
            started.append(True)
        return real(self)

    setattr(DataLoader, "__iter__", once)  # noqa: B010
    try:
        with suppress(_SecondEpoch):
            yield from outer
    finally:
        setattr(DataLoader, "__iter__", real)  # noqa: B010
