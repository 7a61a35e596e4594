"""What the notebook imports for lesson 04, Workers and seeds."""

from loaderlab.lessons.common.batches import draw_passes
from loaderlab.lessons.common.images import shapes
from loaderlab.lessons.workers.pictures import draw_draws, explore_prefetching

__all__ = ["draw_draws", "draw_passes", "explore_prefetching", "shapes"]
