"""Reduce a sample to a few numbers, quickly enough to do so for every sample of a real run.

``diagnose`` hashes whole samples, which would take a fifth of the time of decoding them. Here a
large array stands for its sum and for some values from all over it. The sum also gives away NaN
and infinity. None of the sample's own code is run.
"""

import math
import os
import sys
from hashlib import blake2b
from itertools import islice
from pathlib import PurePath
from typing import Any

import numpy as np
import torch
from PIL.Image import Image, Resampling

from loaderlab import objects
from loaderlab.diagnosis.looking.rows import RICH_BYTES, STORED, Sample, is_rich_text
from loaderlab.diagnosis.looking.values import as_array

MAX_FIELDS = 24
MAX_DEPTH = 5
POINTS = 256  # values of a large array
MAX_STORED = 2**20  # bytes. A dataset may read only a corner of a larger entry, so we read none.

NUMBER, WORD, OTHER, POOR, RICH = range(5)  # the last two hold more than a number or a name
Layout = tuple[tuple[str, int], ...]  # each field's path and kind
Mark = tuple[Layout, tuple[int, ...]]  # with each field's fingerprint

_PLAIN = (int, bool, float, str)
_TEXTS = (str, PurePath)
_LEAVES = (torch.Tensor, int, float, *_TEXTS, np.ndarray, np.generic, bytes, Image)
_CONTAINERS = (dict, list, tuple)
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
        self.floats = 0  # bytes
        self.summing = False  # small arrays too, so that ``suspect`` speaks for all
        self.suspect = False  # a float was not finite, or some fields were left out
        self.off_the_cpu = False
        self._layouts: dict[Layout, Layout] = {}
        self._names_files: dict[str, bool] = {}
        self._layout: list[tuple[str, int]] = []
        self._prints: list[int] = []
        self._room = self._largest = 0

    def mark(self, sample: Any, stored: dict[str, Any] | None = None) -> Mark:
        """``stored`` is what the dataset holds for the sample, by name. It may be the sample.

        >>> layout, prints = Marker().mark({"x": torch.rand(99), "y": torch.tensor(3)})
        >>> layout == (("['x']", RICH), ("['y']", NUMBER)), gather(prints[1])
        (True, 3)
        """
        self._layout, self._prints = [], []
        layout, prints = self._layout, self._prints
        self._room, self._largest = MAX_FIELDS, sys.maxsize
        self._add(sample, "", 0)
        account = self.floats, self.suspect  # what is stored may be cleaned before it is served
        self._room, self._largest = MAX_FIELDS - len(layout), MAX_STORED
        for name, entry in (stored or {}).items():
            if entry is sample:
                layout += [(STORED + name + path, kind) for path, kind in layout]
                prints *= 2
            else:
                self._add(entry, STORED + name, 0)
        self.floats, self.suspect = account
        if len(self._layouts) > 256:
            self._layouts.clear()
        return self._layouts.setdefault(shared := tuple(layout), shared), tuple(prints)

    def _add(self, value: Any, path: str, depth: int) -> None:
        kind = type(value)
        if self._room <= 0 or depth > MAX_DEPTH:
            self.suspect = True
        elif issubclass(kind, _LEAVES) or (kind is list and _is_a_sequence(value)):
            self._room -= 1
            if marked := self._field(path, value):
                self._layout.append((path, marked[0]))
                self._prints.append(marked[1])
        elif issubclass(kind, _CONTAINERS):
            for key, item in islice(objects.items(value), MAX_FIELDS + 1):
                self._add(item, key if kind is Sample else f"{path}[{key!r}]", depth + 1)
        elif value is not None and not callable(value):
            self._room -= 1
            for name, item in islice(objects.attributes(value).items(), MAX_FIELDS + 1):
                self._add(item, f"{path}.{name}", depth + 1)

    def _field(self, path: str, leaf: Any) -> tuple[int, int] | None:
        kind = type(leaf)
        if issubclass(kind, int):
            return NUMBER, scatter(int(leaf))
        if issubclass(kind, torch.Tensor):
            self.off_the_cpu |= not leaf.is_cpu
            if not leaf.is_cpu or leaf.layout != torch.strided or leaf.is_nested:
                return None
            if leaf.is_quantized or leaf.is_complex() or leaf.nbytes > self._largest:
                return None
            if leaf.numel() == 1:
                return self._field(path, leaf.item())
            return self._array(path, as_array(leaf))
        if issubclass(kind, float):
            self.suspect |= not math.isfinite(leaf)
            whole = float.is_integer(leaf)
            return (NUMBER, scatter(int(leaf))) if whole else (OTHER, text_print(float.hex(leaf)))
        if issubclass(kind, _TEXTS):
            text = os.fspath(leaf)
            return RICH if self._is_telling(path, text) else WORD, text_print(text)
        if issubclass(kind, bytes):
            return self._array(path, np.frombuffer(leaf, np.uint8))
        if not issubclass(kind, Image):
            return self._array(path, np.asarray(leaf))
        if hasattr(leaf, "tile") or not leaf.width * leaf.height:  # it may be a file, still unread
            return None
        return self._array(path, np.asarray(leaf.resize((32, 32), Resampling.NEAREST)))

    def _array(self, path: str, array: Any) -> tuple[int, int] | None:
        kind, size, total = array.dtype.kind, array.size, 0.0
        if kind not in "biufSU" or not size or array.nbytes > self._largest:
            return None
        if size == 1:
            return self._field(path, value) if type(value := array.item()) in _PLAIN else None
        if kind == "f":
            self.floats += array.nbytes
            if size > POINTS or self.summing:
                total = float(np.einsum("i->", array.ravel("K")))  # quick, and it never warns
                self.suspect |= not math.isfinite(total)
        if size <= POINTS:
            points, total = array.tobytes(), 0
        else:
            flat = array.ravel("K")
            points = flat[:: size // POINTS | 1].tobytes()
            if kind != "f":
                total = int(flat.view(np.uint8)[: flat.nbytes // 8 * 8].view(np.uint64).sum())
        rich = len(set(points[:32])) >= RICH_BYTES or len(set(points)) >= RICH_BYTES
        return RICH if rich else POOR, digest(f"{array.shape}{total}".encode() + points)

    def _is_telling(self, path: str, text: str) -> bool:
        """A name such as "cat/1.jpg" may be in both splits' folders. One that opens is one file."""
        if is_rich_text(text):
            return True
        if path not in self._names_files and len(self._names_files) < 256:
            self._names_files[path] = os.sep in text and os.path.isfile(text)
        return self._names_files.get(path, False)


def _is_a_sequence(items: list[Any]) -> bool:
    """Such as tokens, which are one field."""
    return len(items) > 2 and set(map(type, items)) in ({int}, {float}, {str})
