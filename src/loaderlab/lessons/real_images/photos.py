"""Folders of files, cut from photographs that scikit-image ships. The lesson credits each one."""

import random
from functools import cache
from pathlib import Path

from PIL import Image

from loaderlab.course.cache import cached_folder
from loaderlab.lessons.real_images.odd_files import ODD_FILES, write_broken

# Each class, and its photograph's name in skimage.data. All are CC0 or in the public domain.
SOURCES = {"astronaut": "astronaut", "cat": "chelsea", "coffee": "coffee", "rocket": "rocket"}
COUNTS = {
    "train": {"astronaut": 24, "cat": 24, "coffee": 24, "rocket": 24},
    "val": {"cat": 8, "coffee": 8, "rocket": 8},
}


def photo_folder(odd_files: bool = False) -> Path:
    """A folder with ``train/CLASS/*.jpg``, ``val/CLASS/*.jpg`` and one ``large.jpg``.

    With ``odd_files``, ``train/cat`` also has files as phones, scanners and downloads leave them.
    Do not edit the files: they are written only once.
    """

    def build(folder: Path) -> None:
        rng = random.Random(0)
        write_views(folder, COUNTS, (96, 144), rng)
        photograph("hubble_deep_field").save(folder / "large.jpg", quality=90)
        if odd_files:
            cat = photograph("chelsea").resize((150, 100))
            for name, write in ODD_FILES.items():
                write(cat, folder / "train/cat" / name)
            write_broken(cat, folder / "train/cat/download.jpg")

    return cached_folder(f"real-images-v1-{'odd' if odd_files else 'tidy'}", build)


@cache
def photograph(name: str) -> Image.Image:
    """One of scikit-image's photographs. Every caller gets the same object, so do not change it."""
    from skimage import data

    return Image.fromarray(getattr(data, name)())


def write_views(
    folder: Path, counts: dict[str, dict[str, int]], heights: tuple[int, int], rng: random.Random
) -> None:
    """Write as many views of each class, for each split, as ``counts`` says."""
    for split, classes in counts.items():
        for name, count in classes.items():
            (folder / split / name).mkdir(parents=True)
            for number in range(count):
                path = folder / split / name / f"{number:02}.jpg"
                view(name, rng.randint(*heights), rng).save(path, quality=90)


def view(name: str, height: int, rng: random.Random) -> Image.Image:
    """A random, large part of a class's photograph, a little wider than it is high."""
    whole = photograph(SOURCES[name])
    ratio = rng.uniform(1.1, 1.4)
    high = min(whole.height, whole.width / ratio) * rng.uniform(0.6, 0.95)
    wide = high * ratio
    left, top = rng.uniform(0, whole.width - wide), rng.uniform(0, whole.height - high)
    size = round(height * ratio), height
    return whole.resize(size, Image.Resampling.BILINEAR, (left, top, left + wide, top + high))
