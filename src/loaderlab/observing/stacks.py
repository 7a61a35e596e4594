"""Read the stack of another thread, which goes on running.

CPython is not ready for that thread to run in the middle of one attribute access, and then uses
freed memory. In 3.11, ``f_back`` may start the garbage collector, and up to 3.12 a second
``f_locals`` frees the values of the first. Both can run code that lets go of the GIL.
"""

import gc
import os
import sys
import threading
from collections.abc import Collection
from types import CodeType, FrameType
from typing import Any, NamedTuple


class Frame(NamedTuple):
    code: CodeType
    offset: int
    variables: dict[str, Any]  # the globals
    arguments: tuple[Any, ...]  # the first two, of a function whose name was asked for

    @property
    def line(self) -> int:
        lines = (n for start, end, n in self.code.co_lines() if start <= self.offset < end)
        return next(lines, None) or self.code.co_firstlineno

    @property
    def module(self) -> str:
        return str(self.variables.get("__name__"))


class StackReader:
    def __init__(self, names: Collection[str]) -> None:
        self._names = names
        self._known: dict[FrameType, tuple[Any, ...]] = {}  # arguments, from the last stack

    def read(self, thread: int, outermost: CodeType | None = None) -> list[Frame]:
        """From the innermost call outwards. Empty if ``outermost`` is not among the callers."""
        global _paused
        with _lock:
            _paused = sys.version_info < (3, 12) and gc.isenabled()
            try:
                if _paused:
                    gc.disable()
                return self._walk(sys._current_frames().get(thread), outermost)
            finally:
                _resume()

    def _walk(self, frame: FrameType | None, outermost: CodeType | None) -> list[Frame]:
        stack, earlier, known = [], self._known, {}
        while frame is not None and (code := frame.f_code) is not outermost:
            if code.co_name in self._names and code.co_argcount:
                names = code.co_varnames[: min(2, code.co_argcount)]
                known[frame] = earlier.get(frame) or tuple(map(frame.f_locals.get, names))
            stack.append(Frame(code, frame.f_lasti, frame.f_globals, known.get(frame, ())))
            frame = frame.f_back
        self._known = known
        return [] if outermost and frame is None else stack


def _resume() -> None:
    global _paused
    if _paused:
        gc.enable()
        _paused = False


def _after_fork() -> None:
    global _lock
    _lock = threading.Lock()
    _resume()


_lock, _paused = threading.Lock(), False
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
