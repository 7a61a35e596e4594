"""A finished job, which shows itself."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from loaderlab import draw
from loaderlab.lessons.several_ranks.logs import Entry, Progress, Run, split_runs
from loaderlab.lessons.several_ranks.pictures import draw_steps


@dataclass(frozen=True, repr=False)
class Job(draw.Displayable):
    """A log for each rank, the job's standard output and error, and why it failed if it did."""

    logs: list[list[Entry]]
    printed: str = ""
    stderr: str = ""
    error: str = ""

    def picture(self) -> draw.Picture:
        """A table for each run, and what the job printed."""
        parts = [draw.stack(draw.bold(draw.code(run.name)), draw_steps(run)) for run in self.runs]
        parts += map(draw.code, self.printed.splitlines())
        parts = parts or [draw.muted("No rank logged a step.")]
        if self.error:
            failed = draw.prose("The job failed. Print its `.stderr` to see the whole error.")
            parts.append(draw.notice(failed, draw.code(self.error), colour=draw.RED))
        note = "Under each batch is the rank's weight after that step." * bool(self.runs)
        if self.is_stuck and not self.error:
            note += " The job could not go on, so it was stopped from outside."
        title = f"A job of {draw.count(len(self.logs), 'real rank')}"
        return draw.picture(title, *parts, note=note)

    def logged(self, run: str, event: str) -> list[list[Any]]:
        """For each rank, the values that it logged for this event.

        >>> Job([[("a", "batch", [0, 2])], [("a", "batch", [1, 3])]]).logged("a", "batch")
        [[[0, 2]], [[1, 3]]]
        """
        return [[value for *key, value in log if key == [run, event]] for log in self.logs]

    @property
    def runs(self) -> list[Run]:
        runs = []
        for parts in zip_longest(*map(split_runs, self.logs)):
            name = next(part[0] for part in parts if part)
            runs.append(Run(name, [part[1] if part else Progress() for part in parts]))
        return runs

    @property
    def is_stuck(self) -> bool:
        return any(run.is_stuck for run in self.runs)
