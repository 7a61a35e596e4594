"""What the notebook imports for lesson 14, Where the data lives."""

from loaderlab.lessons.common.unavailable import where_possible
from loaderlab.lessons.storage.files import CountingFile, noise_images
from loaderlab.lessons.storage.page_cache import cached_pages, folder_on_disk, make_cold
from loaderlab.lessons.storage.parquet_pictures import draw_parquet_reads, explore_row_groups
from loaderlab.lessons.storage.pictures import draw_cache, draw_openers, draw_private_memory
from loaderlab.lessons.storage.platforms import fork_context
from loaderlab.memory.pages import PAGE_SIZE

__all__ = [
    "PAGE_SIZE",
    "CountingFile",
    "cached_pages",
    "draw_cache",
    "draw_openers",
    "draw_parquet_reads",
    "draw_private_memory",
    "explore_row_groups",
    "folder_on_disk",
    "fork_context",
    "make_cold",
    "noise_images",
    "where_possible",
]
