"""Checkers for lesson 08, Python's memory."""

import copy
import gc
import weakref
from typing import Any

import torch

from loaderlab.course.checking import NotYet, trying


def check_with_end_token(answer: Any) -> str:
    samples: list[dict[str, Any]] = [
        {"tokens": [5, 6], "label": 1},
        {"tokens": [], "label": 0, "source": "news"},
    ]
    for sample in samples:
        before = copy.deepcopy(sample)
        tokens = sample["tokens"]
        call = f"`with_end_token({before})`"
        with trying(call):
            got = answer(sample)
        if tokens != before["tokens"]:
            hint = (
                "You changed the dataset's own list."
                if got is sample or got is None
                else "Your dict is new, but a shallow copy still points to the same list."
            )
            raise NotYet(f"{call} left the original tokens as `{tokens}`. {hint}")
        if sample != before:
            raise NotYet(
                f"{call} left the original as `{sample}`. The list is new, but you stored it in "
                "the dataset's own dict."
            )
        expected = before | {"tokens": [*tokens, 0]}
        if not isinstance(got, dict) or got != expected:
            raise NotYet(f"{call} gave `{got!r}`, not `{expected}`. Keep every other key.")
    return "The sample gets its end token, and the dataset's dict and list are untouched."


def check_block_size(answer: Any) -> str:
    for request in [40, 24, 33, 48, 1, 16, 17, 511, 512, 513, 4096, *range(1, 600)]:
        call = f"`block_size({request})`"
        with trying(call):
            got = answer(request)
        expected = -(-request // 16) * 16 if request <= 512 else None
        if got == expected:
            continue
        if expected is None:
            hint = "Which requests are too large for any pool?"
        elif got is None:
            hint = "The pools serve requests of up to 512 bytes, and 512 itself."
        elif not isinstance(got, int | float) or got < request:
            hint = "The request must fit in the block, so round up."
        elif got % 16:
            hint = "On a 64-bit build the classes are 16 bytes apart."
        else:
            hint = "A request that fits a class exactly needs no larger one."
        raise NotYet(f"{call} gave `{got!r}`, where pymalloc's answer is `{expected}`. {hint}")
    return "That is pymalloc's rule for each size from 1 to 599 bytes."


class _Photo:
    def __init__(self, crop: Any) -> None:
        self.crops = [crop(self, (0, 0, 8, 8)), crop(self, (8, 8, 16, 16))]


def check_Crop(answer: Any) -> str:
    was_enabled = gc.isenabled()
    gc.disable()  # a collection at the wrong moment would hide a cycle
    try:
        with trying("Making two photos with two crops each"):
            photos = [_Photo(answer), _Photo(answer)]
        with trying("Reading `crop.box` and calling `crop.photo()`"):
            boxes = [crop.box for crop in photos[0].crops]
            finds_it = all(crop.photo() is photo for photo in photos for crop in photo.crops)
        if boxes != [(0, 0, 8, 8), (8, 8, 16, 16)]:
            raise NotYet(f"The crops' boxes came back as `{boxes}`. Keep the box as it is given.")
        if not finds_it:
            raise NotYet(
                "`crop.photo()` did not give the very photo that made the crop. A copy or a proxy "
                "is not it. To get the object from a weak reference, call it."
            )
        watch = weakref.ref(photos[0])
        del photos[0]
        if watch() is not None:
            raise NotYet(
                "With the collector off, the photo outlived its last name. Something in the crop "
                "still holds a counted reference to it: an attribute, or a closure."
            )
    finally:
        if was_enabled:
            gc.enable()
    return "A crop can find its photo, and the photo is freed the moment its last name goes."


def check_bytes_held(answer: Any) -> str:
    image = torch.zeros(10, 100)
    views = "Which storage does a view keep alive?"
    cases = [
        ("one float32 tensor of 1,000 values", image, 4000, "Count the data, in bytes."),
        (
            "a list of 10 int64 and 10 uint8 values",
            [torch.arange(10), torch.ones(10, dtype=torch.uint8)],
            90,
            "Add up every tensor, each with its own size of element.",
        ),
        ("one row of a 4,000-byte tensor", image[3], 4000, views),
        (
            "two different rows of one 4,000-byte tensor",
            (image[0], image[5]),
            4000,
            "They share a storage, so count it once. It is the storage's address that they share.",
        ),
        (
            "a dict with a name, and two 40-byte tensors in a nested list",
            {"name": "cat", "crops": [(torch.ones(10), 3), {"mask": torch.ones(10)}]},
            80,
            "Go into every dict, list and tuple, and tell storages apart by address, not by size.",
        ),
        ("an empty list", [], 0, "Does your function remember tensors from an earlier call?"),
        ("the first tensor again", image, 4000, "Does your function remember earlier calls?"),
    ]
    for words, batch, expected, hint in cases:
        with trying(f"`bytes_held` of {words}", {RecursionError: "A string is not a container."}):
            got = answer(batch)
        if not isinstance(got, int) or got != expected:
            raise NotYet(f"For {words} you gave `{got!r}`, not {expected:,}. {hint}")
    return "You count what the batch really keeps alive: each storage, whole, and once."
