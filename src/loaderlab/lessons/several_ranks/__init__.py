"""What the notebook imports for lesson 12, Several ranks."""

from loaderlab.lessons.common.batches import draw_passes
from loaderlab.lessons.several_ranks.launching import torchrun
from loaderlab.lessons.several_ranks.pictures import draw_coverage, explore_cures

__all__ = ["draw_coverage", "draw_passes", "explore_cures", "torchrun"]
