"""Let several real processes on this machine form a ``torch.distributed`` group."""

import multiprocessing
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loaderlab.lessons.common.processes import loopback_interface

_INTERFACE = "GLOO_SOCKET_IFNAME"  # names the network interface on which gloo listens


@contextmanager
def meeting_folder() -> Iterator[Path]:
    """A temporary folder in which ranks that start in this block can find each other.

    They then talk over the loopback interface, which other machines cannot reach. Any that are
    still running at the end of the block, as after an interrupt, are stopped.
    """
    earlier, interface = set(multiprocessing.active_children()), os.environ.get(_INTERFACE)
    with tempfile.TemporaryDirectory() as name:
        os.environ[_INTERFACE] = loopback_interface()
        try:
            yield Path(name)
        finally:
            for process in set(multiprocessing.active_children()) - earlier:
                process.kill()
                process.join()
            os.environ.pop(_INTERFACE, None)
            if interface is not None:
                os.environ[_INTERFACE] = interface
