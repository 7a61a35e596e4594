"""What the notebook imports for lesson 16, Real images.

This package must import without torchvision and scikit-image, so functions import those two.
"""

from loaderlab.lessons.real_images.photos import photo_folder
from loaderlab.lessons.real_images.pictures import draw_images, explore_transforms
from loaderlab.lessons.real_images.scene import cat_scene

__all__ = ["cat_scene", "draw_images", "explore_transforms", "photo_folder"]
