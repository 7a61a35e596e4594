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
from types import FrameType
from typing import Any, NamedTuple

from loaderlab.diagnosis.looking.values import Key, shorten
from loaderlab.observing.places import nearest_own_line

BEAT = 0.25  # seconds between two looks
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
    def __init__(self, path: Path, on_beat: Callable[[FrameType | None], None] | None = None):
        self.beat = BEAT
        self._path, self._on_beat, self._said = path, on_beat, 0.0
        with path.open("w+b") as file:
            file.write(bytes(2 * SLOT))  # a full disk must fail here, and not in the mapping
            file.flush()
            self._memory = mmap.mmap(file.fileno(), 0)
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="loaderlab pulse", daemon=True)
        self._thread.start()

    def say(self, doing: Doing) -> None:
        self._said = perf_counter()
        self._write(0, (self._said, *doing))

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _write(self, start: int, value: tuple[Any, ...]) -> None:
        if len(data := pickle.dumps(value)) <= SLOT:
            self._memory[start : start + len(data)] = data

    def _run(self) -> None:
        # Without a GIL, another thread's frames change while we read them.
        has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
        since, places = 0.0, Counter[tuple[Any, ...]]()
        main = threading.main_thread().ident or 0
        with suppress(Exception):  # then the report cannot say where the process stood
            while not self._stopped.wait(self.beat):
                frame = sys._current_frames().get(main) if has_gil else None
                if self._on_beat:
                    self._on_beat(frame)
                if since != self._said:
                    since, places = self._said, Counter()
                if frame and (still := perf_counter() - since) > BEAT:
                    if not os.path.exists(self._path):  # a persistent worker outlives the watch
                        return
                    if (place := _place(frame)) in places or len(places) < 100:
                        places[place] += 1
                    if places[place] == max(places.values()):
                        self._write(SLOT, (since, *place, still))
                del frame


def _place(innermost: FrameType) -> tuple[Any, ...]:
    own, function, key = nearest_own_line(innermost), "", None
    frame: FrameType | None = innermost
    outside = False  # of the user's nearest line
    while frame is not None:
        code, module = frame.f_code, str(frame.f_globals.get("__name__"))
        outside = outside or own == (code.co_filename, frame.f_lineno)
        if not outside and not function and module.partition(".")[0] not in _LOW_LEVEL:
            function = shorten(f"{module}.{code.co_qualname}", 200)
        if code.co_name == "__getitem__" and code.co_argcount == 2:
            index = frame.f_locals.get(code.co_varnames[1])
            key = index if type(index) is int else key
        frame = frame.f_back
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
