"""What the ranks of a job wrote in their logs."""

import json
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

from loaderlab import draw

Entry = tuple[str, str, Any]  # the name of a run, an event and its value


@dataclass
class Progress:
    """How far one rank got in one run. A step logs its batch first, and its weight last."""

    batches: list[Any] = field(default_factory=list)
    weights: list[Any] = field(default_factory=list)
    ended: bool = False
    last_weight: Any = None


@dataclass(frozen=True)
class Run:
    """One call of the script's ``train``, as each rank saw it."""

    name: str
    ranks: list[Progress]

    @property
    def is_stuck(self) -> bool:
        """Whether a rank has left the loop, and all that remain are in a step that it never took.

        Such a step cannot end. No clock is needed to know that, so a slow job is never stuck.
        """
        ended = [len(rank.batches) for rank in self.ranks if rank.ended]
        inside = [rank for rank in self.ranks if not rank.ended]
        return bool(ended and inside) and all(
            len(rank.batches) > len(rank.weights) >= min(ended) for rank in inside
        )


@dataclass(frozen=True, repr=False)
class Job(draw.Displayable):
    """A log for each rank, the job's standard output and error, and why it failed if it did."""

    logs: list[list[Entry]]
    printed: str = ""
    stderr: str = ""
    error: str = ""

    def picture(self) -> draw.Picture:
        from loaderlab.lessons.several_ranks.pictures import draw_job  # which imports this module

        return draw_job(self)

    def logged(self, run: str, event: str) -> list[list[Any]]:
        """For each rank, the values that it logged for this event.

        >>> Job([[("a", "batch", [0, 2])], [("a", "batch", [1, 3])]]).logged("a", "batch")
        [[[0, 2]], [[1, 3]]]
        """
        return [[value for *key, value in log if key == [run, event]] for log in self.logs]

    @property
    def runs(self) -> list[Run]:
        runs = []
        for parts in zip_longest(*map(_split_runs, self.logs)):
            name = next(part[0] for part in parts if part)
            runs.append(Run(name, [part[1] if part else Progress() for part in parts]))
        return runs

    @property
    def is_stuck(self) -> bool:
        return any(run.is_stuck for run in self.runs)


def _split_runs(log: list[Entry]) -> list[tuple[str, Progress]]:
    runs: list[tuple[str, Progress]] = []
    for name, event, value in log:
        if event not in ("batch", "weight", "end"):
            continue
        if not runs or runs[-1][1].ended:
            runs.append((name, Progress()))
        progress = runs[-1][1]
        if event == "end":
            progress.ended, progress.last_weight = True, value
        else:
            (progress.batches if event == "batch" else progress.weights).append(value)
    return runs


def read_logs(folder: Path, ranks: int) -> list[list[Entry]]:
    """The finished lines of each ``rankN.jsonl``. The ranks may still be writing."""
    paths = (folder / f"rank{rank}.jsonl" for rank in range(ranks))
    texts = (path.read_text(encoding="utf-8") if path.exists() else "" for path in paths)
    return [[tuple(json.loads(line)) for line in text.split("\n")[:-1]] for text in texts]
