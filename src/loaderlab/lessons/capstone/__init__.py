"""What the notebook imports for lesson 11, Capstone: the inherited pipeline."""

from loaderlab.lessons.capstone import repairs
from loaderlab.lessons.capstone.image_folders import read_image, survey
from loaderlab.lessons.capstone.messy import messy_folder
from loaderlab.lessons.capstone.photos import part_photos
from loaderlab.lessons.capstone.pictures import draw_scores, explore_lineup
from loaderlab.lessons.common.classes import draw_classes
from loaderlab.lessons.common.gallery import show_images

__all__ = [
    "draw_classes",
    "draw_scores",
    "explore_lineup",
    "messy_folder",
    "part_photos",
    "read_image",
    "repairs",
    "show_images",
    "survey",
]
