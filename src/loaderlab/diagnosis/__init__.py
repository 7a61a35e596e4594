"""Point ``diagnose`` at a ``DataLoader`` to learn what is wrong with it.

``gather`` runs the experiments in ``probes`` inside a ``sandbox`` and returns ``evidence``. The
functions in ``checks`` turn that evidence into findings, and never touch the loader.
"""

import math
import numbers
import time
from collections.abc import Callable
from typing import Any

from torch.utils.data import DataLoader

from loaderlab.diagnosis import limits
from loaderlab.diagnosis.gather import gather
from loaderlab.diagnosis.judge import judge
from loaderlab.diagnosis.report import Report
from loaderlab.tracing.traced import Traced

__all__ = ["Finding", "Report", "diagnose"]


def diagnose(
    loader: Any,
    *,
    seconds: float = 10,
    before_epoch: Callable[[Any, int], object] | None = None,
    label: Callable[[Any], object] | None = None,
) -> Report:
    """Run a copy of ``loader`` for at most ``seconds``, and report its faults.

    ``before_epoch(loader, epoch)`` stands for what your training loop does between epochs, such as
    calling ``set_epoch``. ``label(sample)`` picks a sample's class, to check a weighted sampler.
    Both run on the copy. The loader, its files and your random state are left as they were.

    >>> ragged = DataLoader([[1, 2], [3, 4], [5], [6, 7]], batch_size=4)
    >>> report = diagnose(ragged)
    >>> report.ok, report.findings[0].code, report.findings[0].where
    (False, 'collate-fails', 'dataset[2]')
    """
    began = time.monotonic()
    original = loader.loader if isinstance(loader, Traced) else loader
    if not isinstance(original, DataLoader):
        original = getattr(original, "loader", None)
    if not isinstance(original, DataLoader):
        hint = " Wrap a dataset first: DataLoader(dataset, batch_size=...)."
        raise TypeError(
            f"diagnose needs a DataLoader, and got {type(loader).__name__}."
            + (hint if hasattr(loader, "__getitem__") else "")
        )
    if isinstance(seconds, bool) or not isinstance(seconds, numbers.Real):
        raise TypeError(f"seconds must be a number, and is {seconds!r}")
    if not 0 < seconds < math.inf:
        raise ValueError(f"seconds must be positive and finite, and is {seconds!r}")
    for name, function in (("before_epoch", before_epoch), ("label", label)):
        if function is not None and not callable(function):
            raise TypeError(f"{name} must be a function, and is {function!r}")

    evidence = gather(original, float(seconds), before_epoch, label)
    return Report(
        findings=judge(evidence),
        not_checked=tuple(dict.fromkeys(limits.not_checked(evidence))),
        samples_read=limits.samples_read(evidence),
        samples_total=evidence.size,
        seconds=time.monotonic() - began,
        _blind=any(limits.blind_spots(evidence)),
    )
