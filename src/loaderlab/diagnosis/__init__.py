"""Point ``diagnose`` at a loader to learn what is wrong with it.

``gather`` stages the ``experiments`` in a ``sandbox``, and the recorder of ``watch`` writes down
what happens. The rules in ``findings`` read those records, and never touch the loader.
"""

import math
import numbers
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from loaderlab.diagnosis import limits
from loaderlab.diagnosis.gather import gather
from loaderlab.diagnosis.on_ranks import gather_on_ranks
from loaderlab.diagnosis.subjects import is_factory, make_jobs
from loaderlab.findings.finding import Finding
from loaderlab.findings.judge import judge
from loaderlab.findings.report import Report
from loaderlab.inspecting import generators
from loaderlab.inspecting.reach import walk
from loaderlab.sandbox import collectives
from loaderlab.sandbox.launching import MAX_RANKS

__all__ = ["Finding", "Report", "diagnose"]


def diagnose(
    loader: Any,
    *,
    seconds: float = 10,
    before_epoch: Callable[[Any, int], object] | None = None,
    label: Callable[[Any], object] | None = None,
    validation: Any = None,
    ranks: int = 1,
) -> Report:
    """Run a copy of ``loader`` for at most ``seconds``, and report its faults.

    ``loader`` is a ``DataLoader``, a wrapper round one, or a function with no arguments that
    returns a loader or a ``(training, validation)`` pair. ``ranks=2`` calls it on two real ranks.
    ``before_epoch(loader, epoch)`` stands for what your training loop does between epochs, such as
    calling ``set_epoch``. ``label(sample)`` picks a sample's class. Both run on the copy.
    The loader, its files and your random state are left as they were.

    >>> from torch.utils.data import DataLoader
    >>> ragged = DataLoader([[1, 2], [3, 4], [5], [6, 7]], batch_size=4)
    >>> report = diagnose(ragged)
    >>> report.ok, report.findings[0].code, report.findings[0].where
    (False, 'collate-fails', 'dataset[2]')
    """
    if isinstance(seconds, bool) or not isinstance(seconds, numbers.Real):
        raise TypeError(f"seconds must be a number, and is {seconds!r}")
    if not 0 < seconds < math.inf:
        raise ValueError(f"seconds must be positive and finite, and is {seconds!r}")
    if isinstance(ranks, bool) or not isinstance(ranks, numbers.Integral):
        raise TypeError(f"ranks must be a whole number, and is {ranks!r}")
    if not 1 <= ranks <= MAX_RANKS:
        raise ValueError(f"ranks must be from 1 to {MAX_RANKS}, and is {ranks!r}")
    for name, function in (("before_epoch", before_epoch), ("label", label)):
        if function is not None and not callable(function):
            raise TypeError(f"{name} must be a function, and is {function!r}")

    make = partial(make_jobs, loader, validation, before_epoch, label)
    began = time.monotonic()
    if ranks > 1:
        if not is_factory(loader) or not (validation is None or is_factory(validation)):
            raise TypeError(
                "With ranks, each rank must build its own loaders. Pass a function that returns "
                "the loader, or a (training, validation) pair."
            )
        if collectives.is_live():
            raise ValueError("ranks starts a job of its own, so use it outside your running job.")
        held = [thing for _, thing in walk({"arguments": make.args})]
        found = gather_on_ranks(make, held, int(ranks), float(seconds))
    else:
        with generators.kept():  # a factory may seed them
            jobs = make()
            began = time.monotonic()
            found = gather(jobs, float(seconds))
    return Report(
        findings=judge(found),
        not_checked=limits.not_checked(found),
        samples_read=limits.samples_read(found),
        samples_total=found[0].size,
        seconds=time.monotonic() - began,
        _blind=limits.is_blind(found),
    )
