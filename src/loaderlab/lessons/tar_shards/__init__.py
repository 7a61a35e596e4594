"""What the notebook imports for lesson 10, Tar shards and random access."""

from loaderlab.lessons.common.images import shapes
from loaderlab.lessons.tar_shards.cost_pictures import (
    draw_costs,
    draw_first_reads,
    draw_requests,
    explore_scale,
)
from loaderlab.lessons.tar_shards.order_pictures import (
    draw_class_mix,
    draw_shard_visits,
    draw_split,
    explore_buffer,
)
from loaderlab.lessons.tar_shards.photos import photo_shard
from loaderlab.lessons.tar_shards.s3 import fill_bucket, local_s3
from loaderlab.lessons.tar_shards.tar_pictures import draw_header, draw_tar
from loaderlab.lessons.tar_shards.wids_command import widsindex

__all__ = [
    "draw_class_mix",
    "draw_costs",
    "draw_first_reads",
    "draw_header",
    "draw_requests",
    "draw_shard_visits",
    "draw_split",
    "draw_tar",
    "explore_buffer",
    "explore_scale",
    "fill_bucket",
    "local_s3",
    "photo_shard",
    "shapes",
    "widsindex",
]
