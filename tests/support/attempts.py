"""Try many answers to a lesson's exercises, each in a fork of the lesson as it stands there.

An answer cannot disturb the next one, and one that never ends is stopped. It needs ``fork``.
"""

import contextlib
import io
import os
import signal
import sys
from multiprocessing import Pipe

import psutil
from IPython.core.interactiveshell import InteractiveShell
from lesson_files import exercises, tags

from loaderlab.course import authoring

POLL_SECONDS = 0.05
MAX_BYTES = 2 * 2**30  # that an answer may add, since an endless loop often fills a list


def at_each_exercise(lesson):
    """Run the lesson in this process, and stop at each exercise to yield it with the shell."""
    import torch

    torch.set_num_threads(1)  # a fork of a process that has used OpenMP's threads can hang
    os.environ["MPLBACKEND"] = "agg"
    shell, notebook = InteractiveShell.instance(), authoring.read(lesson)
    shell.enable_gui = lambda gui=None: None  # matplotlib asks for this
    waiting = {exercise.position: exercise for exercise in exercises(notebook)}
    for position, cell in enumerate(notebook.cells[: max(waiting) + 1]):
        if cell.cell_type == "code" and "claim" not in tags(cell):
            _run_cell(shell, cell.source).raise_error()
        if position in waiting:
            yield shell, waiting[position]


def attempt(shell, name, code, seconds):
    """The status and message that ``code`` gets, and its seconds. "stopped" means no verdict."""
    from loaderlab.course import check

    receiver, sender = Pipe(duplex=False)
    sys.stdout.flush()
    if not (child := os.fork()):
        try:
            os.setpgid(0, 0)
            null = os.open(os.devnull, os.O_WRONLY)
            os.dup2(null, 1), os.dup2(null, 2)
            shell.user_ns.pop(name, None)
            result = _run_cell(shell, code)
            if error := result.error_before_exec or result.error_in_exec:
                sender.send(("stopped", f"the cell raised {error!r}"))
            else:
                verdict = check(name, *[shell.user_ns[name]] if name in shell.user_ns else [])
                sender.send((verdict.status, verdict.message))
        finally:
            os._exit(0)
    sender.close()
    process, clock = psutil.Process(child), _own_seconds(child)
    allowed = psutil.Process().memory_info().rss + MAX_BYTES
    try:
        while not receiver.poll(POLL_SECONDS):
            if next(clock) > seconds or process.memory_info().rss > allowed:
                return "stopped", "it never ended, or filled the memory", seconds
        return *receiver.recv(), next(clock)
    except EOFError:
        return "stopped", "it crashed the process", next(clock)
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child, signal.SIGKILL)  # with any workers that it started
        os.waitpid(child, 0)
        receiver.close()


def _own_seconds(pid):
    """After each poll: the time that a process and its children have computed, or all slept.

    A wait for a core does not count, so a busy machine stops the same answers as an idle one.
    """
    computed, slept = {}, 0
    while True:
        states = set()
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True)):
                computed[process.pid] = sum(process.cpu_times()[:2])
                states.add(process.status())
        slept += POLL_SECONDS * (psutil.STATUS_RUNNING not in states)
        yield sum(computed.values()) + slept


def _run_cell(shell, source):
    with contextlib.redirect_stdout(io.StringIO()):
        return shell.run_cell(source, store_history=True)
