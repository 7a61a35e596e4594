"""Follow the loaders of one process, and keep their ledgers in the folder up to date."""

import atexit
import functools
import gc
import multiprocessing.util
import os
import pickle
import threading
import weakref
from collections import deque
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import perf_counter, thread_time
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.data import DataLoader

from loaderlab.files import atomic_write
from loaderlab.objects import attributes
from loaderlab.observing import everywhere
from loaderlab.observing.lengths import known_length
from loaderlab.observing.plain import WithoutModes
from loaderlab.tracing.log import Log
from loaderlab.watching.following import examiner
from loaderlab.watching.following.describing import (
    SETTINGS,
    Birth,
    Handle,
    Identity,
    birth_of,
    describe,
)
from loaderlab.watching.following.epoch import Epoch
from loaderlab.watching.following.guard import guarded
from loaderlab.watching.following.ledger import Ledger, Process
from loaderlab.watching.following.pulse import Pulse
from loaderlab.watching.following.roles import Roles, compiled

MAX_LOADERS = 32  # in one process
MAX_DATASETS = 4096  # that are known again, such as the parts of a ``ConcatDataset``
PAUSE = 400  # times as long as the last writing took, before the next: so it costs 0.25%
MIN_PAUSE = 1  # second
PROMPT_EPOCHS = 16  # a rank's first are written as they end: its launcher may soon kill it
PROMPT_BATCHES = 1, 8, 64  # are written at once, so that an early crash leaves something
RANKS_BEAT = 0.02  # seconds between two looks at whether this rank waits for the others
_RANK = "RANK", "WORLD_SIZE"
_TOGETHER = ("torch.distributed", "torch.autograd", "torch.nn.parallel")


class Follower:
    def __init__(self, folder: Path) -> None:
        self.folder, self.owner, self.active = folder, self, True
        self.lock = threading.RLock()
        self.process = Process(os.getpid(), perf_counter())
        self._lengths: dict[int, int] = {}  # by id: a loader's own ``__hash__`` must not run
        self._births: dict[int, Birth] = {}
        self.joins = False
        self._missed: set[str] = set()
        self.roles = Roles()
        self._ledgers: dict[Ledger, Identity] = {}
        self._datasets: dict[tuple[int, int | None], tuple[Handle, int]] = {}
        self._numbered = 0
        self._open: set[Epoch] = set()
        self._left: deque[Epoch] = deque()
        self._current: Epoch | None = None
        self._changed: set[Ledger] = set()
        self._written = self._progressed = self._pause = 0.0
        self._pulse: Pulse | None = None

    @guarded
    def begin(self, loader: DataLoader[Any]) -> Epoch | None:
        self._close_left()
        with WithoutModes():
            ledger = self._ledger_of(loader)
        if ledger is None:
            self.miss("many")
            return None
        if not all(name in attributes(loader) for name in SETTINGS):
            self.miss("settings")
        _find_rank(self.process)
        if self._pulse is None:
            self._pulse = Pulse(self.folder / f"{self.process.name}.pulse", self._on_beat)
            # A process of ``multiprocessing`` leaves without running ``atexit``.
            multiprocessing.util.Finalize(None, _finish, exitpriority=0)
        if self.process.ranks > 1:
            self._pulse.beat = RANKS_BEAT
        settings = ledger.about.settings
        probe = examiner.Probe(
            str(self.folder), self.process.name, ledger.number, 0, settings.workers
        )
        epoch = Epoch(self, ledger, probe, attributes(loader).get("dataset"))
        epoch.length = functools.partial(self._lengths.get, id(loader))
        self._open.add(epoch)
        self.progress(epoch, "waiting")
        return epoch

    def miss(self, cause: str) -> None:
        """In a file of its own, since this process may never have a ledger."""
        if cause not in self._missed:
            self._missed.add(cause)
            with suppress(OSError):  # the report notices if the folder has gone
                (self.folder / f"{cause}.missed").touch()

    @guarded
    def built(self, loader: DataLoader[Any]) -> None:
        if id(loader) not in self._births:
            _note(self._births, loader, birth_of(loader, list(self._births.values())))

    def measured(self, loader: DataLoader[Any], length: int) -> None:
        _note(self._lengths, loader, length)

    def _ledger_of(self, loader: DataLoader[Any]) -> Ledger | None:
        for ledger, identity in self._ledgers.items():
            if identity.is_of(loader):
                return ledger
        new = Identity(loader, birth := self._births.get(id(loader), Birth()))
        busy = {epoch.ledger for epoch in self._open if not epoch.record.ended}
        known = (
            one for one, old in self._ledgers.items() if one not in busy and new.continues(old)
        )
        if (found := next(known, None)) is None:
            if len(self._ledgers) == MAX_LOADERS:
                return None
            found = Ledger(self.process, len(self._ledgers), describe(loader), Log(keep=1))
            found.log.totals.loop_line = found.about.line
            found.about = replace(found.about, line=birth.line or found.about.line)
        examiner.forget(str(self.folder), found.number)
        weakref.finalize(loader, examiner.forget, str(self.folder), found.number).atexit = False
        self._ledgers[found] = new
        return found

    def number_of(self, dataset: Any) -> int:
        key = id(dataset), known_length(dataset)  # one object may be switched between splits
        handle, known = Handle(dataset), self._datasets.get(key)
        if known is None or not known[0].is_of(handle):
            if len(self._datasets) > MAX_DATASETS:
                self._datasets.clear()
            self._numbered += 1
            known = self._datasets[key] = handle, self._numbered
        return known[1]

    def progress(self, epoch: Epoch, state: str, urgent: bool = False) -> None:
        assert self._pulse
        record = epoch.record
        self._pulse.say(state, epoch.ledger.number, record.epoch, record.steps)
        self._current, self._progressed = epoch, perf_counter()
        self._changed.add(epoch.ledger)
        if state != "waiting":
            epoch.ledger.answered = self._progressed
            self.roles.asked(epoch)
            is_a_rank = self.process.ranks > 1
            prompt = is_a_rank and state != "step" and record.epoch < PROMPT_EPOCHS
            prompt |= record.epoch == 0 and record.steps in PROMPT_BATCHES
            if epoch.closed:
                self._open.discard(epoch)
            if (
                prompt
                or urgent
                or self.process.finished
                or self._progressed > self._written + self._pause
            ):
                self._write()

    def let_go(self, epoch: Epoch) -> None:
        self._left.append(epoch)  # and no more: the garbage collector may hold any lock

    def _close_left(self) -> None:
        while self._left:
            (epoch := self._left.popleft()).close()
            self._open.discard(epoch)

    @guarded
    def stepped(self, optimizer: Any) -> None:
        self._close_left()
        self.roles.stepped(optimizer)
        self.process.threads.add(threading.get_ident())
        self.process.updated = perf_counter()
        if self.process.ranks > 1:
            self.process.collectives = everywhere.collectives_so_far()
        if self._current:
            self._current.stepped = perf_counter()
            self._changed.add(self._current.ledger)

    @guarded
    def _on_beat(self, module: str) -> None:
        self._close_left()
        if module and (epoch := self._current):
            epoch.looks += 1
            epoch.together += module.startswith(_TOGETHER)
        # In a hang there is time to write, and the process may be killed soon.
        due = min(self._written + self._pause, self._progressed + self._pause / 4)
        if self._changed and perf_counter() > due:
            self._write()

    def _write(self) -> None:
        began, process = thread_time(), self.process
        process.joins = self.joins
        while self._changed:
            ledger = self._changed.pop()
            data = pickle.dumps(ledger)
            with atomic_write(self.folder / f"{process.name}-{ledger.number}.ledger") as file:
                file.write(data)
        self._written, self._pause = perf_counter(), max(MIN_PAUSE, PAUSE * (thread_time() - began))

    @guarded
    def _write_all(self) -> None:
        for epoch in self._open:
            epoch.close()
        self.process.finished = True
        self._changed.update(self._ledgers)
        self._write()

    def finish(self) -> None:
        """An exit handler may still use a loader. Then each batch is written at once."""
        self._write_all()
        if self._pulse:
            self._pulse.stop()
        examiner.forget(str(self.folder))

    def fail(self, why: str) -> None:
        if not self.active:
            return
        self.active = False
        for epoch in self._open:
            epoch.observer.probe = None
        text = f"Watching ended early on rank {self.process.rank}: {why}."
        with suppress(Exception):
            note = self.folder / f"{self.process.name}.failed"
            note.write_text(text, encoding="utf-8", errors="backslashreplace")
            self._changed.update(self._ledgers)
            self._write()


def _note(table: dict[int, Any], loader: DataLoader[Any], value: Any) -> None:
    if id(loader) not in table:
        weakref.finalize(loader, table.pop, id(loader), None).atexit = False
    table[id(loader)] = value


def _find_rank(process: Process) -> None:
    distributed, variables = torch.distributed, os.environ
    if distributed.is_available() and distributed.is_initialized():
        process.rank, process.ranks = distributed.get_rank(), distributed.get_world_size()
    elif process.ranks == 1 and all(variables.get(name, "").isdecimal() for name in _RANK):
        process.rank, process.ranks = (int(variables[name]) for name in _RANK)
    names = "MASTER_PORT", "TORCHELASTIC_RESTART_COUNT"
    process.job = " ".join(variables.get(name, "") for name in names)


def start(folder: str | Path) -> Follower | None:
    """Follow this process from now on. Return the follower that has to make way, if any."""
    outer = _follower
    _collect_once()
    if outer:
        outer.miss("inner watch")
    _follow(Follower(Path(folder)))
    return outer


@functools.cache
def _collect_once() -> None:
    """Our imports can bring a full collection near. Each forked worker would then make it anew."""
    if gc.isenabled() and not everywhere.in_a_worker_process():
        gc.collect()


def stop(outer: Follower | None) -> None:
    _finish()
    if _follower:
        _follower.active = False
        if _follower._pulse:
            _follower._pulse.close()
    _follow(outer)


def _follow(follower: Follower | None) -> None:
    global _follower, _step_hook
    _follower, compiled.optimizer = follower, None
    if _step_hook:
        _step_hook.remove()
    _step_hook = follower and register_optimizer_step_post_hook(_stepped)
    if (missing := everywhere.listen(follower)) and follower:
        follower.fail(f"torch {torch.__version__} has no {', '.join(sorted(missing))}")


def _stepped(optimizer: Any, *_: Any) -> None:
    if torch.compiler.is_compiling():
        compiled.optimizer = optimizer
    elif _follower:
        _follower.stepped(optimizer)


def _finish() -> None:
    if _follower:
        _follower.finish()


def _after_fork() -> None:
    """The child may be a rank. If it is a worker, nobody will tell it of an epoch."""
    global _follower
    if _follower:
        _follower.active = False
        _parents.append(_follower)  # freeing its ledgers would copy their pages
        _follower = Follower(_follower.folder)
        everywhere.replace_after_fork(_follower)


_follower: Follower | None = None
_parents: list[Follower] = []
_step_hook: Any = None
atexit.register(_finish)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
