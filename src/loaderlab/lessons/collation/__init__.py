"""What the notebook imports for lesson 03, collate_fn."""

from loaderlab.lessons.collation.pictures import draw_collation, draw_padding, explore_buckets
from loaderlab.lessons.common.batches import draw_passes, draw_pipeline
from loaderlab.lessons.common.text import sentences

__all__ = [
    "draw_collation",
    "draw_padding",
    "draw_passes",
    "draw_pipeline",
    "explore_buckets",
    "sentences",
]
