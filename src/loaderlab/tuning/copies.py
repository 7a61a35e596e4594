"""Copies of a loader with other settings, made so that using them changes nothing of the user's."""

import copy
import io
import multiprocessing
import os
import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset

from loaderlab import objects
from loaderlab.observing.hooks import kept_iterator
from loaderlab.observing.wrappers import loaders_in, parts


class Settings(NamedTuple):
    """They sort by cost: the cheapest first."""

    workers: int
    pinned: bool = False
    prefetch: int | None = 2
    persistent: bool = False

    def arguments(self) -> dict[str, Any]:
        return {
            "num_workers": self.workers,
            "prefetch_factor": self.prefetch if self.workers else None,
            "persistent_workers": self.persistent and self.workers > 0,
            "pin_memory": self.pinned,
        }


class Original:
    """The user's loader. Copies share its dataset, which they read only in other processes."""

    def __init__(self, loader: Any) -> None:
        found, kind = loaders_in(loader), type(loader).__name__
        if not found:
            raise TypeError(f"tune needs a DataLoader, or a wrapper round one; got {kind}.")
        if len(found) > 1:
            raise TypeError(f"This {kind} holds {len(found)} DataLoaders. Tune each one by itself.")
        self.inner = inner = found[0]
        self.dataset = inner.dataset
        self.is_stream = isinstance(inner.dataset, IterableDataset)
        self.settings = Settings(
            inner.num_workers, inner.pin_memory, inner.prefetch_factor, inner.persistent_workers
        )
        method = multiprocessing.get_start_method(allow_none=True)
        self.context: Any = inner.multiprocessing_context or multiprocessing.get_context(
            method or multiprocessing.get_all_start_methods()[0]
        )
        process = getattr(self.context, "Process", object)
        if not issubclass(process, multiprocessing.process.BaseProcess):
            raise TypeError("This loader's workers are threads, which would change its dataset.")
        self.left_out = None  # the class whose own code is not measured
        distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        self._template = None
        if loader is inner or not distributed:  # a wrapper could wait for the other ranks
            with suppress(Exception):
                self._template = _copy(loader)
        if self._template is None:
            self.left_out, self._template = kind, _copy_of_the_parts(inner)
        self.batches = None
        with suppress(TypeError, NotImplementedError):
            self.batches = len(inner if self.left_out else loader)

    def with_settings(self, settings: Settings, timeout: float = 0) -> Any:
        [inner] = loaders_in(self._template)
        loader = _copy(self._template, inner.sampler, inner.batch_sampler)
        [inner] = loaders_in(loader)
        vars(inner).update(settings.arguments(), timeout=timeout)  # torch guards some attributes
        inner.multiprocessing_context = self.context if settings.workers else None
        return loader


def _copy(loader: Any, *shared: Any) -> Any:
    [inner] = loaders_in(loader)
    shared += (inner.dataset, inner.collate_fn, inner.worker_init_fn, inner.multiprocessing_context)
    shared += tuple(part for part in parts(loader) if objects.is_a(part, torch.nn.Module))
    memo = {id(thing): thing for thing in shared} | {id(kept_iterator(inner)): None}
    return copy.deepcopy(loader, memo)


def _copy_of_the_parts(inner: DataLoader[Any]) -> Any:
    order: dict[str, Any] = {"batch_sampler": inner.batch_sampler}
    if isinstance(inner.dataset, IterableDataset):
        order = {"batch_size": inner.batch_size, "drop_last": inner.drop_last}
    elif inner.batch_sampler is None:
        order = {"sampler": inner.sampler, "batch_size": None}
    plain = DataLoader(
        inner.dataset, collate_fn=inner.collate_fn, worker_init_fn=inner.worker_init_fn, **order
    )
    try:
        return _copy(plain)
    except Exception as error:
        raise TypeError(
            f"tune works on a copy, and this loader's sampler cannot be copied: {error}. "
            "Tune a loader with the same dataset and batch size, and with shuffle=True."
        ) from error


@contextmanager
def left_as_found(dataset: Any) -> Iterator[None]:
    """Restore the random state, and the positions in open files, which forked processes share."""
    positions = {}
    for part in parts(dataset):
        if objects.is_a(part, io.IOBase):
            with suppress(OSError, ValueError):
                if not part.writable():
                    positions[part.fileno()] = os.lseek(part.fileno(), 0, os.SEEK_CUR)
    python, numpy = random.getstate(), np.random.get_state(legacy=False)
    devices = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    try:
        with torch.random.fork_rng(devices):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        for descriptor, position in positions.items():
            with suppress(OSError):
                os.lseek(descriptor, position, os.SEEK_SET)
