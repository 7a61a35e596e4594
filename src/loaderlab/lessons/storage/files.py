"""A file that records what is read from it."""

import io
import os
from typing import Any, NamedTuple


class Read(NamedTuple):
    offset: int
    size: int


class CountingFile(io.RawIOBase):
    """A binary file that adds each read to its list ``reads``. ``source`` is a path, or bytes.

    It has no buffer, so it counts what its caller asked for, on every platform.

    >>> with CountingFile(b"abcdef") as file:
    ...     file.seek(4), file.read(10), file.reads, file.bytes_read
    (4, b'ef', [Read(offset=4, size=2)], 2)
    """

    def __init__(self, source: str | os.PathLike[str] | bytes) -> None:
        self._file = io.BytesIO(source) if isinstance(source, bytes) else io.FileIO(source)
        self.size = self._file.seek(0, os.SEEK_END)
        self._file.seek(0)
        self.reads: list[Read] = []

    @property
    def bytes_read(self) -> int:
        return sum(read.size for read in self.reads)

    def read(self, size: int | None = -1, /) -> bytes:
        offset, data = self._file.tell(), self._file.read(size)
        self.reads.append(Read(offset, len(data)))
        return data

    def readinto(self, buffer: Any, /) -> int:
        offset, size = self._file.tell(), self._file.readinto(buffer) or 0
        self.reads.append(Read(offset, size))
        return size

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        return self._file.seek(offset, whence)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        if hasattr(self, "_file"):  # it has none if the path could not be opened
            self._file.close()
        super().close()
