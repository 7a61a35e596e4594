"""A thread of ours that ``threading`` does not list: a program may wait for all that it lists."""

import _thread
from collections.abc import Callable


class Background:
    def __init__(self, work: Callable[[], None]) -> None:
        self._running = _thread.allocate_lock()
        self._running.acquire()
        self._ident = _thread.start_new_thread(self._run, (work,))

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        finally:
            self._running.release()

    def join(self) -> None:
        if _thread.get_ident() != self._ident:  # the garbage collector may ask, in any thread
            with self._running:
                return
