"""What the notebook imports for lesson 01, Dataset and DataLoader."""

from loaderlab.lessons.common.batches import draw_passes, explore_loader
from loaderlab.lessons.common.gallery import show_images
from loaderlab.lessons.common.images import shapes
from loaderlab.lessons.common.text import sentences

__all__ = ["draw_passes", "explore_loader", "sentences", "shapes", "show_images"]
