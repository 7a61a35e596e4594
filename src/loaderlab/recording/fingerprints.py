"""Reduce a field to one number, which is equal for equal contents in any process.

Its lowest three bits say what kind of value it stands for. Every byte counts.
"""

from array import array
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from xxhash import xxh3_64_intdigest

from loaderlab.recording.fields import Fields

# A LENGTH is a number that equals another field's length. The last two hold more than one value,
# and a RICH one is too varied to recur by chance.
ABSENT, NUMBER, LENGTH, WORD, OTHER, POOR, RICH = range(7)
KIND = 7  # the mask
RICH_BYTES = 12  # different ones in an array
GLANCE, LOOK = 96, 4096  # so many bytes are tried for that. The first mostly settles it.
SHORT = 1024  # bytes of a row, up to which a copy is made more quickly than a view
PROSE = 20  # characters, from which on a text with spaces is rich

Prints = dict[str, int]  # by field
Marks: TypeAlias = "array[int]"  # of one field, for each sample

_ODD, _BITS = 0x9E3779B97F4A7C15, 2**64
_INVERSE = pow(_ODD, -1, _BITS)
_STEP, _KIND_BITS = np.uint64((_ODD << 3) % _BITS), np.uint64(3)
_FLAGS = np.array([1 << byte % 61 for byte in range(256)], np.uint64)  # about a bit for each


def prints(value: Any) -> Prints:
    """A fingerprint for each field. Only for a copy of the loader: it may run the value's code."""
    return {path: fingerprint(leaf) for path, leaf in Fields.of(value, in_a_copy=True).items()}


def print_of(fields: Fields) -> int:
    """One for a whole batch."""
    return hash(tuple(map(fingerprint, fields.values())))


def differences(one: Prints, other: Prints) -> list[str]:
    return [path for path in one | other if one.get(path) != other.get(path)]


def fingerprint(leaf: Any) -> int:
    """Of one value in ``Fields``.

    >>> fingerprint(np.arange(3)) == fingerprint([0, 1, 2]) != fingerprint([2, 1, 0])
    True
    >>> number_in(fingerprint(np.array(-7))), fingerprint(np.arange(99)) & KIND == RICH
    (-7, True)
    """
    kind = type(leaf)
    if kind is int or kind is bool or (kind is float and leaf.is_integer() and abs(leaf) < 2**53):
        return ((int(leaf) + 1) * _ODD << 3) % _BITS | NUMBER
    if kind is float:
        return digest(leaf.hex()) | OTHER
    if kind is str:
        return digest(leaf) | (RICH if is_rich_text(leaf) else WORD)
    if kind is list and type(leaf[0]) is str:
        return fingerprint(ascii(leaf).encode())
    values = np.frombuffer(leaf, np.uint8) if kind is bytes else np.asarray(leaf)
    if values.dtype.hasobject:  # whole numbers of over 64 bits
        return digest(" ".join(map(hex, leaf))) | POOR
    if values.size == 1 and type(value := values.item()) in (int, bool, float, str):
        return fingerprint(value)
    return int(_of_arrays(values[None])[0]) if values.size else OTHER


def fingerprints(column: Any) -> Marks:
    """Of each row of an array or a list, as ``fingerprint`` gives them, but many at a time."""
    if type(column) is not np.ndarray or column.dtype.kind not in "biuf" or not column.size:
        return marks_of(map(fingerprint, column))
    if column.size > len(column):
        return array("Q", _of_arrays(column).tobytes())
    if column.dtype.kind == "f":
        return marks_of(map(fingerprint, column.ravel().tolist()))
    return of_numbers(column)


def of_numbers(numbers: Any, plus: int = 0) -> Marks:
    """Of whole numbers, in a list or an array."""
    marks = np.asarray(numbers).astype(np.uint64) * _STEP
    return array("Q", (marks + np.uint64(fingerprint(plus))).tobytes())


def marks_of(marks: Iterable[int]) -> Marks:
    return array("Q", marks)


def number_in(mark: int) -> int:
    """The whole number that a fingerprint stands for."""
    return ((mark >> 3) * _INVERSE - 1 + _BITS // 16) % (_BITS // 8) - _BITS // 16


def digest(data: str | bytes) -> int:
    """With room for a kind."""
    data = data.encode(errors="backslashreplace") if isinstance(data, str) else data
    return xxh3_64_intdigest(data) & ~KIND


def is_rich_text(text: str) -> bool:
    return text.startswith("/") or text[1:3] == ":\\" or (len(text) >= PROSE and " " in text)


def _of_arrays(column: Any) -> Any:
    rows: Any = np.ascontiguousarray(column).reshape(len(column), -1).view(np.uint8)
    count, width = rows.shape
    each = rows.view(f"V{width}").ravel().tolist() if width <= SHORT else rows
    hashes = np.fromiter(map(xxh3_64_intdigest, each), np.uint64, count) << _KIND_BITS
    hashes ^= np.uint64(hash(column.shape[1:]) % _BITS & ~KIND | RICH)
    # The steps are odd, so that they meet every byte of a number.
    if poor := _poor(rows[:, :: max(3, width // GLANCE | 1)]):
        poor = [poor[i] for i in _poor(rows[poor, :: width // LOOK | 1])]
        hashes[poor] -= np.uint64(RICH - POOR)
    return hashes


def _poor(rows: Any) -> list[int]:
    flags = np.bitwise_or.reduce(_FLAGS.take(rows), 1).tolist()
    return [i for i, one in enumerate(flags) if one.bit_count() < RICH_BYTES]
