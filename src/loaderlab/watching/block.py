"""``with watch() as run``, for a notebook or a test."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from loaderlab import draw
from loaderlab.findings.report import Report
from loaderlab.watching.folder import new_folder, python_path
from loaderlab.watching.following import follower
from loaderlab.watching.reporting.opening import Ending
from loaderlab.watching.reporting.result import Result, read

_NOT_YET = "The report is made when the `with` block ends."


class Run(draw.Displayable):
    """What the loaders did in the block. It shows itself as a picture."""

    verbose = False  # whether that has every loader's times, the notes and what was not checked
    _result: Result | None = None
    _why_not = _NOT_YET

    @property
    def report(self) -> Report:
        """The findings, in the form that ``diagnose`` returns."""
        return self._finished().report

    def as_dict(self) -> dict[str, Any]:
        """What ``--json`` writes."""
        return self._finished().as_dict()

    def picture(self) -> draw.Picture:
        if self._result is None:
            return draw.notice(draw.prose(self._why_not))
        return self._result.picture(self.verbose, option="run.verbose = True")

    def _finished(self) -> Result:
        if self._result is None:
            raise RuntimeError(self._why_not)
        return self._result


@contextmanager
def watch(*, verbose: bool = False) -> Iterator[Run]:
    """Follow every DataLoader that the block iterates, also in the processes that it starts.

    >>> from torch.utils.data import DataLoader
    >>> with watch() as run:
    ...     total = sum(batch.sum() for batch in DataLoader([1.0, 2.0, float("nan"), 4.0, 5.0]))
    >>> [(finding.code, finding.where) for finding in run.report.findings]
    [('not-finite', 'dataset[2]')]
    """
    run, before = Run(), os.environ.get("PYTHONPATH")
    run.verbose = verbose
    ending: Ending = "error"
    with new_folder() as folder:
        os.environ["PYTHONPATH"] = ours = python_path(folder)
        outer = follower.start(folder)
        try:
            yield run
            ending = "well"
        except SystemExit as leaving:
            ending = "error" if leaving.code else "well"
            raise
        except KeyboardInterrupt:
            ending = "signal"
            raise
        finally:
            follower.stop(outer)
            entries = os.environ.pop("PYTHONPATH", ours).split(os.pathsep)
            if (rest := [entry for entry in entries if entry != str(folder)]) or before is not None:
                os.environ["PYTHONPATH"] = os.pathsep.join(rest)
            try:
                run._result = read(folder, ending, in_a_block=True)
            except Exception as error:  # it must not take the place of the block's own result
                run._why_not = f"The report could not be made: {error!r}"
