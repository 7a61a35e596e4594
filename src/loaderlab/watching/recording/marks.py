"""Reduce a sample to a few numbers, quickly enough to do so for every sample of a real run.

``diagnose`` hashes whole samples. For an image, even reading it once more would cost 2% of the time
that decoding took. So a large array stands for some stretches from all over it. None of the
sample's own code is run.
"""

import math
import os
from functools import lru_cache
from hashlib import sha1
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
WHOLE = 2**12  # bytes of an array that is hashed whole
STRETCHES, STRETCH = 16, 32  # of a larger one: so many, of so many values each
MAX_SUMMED = 2**18  # bytes. Padded tokens may differ only between the stretches, so a sum helps.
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
    return int.from_bytes(sha1(data, usedforsecurity=False).digest()[:8])


def text_print(text: str) -> int:
    return digest(text.encode(errors="backslashreplace"))


class Marker:
    """It also keeps account of the floats that it has met."""

    def __init__(self) -> None:
        self.floats = 0  # bytes
        self.suspect = False  # a float that was met is not finite
        self.off_the_cpu = False
        self._layouts: dict[Layout, Layout] = {}
        self._names_files: dict[str, bool] = {}
        self._layout: list[tuple[str, int]] = []
        self._prints: list[int] = []
        self._room, self._served = 0, True

    def mark(self, sample: Any, stored: dict[str, Any] | None = None) -> Mark:
        """``stored`` is what the dataset holds for the sample, by name. It may be the sample.

        >>> layout, prints = Marker().mark({"x": torch.rand(99), "y": torch.tensor(3)})
        >>> layout == (("['x']", RICH), ("['y']", NUMBER)), gather(prints[1])
        (True, 3)
        """
        self._layout, self._prints = [], []
        self._room, self._served = MAX_FIELDS, True
        self._add(sample, "", 0)
        account = self.floats, self.suspect  # what is stored may be cleaned before it is served
        self._room, self._served = MAX_FIELDS - len(self._layout), False
        if stored and stored.get("", stored) is sample:
            self._layout += [(STORED + path, kind) for path, kind in self._layout]
            self._prints *= 2
        elif stored:
            for name, entry in stored.items():
                self._add(entry, STORED + name, 0)
        self.floats, self.suspect = account
        if len(self._layouts) > 256:
            self._layouts.clear()
        layout = tuple(self._layout)
        return self._layouts.setdefault(layout, layout), tuple(self._prints)

    def _add(self, value: Any, path: str, depth: int) -> None:
        kind = type(value)
        if self._room <= 0 or depth > MAX_DEPTH:
            return
        if issubclass(kind, _LEAVES) or (kind is list and _is_a_sequence(value)):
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
        if kind is str:
            return RICH if self._is_telling(path, leaf) else WORD, text_print(leaf)
        if issubclass(kind, torch.Tensor):
            self.off_the_cpu |= not leaf.is_cpu
            if not _is_dense(leaf) or leaf.is_quantized or leaf.is_complex():
                return None
            if leaf.numel() == 1:
                return self._field(path, leaf.item())
            if self._served or leaf.nbytes <= MAX_STORED:
                return self._array(path, as_array(leaf))
            return None
        if issubclass(kind, float):
            self.suspect |= not math.isfinite(leaf)
            whole = float.is_integer(leaf)
            return (NUMBER, scatter(int(leaf))) if whole else (OTHER, text_print(float.hex(leaf)))
        if issubclass(kind, _TEXTS):
            return self._field(path, str.__str__(os.fspath(leaf)))  # as a plain ``str``
        if issubclass(kind, bytes):
            return self._array(path, np.frombuffer(leaf, np.uint8))
        if not issubclass(kind, Image):
            return self._array(path, np.asarray(leaf))
        if hasattr(leaf, "tile") or not leaf.width * leaf.height:  # it may be a file, still unread
            return None
        return self._array(path, np.asarray(leaf.resize((32, 32), Resampling.NEAREST)))

    def _array(self, path: str, array: Any) -> tuple[int, int] | None:
        kind, size = array.dtype.kind, array.size
        if kind not in "biufSU" or not size or not (self._served or array.nbytes <= MAX_STORED):
            return None
        if size == 1:
            return self._field(path, value) if type(value := array.item()) in _PLAIN else None
        points, content = array, repr(array.shape).encode()
        if array.nbytes > WHOLE and size > STRETCHES * STRETCH:
            flat = array.ravel("K")
            if flat.nbytes <= MAX_SUMMED:
                words = flat.view(np.uint8)[: flat.nbytes // 8 * 8].view(np.uint64)
                content += words.sum().tobytes()
            points = flat.take(_places(size))
            self.suspect |= kind == "f" and not np.isfinite(points).all()
        self.floats += array.nbytes * (kind == "f")
        data = points.tobytes()
        rich = len(set(data[:32])) >= RICH_BYTES or len(set(data[:4096])) >= RICH_BYTES
        return RICH if rich else POOR, digest(content + data)

    def _is_telling(self, path: str, text: str) -> bool:
        """A name such as "cat/1.jpg" may be in both splits' folders. One that opens is one file."""
        if is_rich_text(text):
            return True
        if path not in self._names_files and len(self._names_files) < 256:
            self._names_files[path] = os.sep in text and os.path.isfile(text)
        return self._names_files.get(path, False)


def _is_dense(tensor: torch.Tensor) -> bool:
    return tensor.is_cpu and tensor.layout == torch.strided and not tensor.is_nested


@lru_cache(maxsize=256)
def _places(size: int) -> Any:
    """Evenly spread, but not in step with an image's rows. The two ends are among them."""
    starts = np.arange(STRETCHES - 1) * (5**0.5 - 1) / 2 % 1 * (size - STRETCH)
    return np.add.outer([*starts.astype(int), size - STRETCH], np.arange(STRETCH)).ravel()


def _is_a_sequence(items: list[Any]) -> bool:
    """Such as tokens, which are one field."""
    return len(items) > 2 and set(map(type, items)) in ({int}, {float}, {str})
