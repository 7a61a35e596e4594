"""Read the headers of ordinary files many at a time, several times faster than ``tarfile``.

First hop from header to header, trusting only their sizes. Then check them all at once with NumPy.
Nothing is refused here: a member that fails any check is left for ``tarfile`` to read or refuse.
"""

import re
import tarfile
from bisect import bisect_left
from collections.abc import Iterable
from itertools import repeat
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

# A name, the offset and size of the data, and the whole header unless it is an ordinary file.
Member = tuple[str, int, int, tarfile.TarInfo | None]

ENCODINGS = {"utf-8", "ascii", "iso8859-1"}  # these decode any header, so tarfile cannot fail there
BATCH = 1024  # members checked at once: enough to pay for NumPy's calls, and they fit in a cache

_SMALL = 4096  # while members average under this size, one larger read brings many headers
_WINDOW = 64 * 1024
_HEADERS = 3 * 512  # a pax or long-name header, its one block of text, and the member's own header
_FILE, _PAX, _LONG_NAME = b"0xL"
_NO_DATA = b"125"  # links and folders
_UNUSED_PAX = {b"mtime", b"atime", b"ctime", b"uid", b"gid"}
# What Python, and so webdataset, writes before every member. By the length of the record.
_ONLY_MTIME = {
    n: re.compile(rb"%d mtime=[0-9.]{%d}\n\0" % (n, n - 10)).match for n in range(11, 31)
}

_DIGITS_TO_ZERO = bytes.maketrans(b"1234567", b"0000000")
# Mode, owner and group; size and time; checksum; device. Each digit stands as 0.
_USUAL_NUMBERS = re.compile(
    rb"(0{6}[0 ][ \0]){3}(0{11}[ \0]){2}0{6}[ \0]{2}(0{6}[0 ][ \0]|\0{8}){2}"
)


class PlainReader:
    def __init__(self, file: BinaryIO, length: int, encoding: str) -> None:
        self._file, self._length, self._encoding = file, length, encoding
        self._bounds = [0]  # where each member of the batch begins, and where the last one ends
        self._members: list[Member] = []
        self._doubtful: list[int] = []  # positions in the batch, ending with its length

    def read_from(self, offset: int) -> tuple[Iterable[Member], int]:
        """Some ordinary files, maybe none, that follow one another from ``offset``; their end."""
        at = bisect_left(self._bounds, offset)
        if at >= len(self._members) or self._bounds[at] != offset:
            self._read_batch(offset)
            at = 0
        stop = self._doubtful[bisect_left(self._doubtful, at)]
        return self._members[at:stop], self._bounds[stop]

    def _read_batch(self, offset: int) -> None:
        self._bounds, headers, extras, offsets, sizes, long_names = self._hop(offset)
        self._members, self._doubtful = [], [len(headers)]
        if not headers:
            return
        table = np.frombuffer(b"".join([*headers, *extras.values()]), np.uint8).reshape(-1, 512)
        sound = _are_sound(table)
        table = table[: len(headers)]
        plain = sound[: len(headers)] & (table[:, 156] == _FILE)
        plain[list(extras)] &= sound[len(headers) :]
        self._doubtful[:0] = np.flatnonzero(~plain).tolist()

        names = self._texts(table[:, :100])
        prefixed = np.flatnonzero(table[:, 345])
        for at, prefix in zip(prefixed, self._texts(table[prefixed, 345:500]), strict=True):
            names[at] = f"{prefix}/{names[at]}"
        for position, name in long_names.items():
            names[position] = name
        self._members = list(zip(names, offsets, sizes, repeat(None)))

    def _hop(
        self, offset: int
    ) -> tuple[list[int], list[bytes], dict[int, bytes], list[int], list[int], dict[int, str]]:
        """Collect headers until one is strange. ``extras`` are those that stand before another."""
        bounds, offsets, sizes = [offset], [], []
        headers: list[bytes] = []
        extras: dict[int, bytes] = {}
        long_names: dict[int, str] = {}
        length, window, window_start, last_start = self._length, b"", 0, -1
        try:
            for position in range(BATCH):
                if offset > last_start:
                    small = position >= 8 and offset - bounds[0] < position * _SMALL
                    self._file.seek(offset)
                    window = self._file.read(_WINDOW if small else _HEADERS)
                    window_start, last_start = offset, offset + len(window) - _HEADERS
                at = offset - window_start
                header = window[at : at + 512]
                kind, size, extra, name = header[156], int(header[124:135], 8), None, None
                if kind != _FILE:
                    if kind in (_PAX, _LONG_NAME) and 0 < size <= 512:
                        only_mtime = kind == _PAX and _ONLY_MTIME.get(size)
                        if not (only_mtime and only_mtime(window, at + 512)):
                            name = self._extra_name(kind, window[at + 512 : at + 1024], size)
                        extra, header = header, window[at + 1024 : at + 1536]
                        kind, size, offset = header[156], int(header[124:135], 8), offset + 1024
                    if kind != _FILE and (kind not in _NO_DATA or size):
                        break
                start = offset + 512
                offset = start + (size + 511 & -512)
                if size < 0 or offset > length or len(header) < 512:
                    break
                headers.append(header)
                offsets.append(start)
                sizes.append(size)
                bounds.append(offset)
                if extra:
                    extras[position] = extra
                    if name is not None:
                        long_names[position] = name
        except (ValueError, IndexError):
            pass  # the end marker, the end of the file, or something for tarfile
        return bounds, headers, extras, offsets, sizes, long_names

    def _extra_name(self, kind: int, block: bytes, size: int) -> str | None:
        """The name in a GNU long name's block or a pax block. ValueError if it has more to say."""
        if kind == _LONG_NAME:
            return block.partition(b"\0")[0].decode(self._encoding, "surrogateescape")
        if block[size - 1 :] != b"\n" + bytes(512 - size) or b"hdrcharset" in block:
            raise ValueError
        name = None
        for record in block[: size - 1].split(b"\n"):  # each is 'LENGTH KEYWORD=VALUE'
            start, value = record.split(b"=", 1)
            length, keyword = start.split(b" ")
            if length != b"%d" % (len(record) + 1):
                raise ValueError
            if keyword == b"path":
                name = value.decode("utf-8").rstrip("/")
            elif keyword not in _UNUSED_PAX:
                raise ValueError
        return name

    def _texts(self, columns: NDArray[np.uint8]) -> list[str]:
        texts = columns.view(f"S{columns.shape[1]}").ravel().tolist()  # without the final zeros
        joined = b"\0".join(texts)
        if joined.count(0) >= len(texts):  # a text ends at its first zero, whatever follows
            joined = b"\0".join(text.partition(b"\0")[0] for text in texts)
        return joined.decode(self._encoding, "surrogateescape").split("\0")[: len(texts)]


def _are_sound(table: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Which headers have the right checksum, and every number written in the usual way."""
    written = (table[:, 148:154] - ord("0")) @ 8 ** np.arange(5, -1, -1)
    # The checksum is the sum of all bytes, with its own eight counted as spaces.
    halves = table.reshape(-1, 2, 256).sum(axis=2, dtype=np.uint16)  # 16 bits add up faster
    total = halves.sum(axis=1) - table[:, 148:156].sum(axis=1) + 256
    sound: NDArray[np.bool_] = written == total
    numbers = np.hstack([table[:, 100:156], table[:, 329:345]])
    shapes = numbers.tobytes().translate(_DIGITS_TO_ZERO)
    width = numbers.shape[1]
    if shapes == shapes[:width] * len(table):  # as it is when one program wrote them all
        return sound & bool(_USUAL_NUMBERS.fullmatch(shapes[:width]))
    usual = [
        _USUAL_NUMBERS.fullmatch(shapes, at, at + width) for at in range(0, len(shapes), width)
    ]
    sound &= np.array(usual, bool)
    return sound
