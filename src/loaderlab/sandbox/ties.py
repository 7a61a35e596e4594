"""What a loader holds, and the one rule for when no copy of it may be read.

``diagnose`` and ``tune`` both ask here, before they run any of the loader's code.
"""

import errno
import mmap
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing import connection, sharedctypes
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader

from loaderlab.inspecting.reach import is_named_memory, is_proxy, shipped, walk
from loaderlab.objects import Named, attributes, is_a
from loaderlab.observing import rehearsal
from loaderlab.observing.wrappers import loaders_in
from loaderlab.sandbox import isolation
from loaderlab.sandbox.records import Protected
from loaderlab.text import printable

USE_WATCH = "`loaderlab watch` needs no copy: it looks at your real run."
HALF_DIVERTED = (
    "The loader can write to a file that it holds open, and writes others too. In a copy, only "
    f"the others would be real. {USE_WATCH}"
)


def held_by(outer: Any, **others: Any) -> list[Named]:
    """All that iterating ``outer`` can reach, through the DataLoaders in it too."""
    roots: dict[str, Any] = {}
    for number, loader in enumerate(loaders_in(outer)):
        own = attributes(loader)
        if "dataset" not in own:  # a subclass may only hand on the batches of another loader
            continue
        parts = shipped(loader) | {name: own.get(name) for name in ("sampler", "batch_sampler")}
        if type(loader) is not DataLoader:
            parts |= {f"loader.{name}": value for name, value in own.items()}
            parts[type(loader).__name__] = type(loader)
        prefix = f"loader {number + 1}: " * bool(roots)
        # A loader's running workers are never asked for a batch: the copy starts its own.
        roots |= {prefix + n: v for n, v in parts.items() if not is_a(v, rehearsal.LoaderIterator)}
    return list(walk(roots | others | {"loader": outer}))


def reason_to_decline(held: list[Named], *, workers: int, forks: bool) -> str:
    """Empty if a copy can be read. ``forks`` says how it is made: by fork, or else by pickle.

    >>> import multiprocessing
    >>> held = [("dataset.source", multiprocessing.Pipe()[0])]
    >>> reason_to_decline(held, workers=0, forks=True).partition(",")[0]
    '`dataset.source` is a pipe'
    """
    reason = next(_obstacles(held, workers, forks), "")
    return reason and printable(f"{reason}, so nothing was read. {USE_WATCH}")


def refusal_behind(error: str, protected: list[Protected]) -> str:
    """What the copy was refused, if that explains ``error``. It got there by no attribute."""
    cut = any(os.strerror(number) in error for number in (errno.EBADF, errno.ENOTSOCK))
    files = sorted({str(name) for one in protected for name in one.files})
    denied = [f"write to {', '.join(files)}"] * bool(files)
    denied += ["use your pipes and sockets"] * any(one.pipes for one in protected)
    return f"A copy may not {', or '.join(denied)}. {USE_WATCH}" if cut and denied else ""


def _obstacles(held: list[Named], workers: int, forks: bool) -> Iterator[str]:
    running = {t.ident for t in threading.enumerate() if t is not threading.current_thread()}
    for path, thing in held:
        if what := _cannot_copy(thing, forks):
            yield f"`{path}` is {what}, which a copy would share with you"
        # Workers have none of the threads either.
        if not workers and is_a(thing, threading.Thread) and thing.ident in running:
            yield f"`{path}` is a running thread, which a copy would lack"


def _cannot_copy(thing: Any, forks: bool) -> str:
    """What ``thing`` is, if reading through it would take something away from the caller."""
    if is_proxy(thing):
        return "" if isolation.can_copy_proxy(thing) else "an object in a manager process"
    if is_a(thing, connection._ConnectionBase) and thing.readable and not thing.closed:
        return "a pipe"
    if is_a(thing, socket.socket):
        with suppress(OSError):
            thing.getpeername()
            return "a connected socket"
    if isolation.descriptor_of(thing) is not None and thing.readable() and not thing.seekable():
        return "a pipe"
    if forks and not isolation.MAPS.exists() and _is_shared_memory(thing):
        return "shared memory"
    if not forks and is_named_memory(thing):
        return "shared memory"
    return ""


def is_a_writable_map(thing: Any) -> bool:
    return is_a(thing, np.memmap) and thing.mode in ("r+", "w+")


def _is_shared_memory(thing: Any) -> bool:
    return bool(
        (is_a(thing, torch.Tensor) and thing.is_shared())
        or is_a_writable_map(thing)
        or is_a(thing, (sharedctypes.SynchronizedBase, mmap.mmap))
    )
