"""What the checkers give to an answer: photos like the lesson's, whose pixels can be checked."""

import pickle
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch

from loaderlab.lessons.capstone import repairs
from loaderlab.lessons.capstone.photos import Files, part_photos

Move = tuple[int, int, bool]  # pixels down, pixels to the right, and then mirrored or not
NO_MOVE: Move = (0, 0, False)
SHIFTS = range(-3, 4)
_ROWS, _COLUMNS = torch.meshgrid(
    torch.arange(repairs.HEIGHT).byte(), torch.arange(repairs.WIDTH).byte(), indexing="ij"
)


class Photos:
    """The same class as in the lesson."""

    def __init__(self, files: Files, read: Any, transform: Any = None) -> None:
        self.files, self.read, self.transform = files, read, transform

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        path, label = self.files[index]
        image = self.read(path)
        return (self.transform(image) if self.transform else image), label


class Reader:
    """Decodes nothing, and counts its calls."""

    def __init__(self) -> None:
        self.calls = 0

    def __call__(self, path: Path) -> torch.Tensor:
        self.calls += 1
        return numbered_image(number_of(path))


class Transform(repairs.Jitter):
    """A class of its own, so that a checker can tell it from a transform that the answer made."""


def make_photos(class_sizes: Sequence[int], transform: Any = None) -> Photos:
    """Real files, class by class. The lesson has at most 310, 78 and 62 of the three classes."""
    files, _ = part_photos()
    chosen: Files = []
    for label, size in enumerate(class_sizes):
        chosen += [file for file in files if file[1] == label][:size]
    return Photos(chosen, Reader(), transform)


@cache
def _numbered(number: int) -> torch.Tensor:
    digits = torch.where(_ROWS % 2 == 0, number % 100, 100 + number // 100).byte()
    return torch.stack([_ROWS, _COLUMNS, digits], 2).permute(2, 0, 1)


def numbered_image(number: int) -> torch.Tensor:
    """Each pixel holds its row, its column and a part of ``number``. It has a photo's strides."""
    return _numbered(number).clone()


def numbers_in(images: torch.Tensor) -> list[int]:
    """Which numbered images a batch holds, however they were moved.

    >>> numbers_in(torch.stack([numbered_image(7), numbered_image(930).roll(1, 1)]))
    [7, 930]
    """
    digits = images[:, 2, :, 0].long()
    return (digits.amin(1) + 100 * (digits.amax(1) - 100)).tolist()


def number_of(path: Path) -> int:
    return int(Path(path).stem)


def move_between(before: torch.Tensor, after: object) -> Move | None:
    """The allowed move that turns a numbered image into ``after``, or None if there is none.

    >>> image = numbered_image(7)
    >>> move_between(image, image.roll((1, -2), (1, 2)).flip(2)), move_between(image, image + 1)
    ((1, -2, True), None)
    """
    if not isinstance(after, torch.Tensor) or after.shape != before.shape:
        return None
    # Follow the pixel that began in the middle, where no allowed move takes it over an edge.
    row, column = repairs.HEIGHT // 2, repairs.WIDTH // 2
    found = (after[:2] == before[:2, row, column, None, None]).all(dim=0).nonzero().tolist()
    if len(found) != 1 or after.dtype != before.dtype:
        return None
    [(new_row, new_column)] = found
    for mirrored in (False, True):
        down = new_row - row
        right = (repairs.WIDTH - 1 - new_column if mirrored else new_column) - column
        if down in SHIFTS and right in SHIFTS:
            moved = before.roll((down, right), dims=(1, 2))
            if torch.equal(moved.flip(2) if mirrored else moved, after):
                return down, right, mirrored
    return None


def move_of_sample(file: tuple[Path, int], image: object, label: object) -> Move | None:
    """How the photo in ``file`` was moved. None if the image or the label is something else."""
    same_label = str(label.tolist() if isinstance(label, torch.Tensor) else label) == str(file[1])
    return move_between(Reader()(file[0]), image) if same_label else None


def note_on_workers(value: object) -> str:
    """Advice for a right answer that only a forked worker could use. Otherwise it is empty."""
    try:
        if b"__main__" not in pickle.dumps(value):
            return ""
    except Exception:  # pickle raises errors of many types
        pass
    return (
        " Workers will need this code in section 7. Unless they are forked, they can only get it "
        "from a cell that starts with `%%importable`, and it may not store a lambda (lesson 04)."
    )
