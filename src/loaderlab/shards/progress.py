"""Show one line of progress on stderr when a first scan is slow.

Not tqdm: its first bar makes a multiprocessing lock, after which ``set_start_method`` fails.
"""

import sys
import time

QUIET_SECONDS = 2.0
_REFRESH_SECONDS = 0.5


class Progress:
    def __init__(self, total_bytes: int) -> None:
        self._total = max(total_bytes, 1)
        self._done = 0
        self._due = time.monotonic() + QUIET_SECONDS
        self._shown = False

    def reach(self, offset: int) -> None:
        """The scan is at ``offset`` in the present shard."""
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _REFRESH_SECONDS
            self._show(self._done + offset, end="")

    def finish_shard(self, size: int) -> None:
        self._done += size

    def close(self) -> None:
        if self._shown:
            self._show(self._done, end="\n")

    def _show(self, done: int, end: str) -> None:
        self._shown = True
        line = (
            f"Indexing tar shards, once: {done / self._total:4.0%} of {self._total / 1e6:,.0f} MB"
        )
        print("\r" + line, end=end, file=sys.stderr, flush=True)
