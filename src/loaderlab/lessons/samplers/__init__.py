"""What the notebook imports for lesson 02, Samplers."""

from loaderlab.lessons.common.batches import draw_passes, draw_pipeline
from loaderlab.lessons.common.classes import draw_classes
from loaderlab.lessons.common.images import shapes
from loaderlab.lessons.samplers.pictures import explore_ranks, explore_weights

__all__ = [
    "draw_classes",
    "draw_passes",
    "draw_pipeline",
    "explore_ranks",
    "explore_weights",
    "shapes",
]
