"""What the notebook imports for lesson 14, Where the data lives."""

from loaderlab.lessons.common.unavailable import where_possible
from loaderlab.lessons.storage.files import CountingFile
from loaderlab.lessons.storage.page_cache import cached_pages, make_cold
from loaderlab.lessons.storage.parquet_pictures import explore_row_groups
from loaderlab.lessons.storage.pictures import draw_cache

__all__ = [
    "CountingFile",
    "cached_pages",
    "draw_cache",
    "explore_row_groups",
    "make_cold",
    "where_possible",
]
