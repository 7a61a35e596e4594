"""Hear of every epoch of every DataLoader in this process, whoever builds and iterates it."""

import functools
import multiprocessing
import operator
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

from torch import distributed
from torch.distributed.algorithms.join import Join
from torch.utils.data import DataLoader, dataloader

from loaderlab.observing import patching
from loaderlab.observing.hooks import Observer


class Epoch(Protocol):
    """No method may raise, here or in a ``Listener``."""

    observer: Observer

    def opened(self) -> None:
        """The call of ``iter()`` has got this far."""

    def asking(self) -> None: ...

    def answered(self, batch: Any, error: BaseException | None) -> None: ...

    def left(self) -> None:
        """The loop has let go of it. This may run anywhere, as the garbage collector does."""


class Listener(Protocol):
    joins: bool  # whether ranks stand by for each other in a ``Join``

    def begin(self, loader: DataLoader[Any]) -> Epoch | None: ...

    def built(self, loader: DataLoader[Any]) -> None:
        """Its ``__init__`` is running, or its workers are starting."""

    def miss(self, cause: str) -> None:
        """Some batches belong to no epoch: their loader was "nested", or had "begun" before."""

    def measured(self, loader: DataLoader[Any], length: int) -> None:
        """``len(loader)`` has told the program this."""


class _Local(threading.local):
    inside = False  # a loader's ``next()``


def listen(listener: Listener | None) -> set[str]:
    """Replace the listener. Return the private names that we need and this torch lacks."""
    global _listener, _keeper
    patching.uninstall(_installed)
    if _keeper is not None:
        _keeper.close()
    _listener, _keeper = listener, None
    _epochs.clear()
    if listener is None:
        return set()
    _keeper = Observer(lambda *_: None, ())  # the inner hooks stay in while one is open
    _keeper.missing |= {_LAST_CALL} - vars(DataLoader).keys()
    if not _keeper.missing:
        iterator = dataloader._BaseDataLoaderIter
        for owner, name, hook in (
            (iterator, "__init__", _open),
            (iterator, "_reset", _reopen),
            (iterator, "__next__", _next),
            (DataLoader, _LAST_CALL, _built),
            (DataLoader, "__len__", _len),
            (Join, "__enter__", _join),
        ):
            patching.install(_installed, owner, name, functools.partial(_wrap, hook))
    return _keeper.missing


def replace_after_fork(listener: Listener) -> None:
    global _listener, _epochs, _keeper
    _keeper = Observer(lambda *_: None, ())
    _listener, _epochs, _local.inside = listener, weakref.WeakKeyDictionary(), False


def in_a_worker_process() -> bool:
    """``get_worker_info`` cannot tell: it also answers in a process whose workers are threads."""
    target = getattr(multiprocessing.current_process(), "_target", None)
    return getattr(target, "__name__", "") == "_worker_loop"


def collectives_so_far() -> int:
    """Of all process groups. 0 if a backend does not count them."""
    with suppress(AttributeError, RuntimeError):
        groups: Any = distributed.distributed_c10d._world.pg_map
        return sum(group._get_sequence_number_for_group() for group in groups)
    return 0


def _wrap(hook: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def method(*arguments: Any, **more: Any) -> Any:
        if _listener is None:
            return original(*arguments, **more)
        return hook(_listener, original, *arguments, **more)

    return method


def _begin(listener: Listener, iterator: Any, loader: Any) -> Epoch | None:
    epoch = None
    if _local.inside:
        listener.miss("nested")
    elif not in_a_worker_process():
        epoch = listener.begin(loader)
    _epochs[iterator] = epoch, epoch and weakref.finalize(iterator, epoch.left)
    return epoch


def _open(
    listener: Listener, original: Any, iterator: Any, loader: Any, *more: Any, **options: Any
) -> None:
    epoch = _begin(listener, iterator, loader)
    original(iterator, loader, *more, **options)
    if epoch:
        epoch.opened()


def _reopen(
    listener: Listener, original: Any, iterator: Any, loader: Any, *more: Any, **options: Any
) -> None:
    """Workers get their first orders after this. Persistent ones begin each epoch here."""
    epoch, ending = _epochs.get(iterator, _UNKNOWN)
    if not (more[0] if more else options.get("first_iter")):
        if ending:
            ending()
        epoch = _begin(listener, iterator, loader)
    reset = functools.partial(original, iterator, loader, *more, **options)
    if epoch is None:
        reset()
    else:
        epoch.observer.call(operator.call, reset)
        epoch.opened()


def _next(listener: Listener, original: Any, iterator: Any) -> Any:
    epoch, _ = found = _epochs.get(iterator, _UNKNOWN)
    if found is _UNKNOWN and not in_a_worker_process():
        listener.miss("begun")
    if _local.inside:
        listener.miss("nested")
    if epoch is None or _local.inside:
        return original(iterator)
    epoch.asking()
    _local.inside = True
    try:
        batch = epoch.observer.call(original, iterator)
    except BaseException as error:
        epoch.answered(None, error)
        raise
    finally:
        _local.inside = False
    epoch.answered(batch, None)
    return batch


def _built(listener: Listener, original: Any, loader: Any) -> None:
    """``__init__`` ends with this call. Its first run has begun before a watched program gets
    hooks, and Lightning would take a hook on ``__setattr__`` out again."""
    listener.built(loader)
    original(loader)


def _len(listener: Listener, original: Any, loader: Any) -> Any:
    """We never ask for it ourselves: a sampler's ``__len__`` may draw random numbers."""
    length = original(loader)
    listener.measured(loader, length)
    return length


def _join(listener: Listener, original: Any, join: Any) -> Any:
    listener.joins = True
    return original(join)


_LAST_CALL = "check_worker_number_rationality"
_UNKNOWN = None, None
_local = _Local()
_listener: Listener | None = None
_keeper: Observer | None = None
_installed: patching.Installed = {}
_epochs: weakref.WeakKeyDictionary[Any, tuple[Epoch | None, Any]] = weakref.WeakKeyDictionary()
