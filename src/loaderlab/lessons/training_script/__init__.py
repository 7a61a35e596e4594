"""What the notebook imports for lesson 15, Your own training script."""

from loaderlab.lessons.training_script.photos import photos_with_masks
from loaderlab.lessons.training_script.pictures import draw_masks, explore_leaks
from loaderlab.lessons.training_script.terminal import in_a_terminal

__all__ = ["draw_masks", "explore_leaks", "in_a_terminal", "photos_with_masks"]
