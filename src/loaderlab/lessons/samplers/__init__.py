"""What the notebook imports for lesson 02, Samplers."""

from loaderlab.lessons.common.batches import draw_passes, draw_pipeline
from loaderlab.lessons.common.classes import draw_classes
from loaderlab.lessons.common.images import shapes
from loaderlab.lessons.samplers.pictures import (
    draw_ranks,
    draw_recall,
    explore_ranks,
    explore_weights,
)
from loaderlab.lessons.samplers.ranks import meeting_folder

__all__ = [
    "draw_classes",
    "draw_passes",
    "draw_pipeline",
    "draw_ranks",
    "draw_recall",
    "explore_ranks",
    "explore_weights",
    "meeting_folder",
    "shapes",
]
