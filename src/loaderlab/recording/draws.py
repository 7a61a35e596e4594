"""See which generators a fetch draws from, and whether it seeds them first."""

import sys
from contextlib import AbstractContextManager
from typing import Any

from loaderlab.inspecting import generators
from loaderlab.inspecting.values import Key
from loaderlab.recording.evidence import Draw, Operation
from loaderlab.recording.listener import Watcher
from loaderlab.sandbox.records import Stage

# Of a worker's fetches in an epoch, the first few are also searched for generators in local
# variables. That takes a profile hook, which is slow.
HOOKED, HOOKED_EVENTS = 3, 1000


def is_due(fetch: int) -> bool:
    """The first fetches, and a thinning share of the rest: datasets come in parts.

    >>> [fetch for fetch in range(1, 50) if is_due(fetch)]
    [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48]
    """
    return fetch % stride_at(fetch) == 0


def stride_at(fetch: int) -> int:
    return 1 << max(0, fetch.bit_length() - 3)


class Draws:
    def __init__(self, roots: dict[str, Any]) -> None:
        self._watcher = Watcher(roots)
        self._watcher.asks_files = False
        self._watching: AbstractContextManager[None] | None = None
        self._stage: Stage = "sample"
        self._seeded: dict[str, Stage] = {}  # generators that were seeded before their last draws
        self._states: dict[str, Any] = {}  # of those, when this stage began

    def begin(self, stage: Stage, fetch: int) -> None:
        watcher, self._stage = self._watcher, stage
        watcher.max_events = HOOKED_EVENTS * (fetch <= HOOKED and sys.getprofile() is None)
        watcher.noticed = set()
        self._states = {name: generators.save(watcher.generators[name]) for name in self._seeded}
        self._watching = watcher.watching()
        self._watching.__enter__()

    def end(self, keys: tuple[Key, ...]) -> list[Any]:
        watching, self._watching = self._watching, None
        if watching is None:
            return []
        watching.__exit__(None, None, None)
        watcher, stage = self._watcher, self._stage
        moves, found = dict(watcher.moves), list[Any]()
        for name, state in self._states.items():
            generator = watcher.generators[name]
            if name in moves and not generators.continues(generator, state):
                moves[name] = None, moves[name][1]
            elif name not in moves and self._seeded[name] == stage and keys and "'s " in name:
                # A global one that gets the same seed in every read ends each where it began.
                moves[name] = None, generators.mark(generator)
        for name, (before, after) in moves.items():
            self._seeded.pop(name, None)
            if before is None:
                self._seeded[name] = stage
            kind = generators.kind(watcher.generators[name])
            found.append(Draw(0, 0, stage, name, before, after, kind, "", keys))
        return [*found, *(Operation(sign) for sign in watcher.noticed if stage == "sample")]
