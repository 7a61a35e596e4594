import re
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
import torch
from PIL import Image

from loaderlab import draw
from loaderlab.lessons.real_images import cat_scene, draw_images, explore_transforms


def tiles(html):
    found = re.findall(r"base64,([^\"]+)", html)
    return [np.array(Image.open(BytesIO(b64decode(data))), float) for data in found]


def test_bytes_floats_and_pillow_images_look_the_same():
    image, *_ = cat_scene()
    forms = [image, image / 255, Image.fromarray(image.permute(1, 2, 0).numpy())]
    picture = draw_images("Cats", forms, ["<a>", "b"], height=60)
    first, *others = tiles(picture.html)
    assert first.shape == (60, 90, 3) and [np.array_equal(first, o) for o in others] == [True] * 2
    assert picture.text == "Cats\n[<a>] [b] [image]" and "<a>" not in picture.html


def test_it_says_what_it_cannot_show():
    text = draw_images("Normalised", torch.full((13, 1, 4, 4), -1.0)).text
    assert "The first 12 of 13 images" in text and "cut off" in text
    with pytest.raises(ValueError, match=r"got \(8, 8, 3\)"):
        draw_images("Channels last", [torch.zeros(8, 8, 3)])


def test_a_mask_and_a_box_are_drawn_where_they_are():
    mask = torch.zeros(48, 48, dtype=torch.uint8)
    mask[:24, 24:] = 2
    picture = draw_images("", [(torch.zeros(3, 48, 48), mask, torch.tensor([[4, 28, 20, 44]]))])
    [tile] = tiles(picture.html)
    assert tile[20, 70] == pytest.approx(0.7 * np.array(draw.BLUE), abs=8)
    assert tile[87, 24].min() > 200 and tile[20, 20].max() < 8 and tile[76, 70].max() < 8
    assert "2 eye" in picture.text and "nose" not in picture.text


def test_each_box_of_the_scene_fits_its_part_of_the_mask():
    _, mask, boxes, labels = cat_scene()
    for (left, top, right, bottom), label in zip(boxes, labels, strict=True):
        part = mask[top:bottom, left:right] == label
        assert part.any(0).all() and part.any(1).all()
        mask[top:bottom, left:right] = 0
    assert not mask.any()


def test_the_widget_moves_only_wrapped_boxes_and_leaves_the_generator_alone():
    def sizes():
        found = re.findall(r"\d+ × \d+", explorer.canvas.value)
        return found[::2], found[1::2]

    state = torch.get_rng_state()
    explorer = explore_transforms(*cat_scene()[:3])
    for transform in explorer.controls["transform"].options:
        explorer.controls["transform"].value = transform[1]
        for wrapped in (False, True):
            explorer.controls["wrapped"].value = wrapped
            before, after = sizes()
            assert len(before) == 3
            assert (before != after) == (wrapped and transform[1] != "ColorJitter")
    assert torch.equal(state, torch.get_rng_state())
