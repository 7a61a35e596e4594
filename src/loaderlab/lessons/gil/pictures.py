"""A race step by step, and real threads on a timeline."""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from loaderlab import draw, memory

CALLS = 24  # enough to see the threads take turns, and it divides evenly among 1 to 4 of them


@dataclass(frozen=True)
class Step:
    thread: int
    action: str
    count: int  # in memory, after the step


def race(pause_after: int, locked: bool) -> list[Step]:
    """Two threads add one to a count of 1. Thread 0 is paused after ``pause_after`` steps.

    >>> race(1, locked=False)[-1].count, race(1, locked=True)[-1].count
    (2, 3)
    """
    count = 1

    def add_one(thread: int) -> Iterator[Step]:
        nonlocal count
        mine = count
        yield Step(thread, f"read {mine}", count)
        mine += 1
        yield Step(thread, f"add: {mine}", count)
        count = mine
        yield Step(thread, f"write {mine}", count)

    first = add_one(0)
    steps = list(islice(first, pause_after))
    if locked and 0 < pause_after < 3:
        steps += [Step(1, "wait for the lock", count), *first]
    return [*steps, *add_one(1), *first]


def draw_race(pause_after: int, locked: bool) -> draw.Picture:
    steps = race(pause_after, locked)

    def cell(step: Step, thread: int) -> draw.Piece | str:
        waits = step.action.startswith("wait")
        chip = draw.chip(step.action, draw.tone(thread), hollow=waits)
        return chip if step.thread == thread else ""

    rows = [(cell(step, 0), cell(step, 1), draw.bold(str(step.count))) for step in steps]
    table = draw.table(rows, header=("thread 0", "thread 1", "count in memory"))
    verdict = (
        draw.notice("✓ Three references, and the count says 3.", colour=draw.GREEN)
        if steps[-1].count == 3
        else draw.notice("✗ Three references, but the count says 2.", colour=draw.RED)
    )
    title = "Two threads each take a reference to an object whose count is 1"
    return draw.picture(title, table, verdict, note="Time runs downwards.", model=True)


def explore_race() -> draw.Explorer:
    pause = draw.Slider(1, 0, 3, label="pause after step")
    return draw.explore(draw_race, pause_after=pause, locked=False)


def explore_threads(
    workloads: Mapping[str, Callable[[], object]], first: str = ""
) -> draw.Explorer:
    """Each move runs the chosen workload in real threads. It starts at ``first``, if present."""
    if not workloads:
        raise ValueError("explore_threads needs at least one workload.")

    def measure(work: str, threads: int, switch_ms: int) -> draw.Picture:
        def job(_: int) -> None:
            workloads[work]()

        job.__name__ = str(work)
        usual = sys.getswitchinterval()
        sys.setswitchinterval(switch_ms / 1000)
        try:
            timeline = memory.thread_timeline(job, range(CALLS), threads)
        finally:
            sys.setswitchinterval(usual)
        return timeline.picture()

    return draw.explore(
        measure,
        work=draw.Choice(first if first in workloads else next(iter(workloads)), list(workloads)),
        threads=draw.Slider(2, 1, 4),
        switch_ms=draw.Slider(5, 1, 20, label="switch interval (ms)"),
    )
