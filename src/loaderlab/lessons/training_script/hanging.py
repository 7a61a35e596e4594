"""Let a loop hang in a process of its own, ask its processes for their stacks, and end it."""

import linecache
import multiprocessing
import os
import re
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NamedTuple

import psutil

from loaderlab import draw

PAUSE = 0.1  # seconds between two rounds of signals
TIME_TO_ANSWER = 1  # seconds. Only a process that never waits uses them up
EQUAL_ANSWERS = 3  # in a row, from every process
EQUAL_IN_LIBRARIES = 30  # if none is in your own code, since a healthy loop waits there too
PATIENCE = 30  # seconds. A loop that spins is shown as it then stands
_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', flags=re.M)


class Frame(NamedTuple):
    file: str
    line: int
    function: str
    source: str  # empty in a library's code


Stack = tuple[Frame, ...]  # the most recent call first


class Answer(NamedTuple):
    log: Path
    stack: Stack


@dataclass(frozen=True, repr=False)
class Hang(draw.Displayable):
    """The stacks of a loop and its workers. If there are none, ``why_none`` explains."""

    loop: Stack = ()
    workers: tuple[Stack, ...] = ()
    why_none: str = ""
    shared_log: bool = False

    def picture(self) -> draw.Picture:
        if self.why_none:
            return draw.notice(draw.prose(self.why_none))
        named = [("the loop", self.loop), *(("a worker", stack) for stack in self.workers)]
        note = "The most recent call is on top. Calls inside libraries are put on one line."
        if not self.workers and not any(frame.source for frame in self.loop[:1]):
            note += " No worker wrote a stack. Each must call `faulthandler.register` itself."
        if self.shared_log:
            note += (
                " Several processes wrote into one file, where nothing says whose stack is whose."
                " A forked worker inherits the loop's file, unless it opens its own."
            )
        return draw.picture(
            "Where is each process waiting?",
            *(_card(name, stack) for name, stack in named if stack),
            note=note,
        )


def _card(name: str, stack: Stack) -> draw.Piece:
    stuck = bool(stack[0].source)
    lines = [draw.bold(f"{name}, in {'your own' if stuck else 'library'} code")]
    for own, frames in groupby(stack, key=lambda frame: bool(frame.source)):
        if not own:
            lines.append(draw.muted(" ← ".join(frame.function for frame in frames)))
            continue
        for frame in frames:
            place = draw.chip(f"line {frame.line}, in {frame.function}", draw.ORANGE)
            lines.append(draw.row(place, draw.code(frame.source), gap=8))
    return draw.notice(*lines, colour=draw.RED if stuck else draw.GREY)


def stacks_of_a_hang(loop: Callable[[], object]) -> Hang:
    """Run ``loop()`` in a fork, and send SIGUSR1 to its processes until their stacks stand still.

    A process takes part by writing its stack to a ``.stack`` file in the current folder.
    """
    if sys.platform != "linux":
        return Hang(why_none="This experiment needs Linux.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        child = multiprocessing.get_context("fork").Process(target=_run, args=(loop, folder))
        child.start()
        assert child.pid
        try:
            answers = _ask_until_still(child, folder, loop.__code__.co_filename)
            ended = not child.is_alive()
        finally:
            child.kill()
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.join()
        if ended and (error := folder / "error").exists():
            return Hang(why_none=f"The loop did not hang. It raised `{error.read_text('utf-8')}`.")
    if ended:
        return Hang(why_none="The loop ran to its end. Nothing hangs.")
    if not answers:
        return Hang(why_none="No process wrote a stack. Is `faulthandler.register` called?")
    stacks = {pid: answer.stack for pid, answer in answers.items()}
    shared_log = len({answer.log for answer in answers.values()}) < len(answers)
    return Hang(stacks.pop(child.pid, ()), tuple(stacks.values()), shared_log=shared_log)


def _run(loop: Callable[[], object], folder: Path) -> None:
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)  # in place of any handler of the notebook's
    os.setsid()  # the workers join this group of processes, so one signal ends them all
    os.chdir(folder)
    tempfile.tempdir = str(folder)
    threading.Thread(target=_end_with_the_notebook, daemon=True).start()
    try:
        loop()
    except Exception as error:
        last_line = traceback.format_exception_only(error)[-1].strip().splitlines()[-1]
        (folder / "error").write_text(last_line, encoding="utf-8")


def _end_with_the_notebook() -> None:
    if notebook := multiprocessing.parent_process():
        notebook.join()
        os.killpg(0, signal.SIGKILL)


def _ask_until_still(child: BaseProcess, folder: Path, own_file: str) -> dict[int, Answer]:
    """Signals wait until nothing runs, since reading a stack that is changing can crash Python."""
    assert child.pid
    deadline, equal, needed = time.monotonic() + PATIENCE, 0, EQUAL_ANSWERS
    answers: dict[int, Answer] = {}
    while child.is_alive() and equal < needed:
        family = _family(child.pid)
        if time.monotonic() > deadline:
            return _ask_in_turn(family, folder, own_file)
        if not all(map(_all_threads_wait, family)):
            equal = 0
            child.join(PAUSE)
            continue
        before, answers = answers, _ask_in_turn(family, folder, own_file)
        in_own_code = any(answer.stack[0].source for answer in answers.values())
        needed = EQUAL_ANSWERS if in_own_code else EQUAL_IN_LIBRARIES
        equal = equal + 1 if answers == before else 1
        child.join(PAUSE)
    return answers


def _family(pid: int) -> list[psutil.Process]:
    try:
        loop = psutil.Process(pid)
        return [loop, *sorted(loop.children(recursive=True), key=lambda one: one.pid)]
    except psutil.NoSuchProcess:
        return []


def _all_threads_wait(process: psutil.Process) -> bool:
    """On Linux, a thread's id can be used as that of a process."""
    try:
        threads = [psutil.Process(thread.id) for thread in process.threads()]
        return all(thread.status() == psutil.STATUS_SLEEPING for thread in threads)
    except psutil.NoSuchProcess:
        return False


def _ask_in_turn(family: list[psutil.Process], folder: Path, own_file: str) -> dict[int, Answer]:
    ready = filter(_has_a_handler, family)
    return {one.pid: answer for one in ready if (answer := _ask(one, folder, own_file))}


def _has_a_handler(process: psutil.Process) -> bool:
    """The signal would end a process that has none, such as a worker started by spawn."""
    try:
        status = Path(f"/proc/{process.pid}/status").read_bytes()
    except OSError:
        return False
    caught = int(status.split(b"SigCgt:")[1].split()[0], 16)  # one bit for each signal
    return bool(caught >> (signal.SIGUSR1 - 1) & 1)


def _ask(process: psutil.Process, folder: Path, own_file: str) -> Answer | None:
    """Signal one process, and read what is new in any log once the process waits again.

    A file's name does not say who wrote: a forked worker inherits its parent's handler and file.
    """
    old = {log: log.stat().st_size for log in folder.glob("*.stack")}
    with suppress(psutil.NoSuchProcess):
        process.send_signal(signal.SIGUSR1)
    deadline = time.monotonic() + TIME_TO_ANSWER
    while not _all_threads_wait(process) and time.monotonic() < deadline:
        time.sleep(0.001)
    for log, size in old.items():
        if stack := _main_thread(log.read_bytes()[size:].decode(errors="replace"), own_file):
            return Answer(log, stack)
    return None


def _main_thread(dump: str, own_file: str) -> Stack:
    """The last thread of a dump, without the calls that started its process.

    A forked process still has the stack of its parent below its own.
    """
    frames = []
    for file, line, function in _FRAME.findall(re.split(r"[Tt]hread 0x", dump)[-1]):
        if (function, Path(file).name) == ("run", "process.py"):
            break
        own = Path(file).name == Path(own_file).name
        source = linecache.getline(own_file, int(line)).strip() if own else ""
        frames.append(Frame(Path(file).name, int(line), function, source))
    return tuple(frame for frame in frames if frame.file != Path(__file__).name)
