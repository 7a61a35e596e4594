"""Read raw memory without any risk of a crash. No other module reads it, and nothing writes it."""

import ctypes
import os
import sys
import sysconfig

WORD = 8
_KNOWN_VERSIONS = ((3, 11), (3, 14))
_CHUNK = 512  # every POSIX pipe takes this much without blocking
_IMMORTAL = 2**31  # from 3.12, a count with this bit set is never changed
_STATIC_START = 999_999_999  # where 3.11 starts the counts of small integers and other constants


def unknown_layout() -> str:
    """Why this interpreter's structs cannot be decoded, or "" if they can."""
    oldest, newest = _KNOWN_VERSIONS
    if sys.implementation.name != "cpython":
        return f"the layout of objects is CPython's, and this is {sys.implementation.name}."
    if not oldest <= sys.version_info[:2] <= newest:
        return "loaderlab knows the layout of objects in CPython 3.11 to 3.14 only."
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        return "free-threaded Python has a larger header, split counts and another allocator."
    if object.__basicsize__ != 2 * WORD or sys.byteorder != "little":
        return "only an ordinary 64-bit, little-endian build has the 16-byte header read here."
    return ""


def peek(address: int, size: int) -> bytes | None:
    """A copy of ``size`` bytes at ``address``, or None if any of them is not readable.

    Following a bad pointer ourselves would end the process. So the kernel does the reading, by
    copying the bytes into a pipe, and it answers a bad pointer with an error.

    >>> peek(8, 16) is None
    True
    """
    if not 0 < address < 2**64 - size:
        return None
    if os.name == "nt":  # there, ctypes itself turns an access violation into OSError
        try:
            return ctypes.string_at(address, size)
        except OSError:
            return None
    reader, writer = os.pipe()
    try:
        copy = b""
        while len(copy) < size:
            window = ctypes.c_char * min(_CHUNK, size - len(copy))
            copy += os.read(reader, os.write(writer, window.from_address(address + len(copy))))
        return copy
    except OSError:
        return None
    finally:
        os.close(reader)
        os.close(writer)


def number(data: bytes, offset: int, size: int = WORD, *, signed: bool = False) -> int:
    """The integer that C stored at ``offset``.

    >>> number(bytes([0, 1, 1]), 1, 2)
    257
    """
    return int.from_bytes(data[offset : offset + size], "little", signed=signed)


def word_at(address: int) -> int:
    """The pointer or number at ``address``, or 0 if it is not readable."""
    return number(peek(address, WORD) or b"", 0)


def references_in(count: int) -> int | None:
    """How many references a stored count stands for. None for an object that is not counted.

    >>> references_in(3)
    3
    """
    if sys.version_info >= (3, 12):
        return None if count >= _IMMORTAL else count
    return max(count - _STATIC_START, 0) if count > _STATIC_START // 2 else count
