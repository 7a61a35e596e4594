"""Notice a Python that has loaded torch without our hooks, as one with the option -I does."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from time import monotonic, thread_time

import psutil

INTERVAL = 0.2  # seconds between two looks. Importing torch takes several times as long.
PAUSE = 100  # times as long as the last look took, at least: so it costs 1% of a core


class Lookout:
    """It needs Linux, where a process shows its libraries and its open files."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._due = folder, 0.0
        self._suspects: set[psutil.Process] = set()

    def look_if_due(self, command: int) -> None:
        if sys.platform == "linux" and monotonic() > self._due:
            began = thread_time()
            self.look(command)
            self._due = monotonic() + max(INTERVAL, PAUSE * (thread_time() - began))

    def look(self, command: int) -> None:
        """It takes two looks: a process that is just starting or ending can seem unfollowed."""
        with suppress(psutil.Error, OSError):
            root = psutil.Process(command)
            found = set(filter(self._is_unfollowed, (root, *root.children(recursive=True))))
            if found & self._suspects:
                (self._folder / "python.missed").touch()
            self._suspects = found

    def _is_unfollowed(self, process: psutil.Process) -> bool:
        """A followed process keeps ``startup`` open: ours, or that of a watch inside ours."""
        with suppress(OSError, psutil.Error):
            if any("_inductor" in word for word in process.cmdline()):
                return False  # a helper of ``torch.compile``, which replaces its ``PYTHONPATH``
            for link in Path(f"/proc/{process.pid}/fd").iterdir():
                with suppress(FileNotFoundError):
                    if os.readlink(link).endswith("/sitecustomize.py"):
                        return False
            return b"libtorch_python" in Path(f"/proc/{process.pid}/maps").read_bytes()
        return False
