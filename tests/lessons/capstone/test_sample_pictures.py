"""The capstone's last section draws batches that it has never seen."""

import base64
import io
import re
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from PIL import Image

from loaderlab.lessons.capstone.sample_pictures import draw_batch, draw_readings, images_in, photo


@dataclass
class Boxed:
    image: object


class Opaque:
    pass


@pytest.mark.parametrize(
    ("batch", "images"),
    [
        ([torch.rand(2, 3, 8, 9), torch.arange(2)], 2),
        ({"a": {"b": np.zeros((2, 8, 9, 3), ">u2")}}, 2),
        (Boxed(torch.zeros(20, 1, 8, 9, dtype=torch.bfloat16)), 8),
        ([Image.new("P", (9, 8)), torch.ones(4, 8, 9, dtype=torch.bool)], 2),
        (torch.rand(1, 8, 9, requires_grad=True), 1),
        ({"ids": torch.ones(4, 12), "text": ("a", "b"), "none": None, "empty": torch.ones(0)}, 0),
        ([torch.eye(9).to_sparse(), torch.ones(3, 8, 9, dtype=torch.cfloat), Opaque(), []], 0),
    ],
)
def test_any_batch_is_drawn_with_its_images(batch, images):
    assert draw_batch("A batch", batch).html.count("<img") == images
    assert all(image.shape[1:] == (8, 9) for image in images_in(batch))
    assert "the same every time" in draw_readings([batch], 0).text


def test_a_photo_shows_its_own_pixels():
    image = torch.zeros(3, 8, 16, dtype=torch.uint8)
    image[0, :4, :8] = 200
    [data] = re.findall('base64,([^"]*)', photo(image).html)
    shown = Image.open(io.BytesIO(base64.b64decode(data)))
    assert shown.size == (96, 48)
    assert [shown.getpixel(at) for at in [(0, 0), (95, 0), (0, 47)]] == [
        (200, 0, 0),
        *[(0, 0, 0)] * 2,
    ]


def test_bad_values_are_counted_and_text_stays_text():
    batch = {"<b>": torch.tensor([1.0, torch.nan, 2.0]), "image": torch.zeros(3, 8, 8)}
    picture = draw_batch("A batch", batch, ['"><i>'])
    assert "1 to 2, with 1 NaN" in picture.text
    assert "&lt;b&gt;" in picture.html and "<i>" not in picture.html


def test_readings_differ_even_when_they_share_a_buffer():
    class Counting:
        buffer = torch.tensor(0)

        def __getitem__(self, key):
            return {"x": self.buffer.add_(1)}

    assert "dataset['a'], read 6 times: 6 different" in draw_readings(Counting(), "a").text
