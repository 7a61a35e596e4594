"""Masks on their photos, and frames of one video in both parts of a split."""

import io
import random
from base64 import b64encode
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
import torch
from PIL import Image

from loaderlab import draw

MAX_IMAGES = 8
ZOOM = 3
VIDEOS = 8


def explore_leaks() -> draw.Explorer:
    return draw.explore(
        draw_videos,
        frames=draw.Slider(6, 1, 10, label="frames of each video"),
        percent=draw.Slider(25, 10, 50, step=5, label="percent for validation"),
        unit=draw.Choice("frames", ("frames", "videos"), label="split by"),
    )


def draw_videos(frames: int, percent: int, unit: str) -> draw.Picture:
    """Split the frames of some videos at random, and mark those that leak."""
    everything = [(video, frame) for video in range(VIDEOS) for frame in range(frames)]
    rng = random.Random(0)
    if unit == "videos":
        chosen = rng.sample(range(VIDEOS), round(VIDEOS * percent / 100))
        held = {(video, frame) for video, frame in everything if video in chosen}
    else:
        held = set(rng.sample(everything, round(len(everything) * percent / 100)))
    trained = {video for video, frame in everything if (video, frame) not in held}

    def box(video: int, frame: int) -> draw.Piece:
        if (video, frame) not in held:
            return draw.chip("t")
        return draw.chip("V!", draw.RED) if video in trained else draw.chip("V", draw.GREEN)

    rows = [
        (f"video {video}", draw.row(*(box(video, frame) for frame in range(frames))))
        for video in range(VIDEOS)
    ]
    leaking = sum(video in trained for video, _ in held)
    return draw.picture(
        "Has the model seen a near copy of this frame?",
        draw.table(rows),
        f"{leaking} of {len(held)} validation frames come from a video that is trained on.",
        note="t: training. V: validation. V!: validation, with a near copy in training.",
        model=True,
    )


def draw_masks(title: str, batches: Iterable[Sequence[torch.Tensor]]) -> draw.Picture:
    """The first images of some ``(images, masks)`` batches, each with the edge of its mask."""
    pairs = (pair for images, masks in batches for pair in zip(images, masks, strict=True))
    return draw.picture(
        title,
        draw.row(*(_outlined(*pair) for pair in islice(pairs, MAX_IMAGES)), gap=6),
        note="The line is the edge of the mask.",
    )


def _outlined(image: torch.Tensor, mask: torch.Tensor) -> draw.Piece:
    colours = (image.cpu().clamp(0, 1) * 255).round().byte().expand(3, -1, -1).permute(1, 2, 0)
    pixels, inside = (
        array.numpy().repeat(ZOOM, 0).repeat(ZOOM, 1)
        for array in (colours, mask.cpu().reshape(mask.shape[-2:]) > 0.5)
    )
    shifts = [np.roll(inside, step, axis) for step in (-2, 2) for axis in (0, 1)]
    words = f"object {_side(pixels.mean(2) > 127)}, mask {_side(inside)}"
    pixels[inside & ~np.all(shifts, axis=0)] = draw.RED
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    source = "data:image/png;base64," + b64encode(file.getvalue()).decode()
    return draw.Piece(f'<img src="{source}" alt="{words}" width="90">', f"[{words}]")


def _side(marked: np.ndarray) -> str:
    columns = marked.nonzero()[1]
    if not len(columns):
        return "absent"
    return "left" if columns.mean() < marked.shape[1] / 2 else "right"
