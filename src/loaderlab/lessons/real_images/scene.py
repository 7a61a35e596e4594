"""One photograph with labels that have a place in it: a mask and boxes."""

import numpy as np
import torch

from loaderlab.lessons.real_images.photos import photograph

PARTS = ("background", "nose", "eye")
# Model-labelled: each part is the ellipse that fills its box (left, top, right, bottom).
_BOXES = [(136, 84, 206, 146), (296, 112, 340, 162), (232, 222, 294, 266)]
_LABELS = [PARTS.index(part) for part in ("eye", "eye", "nose")]


def cat_scene() -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]:
    """``(image, mask, boxes, labels)`` as plain tensors. Class 1 is the nose, and 2 is an eye."""
    image = torch.from_numpy(np.array(photograph("chelsea"))).permute(2, 0, 1)
    mask = torch.zeros(image.shape[1:], dtype=torch.uint8)
    y, x = torch.arange(mask.shape[0])[:, None], torch.arange(mask.shape[1])
    for (left, top, right, bottom), label in zip(_BOXES, _LABELS, strict=True):
        # Whole numbers only, so that every machine draws the same pixels.
        width, height = right - left, bottom - top
        across, down = (2 * x + 1 - left - right) * height, (2 * y + 1 - top - bottom) * width
        mask[across**2 + down**2 <= (width * height) ** 2] = label
    return image, mask, torch.tensor(_BOXES), torch.tensor(_LABELS)
