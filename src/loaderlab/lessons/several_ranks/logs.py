"""What the ranks of a job wrote in their logs."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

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


def split_runs(log: list[Entry]) -> list[tuple[str, Progress]]:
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
