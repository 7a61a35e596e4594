"""What the notebook imports for lesson 00, Start here."""

from loaderlab.lessons.common.batches import draw_pipeline, explore_loader
from loaderlab.lessons.start_here.environment import check_environment

__all__ = ["check_environment", "draw_pipeline", "explore_loader"]
