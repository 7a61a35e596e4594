"""What the notebook imports for lesson 01, Dataset and DataLoader."""

from loaderlab.lessons.common.batches import draw_epochs, draw_passes, draw_visits, explore_loader
from loaderlab.lessons.common.gallery import show_images
from loaderlab.lessons.common.images import CLASSES, shapes
from loaderlab.lessons.common.text import sentences

__all__ = [
    "CLASSES",
    "draw_epochs",
    "draw_passes",
    "draw_visits",
    "explore_loader",
    "sentences",
    "shapes",
    "show_images",
]
