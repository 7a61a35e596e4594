"""Photographs with their masks and boxes. They are stored as JPEG, to keep the notebook small."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape
from io import BytesIO
from itertools import cycle
from string import ascii_uppercase
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw

from loaderlab import draw
from loaderlab.lessons.real_images.scene import PARTS

MAX_IMAGES = 12
MASK_OPACITY = 0.7
BOX_NAMES = ascii_uppercase  # numbers would look like class ids


def draw_images(
    title: str, images: Iterable[Any], captions: Iterable[object] = (), height: int = 96
) -> draw.Picture:
    """Show Pillow images, tensors, or tuples of ``(image, mask)`` or ``(image, mask, boxes)``.

    A tensor is uint8, or has floats from 0 to 1. Other values are cut off, and a note says so.
    """
    samples = [item if isinstance(item, tuple) else (item,) for item in images]
    shown, names = samples[:MAX_IMAGES], iter(captions)
    tiles = [_tile(_painted(height, *sample), str(next(names, ""))) for sample in shown]
    notes = []
    if len(shown) < len(samples):
        notes.append(f"The first {len(shown)} of {len(samples)} images.")
    if any(_is_out_of_range(image) for image, *_ in shown):
        notes.append("Values below 0 or above 1 were cut off. Are these images normalised?")
    masks = [sample[1] for sample in shown if len(sample) > 1]
    legend = [_legend(masks)] if masks else []
    row = draw.row(*tiles, gap=8, align="flex-start")
    return draw.picture(title, row, *legend, note=" ".join(notes))


def explore_transforms(
    image: torch.Tensor, mask: torch.Tensor, boxes: torch.Tensor
) -> draw.Explorer:
    """Apply one of torchvision's random transforms to a scene, with or without ``tv_tensors``."""
    from torchvision import tv_tensors
    from torchvision.transforms import v2

    size = tuple(image.shape[1:])
    transforms = {
        "RandomResizedCrop": v2.RandomResizedCrop(size, scale=(0.2, 0.6), ratio=(1.4, 1.6)),
        "RandomPerspective": v2.RandomPerspective(p=1),
        "ColorJitter": v2.ColorJitter(0.6, 0.6, 0.6),
        "RandomRotation": v2.RandomRotation(60),
    }

    def frame(transform: str, seed: int, wrapped: bool) -> draw.Picture:
        targets = [mask.as_subclass(torch.Tensor), boxes.as_subclass(torch.Tensor)]
        if wrapped:
            targets = [
                tv_tensors.Mask(mask),
                tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=size),
            ]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            after = transforms[transform](image, *targets)
        sizes = zip(_sizes(boxes), _sizes(after[2]), strict=True)
        return draw.picture(
            f"One call of {transform}",
            draw.row(
                _tile(_painted(170, image, mask, boxes), "before"),
                _tile(_painted(170, *after), "after"),
                gap=8,
            ),
            _legend([mask]),
            draw.table(
                [(name, *pair) for name, pair in zip(cycle(BOX_NAMES), sizes)],
                header=("box", "width × height before", "after"),
            ),
        )

    return draw.explore(
        frame,
        transform=draw.Choice("RandomResizedCrop", list(transforms)),
        seed=draw.Slider(8, 0, 20),
        wrapped=True,
    )


def _sizes(boxes: torch.Tensor) -> list[str]:
    sides = (boxes[:, 2:] - boxes[:, :2]).tolist()
    return [f"{w:.0f} × {h:.0f}{'' if w and h else ' (empty)'}" for w, h in sides]


def _is_out_of_range(image: Any) -> bool:
    if not isinstance(image, torch.Tensor) or image.dtype == torch.uint8:
        return False
    return bool(image.min() < -0.01 or image.max() > 1.01)  # rounding goes a little outside


def _painted(height: int, image: Any, mask: Any = None, boxes: Any = None) -> Image.Image:
    """The image at ``height``, under its mask and boxes. Small pixels become visible squares."""
    photo = _as_photo(image)
    scale = height / photo.height
    size = max(round(photo.width * scale), 1), height
    photo = photo.resize(size, Image.Resampling.NEAREST if scale > 1 else Image.Resampling.BILINEAR)
    if mask is not None:
        classes = Image.fromarray(np.array(_ids(mask), np.uint8))
        ids = np.array(classes.resize(size, Image.Resampling.NEAREST))
        pixels = np.array(photo)
        for label in np.unique(ids[ids > 0]).tolist():
            tint = MASK_OPACITY * np.array(_colour(label))
            pixels[ids == label] = (1 - MASK_OPACITY) * pixels[ids == label] + tint
        photo = Image.fromarray(pixels)
    pen = ImageDraw.Draw(photo)
    for name, box in zip(cycle(BOX_NAMES), [] if boxes is None else boxes.tolist()):
        left, top, right, bottom = (side * scale for side in box)
        pen.rectangle((left, top, right, bottom), outline="white", width=2)
        pen.text((left + 4, top + 2), name, "white", stroke_width=1, stroke_fill="black")
    return photo


def _as_photo(image: Any) -> Image.Image:
    if isinstance(image, Image.Image):
        return image.convert("RGB")
    if image.ndim != 3 or len(image) not in (1, 3):
        raise ValueError(f"An image has the shape (3, height, width); got {tuple(image.shape)}.")
    if image.dtype != torch.uint8:
        image = (image.detach().float().clamp(0, 1) * 255).round().byte()
    return Image.fromarray(image.expand(3, -1, -1).permute(1, 2, 0).cpu().numpy())


def _ids(mask: Any) -> Any:
    """A mask as an array of height by width, from a Pillow image or a tensor."""
    ids = np.asarray(mask)
    return ids.reshape(ids.shape[-2:])


def _colour(label: int) -> draw.Colour:
    """Yellow and blue stand out on fur, which the usual orange of class 1 does not."""
    return {1: draw.YELLOW, 2: draw.BLUE}.get(label, draw.tone(label))


def _legend(masks: list[Any]) -> draw.Piece:
    labels = sorted({int(label) for mask in masks for label in np.unique(_ids(mask))} - {0})
    names = dict(enumerate(PARTS))
    chips = [draw.chip(f"{n} {names.get(n, '')}".strip(), _colour(n)) for n in labels]
    return draw.row(draw.muted("Classes in the mask:"), *chips, gap=6)


def _tile(photo: Image.Image, caption: str) -> draw.Piece:
    photo.save(file := BytesIO(), "JPEG", quality=80)
    source = "data:image/jpeg;base64," + b64encode(file.getvalue()).decode()
    words = escape(caption or "an image")
    # The border shows where a white photo is, on a white page.
    style = f"max-width:100%;box-sizing:border-box;border:1px solid {draw.GREY.css(0.6)}"
    image = draw.Piece(f'<img src="{source}" alt="{words}" style="{style}">', "")
    return draw.element(
        image,
        draw.element(draw.muted(caption)),
        style=f"max-width:{max(photo.width, 96) + 2}px;line-height:1.2",
        text=f"[{caption or 'image'}]",
    )
