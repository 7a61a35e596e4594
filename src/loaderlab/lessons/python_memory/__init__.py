"""What the notebook imports for lesson 08, Python's memory."""

from loaderlab.lessons.python_memory.pictures import explore_appends

__all__ = ["explore_appends"]
