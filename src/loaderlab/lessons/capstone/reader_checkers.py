"""Checkers for the three exercises that read a photo."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import torch
from PIL import Image, ImageFile

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.capstone import repairs
from loaderlab.lessons.capstone.photos import part_photos
from loaderlab.lessons.capstone.stand_ins import note_on_workers
from loaderlab.lessons.common.allocations import allocations
from loaderlab.lessons.common.images import shapes
from loaderlab.lessons.common.results import of_type


class Distance(NamedTuple):
    """How far two images are apart, in levels from 0 to 255."""

    mean: float
    largest: float


# The means for exercises 6 and 7 are the ones that the lesson gives to `agrees`.
SAME = Distance(0.01, 0.01)  # float32 in place of float64 stays well below this
ROUNDED = Distance(0.5, 2)  # Pillow rounds to whole levels twice, once for each axis
DRAFTED = Distance(1, 8)  # a draft averages in blocks, which shows at a shape's edge
CAMERA = (640, 480)
MAX_DECODED_WIDTH = CAMERA[0] // 4

_SIZE = (repairs.WIDTH, repairs.HEIGHT)
_MEAN, _STD = (torch.from_numpy(v).view(3, 1, 1) for v in (repairs.MEAN, repairs.STD))
_OTHER_FILTER = "Which filter does `resize` use? It must be bilinear, as in the old reader."


def _camera_photos() -> list[Path]:
    """The photos on which the lesson compares its readers."""
    return [path for path, _ in part_photos(full_size=True)[0][::17]]


@contextmanager
def _other_photos() -> Iterator[list[Path]]:
    """A thumbnail, a tall photo, and last a PNG file."""
    paths = [shapes(3, size, seed=11)[-1][0] for size in [(64, 48), (90, 120)]]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with Image.open(paths[-1]) as photo:
            photo.save(Path(folder, "photo.png"))
        yield [*paths, Path(folder, "photo.png")]


@contextmanager
def _unseen_photo() -> Iterator[Path]:
    """A camera photo under a new name, which a reader cannot have in a cache."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield Path(shutil.copy(_camera_photos()[0], folder))


def _reading(path: Path) -> str:
    with Image.open(path) as photo:
        return f"Reading a {photo.format} file of {photo.width} by {photo.height} pixels"


def _image(answer: Any, path: Path) -> torch.Tensor:
    call = _reading(path)
    with trying(call):
        result = answer(path)
    image = of_type(result, torch.Tensor, call, "a tensor")
    if image.shape != (3, repairs.HEIGHT, repairs.WIDTH):
        hint = "Resize every photo to exactly that size, even if that stretches it."
        if image.shape[:1] != (3,) or image.shape[1:] == _SIZE:
            hint = "torch lists channels, height, width. Pillow's sizes are width, height."
        raise NotYet(
            f"{call} gave the shape `{tuple(image.shape)}`, and the network takes `(3, 24, 32)`. "
            + hint
        )
    return image


def _levels(normalised: torch.Tensor) -> torch.Tensor:
    return (normalised * _STD + _MEAN) * 255


def _distance(first: torch.Tensor, second: torch.Tensor) -> Distance:
    errors = (first.double() - second.double()).abs()
    return Distance(float(errors.mean()), float(errors.max()))


def _compare(levels: torch.Tensor, path: Path, limit: Distance, close: str = "") -> None:
    """Raise unless ``levels`` are within ``limit`` of what the trusted reader gives."""
    found = _distance(levels, _levels(repairs.read_photo(path)))
    if not (found.mean < limit.mean and found.largest < limit.largest):
        raise NotYet(
            f"{_reading(path)} gave values that are off by {found.mean:.2f} levels of 255 on "
            f"average, and by up to {found.largest:.1f}. The limits are {limit.mean:.2g} and "
            f"{limit.largest:.2g}. {_likely_mistake(levels, path, close)}"
        )


def _likely_mistake(levels: torch.Tensor, path: Path, close: str) -> str:
    def resembles(photo: Image.Image, method: Image.Resampling, within: float) -> bool:
        pixels = torch.from_numpy(np.array(photo.resize(_SIZE, method))).permute(2, 0, 1)
        return _distance(levels, pixels).mean < within

    alike = 6  # levels: more than two filters differ, and much less than two pictures do
    with Image.open(path) as photo:
        if resembles(photo, Image.Resampling.NEAREST, DRAFTED.mean):
            return "It keeps one pixel of many, with its noise. Use a filter that averages."
        if resembles(photo, Image.Resampling.BILINEAR, alike):
            return f"It is nearly the same picture. {close or _OTHER_FILTER} Change nothing else."
        if resembles(photo.transpose(Image.Transpose.TRANSPOSE), Image.Resampling.BILINEAR, alike):
            return "Rows and columns have changed places."
    return "Is each value still with its own pixel and channel, and on the right scale?"


def _images(answer: Any, paths: list[Path]) -> list[tuple[Path, torch.Tensor]]:
    """All are read before any is compared, as in a batch. So they cannot share one buffer."""
    return [(path, _image(answer, path)) for path in paths]


def check_read_photo(answer: Any) -> str:
    sizes = [CAMERA, (20, 12)]
    with _other_photos() as others:
        for path, image in _images(answer, [*others, *(shapes(1, size)[0][0] for size in sizes)]):
            if not image.is_floating_point() or image.min() >= 0:
                raise NotYet("No value is negative. Keep the normalising with `MEAN` and `STD`.")
            close = "Keep the normalising and the call of `interpolate` as they were."
            _compare(_levels(image), path, SAME, close)
    return "Each value stays with its own pixel and channel."


def _byte_images(answer: Any, paths: list[Path]) -> list[tuple[Path, torch.Tensor]]:
    images = _images(answer, paths)
    for _, image in images:
        if image.dtype != torch.uint8:
            raise NotYet(f"It returned `{image.dtype}`. Leave the pixels as `torch.uint8`.")
    return images


def check_read_small(answer: Any) -> str:
    with _other_photos() as others:
        for path, image in _byte_images(answer, _camera_photos() + others):
            _compare(image, path, ROUNDED)
    with _unseen_photo() as path, allocations() as allocated:
        _image(answer, path)
    if allocated.peak >= CAMERA[0] * CAMERA[1] * 3:
        raise NotYet(
            "The result is right, but a full-size array was made. Let Pillow shrink first."
        )
    return "It is the same picture, and only the small image becomes an array."


def _decoded_width(answer: Any, path: Path) -> int:
    """The widest image that Pillow decoded for the answer, or 0."""
    load, widths = ImageFile.ImageFile.load, [0]

    def recording_load(image: ImageFile.ImageFile) -> Any:
        widths.append(image.width)
        return load(image)

    with mock.patch.object(ImageFile.ImageFile, "load", recording_load):
        _image(answer, path)
    return max(widths)


def check_read_draft(answer: Any) -> str:
    for path, image in _byte_images(answer, _camera_photos()):
        _compare(image, path, DRAFTED)
    with _other_photos() as others:
        *small_jpegs, (png, png_image) = _byte_images(answer, others)
        for path, image in small_jpegs:
            if 0 < (width := _decoded_width(answer, path)) < repairs.WIDTH:
                raise NotYet(
                    f"{_reading(path)} decoded it only {width} pixels wide, so detail was lost. "
                    "A draft must be at least as large as the result, 32 by 24."
                )
            # Here a draft does most of the shrinking, so its own error is allowed as well.
            own = _distance(repairs.read_draft(path), repairs.read_small(path))
            _compare(image, path, Distance(DRAFTED.mean + own.mean, DRAFTED.largest + own.largest))
        _compare(png_image, png, ROUNDED)
    with _unseen_photo() as path:
        width = _decoded_width(answer, path)
    if not width:
        raise NotYet("The result is right, but Pillow did not decode the file. Use its `draft`.")
    if width > MAX_DECODED_WIDTH:
        raise NotYet(
            f"The result is right, but the JPEG was decoded {width} pixels wide. Ask for a small "
            "draft before anything uses the pixels."
        )
    praise = f"The file is {CAMERA[0]} pixels wide, and the decoder made only {width}."
    return praise + note_on_workers(answer)
