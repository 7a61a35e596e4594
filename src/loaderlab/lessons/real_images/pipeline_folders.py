"""The folders on which ``image_loaders`` is checked: one messy folder, and three near copies.

``tidy`` has each odd file saved again as a viewer shows it, under the same name. ``white_val``
has other validation photos. Neither change may reach the training batches. ``dim`` has all
the photos at a quarter of their brightness.
"""

import random
import shutil
from collections import Counter
from pathlib import Path

from PIL import Image

from loaderlab.course.cache import cached_folder
from loaderlab.lessons.real_images.odd_files import ODD_FILES, write_broken
from loaderlab.lessons.real_images.photos import view, write_views

# Unequal classes, so that their sizes tell them apart. Validation has no cat.
VIEWS = {
    "train": {"astronaut": 9, "cat": 14, "coffee": 12, "rocket": 24},
    "val": {"astronaut": 4, "coffee": 3, "rocket": 9},
}
ODD_CLASS = "astronaut"  # in both splits, it also has one of each odd file
CLASSES = sorted(VIEWS["train"])
COUNTS = {
    split: Counter(views) + Counter({ODD_CLASS: len(ODD_FILES)}) for split, views in VIEWS.items()
}
HEIGHTS = (48, 60)


def copy_folders(target: Path) -> None:
    """Copy the four folders. An answer may do what it likes to a copy."""
    shutil.copytree(cached_folder("real-images-check-v1", _build), target, dirs_exist_ok=True)


def _build(folder: Path) -> None:
    rng, messy = random.Random(1), folder / "messy"
    write_views(messy, VIEWS, HEIGHTS, rng)
    as_shown = {}
    for split in VIEWS:
        for name, write in ODD_FILES.items():
            path = Path(split, ODD_CLASS, name)
            as_shown[path] = write(view(ODD_CLASS, rng.randint(*HEIGHTS), rng), messy / path)
        write_broken(view("coffee", HEIGHTS[1], rng), messy / split / "coffee/download.jpg")
        (messy / split / "rocket/empty.jpg").touch()
        (messy / split / "rocket/notes.txt").write_text("Taken at dusk.", encoding="utf-8")
    for name in ("tidy", "white_val"):
        shutil.copytree(messy, folder / name)
    for path, photo in as_shown.items():
        photo.save(folder / "tidy" / path, "PNG")
    for path in folder.glob("white_val/val/*/[0-9]*.jpg"):
        Image.new("RGB", HEIGHTS, "white").save(path)
    dim = shutil.copytree(folder / "tidy", folder / "dim")
    for path in photos_of(dim, "*"):
        with Image.open(path) as stored:
            darker = stored.point(lambda level: level // 4)
        darker.save(path, "PNG")


def photos_of(root: Path, split: str) -> list[Path]:
    """The files of a split that can be decoded."""
    files = sorted(root.glob(f"{split}/*/*"))
    return [path for path in files if path.stem.isdigit() or path.name in ODD_FILES]
