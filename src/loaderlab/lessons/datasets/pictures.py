"""A strip of images from a batch."""

from collections.abc import Sequence

import torch


def show_images(title: str, images: torch.Tensor, captions: Sequence[str]) -> None:
    """Show the first eight of ``images``: channels first, as uint8 or as floats from 0 to 1."""
    import matplotlib.pyplot as plt  # slow to import, and few cells need it

    images = images[:8]
    figure, axes = plt.subplots(1, len(images), figsize=(1.1 * len(images), 1.6), squeeze=False)
    for axis, image, caption in zip(axes[0], images, captions, strict=False):
        axis.imshow(image.permute(1, 2, 0), cmap="gray")
        axis.set_title(caption, fontsize=9)
        axis.axis("off")
    figure.suptitle(title, fontsize=11)
    figure.tight_layout()
    plt.show()
