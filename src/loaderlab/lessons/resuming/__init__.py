"""What the notebook imports for lesson 13, Stop and resume."""

from loaderlab.lessons.resuming.killing import run_and_kill
from loaderlab.lessons.resuming.pictures import draw_runs, draw_weights, explore_read_ahead

__all__ = ["draw_runs", "draw_weights", "explore_read_ahead", "run_and_kill"]
