"""loaderlab's own threads, which ``threading`` does not list."""

import sys

from loaderlab.observing.stacks import StackReader

AT_WORK = "Profiler._run", "Pulse._run"


def our_threads():
    stacks = map(StackReader([]).read, sys._current_frames())
    return sorted(f.code.co_qualname for s in stacks for f in s if f.code.co_qualname in AT_WORK)
