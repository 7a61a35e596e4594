"""Tell a learner that a slow check is still at work, and what it is trying."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from loaderlab import draw

QUIET_SECONDS = 2.0  # a check that ends sooner shows nothing but its verdict

_now = [""]


def say(what: str) -> None:
    _now[0] = what


@contextmanager
def showing_progress() -> Iterator[None]:
    """In a notebook, keep one line up to date while the block runs, and then empty it."""
    from IPython.core.getipython import get_ipython
    from IPython.display import DisplayHandle

    if not hasattr(get_ipython(), "kernel"):
        yield
        return
    done, line = threading.Event(), DisplayHandle()

    def report() -> None:
        show: Any = line.display
        waited = 0.0
        while not done.wait(QUIET_SECONDS):
            waited += QUIET_SECONDS
            show(draw.notice(draw.prose(f"Still checking, after {waited:.0f} s: {_now[0]}")))
            show = line.update
        if waited:
            line.update({"text/plain": ""}, raw=True)

    say("starting")
    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield
    finally:
        done.set()
        reporter.join()
