"""A small project's data: photos of one object each, their masks, and a file of notes."""

import json
import math
import random
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from loaderlab.course.cache import cached_folder

PHOTO_SIZE, MASK_SIZE = 64, 32
POINTS = 30_000  # in all outlines together, so the notes are as large for any number of photos


def photos_with_masks(count: int = 32) -> Path:
    """A folder with ``images/1.png``, ``masks/1_mask.png`` and so on, and ``notes.json``.

    Each object is light, and lies well to the left or to the right on a dark background.

    >>> sorted(path.name for path in (photos_with_masks(8) / "masks").iterdir())[:2]
    ['1_mask.png', '2_mask.png']
    """
    if count < 8:
        raise ValueError(f"The lesson needs 8 photos or more, to split them; got {count}")

    def build(folder: Path) -> None:
        (folder / "images").mkdir()
        (folder / "masks").mkdir()
        notes = {}
        for number in range(1, count + 1):
            rng = random.Random(number)
            outline = _outline(rng, max(POINTS // count, 16))
            photo, mask = _paint(rng, outline)
            photo.save(folder / "images" / f"{number}.png")
            mask.save(folder / "masks" / f"{number}_mask.png")
            notes[f"{number}.png"] = {"mask": f"{number}_mask.png", "outline": outline}
        (folder / "notes.json").write_text(json.dumps(notes), encoding="utf-8")

    return cached_folder(f"photos-with-masks-v1-{count}", build)


def _outline(rng: random.Random, points: int) -> list[float]:
    """x, y, x, y and so on, round a shape with a few bulges."""
    x = PHOTO_SIZE * (0.5 + rng.choice((-1, 1)) * rng.uniform(0.22, 0.27))
    y = PHOTO_SIZE * rng.uniform(0.27, 0.73)
    radius, bulges = PHOTO_SIZE * rng.uniform(0.14, 0.18), rng.randint(2, 5)
    turn = rng.uniform(0, math.tau)
    outline = []
    for angle in (math.tau * point / points for point in range(points)):
        reach = radius * (1 + 0.2 * math.sin(bulges * angle + turn))
        outline += [round(x + reach * math.cos(angle), 2), round(y + reach * math.sin(angle), 2)]
    return outline


def _paint(rng: random.Random, outline: list[float]) -> tuple[Image.Image, Image.Image]:
    size = PHOTO_SIZE, PHOTO_SIZE
    photo = Image.new("RGB", size, tuple(rng.randint(20, 70) for _ in range(3)))
    ImageDraw.Draw(photo).polygon(outline, fill=tuple(rng.randint(160, 230) for _ in range(3)))
    noise = np.frombuffer(rng.randbytes(PHOTO_SIZE**2), np.uint8).reshape(*size, 1) // 16
    mask = Image.new("L", size)
    ImageDraw.Draw(mask).polygon(outline, fill=255)
    small = mask.resize((MASK_SIZE, MASK_SIZE), Image.Resampling.NEAREST)
    return Image.fromarray(np.asarray(photo) + noise), small
