"""Find a loader's best ``num_workers``, and the settings that go with it, by measuring."""

import math
import time
from collections.abc import Callable
from numbers import Real
from typing import Any

from loaderlab.tracing.traced import Traced
from loaderlab.tuning.bench import Bench
from loaderlab.tuning.copies import Original
from loaderlab.tuning.result import Tuned, conclude
from loaderlab.tuning.search import Search

__all__ = ["Tuned", "tune"]


def tune(
    loader: Any, *, step: float | Callable[[Any], object] | None = None, seconds: float = 30
) -> Tuned:
    """Try settings on copies of ``loader`` for up to ``seconds``. Return the cheapest fast ones.

    ``step`` is the training step: its seconds, or a function that takes a batch.
    Without it, the loader is tuned to be as fast as it can be alone.

    Another number of workers is chosen only if it was seen to serve the same data. If reading a
    copy would take something from you, such as a queue's messages, this raises ``RuntimeError``.
    """
    if not (step is None or callable(step) or (_is_a_time(step) and float(step) >= 0)):
        raise ValueError(
            f"step must be the training step's seconds, or a function of the batch; got {step!r}"
        )
    if not (_is_a_time(seconds) and seconds > 0):
        raise ValueError(f"seconds must be a number above 0; got {seconds!r}")
    original = Original(loader.loader if isinstance(loader, Traced) else loader)
    deadline = time.monotonic() + seconds
    with original.sandbox(deadline) as sandbox:  # before the step can start an accelerator
        search = Search(Bench(original, sandbox), seconds, deadline)
        search.run(step or 0)
    return conclude(search, timed_step=step is not None)


def _is_a_time(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
