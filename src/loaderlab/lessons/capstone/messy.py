"""A small image folder with the problems that real ones have."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from loaderlab.course.cache import cached_folder
from loaderlab.lessons.common.images import CLASSES, shapes


def messy_folder() -> Path:
    """Eight good images, each stored in its own way, three bad ones and three other files."""
    paths = [path for path, _ in shapes(3, size=(128, 96))]

    def build(folder: Path) -> None:
        circle, square, triangle = (_loaded(path) for path in paths)
        for name in CLASSES:
            (folder / name).mkdir()
        circle.save(folder / "circle/plain.jpg")
        circle.convert("L").save(folder / "circle/grey.jpg")
        circle.convert("CMYK").save(folder / "circle/cmyk.jpg")
        square.save(folder / "square/UPPER.JPG")
        square.quantize(16).save(folder / "square/palette.png")
        deep = np.asarray(square.convert("L")).astype(np.uint16) * 257
        Image.fromarray(deep).save(folder / "square/16bit.png")

        cut_out = triangle.copy()
        cut_out.putalpha(triangle.convert("L").point(lambda value: 255 * (value > 115)))
        cut_out.save(folder / "triangle/rgba.png")
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = 6  # to show it, turn it a quarter clockwise
        triangle.rotate(90, expand=True).save(folder / "triangle/phone.jpg", exif=exif)

        whole = paths[0].read_bytes()
        (folder / "circle/cut_short.jpg").write_bytes(whole[: len(whole) // 2])
        (folder / "square/empty.png").touch()
        (folder / "triangle/download.jpg").write_bytes(b"<html>404 Not Found</html>")
        (folder / "circle/._plain.jpg").write_bytes(b"\0\5\26\7")
        (folder / "square/Thumbs.db").write_bytes(b"\0")
        (folder / "notes.txt").write_bytes(b"Photos from several cameras.\n")

    return cached_folder("messy-v1", build)


def _loaded(path: Path) -> Image.Image:
    with Image.open(path) as image:
        return image.copy()
