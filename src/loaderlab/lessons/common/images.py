"""Real JPEG files of shapes that a small model can learn."""

import math
import random
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from loaderlab.course.cache import cached_folder

CLASSES = ("circle", "square", "triangle")
GLYPHS = "●■▲"  # how pictures mark each class
_CORNERS = {"circle": 40, "square": 4, "triangle": 3}


def shapes(
    count: int = 600, size: tuple[int, int] = (64, 64), seed: int = 0
) -> list[tuple[Path, int]]:
    """``(path, label)`` for ``count`` JPEG files of ``size`` (width, height).

    The labels are 0, 1, 2, 0 and so on. Each class has a folder, as in ``circle/00000.jpg``. Do
    not edit the files: every lesson reads the same ones.

    >>> [(path.name, CLASSES[label]) for path, label in shapes(2)]
    [('00000.jpg', 'circle'), ('00001.jpg', 'square')]
    """
    if np.shape(size) != (2,):
        raise TypeError(f"shapes needs a size of (width, height); got {size!r}")
    if count < 1 or min(size) < 8:
        raise ValueError(f"shapes needs 1 image or more, of 8 pixels or more; got {count}, {size}")
    names = [(f"{CLASSES[i % 3]}/{i:05d}.jpg", i % 3) for i in range(count)]

    def build(folder: Path) -> None:
        for name, label in names:
            (folder / name).parent.mkdir(exist_ok=True)
            _paint(CLASSES[label], size, random.Random(f"{seed} {name}")).save(
                folder / name, quality=90
            )

    folder = cached_folder(f"shapes-v1-{count}-{size[0]}x{size[1]}-{seed}", build)
    return [(folder / name, label) for name, label in names]


def _paint(shape: str, size: tuple[int, int], rng: random.Random) -> Image.Image:
    """A light shape on a dark background. Noise makes it as slow to decode as a photo."""
    width, height = size
    image = Image.new("RGB", size, tuple(rng.randint(20, 90) for _ in range(3)))
    radius = min(size) * rng.uniform(0.24, 0.36)
    x = width / 2 + min(size) * rng.uniform(-0.12, 0.12)
    y = height / 2 + min(size) * rng.uniform(-0.12, 0.12)
    corners = _CORNERS[shape]
    tilt = math.pi / 2 + math.pi / corners + rng.uniform(-0.25, 0.25)  # resting on one side
    angles = [tilt + 2 * math.pi * i / corners for i in range(corners)]
    ImageDraw.Draw(image).polygon(
        [(x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in angles],
        fill=tuple(rng.randint(130, 235) for _ in range(3)),
    )
    noise = np.frombuffer(rng.randbytes(width * height), np.uint8).reshape(height, width, 1) // 8
    return Image.fromarray(np.asarray(image) - np.uint8(16) + noise)
