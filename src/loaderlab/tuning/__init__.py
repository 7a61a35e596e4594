"""Find a loader's best ``num_workers``, and the settings that go with it, by measuring."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

from loaderlab.tracing.traced import Traced
from loaderlab.tuning.copies import Original, left_as_found
from loaderlab.tuning.result import Tuned, conclude
from loaderlab.tuning.search import Search

__all__ = ["Tuned", "tune"]


def tune(
    loader: Any, *, step: float | Callable[[Any], object] | None = None, seconds: float = 30
) -> Tuned:
    """Try settings on copies of ``loader`` for up to ``seconds``. Return the cheapest fast ones.

    ``step`` is the training step: its seconds, or a function that is called with each batch.
    Without it, the loader is tuned to be as fast as it can be alone.
    """
    if not (step is None or callable(step) or (_is_a_time(step) and float(step) >= 0)):
        raise ValueError(
            f"step must be the training step's seconds, or a function of the batch; got {step!r}"
        )
    if not (_is_a_time(seconds) and seconds > 0):
        raise ValueError(f"seconds must be a number above 0; got {seconds!r}")
    original = Original(loader.loader if isinstance(loader, Traced) else loader)
    search = Search(original, step or 0, seconds)
    with left_as_found(original.dataset):
        search.run()
    return conclude(search, timed_step=step is not None)


def _is_a_time(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
