"""Watch one call of the user's code for generators, files and locks that no attribute leads to."""

import sys
import types
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

from torch.utils.data import get_worker_info

from loaderlab.inspecting import generators, makers
from loaderlab.inspecting.reach import calls_any
from loaderlab.observing.places import is_instrument
from loaderlab.sandbox import gate
from loaderlab.sandbox.isolation import descriptor_of

MAX_EVENTS = 4_000  # a profile hook is slow, so a long call is watched only as it begins
_MOVES = {"seek", "read", "read1", "readinto", "readline", "readlines"}
SHUFFLES = {"shuffle", "permutation", "permuted", "randperm"}

Sign = Literal["worker info", "lock", "shuffle", "listing"]
Move = tuple[int | None, int]


class Watcher:
    def __init__(self, roots: Mapping[str, Any]) -> None:
        self.roots = roots
        self.max_events = MAX_EVENTS  # 0: no profile hook
        self.asks_files = True  # for their descriptors, which may run the user's ``fileno``
        self.generators = generators.find(roots)
        self._resting = {id(g): (g, generators.save(g)) for g in self.generators.values()}
        self.moves: dict[str, Move] = {}  # of the last call: each generator's mark before and after
        self.descriptors: set[int] = set()
        self.noticed: set[Sign] = set()
        self._met: dict[int, tuple[str, Any]] = {}
        self._events = self._calls = 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        before = {id(g): (g, generators.mark(g)) for g in self.generators.values()}
        self._met, self._events = {}, 0
        makers.listeners.append(self._meet)
        if self.max_events:
            sys.setprofile(self._hook)
        try:
            yield
        finally:
            if sys.getprofile() == self._hook:
                sys.setprofile(None)
            makers.listeners.remove(self._meet)
            self._calls += 1
            self._adopt(set(before))
            self.moves = {}
            for name, generator in self.generators.items():
                start = before[id(generator)][1] if id(generator) in before else None
                end = generators.mark(generator)
                if start != end and not generators.is_unused(generator):
                    self.moves[name] = (self._origin(generator, start), end)

    def _origin(self, generator: Any, start: int | None) -> int | None:
        """A first move may have begun in a call that was not watched, or with a new seed."""
        if id(generator) not in self._resting:
            return start
        _, state = self._resting.pop(id(generator))
        return generators.mark_of(state) if generators.continues(generator, state) else None

    def call(self, function: Callable[[], Any]) -> Any:
        with self.watching():
            return function()

    def _adopt(self, known: set[int]) -> None:
        """Follow the generators that the call made, under an attribute's name if they have one."""
        new = {name: g for identity, (name, g) in self._met.items() if identity not in known}
        if self._calls == 1 or (new and self._calls <= 8):
            stored = generators.find(self.roots)
            held = {id(generator) for generator in stored.values()}
            new = {name: g for name, g in new.items() if id(g) not in held} | stored
        names = {id(generator): name for name, generator in self.generators.items()}
        self.generators |= {name: g for name, g in new.items() if names.get(id(g), name) == name}

    def _meet(self, generator: Any, frame: types.FrameType) -> None:
        while frame.f_globals.get("__name__") == "random" and frame.f_back:
            frame = frame.f_back
        if not is_instrument(frame.f_globals.get("__name__", "")):
            name = f"a generator made in {frame.f_code.co_qualname}"
            self._met.setdefault(id(generator), (name, generator))

    def _hook(self, frame: types.FrameType, event: str, argument: Any) -> None:
        self._events += 1
        if self._events > self.max_events:
            sys.setprofile(None)
        elif event == "call":
            if frame.f_code is get_worker_info.__code__:
                self.noticed.add("worker info")
            elif calls_any(frame.f_code, frame.f_globals.get("__name__"), SHUFFLES):
                self.noticed.add("shuffle")
        elif event == "return":
            if frame.f_code.co_name != "<module>":
                for value in list(frame.f_locals.values()):
                    if generators.is_generator(value):
                        self._meet(value, frame)
        elif event == "c_call" and frame.f_globals.get("__name__") != gate.__name__:
            owner, name = getattr(argument, "__self__", None), argument.__name__
            if generators.is_generator(owner):
                self._meet(owner, frame)
            elif name in _MOVES and self.asks_files:
                self.descriptors |= {one for one in [descriptor_of(owner)] if one is not None}
            elif name in ("listdir", "scandir") and "importlib" not in frame.f_code.co_filename:
                self.noticed.add("listing")
            elif type(owner).__name__ == "SemLock" or name in ("flock", "lockf"):
                self.noticed.add("lock")
