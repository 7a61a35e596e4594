"""The lesson's samples, and a file that records what is read from it."""

import io
import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_BYTES = 2**28  # so that a typing mistake cannot fill the disk
NAME_BYTES = len(b"image 000000")


def noise_images(count: int, size: int, seed: int = 0) -> NDArray[np.uint8]:
    """``count`` rows of ``size`` bytes. Each begins with its name, and the rest is noise.

    Noise cannot be compressed, and in that it is like a JPEG file.

    >>> noise_images(50, 100)[42].tobytes()[:12]
    b'image 000042'
    """
    if not (0 < count <= 10**6 and size >= NAME_BYTES and count * size <= MAX_BYTES):
        raise ValueError(
            f"noise_images makes from 1 to 1,000,000 images of {NAME_BYTES} bytes or more, and "
            f"{MAX_BYTES:,} bytes in all at most; got {count:,} images of {size:,} bytes."
        )
    images = np.random.default_rng(seed).integers(256, size=(count, size), dtype=np.uint8)
    names = b"".join(b"image %06d" % index for index in range(count))
    images[:, :NAME_BYTES] = np.frombuffer(names, np.uint8).reshape(count, NAME_BYTES)
    return images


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
