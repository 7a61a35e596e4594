"""Look at each fetch where it happens: its samples, its random draws and its numbers."""

import gc
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from torch.utils.data import get_worker_info

from loaderlab.findings.growth import Gauge
from loaderlab.findings.judge import examine
from loaderlab.inspecting.values import plain_all
from loaderlab.objects import is_a
from loaderlab.observing.everywhere import in_a_worker_process
from loaderlab.observing.plain import WithoutModes
from loaderlab.recording.passes import Seen
from loaderlab.recording.recorder import Recorder
from loaderlab.watching.following.guard import ours
from loaderlab.watching.following.pulse import Pulse

SHOWN_KEYS = 8  # of the batch that a worker hangs in


class Probe(NamedTuple):
    folder: str
    process: str  # of the loop
    loader: int
    epoch: int
    workers: int
    marks: bool = False
    draws: bool = False

    def visit(self, dataset: Any, collate_fn: Any, keys: Any, batched: bool) -> "Examiner":
        home = self.folder, self.process, self.loader, self.workers and threading.get_ident()
        examiner = _examiners.get(home) or _examiners.setdefault(home, Examiner())
        examiner.guarded(examiner.begin, self, dataset, collate_fn, keys, batched)
        return examiner

    def let_go(self) -> None:
        """After the epoch. The program may free its data, or an object that holds its model."""
        for home, examiner in list(_examiners.items()):
            if (*home[:3], examiner.epoch) == (self.folder, self.process, self.loader, self.epoch):
                examiner.recorder = None


class Examiner:
    """For one loader in one worker, or in the loop's process. After an error it does nothing."""

    def __init__(self) -> None:
        self.error, self.epoch = "", -1
        self.pulse: Pulse | None = None
        self.gauge = Gauge()
        self.recorder: Recorder | None = None

    def samples(self, data: Any, keys: tuple[Any, ...] | None) -> None:
        if self.recorder:
            self.guarded(self.recorder.samples, data, plain_all(keys or ()))

    def end(self, batch: Any, failed: bool) -> Seen | str | None:
        """A text is an error of ours."""
        seen: Seen | None = self.guarded(self._end, batch, failed)
        if self.recorder and not seen:
            self.recorder.data = []
            with suppress(Exception):
                self.recorder.stop_listening()  # which takes its profile hook out
        return self.error or seen

    def guarded(self, method: Any, *arguments: Any) -> Any:
        """Our short-lived objects must not start the collector: a full round can take 0.5 s."""
        collects = gc.isenabled()
        try:
            if collects:  # else a thread of ours may have paused it, and will start it again
                gc.disable()
            with WithoutModes():
                return None if self.error else method(*arguments)
        except Exception as error:
            self.error = ours(error)
        finally:
            if collects:
                gc.enable()

    def begin(self, probe: Probe, dataset: Any, collate_fn: Any, keys: Any, batched: bool) -> None:
        if probe.epoch != self.epoch or not self.recorder:
            self.epoch, self.recorder = probe.epoch, Recorder(dataset, collate_fn, batched, examine)
            if probe.workers and not self.pulse and in_a_worker_process():
                name = f"{probe.process}-{probe.loader}-{getattr(get_worker_info(), 'id', 0)}.pulse"
                self.pulse = Pulse(Path(probe.folder, name))
        self.probe = probe
        self._say("fetching", keys)
        self.gauge.begin()
        # Workers that are threads share their generators, and so cannot repeat each other.
        self.recorder.begin(probe.marks, probe.draws and bool(self.pulse or not probe.workers))

    def _end(self, batch: Any, failed: bool) -> Seen | None:
        # After Ctrl-C, the report must still say what this worker was fetching.
        if sys.exception() is None or is_a(sys.exception(), Exception):
            self._say("idle")
        if failed or not (recorder := self.recorder):
            return None
        seen = recorder.end(batch)
        growth = self.gauge.end(self.epoch, seen.size, seen.nbytes, recorder.roots)
        return seen._replace(records=(*seen.records, growth)) if growth else seen

    def _say(self, state: str, keys: Any = None) -> None:
        if self.pulse:
            shown = plain_all((keys or ())[:SHOWN_KEYS])
            self.pulse.say(state, self.probe.loader, self.epoch, 0, shown)


def forget(folder: str, loader: int | None = None) -> None:
    for home in list(_examiners):
        if home[0] == folder and loader in (None, home[2]):
            _examiners.pop(home, None)


_examiners: dict[tuple[str, str, int, int], Examiner] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_examiners.clear)
