"""The capstone's data: photos of parts on a sorting line, most of which are circles."""

from pathlib import Path
from typing import Any

from torch.utils.data import Subset

from loaderlab.lessons.common.images import shapes

Files = list[tuple[Path, int]]


def part_photos(full_size: bool = False) -> tuple[Files, list[int]]:
    """Files, class by class, and the indices that are held out for validation.

    There are 450 thumbnails of 64 by 48 pixels, or 102 photos at the camera's 640 by 480.

    >>> files, held_out = part_photos()
    >>> len(files) - len(held_out), len(held_out)
    (300, 150)
    """
    if full_size:
        return _photos((640, 480), training=(32, 32, 32), validation=2)
    return _photos((64, 48), training=(260, 28, 12), validation=50)


def as_subset(part: Any) -> Subset[Any]:
    """A dataset or a ``Subset`` of one, as a ``Subset`` whose indices are a list of ints.

    >>> as_subset("abc").indices, as_subset(Subset("abc", (2, 0))).indices
    ([0, 1, 2], [2, 0])
    """
    if isinstance(part, Subset):
        return Subset(part.dataset, [int(index) for index in part.indices])
    return Subset(part, list(range(len(part))))


def _photos(
    size: tuple[int, int], training: tuple[int, ...], validation: int
) -> tuple[Files, list[int]]:
    painted = shapes(len(training) * (max(training) + validation), size)
    files: Files = []
    held_out: list[int] = []
    for label, count in enumerate(training):
        files += painted[label :: len(training)][: count + validation]
        held_out += range(len(files) - validation, len(files))
    return files, held_out
