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

PAUSE = 0.1  # seconds between two signals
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


@dataclass(frozen=True, repr=False)
class Hang(draw.Displayable):
    """The stacks of a loop and its workers. If there are none, ``why_none`` explains."""

    loop: Stack = ()
    workers: tuple[Stack, ...] = ()
    why_none: str = ""

    def picture(self) -> draw.Picture:
        if self.why_none:
            return draw.notice(draw.prose(self.why_none))
        named = [("the loop", self.loop), *(("a worker", stack) for stack in self.workers)]
        note = "The most recent call is on top. Calls inside libraries are put on one line."
        if not self.workers and not any(frame.source for frame in self.loop[:1]):
            note += " No worker wrote a stack. Each must call `faulthandler.register` itself."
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

    A process takes part by writing its stack to ``PID.stack`` in the current folder.
    """
    if sys.platform != "linux":
        return Hang(why_none="This experiment needs Linux.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        child = multiprocessing.get_context("fork").Process(target=_run, args=(loop, folder))
        child.start()
        assert child.pid
        try:
            stacks = _ask_until_still(child, folder, loop.__code__.co_filename)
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
    if not any(stacks.values()):
        return Hang(why_none="No process wrote a stack. Is `faulthandler.register` called?")
    return Hang(stacks.pop(child.pid, ()), tuple(stacks.values()))


def _run(loop: Callable[[], object], folder: Path) -> None:
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)  # it would end a process that is not ready
    os.setsid()  # the workers join this group of processes, so one signal reaches them all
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


def _ask_until_still(child: BaseProcess, folder: Path, own_file: str) -> dict[int, Stack]:
    """Signals wait until nothing runs, since reading a stack that is changing can crash Python."""
    assert child.pid
    deadline, equal, needed = time.monotonic() + PATIENCE, 0, EQUAL_ANSWERS
    stacks: dict[int, Stack] = {}
    while child.is_alive() and equal < needed:
        if time.monotonic() > deadline:
            return _ask(child.pid, folder, own_file)
        if not _all_threads_wait(child.pid):
            equal = 0
            child.join(PAUSE)
            continue
        before, stacks = stacks, _ask(child.pid, folder, own_file)
        in_own_code = any(stack[0].source for stack in stacks.values() if stack)
        needed = EQUAL_ANSWERS if in_own_code else EQUAL_IN_LIBRARIES
        equal = equal + 1 if stacks == before and all(stacks.values()) else 1
    return stacks


def _all_threads_wait(pid: int) -> bool:
    """On Linux, a thread's id can be used as that of a process."""
    try:
        family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
        threads = [psutil.Process(thread.id) for one in family for thread in one.threads()]
        return all(thread.status() == psutil.STATUS_SLEEPING for thread in threads)
    except psutil.NoSuchProcess:
        return False


def _ask(group: int, folder: Path, own_file: str) -> dict[int, Stack]:
    """Send one signal. The stack is empty for a process that has not answered it yet."""
    old = {file: file.stat().st_size for file in folder.glob("*.stack") if file.stem.isdigit()}
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGUSR1)
    time.sleep(PAUSE)
    return {
        int(file.stem): _main_thread(file.read_bytes()[size:].decode(errors="replace"), own_file)
        for file, size in sorted(old.items())
    }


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
