"""What the notebook imports for lesson 10, Tar shards and random access."""

from loaderlab.lessons.common.batches import draw_passes
from loaderlab.lessons.tar_shards.order_pictures import draw_class_mix
from loaderlab.lessons.tar_shards.photos import photo_shard, sorted_shards
from loaderlab.lessons.tar_shards.s3 import local_s3
from loaderlab.lessons.tar_shards.tar_pictures import draw_tar
from loaderlab.lessons.tar_shards.wids_command import widsindex

__all__ = [
    "draw_class_mix",
    "draw_passes",
    "draw_tar",
    "local_s3",
    "photo_shard",
    "sorted_shards",
    "widsindex",
]
