"""Run a probe in a disposable copy of this process, and watch it against the clock.

The caller forks a keeper, and the keeper forks the probe, which may start workers. The keeper
runs none of the user's code. When the caller hangs up, or dies, it kills and reaps the rest.
"""

import ctypes
import faulthandler
import gc
import logging
import multiprocessing.util
import os
import random
import select
import signal
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import psutil
import torch

from loaderlab.diagnosis.looking.values import explain
from loaderlab.diagnosis.sandbox import collectives, databases, gate, isolation
from loaderlab.diagnosis.sandbox.journal import Follower, Journal
from loaderlab.diagnosis.sandbox.records import (
    Busy,
    CutOff,
    Declined,
    Died,
    Exited,
    Finished,
    Protected,
    Stalled,
)

_PR_SET_CHILD_SUBREAPER = 36
_POLL = 0.005
_WAIT, _HURRY = b"w", b"h"  # for reads in flight. In a hurry, only for one that writes a file.


def can_fork() -> bool:
    """The system libraries of macOS may crash in the fork of a process that has threads."""
    return hasattr(os, "fork") and (sys.platform != "darwin" or psutil.Process().num_threads() == 1)


def run(
    probe: Callable[[Journal], None], handles: list[Any], *, until: float, patience: float
) -> list[Any]:
    """The probe's records. They end in ``Finished``, ``Died`` or ``Stalled``, or time ran out."""
    with tempfile.TemporaryDirectory(prefix="loaderlab-", ignore_cleanup_errors=True) as folder:
        path = Path(folder, "journal")
        follower = Follower(path)
        listen, hang_up = os.pipe()
        state = random.getstate()  # the random module reseeds itself in a child
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # fork beside threads, from 3.12
            keeper = os.fork()
            if keeper == 0:
                _keep(partial(_probe, probe, handles), path, listen, hang_up, state)
        order = _HURRY
        try:
            records = watch(follower, until=until, patience=patience)
            order = _HURRY if records and isinstance(records[-1], Stalled) else _WAIT
        finally:
            os.write(hang_up, order)
            os.close(hang_up)
            os.close(listen)
            with suppress(ChildProcessError):
                os.waitpid(keeper, 0)
        return [*(record for record in follower.news() if isinstance(record, CutOff)), *records]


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
                queued = time_queued(pid)
                began, queued_before = since.setdefault(pid, (now, queued))
                waited = now - began - max(0, queued - queued_before)
                if waited >= patience:
                    return [*records, Stalled(doing, waited)]
        if now >= until:
            return records
        time.sleep(_POLL)


def time_queued(pid: int) -> float:
    """Seconds spent waiting for a core: the machine's doing, which must not look like a hang."""
    try:
        return int(Path(f"/proc/{pid}/schedstat").read_text(encoding="utf-8").split()[1]) / 1e9
    except (OSError, IndexError):
        return 0


def _keep(
    probe: Callable[[Journal], NoReturn], path: Path, listen: int, hang_up: int, state: Any
) -> NoReturn:
    try:
        gc.freeze()  # the caller's garbage may have finalisers that delete its files
        os.setsid()  # Ctrl-C is for the caller, who then hangs up
        os.close(hang_up)
        _silence()
        if sys.platform == "linux":  # orphans become our children, so that we can reap them
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        journal = Journal(path)
        gate.set_up(path.parent)
        if (child := os.fork()) == 0:
            random.setstate(state)
            probe(journal)
        try:
            with suppress(OSError):
                os.setpgid(child, child)
            _wait(child, listen, journal)
            _let_reads_finish(os.read(listen, 1) == _WAIT, journal)
        finally:
            _end_descendants(child)
    finally:
        os._exit(0)


def _wait(child: int, listen: int, journal: Journal) -> None:
    poller = select.poll()
    poller.register(listen)
    while not poller.poll(20):
        pid, status = os.waitpid(child, os.WNOHANG)
        if pid:
            journal.write(Exited(child, os.waitstatus_to_exitcode(status)))
            return


def _let_reads_finish(patiently: bool, journal: Journal) -> None:
    inherited = set(isolation.open_files().values())

    def writing() -> list[str]:
        processes = psutil.Process().children(recursive=True)
        names = gate.files_being_written(processes, journal.path.parent)
        return [name for name in names if name not in inherited]

    if not gate.close(lambda: patiently or bool(writing())):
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


def _probe(probe: Callable[[Journal], None], handles: list[Any], journal: Journal) -> NoReturn:
    folder = journal.path.parent
    try:
        import resource  # not on Windows, which never gets here

        os.setpgid(0, 0)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        torch.set_num_threads(1)  # OpenMP's threads are gone, and waiting for them would hang
        tempfile.tempdir = str(folder)
        process: Any = multiprocessing.current_process()
        process._config.update(daemon=False, tempdir=str(folder))
        vars(multiprocessing.process)["_children"] = set()  # they are the caller's
        vars(multiprocessing.util)["_run_after_forkers"]()  # its threads and locks are, too
        why = "The dataset writes to a database that you have open, which a copy must not do."
        databases.refuse_writes(handles, lambda: journal.write(Declined(why)))
        collectives.cut_off(journal)
        before = isolation.writable_files()
        isolation.reopen_files(spare=journal.descriptor, callers=handles)
        if lost := before.keys() - isolation.writable_files().keys():
            journal.write(Protected(sorted(before[descriptor] for descriptor in lost)))
        isolation.copy_shared_memory()
        probe(journal)
        journal.write(Finished())
    except BaseException as error:
        journal.write(Finished(explain(error)))
    finally:
        os._exit(0)
