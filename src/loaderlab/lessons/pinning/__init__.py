"""What the notebook imports for lesson 05, pin_memory."""

from loaderlab.lessons.common.unavailable import where_possible
from loaderlab.lessons.pinning.pictures import (
    draw_pages,
    draw_pinned,
    draw_transfers,
    explore_transfers,
)
from loaderlab.memory.pages import PAGE_SIZE, Buffer, lock_under_limit, locked_bytes

__all__ = [
    "Buffer",
    "PAGE_SIZE",
    "draw_pages",
    "draw_pinned",
    "draw_transfers",
    "explore_transfers",
    "lock_under_limit",
    "locked_bytes",
    "where_possible",
]
