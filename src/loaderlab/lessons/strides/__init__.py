"""What the notebook imports for lesson 06, Views, strides and contiguity."""

from loaderlab.lessons.common.images import shapes
from loaderlab.lessons.strides.pictures import draw_images

__all__ = ["draw_images", "shapes"]
