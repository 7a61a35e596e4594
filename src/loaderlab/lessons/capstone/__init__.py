"""What the notebook imports for lesson 11, Capstone: the inherited pipeline."""

from loaderlab.lessons.capstone import repairs
from loaderlab.lessons.capstone.image_folders import UnreadableImage, read_image, survey
from loaderlab.lessons.capstone.messy import messy_folder
from loaderlab.lessons.capstone.photos import as_subset, originals, thumbnails
from loaderlab.lessons.capstone.pictures import (
    draw_scores,
    draw_speeds,
    draw_survey,
    explore_lineup,
)
from loaderlab.lessons.capstone.sample_pictures import draw_batch, draw_readings, images_in
from loaderlab.lessons.common.classes import draw_classes
from loaderlab.lessons.common.images import CLASSES

__all__ = [
    "CLASSES",
    "UnreadableImage",
    "as_subset",
    "draw_batch",
    "draw_classes",
    "draw_readings",
    "draw_scores",
    "draw_speeds",
    "draw_survey",
    "explore_lineup",
    "images_in",
    "messy_folder",
    "originals",
    "read_image",
    "repairs",
    "survey",
    "thumbnails",
]
