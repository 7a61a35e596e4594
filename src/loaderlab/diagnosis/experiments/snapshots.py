"""Fingerprint all the state that a dataset holds, to see what reading or updating changes."""

import ctypes
import functools
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from multiprocessing import sharedctypes
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from PIL.Image import Image
from torch.utils.data import Dataset

from loaderlab.inspecting.generators import is_generator
from loaderlab.inspecting.reach import SCALARS, is_library, is_proxy, walk
from loaderlab.objects import CONTAINERS, attributes, is_a
from loaderlab.observing.plain import ARRAYS, is_table
from loaderlab.recording.fields import Fields, as_array
from loaderlab.recording.fingerprints import print_of, prints
from loaderlab.sandbox.isolation import shared_mappings

MAX_VALUES = 20_000
MAX_HASHED = 2**25
MAX_BYTES = 2**22  # of one array; a larger one is sampled at even steps
MAX_SUMMED = 2**30  # bytes of one array, which take a fraction of a second
MAX_OBJECTS = 512  # of an array of objects


class State(NamedTuple):
    kind: Literal["array", "container", "scalar", "memo"]
    content: int
    size: int = 1
    shared: bool = False
    blank: bool = False
    holds_data: bool = True
    identity: int = 0
    tensor: bool = False


class Snapshot:
    """Without ``ordered``, shuffling a list in place is no change, as it loses nothing."""

    def __init__(self, roots: Mapping[str, Any], *, ordered: bool, rows_may_move: bool) -> None:
        self.ordered, self.rows_may_move = ordered, rows_may_move
        self.values_left, self.bytes_left = MAX_VALUES, MAX_HASHED
        self.partial = self.opaque = False
        self.shared = [range(m.start, m.start + m.length) for m in shared_mappings()]
        self.arrays: dict[int, int] = {}
        self.states: dict[str, State] = {}
        closed: tuple[str, ...] = ()
        for path, thing in walk(roots):
            if path.startswith(closed):
                continue
            if (
                is_generator(thing)
                or is_proxy(thing)
                or is_a(thing, sharedctypes.SynchronizedBase)
                or is_handle(thing)
                or is_table(thing)
            ):
                closed += (path + ".",)
            self.opaque |= is_a(thing, Iterator)
            if state := self._state(thing):
                self.states[path] = state

    def _state(self, thing: Any) -> State | None:
        if is_a(thing, SCALARS):
            return State("scalar", self._content(thing))
        if is_a(thing, torch.Tensor) and (thing.layout != torch.strided or thing.is_nested):
            return None
        if is_a(thing, ARRAYS):
            content = _bytes(thing[:4096] if thing.ndim else thing)[:65536]
            blank = content == content[: thing.itemsize] * (len(content) // thing.itemsize)
            size = len(thing) if thing.ndim else 1
            shared = self._is_shared(thing)
            tensor = is_a(thing, torch.Tensor)
            return State(
                "array", self._content(thing), size, shared, blank, True, id(thing), tensor
            )
        if is_table(thing):
            return State("array", zlib.crc32(_bytes(thing.to_numpy())), len(thing))
        if is_a(thing, Image) and attributes(thing).get("fp") is None:  # already decoded
            return State("array", print_of(Fields.of(thing, in_a_copy=True)))
        if is_a(thing, CONTAINERS):
            values = list(islice(dict.values(thing) if is_a(thing, dict) else thing, 4096))
            # Filling a slot, or putting data in the place of a path, counts as growth too.
            size = (
                len(thing)
                + sum(not is_a(v, SCALARS) for v in values)
                - sum(v is None for v in values)
            )
            near = (part for one in values[:64] for part in (one, *attributes(one).values()))
            readers = any(is_handle(one, of_anyone=True) for one in near)
            data = not is_a(thing, (set, frozenset)) and not readers
            return State("container", self._content(thing), size, False, size == 0, data)
        if is_a(thing, sharedctypes.SynchronizedBase):
            return State("scalar", zlib.crc32(bytes(thing.get_obj())), 1, True, identity=id(thing))
        if is_a(thing, (ctypes.Array, ctypes._SimpleCData)):
            shared = hasattr(thing, "_wrapper")
            return State("scalar", zlib.crc32(bytes(thing)), 1, shared, identity=id(thing))
        if type(thing) is functools._lru_cache_wrapper:
            info = thing.cache_info()
            full = info.maxsize is not None and info.currsize >= info.maxsize
            return State("memo", info.misses, info.currsize, holds_data=not full)
        if callable(thing):  # so that swapping a transform shows
            return State("scalar", id(thing), holds_data=False)
        return None

    def _content(self, thing: Any, depth: int = 0) -> int:
        self.values_left -= 1
        if is_a(thing, ARRAYS):
            if id(thing) not in self.arrays:
                self.arrays[id(thing)] = self._array(thing)
            return self.arrays[id(thing)]
        if is_a(thing, SCALARS):
            return hash(repr(thing) if isinstance(thing, float | np.generic) else (thing,))
        if not is_a(thing, CONTAINERS) or depth > 6:
            return 0
        items = dict.items(thing) if is_a(thing, dict) else thing
        most = 4096 if self.values_left > 0 else 16 if depth < 2 else 4
        self.partial |= len(thing) > most
        contents = [self._content(item, depth + 1) for item in islice(items, most)]
        return hash((len(thing), *(contents if self.ordered else sorted(contents))))

    def _array(self, array: Any) -> int:
        if self.bytes_left < 0 or (is_a(array, torch.Tensor) and array.is_nested):
            self.partial = True
            return 0
        content = _bytes(array)
        self.bytes_left -= len(content)
        self.partial |= len(content) < array.itemsize * np.prod(array.shape) > MAX_BYTES
        if self.rows_may_move:
            content = np.bincount(np.frombuffer(content, np.uint8)).tobytes()
        return zlib.crc32(content)

    def _is_shared(self, array: Any) -> bool:
        if is_a(array, torch.Tensor):
            if array.is_shared():
                return True
            address = array.data_ptr()
        else:
            address = array.ctypes.data
        return is_a(array, np.memmap) or any(address in span for span in self.shared)


def sums(roots: Mapping[str, Any], paths: set[str]) -> dict[str, int]:
    """Of all the bits in each array at one of ``paths``. A shuffle leaves such a sum as it was."""
    found = {}
    for path, array in walk(roots) if paths else ():
        with suppress(BufferError, RuntimeError, TypeError):  # it holds no plain numbers
            if path in paths and is_a(array, ARRAYS) and array.nbytes <= MAX_SUMMED:
                array = as_array(array) if is_a(array, torch.Tensor) else np.asarray(array)
                found[path] = int(array.view(f"u{array.itemsize}").sum())
    return found


def _bytes(array: Any) -> bytes:
    try:
        array = as_array(array) if is_a(array, torch.Tensor) else array
    except (BufferError, RuntimeError):  # sparse, quantised and meta tensors have no plain bytes
        return b""
    if array.nbytes > MAX_BYTES:
        array = array.flat[:: array.nbytes // MAX_BYTES * 16 + 1]
    if array.dtype.hasobject:
        return repr(prints(list(array.flat[:MAX_OBJECTS]))).encode()
    return bytes(array.tobytes())


def is_handle(thing: Any, of_anyone: bool = False) -> bool:
    """An open file or connection: each worker should have its own, so it is not a cache."""
    if is_a(thing, (Image, Dataset)):
        return False
    closers = (base for base in type(thing).__mro__ if "close" in vars(base))
    return is_a(thing, np.memmap) or any(of_anyone or is_library(c.__module__) for c in closers)


def same_object(one: Any, other: Any) -> bool:
    """Or two arrays or tensors that may lie in the same memory."""
    if not (is_a(one, ARRAYS) and is_a(other, ARRAYS)):
        return one is other and not is_a(one, SCALARS)
    with suppress(TypeError, RuntimeError):
        arrays = [a.detach().numpy() if is_a(a, torch.Tensor) else a for a in (one, other)]
        return bool(np.may_share_memory(*arrays))
    return False
