"""Walk a tar file's headers, and refuse a file that is not whole.

``plain`` reads the ordinary files quickly. Every other header goes to ``tarfile``, so each error
and each unusual member is the same as if ``tarfile`` had read them all.

``tarfile`` stops quietly at a header that is cut short or damaged, as if the archive ended there.
So the walk only counts once the real end marker has been seen.
"""

import os
import tarfile
from collections.abc import Callable, Iterator
from typing import BinaryIO

from loaderlab.shards.plain import ENCODINGS, Member, PlainReader

BLOCK = tarfile.BLOCKSIZE
MAX_PADDING = 4 * 2**20  # writers fill up their last record: 10 KiB by default, rarely over 1 MiB

_COMPRESSIONS = {
    b"\x1f\x8b": ("gzip", "gzip -dc"),
    b"BZh": ("bzip2", "bzip2 -dc"),
    b"\xfd7zXZ\x00": ("xz", "xz -dc"),
    b"\x28\xb5\x2f\xfd": ("zstd", "zstd -dc"),
    b"\x50\x2a\x4d\x18": ("zstd", "zstd -dc"),  # pzstd opens with a skippable frame
    b"\x04\x22\x4d\x18": ("lz4", "lz4 -dc"),
}
_ARCHIVES = {b"PK\x03\x04": "zip", b"PK\x05\x06": "zip", b"7z\xbc\xaf\x27\x1c": "7z"}
# GNU tar's member types whose archives tarfile would misread.
_UNSUPPORTED = {b"D": "an incremental backup", b"M": "a later part of a multi-volume archive"}
# Besides its own errors, tarfile lets these through when a header holds nonsense.
_BAD_HEADER = (tarfile.TarError, ValueError, IndexError, OverflowError, MemoryError, RecursionError)


class BadShard(ValueError):
    """What is wrong with a shard, worded to follow its path."""


def walk(file: BinaryIO, encoding: str, reach: Callable[[int], None]) -> Iterator[Member]:
    """Every member, in order. No member's data is read. ``reach`` is told how far the walk is."""
    length = os.fstat(file.fileno()).st_size
    try:
        tar = tarfile.TarFile(fileobj=file, encoding=encoding)  # TarFile() never decompresses
    except _BAD_HEADER:
        raise BadShard(_why_not_a_tar(file)) from None
    reader = PlainReader(file, length, encoding)
    while member := _next(tar):
        reach(member.offset)
        kind = b"D" if member.offset == 0 and _is_incremental(file, member) else member.type
        if kind in _UNSUPPORTED:
            raise BadShard(f"is {_UNSUPPORTED[kind]}. Pack the files with a plain 'tar cf'.")
        if member.size < 0 or tar.offset < member.offset_data:
            raise BadShard(f"is damaged: {member.name!r} has a negative size.")
        if tar.offset > length:
            raise BadShard(f"is truncated: it ends at byte {length:,}, inside {member.name!r}.")
        is_file = member.isreg() and not member.issparse()
        yield member.name, member.offset_data, member.size, None if is_file else member
        # A global pax header changes every later member. That of 'git archive' is only a comment.
        if encoding in ENCODINGS and tar.pax_headers.keys() <= {"comment"}:
            members, tar.offset = reader.read_from(tar.offset)
            yield from members
    _check_the_end(file, tar.offset, length)


def _next(tar: tarfile.TarFile) -> tarfile.TarInfo | None:
    offset = tar.offset
    try:
        member = tar.next()
    except _BAD_HEADER as error:
        raise BadShard(f"is truncated or damaged at byte {offset:,} ({error}).") from None
    vars(tar)["members"].clear()  # tarfile would keep every header, at some 500 bytes each
    return member


def _is_incremental(file: BinaryIO, member: tarfile.TarInfo) -> bool:
    """Such a GNU header has an access time, which tarfile takes for a folder before the name."""
    file.seek(member.offset_data - BLOCK)
    header = file.read(BLOCK)
    return header[257:265] == tarfile.GNU_MAGIC and header[345:356].isdigit()


def _check_the_end(file: BinaryIO, offset: int, length: int) -> None:
    file.seek(offset)
    rest = file.read(MAX_PADDING)
    if len(rest) < BLOCK:
        raise BadShard(f"is truncated: it ends at byte {length:,}, without tar's end marker.")
    if any(rest[:BLOCK]):
        raise BadShard(f"is truncated or damaged: there is no valid header at byte {offset:,}.")
    if rest.count(0) < len(rest):
        raise BadShard(
            f"has more data after an end marker at byte {offset:,}. It is damaged, or several "
            "archives were joined with cat: pass those as a list, or join them with 'tar -Af'."
        )
    if length - offset > MAX_PADDING:
        raise BadShard(
            f"is damaged: its headers give way to zeros at byte {offset:,} of {length:,}, "
            "as in an unfinished download."
        )


def _why_not_a_tar(file: BinaryIO) -> str:
    # Asked only after tarfile has refused: a real tar may begin with a member called 'BZh.jpg'.
    file.seek(0)
    start = file.read(BLOCK)
    for magic, (name, command) in _COMPRESSIONS.items():
        if start.startswith(magic):
            return (
                f"is compressed with {name}, so a sample cannot be reached by its offset. "
                f"Decompress it once: {command} < COMPRESSED > plain.tar"
            )
    for magic, name in _ARCHIVES.items():
        if start.startswith(magic):
            return f"is a {name} archive. Unpack it and pack the files with 'tar cf'."
    if start[257:262] == b"ustar":
        return "is truncated or damaged in its first header."
    return "is not a tar file: " + (f"it starts with {start[:24]!r}." if start else "it is empty.")
