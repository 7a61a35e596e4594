"""Run the trials and the comparisons in the sandbox, and read what they report."""

import math
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import TypeVar

from loaderlab.sandbox import forking, gate, ties
from loaderlab.sandbox.records import Declined, Finished, Protected
from loaderlab.text import printable
from loaderlab.tuning import sameness, trials
from loaderlab.tuning.copies import Original, Sandbox, Settings, declined
from loaderlab.tuning.sameness import Served
from loaderlab.tuning.steps import StepTime
from loaderlab.tuning.trials import Trial

Result = TypeVar("Result")

# Batches that are compared: at least two for each of two workers. More than the most add little.
MIN_COMPARED, MAX_COMPARED = 4, 1_000
PASSES = 8  # the time must allow two epochs each of the user's setting and of three others
_LATE = "The time ran out. Give it more seconds."
_NO_END = (
    "two whole epochs could not be compared, so it is safe only if the workers share the stream "
    "out among them. `loaderlab.diagnose` looks for repeats. If it has an end, try more `seconds`"
)


class LoaderFailed(Exception):
    """The loader raised an error or was too slow. The user's step did not."""


class Bench:
    def __init__(self, original: Original, sandbox: Sandbox) -> None:
        self.original, self.sandbox = original, sandbox
        self.keeps_batches = False
        self._served: dict[int, Served | LoaderFailed] = {}  # by the number of workers
        self._compared = 0  # batches

    @property
    def draws(self) -> bool:
        """Whether reading was seen to use random numbers."""
        return any(isinstance(one, Served) and one.drawn for one in self._served.values())

    def measure(self, settings: Settings, step: StepTime, seconds: float, until: float) -> Trial:
        recipe = self.original.recipe(settings, persistent=True)
        plan = trials.Plan(recipe, step, seconds, until, self.keeps_batches)
        return self._run(partial(trials.measure, plan), Trial, until)

    def objection(self, workers: int, batch_seconds: float, until: float) -> str:
        """Why ``workers`` cannot take the place of the user's number. Empty if they can."""
        original = self.original
        if original.persistent and not workers:
            return "it would end your persistent workers, which keep their own copy of the dataset"
        affordable = int((until - monotonic()) / PASSES / batch_seconds)
        self._compared = self._compared or min(max(affordable, MIN_COMPARED), MAX_COMPARED)
        try:
            now = self._serve(original.settings.workers, until)
            other = self._serve(workers, until, max(len(epoch.prints) for epoch in now.epochs))
            return printable(sameness.difference(now, other, original.is_stream))
        except LoaderFailed as error:
            if original.is_stream and str(error) == _LATE:
                return _NO_END
            return f"its data could not be compared with yours. {str(error).removesuffix('.')}"

    def _serve(self, workers: int, until: float, longest: float = math.inf) -> Served:
        if workers not in self._served:
            recipe = self.original.recipe(Settings(workers), persistent=self.original.persistent)
            plan = sameness.Plan(replace(recipe, whole=False), self._compared, until, longest)
            try:
                self._served[workers] = self._run(partial(sameness.serve, plan), Served, until)
            except LoaderFailed as error:
                self._served[workers] = error
        if isinstance(served := self._served[workers], LoaderFailed):
            raise served
        return served

    def _run(self, probe: forking.Probe, kind: type[Result], until: float) -> Result:
        """A probe stops by itself at ``until``, unless a read is under way."""
        records = self.sandbox.run(probe, until=until + gate.GRACE) if monotonic() < until else []
        end = records[-1] if records else None
        if isinstance(end, Declined):
            raise declined(end.why)
        for record in records:
            if isinstance(record, kind):
                return record
        if not isinstance(end, Finished) or not end.error or monotonic() > until:
            raise LoaderFailed(_LATE)
        if why := ties.refusal_behind(end.error, [r for r in records if isinstance(r, Protected)]):
            raise declined(why)
        raise LoaderFailed(printable(end.error))
