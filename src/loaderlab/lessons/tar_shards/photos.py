"""One large tar of JPEG files, for measurements in which a shard's size matters."""

import io
import tarfile
from pathlib import Path

from loaderlab.course.cache import cached_folder
from loaderlab.lessons.common.images import shapes

_DISTINCT = 24  # painting a new one for each member would take longer than the rest of the lesson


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
        with tarfile.open(folder / "IMAGES.tar", "w", format=tarfile.USTAR_FORMAT) as tar:
            for number, path in enumerate(loose):
                data = path.read_bytes()
                header = tarfile.TarInfo(f"{number:04d}.jpg")
                header.size = len(data)
                tar.addfile(header, io.BytesIO(data))

    return cached_folder(f"photo-shard-v1-{count}", build) / "IMAGES.tar", loose
