"""The capstone's pictures follow what they are given."""

import math
import re

import numpy as np
import torch
from torch.utils.data import Subset

from loaderlab.lessons.capstone import draw_scores, explore_lineup
from loaderlab.lessons.capstone.stand_ins import Photos, make_photos


def test_a_class_that_was_not_served_is_not_in_the_score():
    scores = {"a": [math.nan, 1, 0.5], "b": np.array([0.2]), "c": torch.full((3,), math.nan)}
    text = draw_scores(scores).text
    assert re.findall(r"^(\w) +#+ (\d+)%$", text, flags=re.M) == [("a", "75"), ("b", "20")]
    assert re.search(r"a +not scored +100% +50%", text) and text.count("not scored") == 6


def test_nothing_and_zero_can_be_drawn():
    assert "#" not in draw_scores({}).text
    assert "No photo" in explore_lineup({}).picture().text


def test_each_row_shows_the_same_photo_whatever_the_order_of_its_set():
    photos = make_photos((2, 2, 2))
    backwards = Photos(photos.files[::-1], photos.read)
    explorer = explore_lineup({"one": Subset(photos, [5, 0, 2]), "other": backwards})
    html = explorer.picture().html
    assert "Photo 0, a triangle" in html
    images = re.findall('base64,([^"]*)', html)
    assert len(images) == 12 and len(set(images)) == 1
    assert explorer.controls["index"].max == 2
