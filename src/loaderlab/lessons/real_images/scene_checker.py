"""The checker of ``crop_scene``. Each pixel holds its own position, so a crop shows its place."""

from typing import Any

import torch

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.results import of_type, shown, unpack

HEIGHT, WIDTH = 40, 60
NAMES = ("image", "mask", "boxes", "labels")
BOXES = [[2, 3, 10, 8], [25, 14, 12, 9], [48, 28, 11, 10], [44, 2, 6, 14]]  # x, y, width, height
LABELS = [7, 3, 5, 3]
CALLS = 60  # so many that a right answer shows both flips, and many places


def check_crop_scene(answer: Any) -> str:
    for size in (32, 12):  # the small crop often has no box left
        places = [_place(answer, size, len(BOXES)) for _ in range(CALLS)]
        lefts, tops, flips = zip(*places, strict=True)
        if min(len(set(lefts)), len(set(tops))) < 4:
            raise NotYet(
                f"In {CALLS} calls, the crops began at x = {shown(sorted(set(lefts)))} and y = "
                f"{shown(sorted(set(tops)))}. Each call needs a new random place."
            )
        if max(lefts) - min(lefts) < (WIDTH - size) / 2:
            raise NotYet(
                f"In an image of width {WIDTH}, crops of {size} began only at x = {min(lefts)} to "
                f"{max(lefts)}. Every place must be possible."
            )
        if not 0.2 < sum(flips) / CALLS < 0.8:
            raise NotYet(f"{sum(flips)} of {CALLS} crops were flipped. It should be about half.")
    _place(answer, 32, 0)
    _place(answer, HEIGHT, len(BOXES))  # only one row to begin in
    return "The image, the mask and the boxes move together, and each box keeps its label."


def _scene(count: int) -> list[torch.Tensor]:
    y, x = torch.meshgrid(torch.arange(HEIGHT), torch.arange(WIDTH), indexing="ij")
    image, mask = torch.stack([x, y, x + y]).byte(), ((x + 3 * y) % 251).byte()
    return [image, mask, torch.tensor(BOXES)[:count], torch.tensor(LABELS)[:count]]


def _place(answer: Any, size: int, count: int) -> tuple[int, int, bool]:
    """Left, top and whether it is flipped, for one crop that is right in all its parts."""
    scene, given = _scene(count), _scene(count)
    call = f"For a {HEIGHT} by {WIDTH} image with {count} boxes and `size={size}`, `crop_scene`"
    with trying(call):
        result = answer(*given, size)
    image, mask, boxes, labels = (
        of_type(part, torch.Tensor, f"As `{name}`, {call}", "a tensor").as_subclass(torch.Tensor)
        for name, part in zip(NAMES, unpack(result, call, *NAMES), strict=True)
    )
    if not all(map(torch.equal, scene, given)):
        raise NotYet(f"{call} changed an argument. The dataset would keep that change.")
    if image.shape != (3, size, size) or image.dtype != torch.uint8:
        raise NotYet(
            f"{call} gave a `{image.dtype}` image of shape `{tuple(image.shape)}`. It should be "
            f"`torch.uint8` and `(3, {size}, {size})`."
        )
    left, top = int(image[0].min()), int(image[1].min())
    flipped = bool(image[0, 0, 0] > image[0, 0, -1])

    def cut(whole: torch.Tensor) -> torch.Tensor:
        part = whole[..., top : top + size, left : left + size]
        return part.flip(-1) if flipped else part

    if not torch.equal(image, cut(scene[0])):
        raise NotYet(f"{call} changed the image in another way than by a crop and a flip.")
    crop = f"{call} cut the image at x = {left}, y = {top}{', and flipped it' * flipped}."
    if not torch.equal(mask, cut(scene[1])):
        raise NotYet(
            f"{crop} The mask, of shape `{tuple(mask.shape)}`, shows another part. Is it a "
            "`tv_tensors.Mask`, and does it go through the same call as the image?"
        )
    _check_boxes(crop, boxes, labels, _moved(count, left, top, flipped, size))
    return left, top, flipped


def _moved(count: int, left: int, top: int, flipped: bool, size: int) -> list[list[int]]:
    """Each box's corners in the crop, followed by its label. Empty boxes are left out."""
    rows = []
    for (x, y, width, height), label in zip(BOXES[:count], LABELS, strict=False):
        corners = (x - left, y - top, x + width - left, y + height - top)
        x1, y1, x2, y2 = (min(max(corner, 0), size) for corner in corners)
        if x1 < x2 and y1 < y2:
            rows.append(
                [size - x2, y1, size - x1, y2, label] if flipped else [x1, y1, x2, y2, label]
            )
    return rows


def _check_boxes(
    crop: str, boxes: torch.Tensor, labels: torch.Tensor, wanted: list[list[int]]
) -> None:
    if boxes.shape[1:] != (4,):
        raise NotYet(f"{crop} The boxes have the shape `{tuple(boxes.shape)}`, not `(n, 4)`.")
    corners = [row[:4] for row in wanted]
    if sorted(boxes.tolist()) != sorted(corners):
        solid = [box for box in boxes.tolist() if box[0] < box[2] and box[1] < box[3]]
        advice = "They come as `XYWH`, must move with the image, and go out as `XYXY`."
        if sorted(solid) == sorted(corners):
            advice = "Remove the boxes of which nothing is left."
        elif solid and all(box in corners for box in boxes.tolist()):
            advice = "Keep every box of which something is left, even one pixel."
        raise NotYet(
            f"{crop} The boxes are {shown(boxes.tolist())}, not {shown(corners)}. {advice}"
        )
    own = [next(row[4] for row in wanted if row[:4] == box) for box in boxes.tolist()]
    if labels.tolist() != own:
        raise NotYet(
            f"{crop} The boxes that are left have the labels {shown(own)}, and it gave "
            f"{shown(labels.tolist())}. A label must leave together with its box."
        )
