"""What the lessons need that start processes of their own."""

from contextlib import suppress

import psutil


def loopback_interface() -> str:
    """The name of the network interface that other machines cannot reach, such as ``lo``."""
    for name, addresses in psutil.net_if_addrs().items():
        if any(address.address == "127.0.0.1" for address in addresses):
            return str(name)
    raise OSError("This machine has no network interface with the address 127.0.0.1.")


def kill_with_children(pid: int) -> None:
    """Kill a process that we started, and all that it has started."""
    with suppress(psutil.NoSuchProcess):
        first = psutil.Process(pid)
        for process in (first, *first.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()
