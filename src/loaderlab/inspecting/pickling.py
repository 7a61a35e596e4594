"""Pickle as ``multiprocessing`` would, without copying arrays or moving them to shared memory."""

import ctypes
import io
import pickle
import sys
import types
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from multiprocessing import connection, queues, sharedctypes, synchronize
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
import torch

from loaderlab.inspecting.reach import SCALARS, is_library, is_named_memory, is_proxy, walk
from loaderlab.inspecting.values import explain
from loaderlab.objects import class_attribute, is_a

# These cross only while a process is being started, so they cannot be tried out beforehand.
_INHERITED = (
    synchronize.SemLock,
    synchronize.Condition,
    synchronize.Event,
    synchronize.Barrier,
    sharedctypes.SynchronizedBase,
    queues.Queue,
    queues.SimpleQueue,
)
_LONG = 10_000


@dataclass(frozen=True)
class Unpicklable:
    path: str
    error: str
    interactive: bool = False  # it pickles, but a new process cannot import it


class _Rehearsal(ForkingPickler):
    def __init__(self, file: io.BytesIO, starting: bool, excused: list[Any]) -> None:
        super().__init__(file)
        self.starting, self.excused = starting, {id(thing) for thing in excused}
        self.kept: list[Any] = []
        self.latest: Any = None
        self.from_main: list[Any] = []
        self.has_finalisers = False

    def persistent_id(self, thing: Any) -> tuple[int, list[Any]] | None:
        """Pickle asks this about every object, so the last one asked about is the one to blame."""
        if is_a(thing, SCALARS):
            return None
        self.latest = thing
        self.has_finalisers |= is_a(class_attribute(type(thing), "__del__"), types.FunctionType)
        if is_a(thing, (type, types.FunctionType)) and thing.__module__ == "__main__":
            self.from_main.append(thing)
        if id(thing) in self.excused or self._passes(thing):
            tried = []
        elif type(thing) in (list, tuple, dict) and len(thing) > _LONG:  # a few speak for the rest
            tried = list(islice(thing.values() if is_a(thing, dict) else thing, 100))
        else:
            return None
        self.kept.append(thing)
        return len(self.kept) - 1, tried

    def _passes(self, thing: Any) -> bool:
        if is_a(thing, torch.Tensor):
            return bool(thing.is_leaf or not thing.requires_grad)
        if is_a(thing, np.ndarray):
            return not thing.dtype.hasobject
        if is_a(thing, (ctypes.Array, ctypes._SimpleCData)):
            return hasattr(thing, "_wrapper")
        return (
            is_proxy(thing)
            or is_named_memory(thing)
            or is_a(thing, connection.Connection)
            or (self.starting and is_a(thing, _INHERITED))
        )

    def copy(self, value: Any, file: io.BytesIO) -> Any:
        self.dump(value)
        self.latest = value
        file.seek(0)
        unpickler = _Unpickler(file, self.kept)
        if self.has_finalisers and self.starting:
            # Never freed, even at exit: the ``__del__`` of a copy may remove the original's files.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(unpickler))
        return unpickler.load()


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, kept: list[Any]) -> None:
        super().__init__(file)
        self.kept = kept

    def persistent_load(self, token: tuple[int, list[Any]]) -> Any:
        return self.kept[token[0]]


def as_spawned(value: Any) -> tuple[Any, list[torch.Tensor]]:
    """What a spawned worker would get, after ``__getstate__``, and the tensors in it."""
    file = io.BytesIO()
    rehearsal = _Rehearsal(file, True, [])
    return rehearsal.copy(value, file), [t for t in rehearsal.kept if is_a(t, torch.Tensor)]


def obstacles(roots: Mapping[str, Any], *, starting: bool) -> Iterator[Unpicklable]:
    """What keeps ``roots`` from another process: at its start, or later through a queue.

    >>> [found.path for found in obstacles({"batch": {"f": lambda: 0}}, starting=False)]
    ["batch['f']"]
    """
    for name, root in roots.items():
        excused: list[Any] = []
        for _ in range(4):
            file = io.BytesIO()
            rehearsal = _Rehearsal(file, starting, excused)
            try:
                rehearsal.copy(root, file)
            except Exception as error:
                path, culprit = _locate(rehearsal.latest, name, root)
                yield Unpicklable(path, explain(error))
                excused += [culprit, rehearsal.latest]
            else:
                if starting and rehearsal.from_main and _interactive():
                    thing = rehearsal.from_main[0]
                    yield Unpicklable(_locate(thing, name, root)[0], thing.__name__, True)
                break


def _interactive() -> bool:
    main = sys.modules["__main__"]
    return getattr(main, "__spec__", None) is None and not hasattr(main, "__file__")


def _locate(culprit: Any, name: str, root: Any) -> tuple[str, Any]:
    handles: list[tuple[str, Any]] = []  # such as a ZipFile, whose insides the user cannot change
    for path, thing in walk({name: root}):
        if thing is culprit or type(thing) is culprit:
            return next((h for h in handles if path.startswith(h[0] + ".")), (path, thing))
        if hasattr(type(thing), "close") and is_library(type(thing).__module__):
            handles.append((path, thing))
        if is_a(thing, dict) and getattr(thing, "default_factory", None) is culprit:
            return f"{path}.default_factory", culprit
    return name, culprit
