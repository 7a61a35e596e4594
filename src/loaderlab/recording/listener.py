"""Listen to the user's code for generators, files and locks that no attribute leads to."""

import random
import sys
from inspect import CO_GENERATOR
from types import FrameType
from typing import Any, Literal

from torch.utils.data import get_worker_info

from loaderlab.inspecting import generators, makers
from loaderlab.inspecting.reach import calls_any, forget_snapshot, is_library, may_call
from loaderlab.observing.places import is_instrument
from loaderlab.sandbox import gate
from loaderlab.sandbox.isolation import descriptor_of

SHUFFLES = {"shuffle", "permutation", "permuted", "randperm"}
_MOVES = {"seek", "read", "read1", "readinto", "readline", "readlines"}

_TAKES = {"acquire", "__enter__", "flock", "lockf"}  # a lock. The last two may also give it up.
Sign = Literal["worker info", "lock", "shuffle", "listing"]


class Listener:
    def __init__(self, in_a_copy: bool) -> None:
        """Only there is a file asked for its descriptor, which may run the user's ``fileno``."""
        self.descriptors: set[int] = set()  # of the files that were read
        self.unlocked: set[int] = set()  # those of them that were read while no lock was held
        self.of_libraries: set[str] = set()  # the names of the generators that those made
        self._in_a_copy = in_a_copy

    def begin(self, events: int) -> None:
        """A profile hook is slow, so it stays for only so many events."""
        self.signs: set[Sign] = set()
        self._met: dict[int, tuple[str, Any]] = {}
        self._events, self._locks = events, 0
        self._snapshots: dict[int, Any] = {}  # of the variables of generators that have yielded
        makers.listeners.append(self._meet)
        if events and sys.getprofile() is None:
            sys.setprofile(self._hook)

    def end(self) -> list[tuple[str, Any]]:
        """The generators that were met, each with a name for it."""
        if sys.getprofile() == self._hook:
            sys.setprofile(None)
        makers.listeners.remove(self._meet)
        while self._snapshots:
            forget_snapshot(*self._snapshots.popitem()[1])  # not in the hook, which writes it back
        return list(self._met.values())

    def _meet(self, generator: Any, frame: FrameType) -> None:
        while frame.f_globals.get("__name__") == "random" and frame.f_back:
            frame = frame.f_back
        if not is_instrument(module := frame.f_globals.get("__name__", "")):
            name = generators.MADE + frame.f_code.co_qualname
            self._met.setdefault(id(generator), (name, generator))
            self.of_libraries.update([name] * is_library(module))

    def _may_shuffle(self, frame: FrameType) -> bool:
        """NumPy's shuffles cannot be heard, so it is enough that the code names one."""
        code, module = frame.f_code, frame.f_globals.get("__name__")
        if not calls_any(code, module, SHUFFLES):
            return code is random.Random.shuffle.__code__
        if self._in_a_copy or not code.co_argcount:  # an experiment will show what the draws do
            return True
        return may_call(code, module, SHUFFLES, frame.f_locals.get(code.co_varnames[0]))

    def _hook(self, frame: FrameType, event: str, argument: Any) -> None:
        self._events -= 1
        if self._events < 0:
            sys.setprofile(None)
        elif event == "call":
            if frame.f_code is get_worker_info.__code__:
                self.signs.add("worker info")
            elif self._may_shuffle(frame):
                self.signs.add("shuffle")
        elif event == "return":
            if frame.f_code.co_name != "<module>":
                for value in filter(generators.is_generator, list(frame.f_locals.values())):
                    self._meet(value, frame)
                if frame.f_code.co_flags & CO_GENERATOR:
                    self._snapshots[id(frame)] = frame.f_code, frame.f_locals
        elif event == "c_call" and frame.f_globals.get("__name__") != gate.__name__:
            owner, name = getattr(argument, "__self__", None), argument.__name__
            if name == "randperm":
                self.signs.add("shuffle")
            elif generators.is_generator(owner):
                self._meet(owner, frame)
            elif name in _MOVES and self._in_a_copy:
                if (descriptor := descriptor_of(owner)) is not None:
                    self.descriptors.add(descriptor)
                    self.unlocked.update([descriptor] * (self._locks <= 0))
            elif name in ("listdir", "scandir") and "importlib" not in frame.f_code.co_filename:
                self.signs.add("listing")
            elif type(owner).__name__ == "SemLock" or name in ("flock", "lockf"):
                self.signs.add("lock")
                self._locks += (name in _TAKES) - (name in ("release", "__exit__"))
