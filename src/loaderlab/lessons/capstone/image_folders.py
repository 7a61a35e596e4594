"""Read a folder of images. An unreadable one raises an error that names it."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps, UnidentifiedImageError

from loaderlab import draw

MAX_ROWS = 20  # of one list in the picture
# Pillow looks at a file's content, so a PNG that is called .jpg is still read.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".ppm", ".pgm", ".pbm", ".avif"),
    *(".heic", ".heif"),  # photos that Pillow cannot read, which must be reported as such
}


class UnreadableImage(OSError):
    """Its message names the file. It takes one argument, so a worker can raise it again."""


@dataclass(frozen=True, repr=False)
class Survey(draw.Displayable):
    """What a folder holds. The two lists of reasons give paths from ``folder`` down."""

    folder: Path
    classes: tuple[str, ...]
    files: tuple[tuple[Path, int], ...]  # each was decoded once
    unreadable: tuple[tuple[str, str], ...]
    ignored: tuple[tuple[str, str], ...]
    untried: int  # images past the limit, which are not in `files`

    def picture(self) -> draw.Picture:
        """The classes, and each file that was left out with the reason."""
        sizes = Counter(label for _, label in self.files)
        classes = [(name, sizes[label]) for label, name in enumerate(self.classes)]
        parts = [draw.bars(classes[:MAX_ROWS], colours=[draw.tone(n) for n in range(MAX_ROWS)])]
        notes = [f"{len(classes) - MAX_ROWS:,} more classes."] if len(classes) > MAX_ROWS else []
        for kind, colour, reasons in [
            ("unreadable", draw.RED, self.unreadable),
            ("ignored", draw.GREY, self.ignored),
        ]:
            mark = draw.chip(kind, colour)
            rows = [(mark, draw.code(name), why) for name, why in reasons[:MAX_ROWS]]
            parts += [draw.table(rows)] if rows else []
            if len(reasons) > MAX_ROWS:
                notes.append(f"{len(reasons) - MAX_ROWS:,} more are in the survey's .{kind}.")
        if self.untried:
            notes.append(
                f"{self.untried:,} more images were left out untried: pass a larger limit."
            )
        title = f"{draw.count(len(self.files), 'readable image')} in "
        return draw.picture(
            title + draw.count(len(classes), "class", "classes"), *parts, note=" ".join(notes)
        )


def read_image(
    path: str | os.PathLike[str], size: tuple[int, int] = (32, 24), draft: bool = True
) -> torch.Tensor:
    """The image upright, as uint8 RGB with channels first, stretched to ``size`` (width, height).

    What is transparent becomes white, and an animation gives its first frame. Colour profiles are
    not applied. ``draft`` lets a JPEG be decoded at a reduced size. Pillow refuses an image of more
    than about 179 million pixels.
    """
    if np.shape(size) != (2,) or min(size) < 1:
        raise ValueError(f"size is (width, height), each 1 or more; got {size!r}")
    try:
        return _decode(Path(path), size, draft)
    except Exception as error:  # a damaged file can make a decoder raise almost anything
        raise UnreadableImage(f"Cannot read {path}: {_reason(error, Path(path))}") from error


def _decode(path: Path, size: tuple[int, int], draft: bool) -> torch.Tensor:
    if path.exists() and not path.is_file():  # opening a pipe would wait for ever
        raise ValueError("it is not a regular file")
    Image.init()
    with Image.open(path, formats=[name for name in _FORMATS if name in Image.OPEN]) as image:
        if draft:
            image.draft(None, (max(size), max(size)))  # large enough whichever way is up
        image.load()
        sixteen_bits = image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM")
        rgb = _to_rgb(ImageOps.exif_transpose(image), sixteen_bits)
    small = rgb.resize(size, Image.Resampling.BILINEAR)
    return torch.from_numpy(np.array(small)).permute(2, 0, 1)


def _to_rgb(image: Image.Image, sixteen_bits: bool) -> Image.Image:
    """``convert("RGB")`` alone clips 16-bit values at 255, and shows what is transparent."""
    if sixteen_bits:
        values = np.asarray(image)
        grey = (values >> 8).astype(np.uint8)
        grey[values == image.info.get("transparency", -1)] = 255
        return Image.fromarray(grey).convert("RGB")
    if image.mode in ("I", "F"):
        raise ValueError("its pixels are signed or 32-bit numbers, with no agreed value for white")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _reason(error: Exception, path: Path) -> str:
    if "truncated" in str(error).lower() and type(error) is OSError:
        return "the file is cut short"
    if not isinstance(error, UnidentifiedImageError):
        return getattr(error, "strerror", None) or str(error) or type(error).__name__
    if path.stat().st_size == 0:
        return "the file is empty"
    if path.suffix.lower() in (".heic", ".heif"):
        return "Pillow does not read HEIC; export it as JPEG"
    return "its content is damaged, or is no image"


def survey(folder: str | os.PathLike[str], limit: int = 1000) -> Survey:
    """Find the images under ``folder`` and decode each, or ``limit`` of them, evenly spread.

    Each subfolder that holds images, at any depth, is a class. With none, the folder is one class.

    >>> from loaderlab.lessons.capstone.messy import messy_folder
    >>> found = survey(messy_folder())
    >>> found.classes, len(found.files), len(found.unreadable)
    (('circle', 'square', 'triangle'), 8, 3)
    """
    root = Path(folder).expanduser().absolute()
    if limit < 1:
        raise ValueError(f"limit must be 1 or more; got {limit!r}")
    if not root.is_dir():
        raise NotADirectoryError(f"There is no folder {root}. Give the one that holds the images.")

    entries = list(_walk(root, frozenset()))
    ignored = [(path, why) for path, why in entries if why]
    images = [path for path, why in entries if not why]
    if nested := [path for path in images if path.parent != root]:
        ignored += [(path, "in no class's folder") for path in images if path.parent == root]
        images = nested
    names = [path.relative_to(root).parts[0] if nested else root.name for path in images]
    labels = {name: label for label, name in enumerate(sorted(set(names)))}

    files, unreadable = [], []
    tried = min(limit, len(images))
    for index in (step * len(images) // tried for step in range(tried)):
        try:
            _decode(images[index], (8, 8), draft=True)
            files.append((images[index], labels[names[index]]))
        except Exception as error:
            unreadable.append((images[index], _reason(error, images[index])))
    if not files:
        examples = "".join(f"\n{path}: {why}" for path, why in (unreadable + ignored)[:5])
        raise ValueError(f"There is no readable image in {root}.{examples}")

    def listed(reasons: list[tuple[Path, str]]) -> tuple[tuple[str, str], ...]:
        return tuple(sorted((path.relative_to(root).as_posix(), why) for path, why in reasons))

    return Survey(
        root, tuple(labels), tuple(files), listed(unreadable), listed(ignored), len(images) - tried
    )


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[tuple[Path, str]]:
    """Each path with the reason to ignore it, which is empty for an image. Links are followed."""
    if folder.resolve() in above:
        yield folder, "a link to a folder that contains it"
        return
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        yield folder, f"cannot be listed: {error.strerror}"
        return
    for path in paths:
        # macOS leaves a ._photo.jpg beside each photo, and Jupyter copies into a hidden folder.
        if path.name.startswith(".") or path.name == "__MACOSX":
            yield path, "hidden, or left by the system"
        elif os.path.isdir(path):  # unlike Path.is_dir, it does not raise without permission
            yield from _walk(path, above | {folder.resolve()})
        else:
            yield path, "" if path.suffix.lower() in _SUFFIXES else "not named like an image"
