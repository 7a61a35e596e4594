"""Run probes in disposable copies of this process, and watch them against the clock.

The caller forks a keeper, once. The keeper forks each probe, which may start workers, and runs
none of the user's code itself. When the caller ends a probe, or dies, it kills and reaps the rest.
"""

import ctypes
import faulthandler
import gc
import logging
import math
import multiprocessing.util
import os
import pickle
import random
import signal
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, NoReturn, Self

import psutil
import torch

from loaderlab.inspecting.values import explain
from loaderlab.observing.meter import seconds_queued
from loaderlab.sandbox import collectives, databases, gate, isolation, writes
from loaderlab.sandbox.journal import Follower, Journal
from loaderlab.sandbox.records import (
    Busy,
    CutOff,
    Declined,
    Died,
    Exited,
    Finished,
    Protected,
    Stalled,
)
from loaderlab.sandbox.ties import HALF_DIVERTED, USE_WATCH, is_a_writable_map

Probe = Callable[[Any, Journal], None]  # it gets the copy of the subject, and must be picklable

_PR_SET_CHILD_SUBREAPER = 36
_POLL = 0.01
_WAIT, _HURRY = b"w", b"h"  # for reads in flight. In a hurry, only for one that writes a file.


def can_fork() -> bool:
    """The system libraries of macOS may crash in the fork of a process that has threads."""
    return hasattr(os, "fork") and (sys.platform != "darwin" or psutil.Process().num_threads() == 1)


class Keeper:
    """Every probe starts from this process as it was when the ``with`` block began.

    ``held`` is what the probes will use. ``prepare`` is work that they all need, done only once.
    """

    def __init__(
        self, subject: Any, held: list[Any], prepare: Callable[[], None] = lambda: None
    ) -> None:
        self.subject, self.held, self.prepare = subject, held, prepare
        self.copies_all = False  # of the shared memory, and not only what is held

    def __enter__(self) -> Self:
        import multiprocessing.popen_fork  # noqa: F401  # or else each probe would import it

        self.handles = isolation.handles()
        self.random = random.getstate()  # the random module reseeds itself in a child
        self.line, theirs = Pipe()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # fork beside threads, from 3.12
            self.pid = os.fork()
            if self.pid == 0:
                self._keep(theirs)
        theirs.close()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError), self.line:
            self.line.send(None)
        with suppress(ChildProcessError):
            os.waitpid(self.pid, 0)

    def run(
        self, probe: Probe, *, until: float, patience: float = math.inf, waits: bool = True
    ) -> list[Any]:
        """The probe's records. They end in ``Finished``, ``Declined``, ``Died`` or ``Stalled``,
        unless time ran out. Then it ``waits`` for a call under way, or only for one that writes."""
        # No longer than multiprocessing's own "pymp-": a socket's path may have only 107 bytes.
        with tempfile.TemporaryDirectory(prefix="llab-", ignore_cleanup_errors=True) as folder:
            path = Path(folder, "journal")
            follower, order = Follower(path), _HURRY
            self.line.send((pickle.dumps(probe), path, self.copies_all))
            try:
                records = watch(follower, until=until, patience=patience)
                hangs = records and isinstance(records[-1], Stalled)
                order = _WAIT if waits and not hangs else _HURRY
            finally:
                with suppress(OSError, EOFError):
                    self.line.send(order)
                    self.line.recv()  # once none of the probe's processes is left
            cut_off = [record for record in follower.news() if isinstance(record, CutOff)]
        if _may_have_written_to_protected_memory(records):
            self.copies_all = True
            return self.run(probe, until=until, patience=patience, waits=waits)
        return [*cut_off, *records]

    def _keep(self, line: Connection) -> NoReturn:
        try:
            gc.freeze()  # the caller's garbage may have finalisers that delete its files
            os.setsid()  # Ctrl-C is for the caller, who then ends the probe
            self.line.close()
            _silence()
            if sys.platform == "linux":  # orphans become our children, so that we can reap them
                ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            self.prepare()
            while request := line.recv():
                self._supervise(line, *request)
                line.send(True)
        finally:
            os._exit(0)

    def _supervise(self, line: Connection, pickled: bytes, path: Path, copies_all: bool) -> None:
        self.copies_all = copies_all
        journal, order = Journal(path), _HURRY
        gate.set_up(path.parent)
        if (child := os.fork()) == 0:
            self._probe(pickled, journal, line)
        try:
            with suppress(OSError):
                os.setpgid(child, child)
            _wait(child, line, journal)
            with suppress(EOFError):
                order = line.recv()
            _let_reads_finish(order == _WAIT, journal)
        finally:
            _end_descendants(child)
            os.close(journal.descriptor)

    def _probe(self, pickled: bytes, journal: Journal, line: Connection) -> NoReturn:
        try:
            line.close()
            random.setstate(self.random)
            _isolate(self.handles, self.held, journal, self.copies_all)
            pickle.loads(pickled)(self.subject, journal)
            journal.write(Finished())
        except BaseException as error:
            journal.write(Finished(explain(error)))
        finally:
            os._exit(0)


def _may_have_written_to_protected_memory(records: list[Any]) -> bool:
    """Such a write kills the process, or its worker. Only a run with copies can tell."""
    protected = any(isinstance(record, Protected) and record.memory for record in records)
    end = records[-1] if protected else None
    return isinstance(end, Died) or (isinstance(end, Finished) and bool(end.error))


def watch(
    follower: Follower,
    *,
    until: float,
    patience: float,
    status: Callable[[], int | None] = lambda: None,
) -> list[Any]:
    records: list[Any] = []
    busy: dict[int, Busy] = {}
    since: dict[int, tuple[float, float]] = {}
    while True:
        ended = status()
        for record in follower.news():
            if isinstance(record, Busy):
                busy[record.pid] = record
                since.pop(record.pid, None)
            elif isinstance(record, Exited):
                if record.pid not in busy:
                    return [*records, Finished(f"an exit with status {record.status}")]
                if busy[record.pid].stage:
                    return [*records, Died(busy[record.pid], record.status)]
            else:
                records.append(record)
                if isinstance(record, Finished | Declined):
                    return records
        if ended is not None:
            died: list[Any] = [Died(doing, ended) for doing in busy.values() if doing.stage]
            return [*records, *(died or [Finished(f"an exit with status {ended}")])]
        now = time.monotonic()
        for pid, doing in busy.items():
            if doing.stage:
                queued = seconds_queued(pid)  # which is the machine's doing, and no hang
                began, queued_before = since.setdefault(pid, (now, queued))
                waited = now - began - max(0, queued - queued_before)
                if waited >= patience:
                    return [*records, Stalled(doing, waited)]
        if now >= until:
            return records
        time.sleep(_POLL)


def _wait(child: int, line: Connection, journal: Journal) -> None:
    while not line.poll(2 * _POLL):
        pid, status = os.waitpid(child, os.WNOHANG)
        if pid:
            journal.write(Exited(child, os.waitstatus_to_exitcode(status)))
            return


def _let_reads_finish(patiently: bool, journal: Journal) -> None:
    inherited = set(isolation.open_files().values())

    def writing(perhaps: bool = False) -> list[str]:
        processes = psutil.Process().children(recursive=True)
        names = gate.files_being_written(processes, journal.path.parent, perhaps=perhaps)
        return [name for name in names if name not in inherited]

    if not gate.close(lambda: patiently or bool(writing(perhaps=True))):
        journal.write(CutOff(tuple(writing())))


def _end_descendants(group: int) -> None:
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    for attempt in range(1, 2000):
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        if attempt % 50 == 0:  # something has left the group
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    process.kill()
        time.sleep(0.001)


def _silence() -> None:
    """Drop the output, the signal handlers and the debugger that came with the fork."""
    faulthandler.disable()
    sys.settrace(None)
    sys.setprofile(None)
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)
    sys.stdout = sys.stderr = open(null, "w", errors="ignore", encoding="utf-8")  # noqa: SIM115
    warnings.simplefilter("ignore")
    logging.disable()
    sys.tracebacklimit = 0  # torch formats the whole stack each time that it seeds a worker


def _isolate(handles: list[Any], held: list[Any], journal: Journal, copies_all: bool) -> None:
    import resource  # not on Windows, which never gets here

    def refuse(doing: str) -> Callable[[], None]:
        why = f"The loader {doing}, which a copy must not do. {USE_WATCH}"
        return lambda: journal.write(Declined(why))

    os.setpgid(0, 0)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    torch.set_num_threads(1)  # OpenMP's threads are gone, and waiting for them would hang
    tempfile.tempdir = str(journal.path.parent)
    pipes = isolation.cut_pipes_and_sockets()
    if "file_descriptor" in torch.multiprocessing.get_all_sharing_strategies():
        torch.multiprocessing.set_sharing_strategy("file_descriptor")  # the other needs a socket
    process: Any = multiprocessing.current_process()
    process._config.update(daemon=False, tempdir=tempfile.tempdir)
    vars(multiprocessing.process)["_children"] = set()  # they are the caller's
    vars(multiprocessing.util)["_run_after_forkers"]()  # its threads and locks are, too
    databases.refuse_writes(handles, refuse("writes to a database that you have open"))
    collectives.cut_off(journal)
    before = isolation.writable_files()
    isolation.reopen_files(spare=journal.descriptor, callers=handles)
    lost = before.keys() - isolation.writable_files().keys()
    memory = isolation.copy_shared_memory(held, copies_all)
    journal.write(Protected(sorted(before[descriptor] for descriptor in lost), pipes, memory))
    files = (one for one in held if isolation.descriptor_of(one) in before and one.readable())
    if any(map(is_a_writable_map, held)) or any(files):
        writes.forbid(lambda _: journal.write(Declined(HALF_DIVERTED)))
    isolation.cut_off_managers(held, refuse("uses an object in your manager process"))
