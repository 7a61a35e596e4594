"""What the notebook imports for lesson 09, The GIL and worker processes."""

from loaderlab.lessons.common.images import shapes
from loaderlab.lessons.gil.pictures import explore_race, explore_threads

__all__ = ["explore_race", "explore_threads", "shapes"]
