"""The images of a batch."""

from collections.abc import Sequence
from typing import Any

import torch

MAX_IMAGES = 8
COLUMNS = 4  # so that the captions can be read on a phone
CHANNELS = (1, 3, 4)  # grey, colour, and colour with transparency
INK = "#808080"  # it can be read on a light page and on a dark one


def show_images(
    title: str, images: torch.Tensor | Sequence[torch.Tensor], captions: Sequence[object]
) -> None:
    """Show the first images of a batch. Values that do not fit a screen's range are scaled."""
    import matplotlib.pyplot as plt  # slow to import, and few cells need it

    shown = [_pixels(image) for image in images[:MAX_IMAGES]]
    if len(shown) < len(images) or not shown:
        title += f" ({len(shown)} of {len(images)} images)"
    columns = min(max(len(shown), 1), COLUMNS)
    rows = max((len(shown) + columns - 1) // columns, 1)
    height = 0.4 + rows * 4.4 / max(columns, 2)  # inches; fewer images get more room
    figure, axes = plt.subplots(rows, columns, figsize=(4.8, height), squeeze=False)
    for axis in axes.flat:
        axis.axis("off")
    for axis, pixels in zip(axes.flat, shown, strict=False):
        axis.imshow(pixels, cmap="gray", vmin=0, vmax=1)
    for axis, caption in zip(axes.flat[: len(shown)], captions, strict=False):
        axis.set_title(str(caption), fontsize=9, color=INK)
    figure.suptitle(title, fontsize=11, color=INK)
    figure.set_facecolor("none")
    figure.tight_layout()
    plt.show()


def _pixels(image: Any) -> Any:
    """Height, width and perhaps channels, from 0 to 1."""
    image = torch.as_tensor(image).detach().cpu()
    if image.ndim == 3 and image.shape[0] in CHANNELS:
        image = image.permute(1, 2, 0)
    if image.ndim != 2 and not (image.ndim == 3 and image.shape[2] in CHANNELS):
        raise ValueError(f"show_images needs images, and one has the shape {tuple(image.shape)}.")
    image = image / 255 if image.dtype == torch.uint8 else image.float()
    low, high = min(float(image.min()), 0), max(float(image.max()), 1)
    return ((image - low) / (high - low)).clamp(0, 1).numpy()
