"""What the notebook imports for lesson 06, Views, strides and contiguity."""

from loaderlab.lessons.common.batches import draw_passes
from loaderlab.lessons.common.gallery import show_images
from loaderlab.lessons.common.images import shapes

__all__ = ["draw_passes", "shapes", "show_images"]
