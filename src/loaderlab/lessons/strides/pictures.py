"""Pictures for the lesson on views and strides."""

import torch

CHANNEL_COUNTS = (1, 3, 4)  # grey, RGB and RGBA


def draw_images(**images: torch.Tensor) -> None:
    """Show (channels, height, width) tensors side by side, each under its name and strides."""
    import matplotlib.pyplot as plt  # slow to import, and only one cell needs it

    if not images or not all(map(torch.is_tensor, images.values())):
        raise TypeError("draw_images takes tensors by name, as in draw_images(photo=tensor).")
    _, panels = plt.subplots(1, len(images), figsize=(2.8 * len(images), 2.9), squeeze=False)
    for panel, (name, image) in zip(panels[0], images.items(), strict=True):
        panel.set_title(f"{name}\nshape {tuple(image.shape)}\nstrides {image.stride()}", size=11)
        panel.set_axis_off()
        pixels = _pixels(image)
        if pixels is None:
            words = (
                "Not drawn. The shape must be\n(channels, height, width),\nwith 1, 3 or 4 channels."
            )
            panel.text(0.5, 0.5, words, ha="center", va="center")
        else:
            panel.imshow(pixels.numpy(), interpolation="nearest", cmap="gray", vmin=0, vmax=1)
    plt.show()


def _pixels(image: torch.Tensor) -> torch.Tensor | None:
    """The image as matplotlib needs it: (height, width, channels), with values from 0 to 1."""
    image = image[None] if image.dim() == 2 else image
    if image.dim() != 3 or len(image) not in CHANNEL_COUNTS or image.numel() == 0:
        return None
    pixels = image.detach().cpu().permute(1, 2, 0).float()
    is_bytes = image.dtype == torch.uint8 or pixels.max() > 1
    return (pixels / 255 if is_bytes else pixels).clamp(0, 1)
