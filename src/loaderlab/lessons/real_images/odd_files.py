"""Save a photo in the odd ways that real folders have. Each writer returns what a viewer shows."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageDraw

QUALITY = 90
TURN_CLOCKWISE = 6  # a value of EXIF's orientation tag


def write_grey(photo: Image.Image, path: Path) -> Image.Image:
    photo.convert("L").save(path, quality=QUALITY)
    return _stored(path)


def write_cmyk(photo: Image.Image, path: Path) -> Image.Image:
    photo.convert("CMYK").save(path, quality=QUALITY)
    return _stored(path)


def write_cutout(photo: Image.Image, path: Path) -> Image.Image:
    """Only an oval is visible. As in many editors, the rest keeps its colours."""
    alpha = Image.new("L", photo.size)
    width, height = photo.size
    ImageDraw.Draw(alpha).ellipse((width // 6, 0, width - width // 6, height), fill=255)
    Image.merge("RGBA", (*photo.split(), alpha)).save(path)
    return Image.composite(photo, Image.new("RGB", photo.size, "white"), alpha)


def write_16_bit(photo: Image.Image, path: Path) -> Image.Image:
    grey = photo.convert("L")
    # The low byte is finer detail. It must not repeat the high byte, or a wrong cast looks right.
    detail = np.random.default_rng(0).integers(256, size=grey.size[::-1], dtype=np.uint16)
    Image.fromarray(np.array(grey, np.uint16) * 256 + detail).save(path)
    return grey.convert("RGB")


def write_sideways(photo: Image.Image, path: Path) -> Image.Image:
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = TURN_CLOCKWISE
    photo.transpose(Image.Transpose.ROTATE_90).save(path, quality=QUALITY, exif=exif)
    return _stored(path).transpose(Image.Transpose.ROTATE_270)


def write_broken(photo: Image.Image, path: Path) -> None:
    """A download that stopped early. Its header is whole."""
    photo.save(path, quality=QUALITY)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])


def _stored(path: Path) -> Image.Image:
    """JPEG changes the pixels a little, so read them back."""
    with Image.open(path) as image:
        return image.convert("RGB")


ODD_FILES = {
    "cutout.png": write_cutout,
    "grey.jpg": write_grey,
    "phone.jpg": write_sideways,
    "print.jpg": write_cmyk,
    "scan.png": write_16_bit,
}
