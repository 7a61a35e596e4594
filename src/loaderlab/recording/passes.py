"""The record of one fetch, and of one epoch."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from loaderlab.inspecting.values import Key
from loaderlab.recording.rows import Row, Table
from loaderlab.sandbox.records import Stage


class Draw(NamedTuple):
    """A generator moved, from one state to another, during a read or a collation."""

    stage: Stage
    generator: str
    kind: str  # its class
    before: int | None  # None: the call gave it its first seed, which is not known
    after: int
    seeded: bool = False  # as far as its states can tell
    keys: tuple[Key, ...] = ()  # the last that was read
    call: int = 0  # of those of its stage that were listened to, from 1
    worker: int = 0
    epoch: int = 0
    of_a_library: bool = False  # which made it for itself, during a call


class Seen(NamedTuple):
    """One fetch."""

    size: int
    table: Table | None = None
    print: int | None = None  # of the batch, if its collation may have been random
    draws: tuple[Draw, ...] = ()
    records: tuple[Any, ...] = ()
    shapes: tuple[tuple[str, tuple[int, ...]], ...] = ()  # of its first arrays, with their paths
    nbytes: int = 0


class Step(NamedTuple):
    size: int
    worker: int = 0
    print: int | None = None


@dataclass(eq=False)
class Pass:
    """One epoch, or the start of one. All of it is counted, and its first batches are kept."""

    name: str  # "served" is what the training loop got. Any other is an experiment's.
    epoch: int
    table: Table = field(default_factory=Table)
    kept: list[Step] = field(default_factory=list)  # the batches in the table
    steps: int = 0
    samples: int = 0
    nbytes: int = 0  # of the batches' arrays
    workers: set[int] = field(default_factory=set)  # that gave a batch
    draws: list[Draw] = field(default_factory=list)
    ended: bool = False  # it was not left early
    error: str = ""
    fetched: bool = True  # by this process and its workers, and not by another rank

    @classmethod
    def of(cls, name: str, epoch: int, table: Table, sizes: list[int], ended: bool) -> "Pass":
        """From batches of these sizes, whose samples are all known."""
        return cls(name, epoch, table, list(map(Step, sizes)), len(sizes), sum(sizes), ended=ended)

    def add(self, seen: Seen, worker: int) -> None:
        if seen.table and len(self.kept) == self.steps:
            self.table.extend(seen.table)
            self.kept.append(Step(len(seen.table.keys), worker, seen.print))
        self.steps += 1
        self.samples += seen.size
        self.nbytes += seen.nbytes
        self.workers.add(worker)
        self.draws += [draw._replace(worker=worker) for draw in seen.draws]

    @property
    def complete(self) -> bool:
        return self.ended and (len(self.kept), len(self.table.keys)) == (self.steps, self.samples)

    @cached_property
    def rows(self) -> list[Row]:
        return self.table.rows()

    @cached_property
    def batches(self) -> list[list[Row]]:
        rows = iter(self.rows)
        return [list(islice(rows, step.size)) for step in self.kept]
