"""Look at each fetch where it happens: its samples, its random draws and its numbers."""

import os
import sys
import threading
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from torch.utils.data import get_worker_info

from loaderlab.diagnosis.evidence import Draw, Noticed
from loaderlab.diagnosis.looking import generators
from loaderlab.diagnosis.looking.origins import Known, home_of
from loaderlab.diagnosis.looking.rows import samples_in
from loaderlab.diagnosis.looking.values import Key, plain
from loaderlab.diagnosis.looking.watching import Watcher
from loaderlab.diagnosis.topics import contents
from loaderlab.objects import is_a
from loaderlab.observing.everywhere import in_a_worker_process
from loaderlab.watching.recording.guard import ours
from loaderlab.watching.recording.marks import Mark, Marker
from loaderlab.watching.recording.pulse import Doing, Pulse

# Of each worker's first fetches in an epoch:
WATCHED = 8  # for the generators that they move
HOOKED, HOOKED_EVENTS = 3, 1000  # also for generators in local variables, which is slow
CLOSELY = 4  # for padding and contrast
MAX_MARKED = 4096  # samples of one batch
# A batch with more bytes of floats than LARGE is costly to search. The sums of its samples say
# whether that is needed. What ``collate_fn`` adds is seen in one batch of EVERY.
LARGE, EVERY = 2**18, 32


class Seen(NamedTuple):
    marks: list[Mark]
    samples: int
    checked: bool  # for values that are not finite
    records: list[Any]
    error: str = ""  # of ours


class Probe(NamedTuple):
    folder: str
    process: int  # of the loop
    loader: int
    epoch: int
    stream: bool
    workers: int
    marks: bool = False
    draws: bool = False

    def visit(self, dataset: Any, collate_fn: Any, keys: Any, batched: bool) -> "Examiner":
        home = self.folder, self.process, self.loader, self.workers and threading.get_ident()
        examiner = _examiners.get(home) or _examiners.setdefault(home, Examiner())
        examiner.begin(self, {"dataset": dataset, "collate_fn": collate_fn}, keys, batched)
        return examiner


class Examiner:
    """For one loader in one worker, or in the loop's process. After an error it does nothing."""

    def __init__(self) -> None:
        self.error, self.epoch, self.large = "", -1, True
        self.pulse: Pulse | None = None
        self.watcher: Watcher | None = None
        self.watching: AbstractContextManager[None] | None = None
        self.reseeded: set[str] = set()  # global generators, seeded in a read and still since
        self.known: Known = {}
        self.marker = Marker()
        self.dataset: Any = None

    def begin(self, probe: Probe, roots: dict[str, Any], keys: Any, batched: bool) -> None:
        if self.error:
            return
        try:
            if probe.epoch != self.epoch:
                self.epoch, self.fetches, self.position, self.known = probe.epoch, 0, 0, {}
            self.probe, self.dataset, self.batched = probe, roots["dataset"], batched
            self.keys = None if probe.stream else _keys(keys, batched)
            self.data: list[Any] = []
            self.marks: list[Mark] = []
            self.fetches += 1
            if probe.workers and self.fetches == 1 and not self.pulse and in_a_worker_process():
                name = f"{probe.process}-{probe.loader}-{_worker()}.pulse"
                self.pulse = Pulse(Path(probe.folder, name))
            self._say("fetching", tuple((self.keys or ())[:8]))
            # Workers that are threads share their generators, and so cannot repeat each other.
            if probe.draws and self.fetches <= WATCHED and (self.pulse or not probe.workers):
                self._watch(roots)
        except Exception as error:
            self.error = ours(error)

    def _watch(self, roots: dict[str, Any]) -> None:
        self.watcher = self.watcher or Watcher(roots)
        hooked = self.fetches <= HOOKED and sys.getprofile() is None
        self.watcher.most_events = HOOKED_EVENTS if hooked else 0
        self.watching = self.watcher.watching()
        self.watching.__enter__()

    def samples(self, data: Any) -> None:
        if self.error:
            return
        hook = sys.getprofile() if self.watching and self.fetches <= HOOKED else None
        try:
            if hook and self.watcher and self.watcher.most_events:
                sys.setprofile(None)
            self.data = list(samples_in(data, self.batched, len(self.keys or ())))
            self.marker.summed, self.marker.suspect = 0, len(self.data) > MAX_MARKED
            if self.probe.marks or self.large:
                keyed = self.probe.marks and len(self.keys or ()) == len(self.data)
                for i, sample in enumerate(self.data[:MAX_MARKED]):
                    home = self.keys and keyed and home_of(self.dataset, self.keys[i], self.known)
                    stored = (
                        {n: table[home.row] for n, table in home.tables.items()} if home else {}
                    )
                    self.marks.append(self.marker.mark(sample, stored))
                self.large = self.marker.summed > LARGE
        except Exception as error:
            self.error = ours(error)
        finally:
            if hook and sys.getprofile() is None:
                sys.setprofile(hook)

    def end(self, batch: Any, failed: bool) -> Seen:
        try:
            watching, self.watching = self.watching, None
            if watching:
                watching.__exit__(None, None, None)
            if not self.error:
                self._say("idle")
            if not self.error and not failed:
                return self._seen(batch, self._draws() if watching else [])
        except Exception as error:
            self.error = ours(error)
        finally:
            self.data, self.dataset = [], None
        return Seen([], 0, False, [], self.error)

    def _seen(self, batch: Any, records: list[Any]) -> Seen:
        marker, size = self.marker, len(self.data)
        keys = tuple(self.keys or range(self.position, self.position + size))
        self.position += size
        closely = self.probe.draws and self.fetches <= CLOSELY
        # Reading from a GPU would make the loop wait for it.
        searched = not (self.large or marker.off_the_cpu) or marker.suspect
        if searched := searched or closely or self.fetches % EVERY == 1:
            records += contents.look(batch, keys, self.data, closely)
        checked = searched or not marker.off_the_cpu
        return Seen(self.marks if self.probe.marks else [], size, checked, records)

    def _draws(self) -> list[Any]:
        assert self.watcher
        watcher, last = self.watcher, tuple((self.keys or ())[-1:])
        moves = dict(watcher.moves)
        # One that is given the same seed in every read ends each read where it began.
        self.reseeded -= {name for name, (before, _) in moves.items() if before is not None}
        for name in self.reseeded - moves.keys():
            moves[name] = None, generators.mark(watcher.generators[name])
        self.reseeded |= {n for n, (before, _) in moves.items() if before is None and "'s " in n}
        draws = [
            Draw(0, 0, "sample", name, *move, generators.kind(watcher.generators[name]), "", last)
            for name, move in moves.items()
        ]
        return [*draws, *map(Noticed, watcher.noticed)]

    def _say(self, state: str, keys: tuple[Key, ...] = ()) -> None:
        if self.pulse:
            self.pulse.say(Doing(state, self.probe.loader, self.epoch, self.fetches, keys))


def forget(folder: str, loader: int | None = None) -> None:
    """An examiner knows its dataset, which must not outlive the loader for our sake."""
    for home in list(_examiners):
        if home[0] == folder and loader in (None, home[2]):
            _examiners.pop(home, None)


def _keys(index: Any, batched: bool) -> list[Key] | None:
    """None for a batch of keys that can be read only once."""
    if is_a(index, list | range) or getattr(index, "ndim", 0) > 0 or (batched and is_a(index, tuple)):
        return [plain(key) for key in (index.tolist() if hasattr(index, "ndim") else index)]
    return None if batched else [plain(index)]


def _worker() -> int:
    info = get_worker_info()
    return info.id if info else 0


_examiners: dict[tuple[str, int, int, int], Examiner] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_examiners.clear)
