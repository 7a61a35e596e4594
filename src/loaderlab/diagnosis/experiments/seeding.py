"""Learn how a call uses its generators, by repeating it.

A generator that is seeded inside the call ends in the same state wherever it started, so it does
not matter that workers inherit equal copies of it. Neither does one whose draws change nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from loaderlab.findings.seedings import Seeding
from loaderlab.inspecting import generators
from loaderlab.recording.fingerprints import prints
from loaderlab.recording.listener import Watcher
from loaderlab.sandbox.records import Stage

Call = Callable[[], Any]
_REPEATS = 8


def study(watcher: Watcher, stage: Stage, call: Call, others: Sequence[Call]) -> list[Seeding]:
    """``call`` has just run and moved generators. ``others`` read samples that are far from it."""
    moves, tracked = watcher.moves, dict(watcher.generators)
    saved = {name: generators.save(generator) for name, generator in tracked.items()}
    records = []
    with suppress(Exception):  # some samples can be read only once
        records = list(_study(watcher, stage, call, others))
    for name, generator in tracked.items():
        generators.restore(generator, saved[name])
    watcher.moves, watcher.generators = moves, tracked
    return records


def _study(watcher: Watcher, stage: Stage, call: Call, others: Sequence[Call]) -> Iterator[Seeding]:
    ends = {name: end for name, (_, end) in watcher.moves.items()}
    result, again = _repeat(watcher, call)
    seeded = {name for name, end in ends.items() if again.get(name) == end}
    elsewhere = [_repeat(watcher, other)[1] for other in others] if seeded else []
    for name in seeded:
        constant = len(others) >= 2 and all(end.get(name) == ends[name] for end in elsewhere)
        yield Seeding(stage, name, "constant" if constant else "by sample", True)
    if ends.keys() - seeded:
        matters = any(_repeat(watcher, call)[0] != result for _ in range(_REPEATS))
        yield from (Seeding(stage, name, "never", matters) for name in ends.keys() - seeded)


def _repeat(watcher: Watcher, call: Call) -> tuple[Any, dict[str, int]]:
    for generator in watcher.generators.values():
        generators.nudge(generator)
    result = prints(watcher.call(call))
    return result, {name: end for name, (_, end) in watcher.moves.items()}
