"""Hear which files a read opens. Python's own ``open`` is heard, and compiled code's is not."""

import functools
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from loaderlab.inspecting.reach import is_library
from loaderlab.objects import is_a
from loaderlab.observing.places import is_instrument

_NOT_DATA = (".py", ".pyc", ".so")
_lists: list[list[str]] = []


@contextmanager
def files() -> Iterator[list[str]]:
    """Only for a copy: an audit hook cannot be taken out again."""
    _install()
    names: list[str] = []
    _lists.append(names)
    try:
        yield names
    finally:
        _lists.pop()


@functools.cache
def _install() -> None:
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and _lists and not isinstance(arguments[0], int):
        name = os.fsdecode(arguments[0])
        ours = is_instrument(sys._getframe(1).f_globals.get("__name__", ""))
        if not ours and not name.endswith(_NOT_DATA) and not name.startswith(("/proc/", "/sys/")):
            _lists[-1] += [] if _lists[-1][-1:] == [name] else [name]


def culprit(error: BaseException, heard: list[str]) -> str:
    """The file on which a read failed: the last one opened, or else one that the code had named."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    frames = [frame for frame in frames if not is_library(frame.f_globals.get("__name__"))]
    values = [value for frame in frames for value in frame.f_locals.values()]
    named = [os.fspath(v) for v in values if is_a(v, (str, os.PathLike)) and os.path.isfile(v)]
    return str((heard or named or [""])[-1])
