"""Reduce a sample to a few numbers, quickly enough to do so for every sample of a real run.

``diagnose`` hashes whole samples, which would take a fifth of the time of decoding them. Here a
large array stands for its sum and for some values from all over it. The sum also gives away NaN
and infinity. None of the sample's own code is run.
"""

import math
import os
from collections.abc import Iterator
from hashlib import blake2b
from itertools import islice
from typing import Any

import numpy as np
import torch
from PIL.Image import Image, Resampling

from loaderlab import objects
from loaderlab.diagnosis.looking.rows import RICH_BYTES, STORED, Sample, is_rich_text
from loaderlab.diagnosis.looking.values import as_array
from loaderlab.objects import Named, is_a

MAX_FIELDS = 24
MAX_DEPTH = 5
POINTS = 512  # values of a large array
MAX_STORED = 2**20  # bytes. A dataset may read only a corner of a larger entry, so we read none.

NUMBER, WORD, OTHER, POOR, RICH = range(5)  # the last two hold more than a number or a name
Layout = tuple[tuple[str, int], ...]  # each field's path and kind
Mark = tuple[Layout, tuple[int, ...]]  # with each field's fingerprint

_PLAIN = (int, float, str, bytes, np.generic, os.PathLike)
_ODD, _BITS = 0x9E3779B97F4A7C15, 2**64


def scatter(number: int) -> int:
    """Spread whole numbers evenly over 64 bits.

    >>> gather(scatter(-7))
    -7
    """
    return (number + 1) * _ODD % _BITS


def gather(scattered: int) -> int:
    return (scattered * _INVERSE - 1 + _BITS // 2) % _BITS - _BITS // 2


_INVERSE = pow(_ODD, -1, _BITS)


def digest(data: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=8).digest())


def text_print(text: str) -> int:
    return digest(text.encode(errors="backslashreplace"))


class Marker:
    """It also keeps account of the floats that it has met."""

    def __init__(self) -> None:
        self.summed = 0  # bytes of floats
        self.suspect = False  # a float was not finite, or of a kind that is not summed
        self.off_the_cpu = False
        self._layouts: dict[Layout, Layout] = {}
        self._names_files: dict[str, bool] = {}

    def mark(self, sample: Any, stored: dict[str, Any]) -> Mark:
        """
        >>> layout, prints = Marker().mark({"x": torch.rand(99), "y": torch.tensor(3)}, {})
        >>> layout == (("['x']", RICH), ("['y']", NUMBER)), gather(prints[1])
        (True, 3)
        """
        found = list(islice(_fields(sample, "", 0), MAX_FIELDS))
        self.suspect |= len(found) == MAX_FIELDS
        layout, prints = [], []
        for path, leaf in found:
            if marked := self._field(path, leaf):
                layout.append((path, marked[0]))
                prints.append(marked[1])
        account = self.summed, self.suspect  # what is stored may be cleaned before it is served
        for name, entry in stored.items():
            for path, leaf in islice(_fields(entry, STORED + name, 0), MAX_FIELDS - len(layout)):
                too_large = is_a(leaf, np.ndarray | torch.Tensor) and leaf.nbytes > MAX_STORED
                if not too_large and (marked := self._field(path, leaf)):
                    layout.append((path, marked[0]))
                    prints.append(marked[1])
        self.summed, self.suspect = account
        if len(self._layouts) > 256:
            self._layouts.clear()
        return self._layouts.setdefault(shared := tuple(layout), shared), tuple(prints)

    def _field(self, path: str, leaf: Any) -> tuple[int, int] | None:
        kind = type(leaf)
        if issubclass(kind, int):
            return NUMBER, scatter(int(leaf))
        if issubclass(kind, torch.Tensor):
            self.off_the_cpu |= not leaf.is_cpu
            if not leaf.is_cpu or leaf.layout != torch.strided or leaf.is_nested:
                return None
            if leaf.is_quantized or leaf.is_complex():
                return None
            return self._array(path, as_array(leaf))
        if issubclass(kind, float):
            self.suspect |= not math.isfinite(leaf)
            whole = float.is_integer(leaf)
            return (NUMBER, scatter(int(leaf))) if whole else (OTHER, text_print(float.hex(leaf)))
        if issubclass(kind, str) or kind.__module__.startswith("pathlib"):
            text = os.fspath(leaf)
            return RICH if self._is_telling(path, text) else WORD, text_print(text)
        if issubclass(kind, np.ndarray | np.generic | list):
            return self._array(path, np.asarray(leaf))
        if issubclass(kind, bytes | bytearray):
            return self._array(path, np.frombuffer(leaf, np.uint8))
        if issubclass(kind, Image) and not hasattr(leaf, "tile"):  # else it may be a file, unread
            return self._array(path, np.asarray(leaf.resize((32, 32), Resampling.NEAREST)))
        return None

    def _array(self, path: str, array: Any) -> tuple[int, int] | None:
        if array.dtype.kind not in "biufSU" or not array.size:
            return None
        if array.size == 1:
            value = array.item()
            return self._field(path, value) if is_a(value, int | float | str) else None
        flat, content = array.ravel("K"), repr(array.shape).encode()
        if array.dtype.kind == "f":
            total = float(np.einsum("i->", flat))  # much quicker than ``sum``, and it never warns
            self.summed += flat.nbytes
            self.suspect |= not math.isfinite(total)
        if array.size <= POINTS:
            points = array.tobytes()
        else:
            points = array.flat[:: array.size // POINTS | 1].tobytes()
            if array.dtype.kind != "f":
                words = flat.view(np.uint8)[: flat.nbytes // 8 * 8].view(np.uint64)
                total = float(words.sum() % np.uint64(2**53))
            content += total.hex().encode()
        return RICH if len(set(points)) >= RICH_BYTES else POOR, digest(content + points)

    def _is_telling(self, path: str, text: str) -> bool:
        """A name such as "cat/1.jpg" may be in both splits' folders. One that opens is one file."""
        if is_rich_text(text):
            return True
        if path not in self._names_files and len(self._names_files) < 256:
            self._names_files[path] = os.sep in text and os.path.isfile(text)
        return self._names_files.get(path, False)


def _fields(value: Any, path: str, depth: int) -> Iterator[Named]:
    kind = type(value)
    if depth == MAX_DEPTH or issubclass(kind, (torch.Tensor, np.ndarray, *_PLAIN, Image, type)):
        yield path, value
    elif kind is Sample:
        yield from value.items()
    elif kind is list and len(value) > 2 and set(map(type, value)) in ({int}, {float}, {str}):
        yield path, value  # such as tokens
    elif issubclass(kind, dict | list | tuple):
        for key, item in objects.items(value):
            yield from _fields(item, f"{path}[{key!r}]", depth + 1)
    elif not callable(value):
        for name, item in objects.attributes(value).items():
            yield from _fields(item, f"{path}.{name}", depth + 1)
