"""What some of the lesson's experiments need from the operating system."""

import multiprocessing
import sys
from multiprocessing.context import BaseContext

from loaderlab.memory.pages import Unavailable


def require_linux() -> None:
    if sys.platform != "linux":
        raise Unavailable(f"This experiment needs Linux, and this is {sys.platform}.")


def fork_context() -> BaseContext:
    """The start method ``fork``, for a loader. Windows lacks it, and on macOS it is not safe."""
    require_linux()
    return multiprocessing.get_context("fork")
