"""What a process is doing now, kept in a small mapped file that outlasts a kill.

The process itself says what it has begun. A thread adds where it stands, while nothing goes on.
"""

import mmap
import os
import pickle
import sys
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

from loaderlab.inspecting.values import Key, shorten
from loaderlab.observing.background import Background
from loaderlab.observing.places import is_own
from loaderlab.observing.stacks import Frame, StackReader

BEAT = 0.25  # seconds between two looks
STILL = 1  # second. An ordinary fetch or step is shorter, and to look at it would slow it down
SLOT = 4096  # bytes
_LOW_LEVEL = {"loaderlab", *sys.stdlib_module_names}


class Doing(NamedTuple):
    state: str  # a loop's: "waiting", "step", "ended" or "raised"; a worker's: "fetching", "idle"
    loader: int
    epoch: int
    batches: int  # so far in this epoch
    keys: tuple[Key, ...] = ()


class Standstill(NamedTuple):
    """Where a process was seen most often since it last said something."""

    own: tuple[str, int] | None  # the nearest line of the user's code
    function: str  # the innermost of a library, if it was in one
    key: int | None  # the index that ``__getitem__`` was given
    seconds: float


class Pulse:
    def __init__(self, path: Path, on_beat: Callable[[str], None] | None = None) -> None:
        """``on_beat`` gets the module in which the main thread is, if the beat is quickened."""
        self.beat = BEAT
        self._path, self._on_beat, self._said = path, on_beat, 0.0
        with path.open("w+b") as file:
            file.write(bytes(2 * SLOT))  # a full disk must fail here, and not in the mapping
            file.flush()
            self._memory = mmap.mmap(file.fileno(), 0)
        self._stopped = threading.Event()
        self._thread = Background(self._run)

    def say(self, *doing: Any) -> None:
        """The fields of a ``Doing``."""
        self._said = perf_counter()
        self._write(0, (self._said, *doing))

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def close(self) -> None:
        """Windows cannot delete a file that is mapped."""
        self.stop()
        self._memory.close()

    def _write(self, start: int, value: tuple[Any, ...]) -> None:
        if len(data := pickle.dumps(value)) <= SLOT:
            self._memory[start : start + len(data)] = data

    def _run(self) -> None:
        # Without a GIL, another thread's frames change while we read them.
        has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
        since, places = 0.0, Counter[tuple[Any, ...]]()
        main = threading.main_thread().ident or 0
        reader = StackReader(["__getitem__"])
        with suppress(Exception):  # then the report cannot say where the process stood
            while not self._stopped.wait(self.beat):
                if since != self._said:
                    since, places = self._said, Counter()
                stands = has_gil and (still := perf_counter() - since) > STILL
                wanted = stands or (has_gil and self.beat < BEAT)
                stack = reader.read(main if wanted else 0)  # it also lets go of the last stack
                module, place = stack[0].module if stack else "", stands and _place(stack)
                del stack
                if self._on_beat:
                    self._on_beat(module)
                if place:
                    if not os.path.exists(self._path):  # a persistent worker outlives the watch
                        return
                    if place in places or len(places) < 100:
                        places[place] += 1
                    if places[place] == max(places.values()):
                        self._write(SLOT, (since, *place, still))


def _place(stack: list[Frame]) -> tuple[Any, ...]:
    own, function, key = None, "", None
    for frame in stack:
        if not own and is_own(frame.code.co_filename):
            own = frame.code.co_filename, frame.line
        if not own and not function and frame.module.partition(".")[0] not in _LOW_LEVEL:
            function = shorten(f"{frame.module}.{frame.code.co_qualname}", 200)
        if frame.arguments[1:] and type(frame.arguments[1]) is int:
            key = frame.arguments[1]
    return own, function, key


def read(path: Path) -> tuple[Doing, Standstill | None] | None:
    """None if the process has said nothing, or was killed in the middle of a word."""
    still = None
    with suppress(Exception):
        data = path.read_bytes()
        said, *doing = pickle.loads(data[:SLOT])
        with suppress(Exception):
            since, *place = pickle.loads(data[SLOT:])
            still = Standstill(*place) if since == said else None
        return Doing(*doing), still
    return None
