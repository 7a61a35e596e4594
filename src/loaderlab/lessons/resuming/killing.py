"""Run a training loop in a new process, and kill that process at a chosen step."""

import multiprocessing
import signal
from collections.abc import Callable, Iterable
from typing import Any

from loaderlab.course.errors import describe
from loaderlab.lessons.common.processes import kill_with_children

Loop = Callable[..., Iterable[Any]]


def run_and_kill(loop: Loop, *arguments: Any, steps: int) -> list[Any]:
    """What ``loop(*arguments)`` yields in a new process, which is killed after ``steps`` items.

    The process waits after each item, so the kill never depends on timing. It gets no warning,
    and runs no ``finally`` block. A loop with fewer steps ends by itself.
    """
    if loop.__module__ == "__main__":
        raise ValueError(f"A new process cannot find {loop.__name__}. Keep the %%importable line.")
    # Not fork: on a machine with a GPU, a fork of a process that has trained cannot train.
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_take_steps, args=(theirs, loop, arguments))
    log: list[Any] = []
    with ours, theirs:
        process.start()
        assert process.pid
        try:
            theirs.close()
            while len(log) < steps:
                ours.send("take a step")
                kind, value = ours.recv()
                if kind == "error":
                    raise RuntimeError(f"The run failed after {len(log)} of its steps: {value}")
                if kind == "end":
                    break
                log.append(value)
        except (EOFError, ConnectionError):
            raise RuntimeError(f"The run's process died after {len(log)} of its steps.") from None
        finally:
            kill_with_children(process.pid)
            process.join()
    return log


def _take_steps(pipe: Any, loop: Loop, arguments: tuple[Any, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # after an interrupt, the parent kills us
    pipe.recv()
    try:
        for item in loop(*arguments):
            pipe.send(("step", item))
            pipe.recv()
    except Exception as error:
        pipe.send(("error", describe(error)))
    else:
        pipe.send(("end", None))
