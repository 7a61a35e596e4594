"""Reduce a sample to a few numbers, quickly enough to do so for every sample of a real run.

Every byte counts. But to hash a whole image would cost a tenth of the time that decoding it took,
so a large array is first folded into the sums of its rows and columns.
"""

import os
from functools import lru_cache
from hashlib import sha1
from typing import Any

import numpy as np
import torch

from loaderlab.diagnosis.looking.rows import RICH_BYTES, STORED, is_rich_text
from loaderlab.diagnosis.looking.values import as_array

MAX_FIELDS = 24  # that are kept apart. All further ones share the last fingerprint.
REST = "[...]"
WHOLE = 2**14  # bytes of an array that is hashed whole: up to here, that is as quick as folding
WIDTH = 509  # words in a row of the fold. It is prime, so it is not in step with an image's rows.
STRETCHES, STRETCH = 16, 32  # so many, of so many values each, tell how varied a large array is
MAX_STORED = 2**20  # bytes. A dataset may read only a corner of a larger entry, so we read none.

# A LENGTH is a number that equals another field's length. The last two hold more than one value.
NUMBER, LENGTH, WORD, OTHER, POOR, RICH = range(6)
Layout = tuple[tuple[str, int], ...]  # each field's path and kind
Mark = tuple[Layout, tuple[int, ...]]  # with each field's fingerprint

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
    def __init__(self) -> None:
        self._layouts: dict[Layout, Layout] = {}
        self._names_files: dict[str, bool] = {}

    def mark(self, sample: dict[str, Any], stored: dict[str, Any] | None = None) -> Mark:
        """Both are in fields. ``stored`` is what the dataset holds, and may be the sample itself.

        >>> layout, prints = Marker().mark({"x": torch.rand(99), "y": torch.tensor(3)})
        >>> layout == (("x", RICH), ("y", NUMBER)), gather(prints[1])
        (True, 3)
        """
        marked = self._fields(sample)
        if stored is sample:
            marked += [((STORED + path, kind), mark) for (path, kind), mark in marked]
        elif stored:
            # Without one of its parts, an entry could pass for another. So it is all, or nothing.
            small = all(getattr(leaf, "nbytes", 0) <= MAX_STORED for leaf in stored.values())
            found = self._fields(stored) if small else []
            marked += [((STORED + path, kind), mark) for (path, kind), mark in found]
        if len(self._layouts) > 256:
            self._layouts.clear()
        layout, prints = zip(*marked, strict=True) if marked else ((), ())
        return self._layouts.setdefault(layout, layout), prints

    def _fields(self, fields: dict[str, Any]) -> list[tuple[tuple[str, int], int]]:
        marked = []
        for path, leaf in fields.items():
            kind, mark = self._field(path, leaf)
            if type(leaf) is int and leaf > 1 and leaf in map(_length, fields.values()):
                kind = LENGTH
            marked.append(((path, kind), mark))
        if rest := marked[MAX_FIELDS:]:
            kind = max(OTHER, *(kind for (_, kind), _ in rest))
            marked[MAX_FIELDS:] = [((REST, kind), text_print(repr(rest)))]
        return marked

    def _field(self, path: str, leaf: Any) -> tuple[int, int]:
        kind = type(leaf)
        if kind is int or kind is bool:
            return NUMBER, scatter(leaf)
        if kind is str:
            return RICH if self._is_telling(path, leaf) else WORD, text_print(leaf)
        if kind is float:
            whole = leaf.is_integer() and abs(leaf) < _BITS // 2
            return (NUMBER, scatter(int(leaf))) if whole else (OTHER, text_print(leaf.hex()))
        if kind is torch.Tensor:
            return self._field(path, leaf.item() if leaf.numel() == 1 else as_array(leaf))
        if kind is list and type(leaf[0]) is str:
            leaf = repr(leaf).encode(errors="backslashreplace")
        array = np.frombuffer(leaf, np.uint8) if type(leaf) is bytes else np.asarray(leaf)
        if array.dtype.hasobject:  # whole numbers of over 64 bits
            return POOR, text_print(repr(list(map(hex, leaf))))
        if array.size == 1 and type(value := array.item()) in (int, bool, float, str):
            return self._field(path, value)
        return _array(array) if array.size else (OTHER, 0)

    def _is_telling(self, path: str, text: str) -> bool:
        """A name such as "cat/1.jpg" may be in both splits' folders. One that opens is one file."""
        if is_rich_text(text):
            return True
        if path not in self._names_files and len(self._names_files) < 256:
            self._names_files[path] = os.sep in text and os.path.isfile(text)
        return self._names_files.get(path, False)


def _length(leaf: Any) -> int:
    return len(leaf) if type(leaf) is list else (getattr(leaf, "shape", ()) or (0,))[0]


def _array(array: Any) -> tuple[int, int]:
    content = repr(array.shape).encode()
    if array.nbytes <= WHOLE or array.size <= STRETCHES * STRETCH:
        some = array.tobytes()
    else:
        # In the order of memory, which saves a copy. So that order is a part of the content.
        steps = [abs(s) for s, n in zip(array.strides, array.shape, strict=True) if n > 1]
        flat = np.ascontiguousarray(array.ravel("K"))
        content += bytes(sorted(range(len(steps)), key=steps.__getitem__)) + _fold(flat)
        some = flat.take(_places(flat.size)).tobytes()
    rich = len(set(some[:32])) >= RICH_BYTES or len(set(some[:4096])) >= RICH_BYTES
    return RICH if rich else POOR, digest(content + some)


def _fold(flat: Any) -> bytes:
    """Sums along both axes, so that it also matters where a value is."""
    data = flat.view(np.uint8)
    end = len(data) - len(data) % (8 * WIDTH)
    words = data[:end].view(np.uint64).reshape(-1, WIDTH)
    return b"".join((words.sum(1), words.sum(0), data[end:]))


@lru_cache(maxsize=256)
def _places(size: int) -> Any:
    """Evenly spread, but not in step with an image's rows. The two ends are among them."""
    starts = np.arange(STRETCHES - 1) * (5**0.5 - 1) / 2 % 1 * (size - STRETCH)
    return np.add.outer([*starts.astype(int), size - STRETCH], np.arange(STRETCH)).ravel()
