"""What the notebook imports for lesson 13, Stop and resume."""

from loaderlab.lessons.resuming.pictures import draw_runs, explore_read_ahead

__all__ = ["draw_runs", "explore_read_ahead"]
