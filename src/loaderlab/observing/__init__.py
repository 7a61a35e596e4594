"""See inside any DataLoader, however it is subclassed, wrapped or rebuilt, and change nothing.

Every loader builds its batches in torch's fetcher, and hands them out from torch's iterator.
``hooks.py`` wraps those two places while something observes. The result is plain records.
"""

from loaderlab.observing.hooks import Observer
from loaderlab.observing.records import Fetch, Place, Source, Taken

__all__ = ["Fetch", "Observer", "Place", "Source", "Taken"]
