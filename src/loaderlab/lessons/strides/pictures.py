"""Pictures for the lesson on views and strides."""

import torch


def draw_images(**images: torch.Tensor) -> None:
    """Show (channels, height, width) tensors side by side, each under its name and strides."""
    import matplotlib.pyplot as plt  # slow to import, and only one cell needs it

    _, panels = plt.subplots(1, len(images), figsize=(3.2 * len(images), 2.9), squeeze=False)
    for panel, (name, image) in zip(panels[0], images.items(), strict=True):
        panel.imshow(image.permute(1, 2, 0), interpolation="nearest")
        panel.set_title(f"{name}\nshape {tuple(image.shape)}, strides {image.stride()}", size=9)
        panel.set_axis_off()
    plt.show()
