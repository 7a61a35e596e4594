"""Run a command so that its input, output, signals and exit status are as they would be alone."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from loaderlab.watching.folder import python_path
from loaderlab.watching.unfollowed import Lookout

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM")
POLL = 0.05  # seconds


@contextmanager
def signals_held() -> Iterator[SimpleQueue[int]]:
    """Collect signals, and do not die of them. One that is ignored, as by nohup, stays so."""
    received: SimpleQueue[int] = SimpleQueue()
    numbers = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
    before = {
        number: signal.signal(number, lambda number, _: received.put(number))
        for number in numbers
        if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def run(command: list[str], folder: Path, received: SimpleQueue[int]) -> tuple[int, bool]:
    """The exit status, negative if a signal ended the command; and whether it was told to stop."""
    environment = os.environ | {"PYTHONPATH": python_path(folder)}
    program = shutil.which(command[0])  # Windows would look beside the base Python before PATH
    child = subprocess.Popen(command, executable=program, env=environment, close_fds=False)
    stopped, lookout = False, Lookout(folder)
    with _witness(folder, child.pid) as went_to_all:
        while child.poll() is None:
            lookout.look_if_due(child.pid)
            with suppress(Empty):
                number = received.get(timeout=POLL)
                stopped |= number in (signal.SIGINT, signal.SIGTERM)
                if not went_to_all(number):
                    child.send_signal(number)
    return child.returncode, stopped


@contextmanager
def _witness(folder: Path, command: int) -> Iterator[Callable[[int], bool]]:
    if sys.platform == "win32":  # the console gives Ctrl-C to every process
        yield lambda _: True
        return
    # As text, so that a search for "loaderlab" among the processes does not find this one.
    source = "exec(input())"
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [getattr(signal, n) for n in _PASSED_ON])
    try:
        witness = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", source],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    questions, answers = witness.stdin, witness.stdout
    assert questions and answers

    def went_to_all(number: int) -> bool:
        with suppress(OSError):
            questions.write(b"%d\n" % number)
            return bool(answers.readline() == b"1\n")
        return False

    with witness:
        try:
            with suppress(OSError):
                script = Path(__file__).with_name("witness.py").read_bytes()
                questions.write(b"exec(%a)\n%s\n%d\n" % (script, bytes(folder), command))
            yield went_to_all
        finally:
            witness.kill()


def leave_as(status: int) -> int:
    """Die of the same signal as the command did, so that a shell or a scheduler sees that."""
    if status < 0 and sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the command's core dump must stay
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    return status
