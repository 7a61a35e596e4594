"""Tars of JPEG files: one large shard for measurements, and many small ones for shuffling."""

import io
import tarfile
from collections.abc import Iterable
from pathlib import Path

from loaderlab.course.cache import cached_folder
from loaderlab.lessons.common.images import shapes

_DISTINCT = 24  # painting a new one for each member would take longer than the rest of the lesson


def write_tar(path: Path, members: Iterable[tuple[str, bytes]]) -> dict[str, tuple[int, int]]:
    """Write a ustar file. Return the offset and the size of each member's data."""
    index = {}
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT, encoding="utf-8") as tar:
        for name, data in members:
            header = tarfile.TarInfo(name)
            header.size = len(data)
            index[name] = (tar.offset + tarfile.BLOCKSIZE, len(data))
            tar.addfile(header, io.BytesIO(data))
    return index


def photo_shard(count: int = 960) -> tuple[Path, list[Path]]:
    """A tar of ``count`` JPEG files, and for each member a loose file with the same bytes.

    The same 24 pictures of 480 by 360 pixels repeat. Do not edit the files.

    >>> shard, loose = photo_shard(2)
    >>> with tarfile.open(shard) as tar:
    ...     tar.extractfile("0001.jpg").read() == loose[1].read_bytes()
    True
    """
    pictures = shapes(_DISTINCT, size=(480, 360))
    loose = [pictures[number % _DISTINCT][0] for number in range(count)]

    def build(folder: Path) -> None:
        members = ((f"{number:04d}.jpg", path.read_bytes()) for number, path in enumerate(loose))
        write_tar(folder / "IMAGES.tar", members)

    return cached_folder(f"photo-shard-v1-{count}", build) / "IMAGES.tar", loose


def sorted_shards(count: int = 30, per_shard: int = 20) -> list[Path]:
    """``count`` tars of small pictures and their labels, sorted by class. Do not edit the files.

    >>> with tarfile.open(sorted_shards(3, per_shard=2)[1]) as tar:
    ...     tar.getnames(), tar.extractfile("0002.cls").read()
    (['0002.jpg', '0002.cls', '0003.jpg', '0003.cls'], b'1')
    """
    pictures = sorted(shapes(count * per_shard), key=lambda pair: pair[1])
    names = [f"shard-{number:02d}.tar" for number in range(count)]

    def build(folder: Path) -> None:
        for number, name in enumerate(names):
            members = []
            for key in range(number * per_shard, (number + 1) * per_shard):
                path, label = pictures[key]
                members += [
                    (f"{key:04d}.jpg", path.read_bytes()),
                    (f"{key:04d}.cls", b"%d" % label),
                ]
            write_tar(folder / name, members)

    folder = cached_folder(f"sorted-shards-v1-{count}-{per_shard}", build)
    return [folder / name for name in names]
