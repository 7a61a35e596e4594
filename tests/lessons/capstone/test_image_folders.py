"""Ordinary image folders get a right result, or a message that names the file."""

import os
import re

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image
from torch.utils.data import DataLoader

from loaderlab.lessons.capstone.image_folders import UnreadableImage, read_image, survey
from loaderlab.lessons.capstone.messy import messy_folder

ORANGE, WHITE = (200, 100, 20), (255, 255, 255)


def solid(mode="RGB", colour=ORANGE):
    return Image.new(mode, (64, 48), colour)


def palette():
    image = solid("P", 1)
    image.putpalette([0, 0, 0, *ORANGE])
    return image


def deep(dtype="<u2"):
    return Image.fromarray(np.full((48, 64), 100 * 257, dtype))


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        solid().save(folder / name, "JPEG")


@pytest.mark.parametrize(
    ("name", "image", "options", "colour"),
    [
        ("plain.jpg", solid(), {}, ORANGE),
        ("progressive.JPEG", solid(), {"progressive": True}, ORANGE),
        ("really_png.jpg", solid(), {"format": "PNG"}, ORANGE),
        ("grey.jpg", solid("L", 90), {}, (90, 90, 90)),
        ("one_bit.png", solid("1", 1), {}, WHITE),
        ("cmyk.jpg", solid().convert("CMYK"), {}, ORANGE),
        ("cmyk.tif", solid().convert("CMYK"), {}, ORANGE),
        ("palette.png", palette(), {}, ORANGE),
        ("palette.gif", palette(), {}, ORANGE),
        ("clear_palette.png", palette(), {"transparency": 1}, WHITE),
        ("opaque.png", solid("RGBA", (*ORANGE, 255)), {}, ORANGE),
        ("clear.png", solid("RGBA", (0, 0, 0, 0)), {}, WHITE),
        ("half_clear.png", solid("LA", (0, 128)), {}, (127, 127, 127)),
        ("clear_colour.png", solid(), {"transparency": ORANGE}, WHITE),
        ("16bit.png", deep(), {}, (100, 100, 100)),
        ("16bit_clear.png", deep(), {"transparency": 100 * 257}, WHITE),
        ("16bit_big_endian.tif", deep(">u2"), {}, (100, 100, 100)),
        ("16bit.pgm", deep(), {}, (100, 100, 100)),
        ("photo.webp", solid(), {"lossless": True}, ORANGE),
        ("photo.bmp", solid(), {}, ORANGE),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_kind_of_image_gives_its_colour(tmp_path, name, image, options, colour):
    image.save(tmp_path / name, **options)
    [(path, _)] = survey(tmp_path).files
    result = read_image(path, (8, 6))
    assert (result.shape, result.dtype) == ((3, 6, 8), torch.uint8)
    assert (result - torch.tensor(colour).view(3, 1, 1)).abs().max() <= 3


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, "FLIP_LEFT_RIGHT"), (3, "ROTATE_180"), (6, "ROTATE_90"), (8, "ROTATE_270")],
)
def test_a_photo_is_turned_upright(tmp_path, suffix, orientation, stored):
    upright = Image.new("RGB", (640, 480))
    upright.paste("white", (0, 0, 320, 240))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    upright.transpose(Image.Transpose[stored]).save(tmp_path / f"a.{suffix}", exif=exif)
    corners = read_image(tmp_path / f"a.{suffix}")[0, [0, 0, -1, -1], [0, -1, 0, -1]]
    assert (corners > 128).tolist() == [True, False, False, False]


@pytest.mark.parametrize("suffix", ["jpg", "png", "gif", "webp", "bmp"])
@pytest.mark.parametrize("share", [0, 0.005, 0.5, 0.9])
def test_a_file_cut_short_is_named(tmp_path, suffix, share):
    fill(tmp_path, "good.jpg")
    path = tmp_path / f"bad.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype="u1")).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(UnreadableImage, match=re.escape(str(path))):
        read_image(path)
    found = survey(tmp_path)
    assert [name for name, _ in found.unreadable] == [path.name] and len(found.files) == 1


def test_other_refusals_name_the_file_and_the_cause(tmp_path, monkeypatch):
    (tmp_path / "page.jpg").write_text("<html>", encoding="utf-8")
    (tmp_path / "phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    solid("F", 0.5).save(tmp_path / "floats.tif")
    Image.new("1", (300, 300)).save(tmp_path / "huge.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10_000)
    causes = {"page.jpg": "no image", "phone.HEIC": "export it", "floats.tif": "32-bit"}
    causes |= {"huge.png": "exceeds limit", "gone.jpg": "No such file"}
    for name, cause in causes.items():
        with pytest.raises(UnreadableImage, match=f"{name}: .*{cause}"):
            read_image(tmp_path / name)


def test_the_name_survives_the_trip_from_a_worker(tmp_path):
    loader = DataLoader([tmp_path / "gone.jpg"], None, collate_fn=read_image, num_workers=1)
    with pytest.raises(UnreadableImage, match="gone.jpg"):
        list(loader)


def test_classes_come_from_folders_and_every_stray_file_is_listed(tmp_path):
    strays = [".ipynb_checkpoints/a.jpg", "__MACOSX/b.jpg", "cats/._a.jpg", "docs/a.txt", "top.jpg"]
    fill(tmp_path, "dogs/2024/b.Jpeg", "cats/A.JPG", "cats/é [1].jpg", *strays)
    found = survey(tmp_path)
    assert found.classes == ("cats", "dogs")
    assert [(path.name, label) for path, label in found.files] == [
        ("A.JPG", 0),
        ("é [1].jpg", 0),
        ("b.Jpeg", 1),
    ]
    assert [name for name, _ in found.ignored] == [".ipynb_checkpoints", "__MACOSX", *strays[2:]]


@pytest.mark.skipif(os.name != "posix", reason="links and pipes")
def test_links_are_followed_and_nothing_hangs(tmp_path):
    fill(tmp_path, "elsewhere/a.jpg", "data/cats/b.jpg")
    (tmp_path / "data/dogs").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/cats/loop").symlink_to(tmp_path / "data")
    (tmp_path / "data/cats/broken.jpg").symlink_to(tmp_path / "gone.jpg")
    os.mkfifo(tmp_path / "data/cats/pipe.jpg")
    found = survey(tmp_path / "data")
    assert [path.name for path, _ in found.files] == ["b.jpg", "a.jpg"]
    assert [name for name, _ in found.unreadable] == ["cats/broken.jpg", "cats/pipe.jpg"]
    assert [name for name, _ in found.ignored] == ["cats/loop"]


def test_a_limit_is_spread_over_the_classes_and_is_reported(tmp_path):
    fill(tmp_path, *(f"{name}/{n}.jpg" for name in "ab" for n in range(5)))
    found = survey(tmp_path, limit=4)
    assert [label for _, label in found.files] == [0, 0, 1, 1]
    assert "6 more images were left out untried" in found.picture().text


def test_a_folder_with_nothing_to_read_says_why(tmp_path):
    with pytest.raises(NotADirectoryError, match="typo"):
        survey(tmp_path / "typo")
    with pytest.raises(ValueError, match="no readable image"):
        survey(tmp_path)
    (tmp_path / "only.jpg").touch()
    with pytest.raises(ValueError, match="only.jpg: the file is empty"):
        survey(tmp_path)


def test_a_file_name_stays_text_in_the_picture(tmp_path):
    fill(tmp_path, "a.jpg", "a&b.txt")
    assert "a&amp;b.txt" in survey(tmp_path).picture().html


def test_the_example_folder_shows_one_picture_a_class_however_it_is_stored():
    def light(name):
        return read_image(messy_folder() / name).float().mean(0) > 115

    for first, second in [
        ("circle/plain.jpg", "circle/cmyk.jpg"),
        ("circle/plain.jpg", "circle/grey.jpg"),
        ("square/UPPER.JPG", "square/16bit.png"),
        ("square/UPPER.JPG", "square/palette.png"),
    ]:
        assert light(first).any() and (light(first) != light(second)).float().mean() < 0.03
