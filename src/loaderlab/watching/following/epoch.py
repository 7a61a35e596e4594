"""Record one epoch of one loader, in the loop's process."""

import math
import threading
from collections.abc import Callable
from time import perf_counter
from typing import Any, Protocol

from loaderlab.inspecting.values import plain_all
from loaderlab.observing import Fetch, Observer, Taken
from loaderlab.observing.plain import WithoutModes
from loaderlab.recording.marking import Marker
from loaderlab.recording.passes import Seen
from loaderlab.tracing.recorder import USUAL, Recorder
from loaderlab.tracing.summary import MIN_LOOKS
from loaderlab.watching.following.examiner import Probe
from loaderlab.watching.following.guard import guarded
from loaderlab.watching.following.ledger import MAX_SHARED, Ledger

# A look for hot spots costs up to 1 ms of a busy core, and a watch is always on. So it looks about
# so often in the first second of fetching, and only twice as often in the first four.
LOOKS = 25
RAREST = 0.25  # seconds between two looks
SKIPPED = 100e-6  # seconds, in which nothing trains on a batch
TIMELINE_SAMPLES = 50_000  # in the latest batches, which are kept for the timeline
TIMELINE_BATCHES = range(50, 2001)


def _interval(least: float, work: float, looks: int) -> float:
    """The looks thin out only once there are plenty, so that a short run gets hot spots too.

    >>> _interval(0.003, work=0.25, looks=MIN_LOOKS), _interval(0.003, work=0.25, looks=50)
    (0.003, 0.04)
    """
    if looks < 2 * MIN_LOOKS:
        return least
    return max(least, min(2 * math.sqrt(work) / LOOKS, RAREST))


class _Waited(threading.local):
    seconds = 0.0  # for all loaders


_waited = _Waited()


class Owner(Protocol):
    """What an epoch needs of the ``Follower``."""

    def fail(self, why: str) -> None: ...

    def progress(self, epoch: "Epoch", state: str, urgent: bool = False) -> None: ...

    def let_go(self, epoch: "Epoch") -> None: ...

    def number_of(self, dataset: Any) -> int: ...


class Epoch:
    def __init__(self, owner: Owner, ledger: Ledger, probe: Probe, dataset: Any) -> None:
        self.owner, self.ledger, self.record = owner, ledger, ledger.begin()
        self.closed = False
        self.stepped = 0.0  # when an optimizer last stepped on the latest batch
        self._given = -math.inf  # that batch
        self.length: Callable[[], int | None] = lambda: None
        self.looks = self.together = 0  # since the last batch
        examined = self.record.examined
        self.observer = Observer(self._taken, ())
        self.observer.close()  # it reports all the same, while the follower keeps the hooks in
        self._probe = probe._replace(epoch=self.record.epoch, marks=examined, draws=examined)
        self.observer.probe = self._probe
        self._marker: Marker | None = Marker(dataset)
        self._latest: Taken | None = None
        self._opened: float | None = None
        self._asked = 0.0
        self._waited = _waited.seconds  # as this step began
        ledger.thread = threading.get_ident()
        self._recorder = Recorder(ledger.log, wrapped=False)
        self._set_interval()

    def _set_interval(self) -> None:
        totals = self.ledger.log.totals
        work = totals.fetch + totals.collate
        # Workers get their first orders before any work is known, and those may be long ones.
        least = self._recorder.interval if work else USUAL
        self.observer.interval = _interval(least, work, totals.looks)

    def opened(self) -> None:
        self._opened = perf_counter()

    def left(self) -> None:
        self.owner.let_go(self)

    def _taken(self, taken: Taken, _: Any) -> None:
        self._latest = taken

    @guarded
    def asking(self) -> None:
        self.record.skipped += not self.stepped and perf_counter() - self._given < SKIPPED
        if self._opened is not None:
            self._recorder.opened(self._opened)
            self._opened = None
        if not self.closed:
            self.owner.progress(self, "waiting")
            if self.ledger.thread == (thread := threading.get_ident()) and self.record.steps:
                self.ledger.others += _waited.seconds - self._waited
            self.ledger.thread, self.ledger.was_asked = thread, True
        if self._recorder.gpu:
            self._recorder.gpu.begin()
        self._asked = perf_counter()

    @guarded
    def answered(self, batch: Any, error: BaseException | None) -> None:
        if self.closed:
            return
        ledger, record, recorder = self.ledger, self.record, self._recorder
        if error is not None:
            recorder.asked(self._asked, after_a_pause=False)
            if isinstance(error, StopIteration):
                recorder.ended()
                record.ended = True
                self.close()
                self.owner.progress(self, "ended")
            elif isinstance(error, Exception):  # after Ctrl-C, it was last waiting
                self.owner.progress(self, "raised")
            return
        taken, self._latest = self._latest, None
        ledger.log.totals.missing |= self.observer.missing
        known = len(ledger.not_finite)
        self._keep(taken and taken.fetch, taken and taken.worker or 0)
        if taken:
            if fetch := taken.fetch:
                # Workers share out what we did in them, as they do the rest of their work.
                ours = perf_counter() - taken.received
                ours += fetch.overhead / (taken.source.workers or 1)
                ledger.ours += ours
                keys = fetch.indices and plain_all(fetch.indices)
                fetch = Fetch(keys, *fetch[1:-2], None, ours)
            recorder.note(Taken(*taken[:2], fetch, *taken[3:]), batch)
        recorder.turn(self._asked, False, batch)
        self._set_interval()
        if record.steps > 1:  # the first wait is start-up
            ledger.looks += self.looks
            ledger.together += self.together
        self.looks = self.together = 0
        record.ended = record.steps == self.length()  # Lightning does not ask for one more
        first_nan = len(ledger.not_finite) > known
        self.owner.progress(self, "step", urgent=first_nan)  # the step may end the process
        self.stepped, self._given = 0, perf_counter()
        self._waited = _waited.seconds = _waited.seconds + self._given - self._asked

    def close(self) -> None:
        if not self.closed:
            # Nobody tells us of a ``break``. The last step lasted at least until the optimizer's.
            self._recorder.asked(self.stepped or perf_counter(), after_a_pause=not self.stepped)
            self.closed, self._marker = True, None
            self._probe.let_go()

    def _keep(self, fetch: Fetch | None, worker: int) -> None:
        """What the examiner saw."""
        ledger, record, seen = self.ledger, self.record, fetch and fetch.seen
        if type(seen) is not Seen:
            if type(seen) is str:
                self.owner.fail(seen)
            seen = Seen(0)
        if not record.steps:
            batches = TIMELINE_SAMPLES // (fetch and fetch.size or 1)
            ledger.log.records.keep = min(max(batches, TIMELINE_BATCHES[0]), TIMELINE_BATCHES[-1])
        if seen.table and self._marker:
            with WithoutModes():  # only this process can name the innermost dataset
                self._marker.add_slots(seen.table, self.owner.number_of)
        record.add(seen, worker)
        ledger.add(seen, worker)
        wants_more = record.chooses and ledger.served < MAX_SHARED
        if seen.table and record.head_is_full and not wants_more:
            self.observer.probe = self._probe._replace(marks=False)
