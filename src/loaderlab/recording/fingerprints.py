"""Reduce a field to one number, which is equal for equal contents in any process.

Its lowest three bits say what kind of value it stands for. Every byte counts. But to hash a whole
image would cost a tenth of the time that decoding it took, so a large array is first folded into
the sums of its rows and columns.
"""

from hashlib import sha1, shake_128
from typing import Any

import numpy as np
import torch

from loaderlab.recording.fields import Fields, as_array

# A LENGTH is a number that equals another field's length. The last two hold more than one value,
# and a RICH one is too varied to recur by chance.
ABSENT, NUMBER, LENGTH, WORD, OTHER, POOR, RICH = range(7)
KIND = 7  # the mask
RICH_BYTES = 12  # different ones in an array
LOOKS = 24, 256, 4096  # so many bytes are tried for that, in turn. The first few mostly settle it.
PROSE = 20  # characters, from which on a text with spaces is rich
WHOLE = 2**14  # bytes of an array that is hashed whole: up to here, that is as quick as folding
WIDTH = 509  # words in a row of the fold. It is prime, so it is not in step with an image's rows.

Prints = dict[str, int]  # by field

_ODD, _BITS = 0x9E3779B97F4A7C15, 2**64
_INVERSE = pow(_ODD, -1, _BITS)
_FLAGS = np.array([1 << byte % 61 for byte in range(256)], np.uint64)  # about a bit for each
_WEIGHTS = np.frombuffer(shake_128().digest(2 * WHOLE), np.uint64)


def prints(value: Any) -> Prints:
    """A fingerprint for each field. Only for a copy of the loader: it may run the value's code."""
    return {path: fingerprint(leaf) for path, leaf in Fields.of(value, in_a_copy=True).items()}


def differences(one: Prints, other: Prints) -> list[str]:
    return [path for path in one | other if one.get(path) != other.get(path)]


def fingerprint(leaf: Any) -> int:
    """Of one value in ``Fields``.

    >>> fingerprint(torch.arange(3)) == fingerprint([0, 1, 2]) != fingerprint([2, 1, 0])
    True
    >>> number_in(fingerprint(torch.tensor(-7))), fingerprint(torch.rand(99)) & KIND == RICH
    (-7, True)
    """
    kind = type(leaf)
    if kind is int or kind is bool or (kind is float and leaf.is_integer() and abs(leaf) < 2**53):
        return ((int(leaf) + 1) * _ODD << 3) % _BITS | NUMBER
    if kind is float:
        return digest(leaf.hex()) | OTHER
    if kind is str:
        return digest(leaf) | (RICH if is_rich_text(leaf) else WORD)
    if kind is torch.Tensor:
        return fingerprint(leaf.item() if leaf.numel() == 1 else as_array(leaf))
    if kind is list and type(leaf[0]) is str:
        return fingerprint(ascii(leaf).encode())
    array = np.frombuffer(leaf, np.uint8) if kind is bytes else np.asarray(leaf)
    if array.dtype.hasobject:  # whole numbers of over 64 bits
        return digest(" ".join(map(hex, leaf))) | POOR
    if array.size == 1 and type(value := array.item()) in (int, bool, float, str):
        return fingerprint(value)
    return _of_arrays(array[None])[0] if array.size else OTHER


def fingerprints(column: Any) -> list[int]:
    """Of each row of an array or a list, as ``fingerprint`` gives them, but many at a time."""
    if type(column) is torch.Tensor:
        column = as_array(column)
    if type(column) is not np.ndarray or column.dtype.kind not in "biuf" or not column.size:
        return list(map(fingerprint, column))
    if column.size > len(column):
        return _of_arrays(column)
    if column.dtype.kind == "f":
        return list(map(fingerprint, column.ravel().tolist()))
    numbers = (column.ravel().astype(np.uint64) + 1) * np.uint64((_ODD << 3) % _BITS)
    return list((numbers + NUMBER).tolist())


def number_in(mark: int) -> int:
    """The whole number that a fingerprint stands for."""
    return ((mark >> 3) * _INVERSE - 1 + _BITS // 16) % (_BITS // 8) - _BITS // 16


def digest(data: str | bytes) -> int:
    """With room for a kind."""
    data = data.encode(errors="backslashreplace") if isinstance(data, str) else data
    return int.from_bytes(sha1(data, usedforsecurity=False).digest()[:8]) & ~KIND


def is_rich_text(text: str) -> bool:
    return text.startswith("/") or text[1:3] == ":\\" or (len(text) >= PROSE and " " in text)


def _of_arrays(column: Any) -> list[int]:
    rows = np.ascontiguousarray(column).reshape(len(column), -1).view(np.uint8)
    width, shape = rows.shape[1], hash(column.shape[1:]) % _BITS
    if width > WHOLE:
        hashes = [digest(_fold(row)) for row in rows]
    else:  # a sum with random weights, which two different rows almost never share
        padded = np.pad(rows, ((0, 0), (0, -width % 4))) if width % 4 else rows
        words = padded.view(np.uint32)
        hashes = (words @ _WEIGHTS[: words.shape[1]]).tolist()
    return [(one ^ shape) & ~KIND | kind for one, kind in zip(hashes, _kinds(rows), strict=True)]


def _kinds(rows: Any) -> list[int]:
    kinds, left = [POOR] * len(rows), list(range(len(rows)))
    # The steps are odd, so that they meet every byte of a number.
    for step in dict.fromkeys(rows.shape[1] // count | 1 for count in LOOKS):
        some = rows[:, ::step] if len(left) == len(rows) else rows[left, ::step]
        for i, flags in zip(left, np.bitwise_or.reduce(_FLAGS.take(some), 1).tolist(), strict=True):
            kinds[i] = RICH if flags.bit_count() >= RICH_BYTES else POOR
        if not (left := [i for i in left if kinds[i] == POOR]):
            break
    return kinds


def _fold(data: Any) -> bytes:
    """Sums along both axes, so that it also matters where a value is."""
    end = len(data) - len(data) % (8 * WIDTH)
    words = data[:end].view(np.uint64).reshape(-1, WIDTH)
    return b"".join((words.sum(1), words.sum(0), data[end:]))
