"""See which generators a call draws from, and whether it seeds them first."""

from collections import Counter
from typing import Any

from loaderlab.inspecting import generators
from loaderlab.inspecting.values import Key
from loaderlab.recording.listener import Listener, Sign
from loaderlab.recording.passes import Draw
from loaderlab.sandbox.records import Stage

# The listener hears the start of a few calls in a real run, and of all in a copy.
HOOKED, EVENTS, EVENTS_IN_A_COPY = 3, 1000, 4000
SEARCHES = 8  # calls after which a new generator is still sought among the attributes


def is_due(fetch: int) -> bool:
    """The first fetches, and a thinning share of the rest: datasets come in parts.

    >>> [fetch for fetch in range(1, 50) if is_due(fetch)]
    [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48]
    """
    return fetch % stride_at(fetch) == 0


def stride_at(fetch: int) -> int:
    return 1 << max(0, fetch.bit_length() - 3)


class Draws:
    """Put ``begin`` and ``end`` round a call. ``take`` gives what the calls have drawn."""

    def __init__(self, roots: dict[str, Any], in_a_copy: bool) -> None:
        self.generators = generators.find(roots)
        self.listener = Listener(in_a_copy)
        self.signs: set[Sign] = set()  # heard in reads. Every collation asks for its worker.
        self.moved: Counter[str] = Counter()  # in how many calls
        self._roots, self._in_a_copy, self._calls = roots, in_a_copy, Counter[Stage]()
        self._stage: Stage | None = None  # of the call that is under way
        # A first move may have begun in a call that nobody listened to.
        self._resting = self._states()
        self._seeded: dict[str, Stage] = {}  # those that were, before their last draws
        self._found: list[Draw] = []

    def _states(self) -> dict[int, tuple[Any, Any]]:
        return {id(one): (one, generators.save(one)) for one in self.generators.values()}

    def begin(self, stage: Stage, fetch: int = 1) -> None:
        self._stage, self._before = stage, self._states()
        self.listener.begin(EVENTS_IN_A_COPY if self._in_a_copy else EVENTS * (fetch <= HOOKED))

    def end(self, keys: tuple[Key, ...] = ()) -> None:
        if (stage := self._stage) is None:
            return
        self._stage = None
        self._calls[stage] += 1
        self._adopt(self.listener.end())
        self.signs.update(self.listener.signs if stage == "sample" else ())
        for name, generator in self.generators.items():
            _, start = self._before.get(id(generator), (None, None))
            before = None if start is None else generators.mark_of(start)
            if before == (after := generators.mark(generator)):
                # A global one that gets the same seed in every read ends each where it began.
                again = self._seeded.get(name) == stage and name in generators.GLOBALS
                if self._in_a_copy or not (again and keys):
                    continue
            elif generators.is_unused(generator):
                continue
            else:
                before = self._origin(name, stage, start)
            self.moved[name] += 1
            move = generators.kind(generator), before, after, name in self._seeded
            call, theirs = self._calls[stage], name in self.listener.of_libraries
            self._found.append(Draw(stage, name, *move, keys, call, of_a_library=theirs))

    def take(self) -> tuple[Draw, ...]:
        found, self._found = self._found, []
        return tuple(found)

    def _origin(self, name: str, stage: Stage, start: Any) -> int | None:
        """Where a move began. Seeding is sought in the first, and after one that had it."""
        generator = self.generators[name]
        first, start = self._resting.pop(id(generator), (None, start))
        suspect = self._seeded.pop(name, None) or first is not None
        searches = 1 if first is None else generators.FAR
        if start is None or (suspect and not generators.continues(generator, start, searches)):
            self._seeded[name] = stage
            if start is None:  # this call has made it
                return generators.first_mark(generator)
            if first is not None:
                return None
        return generators.mark_of(start)

    def _adopt(self, met: list[tuple[str, Any]]) -> None:
        """Follow the generators that the call made, under an attribute's name if they have one."""
        new = {name: one for name, one in met if id(one) not in self._before}
        if (calls := self._calls.total()) == 1 or (new and calls <= SEARCHES):
            stored = generators.find(self._roots)
            held = set(map(id, stored.values()))
            new = {name: one for name, one in new.items() if id(one) not in held} | stored
        names = {id(one): name for name, one in self.generators.items()}
        self.generators |= {n: one for n, one in new.items() if names.get(id(one), n) == n}
