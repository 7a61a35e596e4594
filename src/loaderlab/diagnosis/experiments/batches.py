"""Collate a worker's samples, and make the checks on them that only a copy can afford."""

import os
import sys
import time
import warnings
from contextlib import suppress
from typing import Any

from torch.utils.data import default_collate, get_worker_info

from loaderlab.diagnosis.experiments import forms
from loaderlab.diagnosis.experiments.snapshots import same_object
from loaderlab.diagnosis.experiments.staging import CopyRecorder
from loaderlab.diagnosis.experiments.workers import Workers
from loaderlab.diagnosis.job import read_one
from loaderlab.findings import collation, speed
from loaderlab.findings.dropping import Swallowed
from loaderlab.findings.state import Overwritten
from loaderlab.findings.values import Searched
from loaderlab.inspecting.reach import walk
from loaderlab.inspecting.values import MAX_HELD, Key, bytes_of, explain, leaves, plain, shorten
from loaderlab.recording.fingerprints import KIND, NUMBER, Prints, differences, prints
from loaderlab.recording.passes import Seen
from loaderlab.sandbox import gate
from loaderlab.sandbox.records import Busy

COMPARED = 256  # samples of each worker in an epoch, which are looked at closely
USUAL = 4  # samples that show what a normal one looks like


class Inspector:
    """For one epoch of one worker. Unless it ``reports``, it only collates."""

    def __init__(
        self, workers: Workers, recorder: CopyRecorder, batched: bool, reports: bool
    ) -> None:
        self.workers, self.job, self.recorder = workers, workers.job, recorder
        self.dataset, self.collate_fn = recorder.roots.values()
        self.batched, self.reports = batched, reports
        self.said: set[Any] = set()
        self.earlier: list[Prints] = []  # of this batch's samples, when they were read
        self.usual: list[Any] = []
        self.swallowed = 0
        self.previous: tuple[tuple[Key, ...], Any, Prints] | None = None
        self.began = time.process_time(), time.thread_time()
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = self._warned

    def say(self, *records: Any, once: bool = True) -> None:
        if self.reports:
            self.job.write(*(record for record in records if not once or record not in self.said))
            self.said.update(records if once else ())

    def _warned(self, message: Any, *_: Any, **__: Any) -> None:
        error = sys.exception()
        # A miss in a cache, or a default, is no error unless the warning is about it.
        is_a_miss = isinstance(error, KeyError | AttributeError) and str(error) not in str(message)
        if error is not None and not isinstance(error, ImportError) and not is_a_miss:
            self.swallowed += 1
            worker = getattr(get_worker_info(), "id", 0)
            self.say(Swallowed(shorten(explain(error), 200), worker, self.swallowed))

    @property
    def closely(self) -> bool:
        return self.reports and self.recorder.position < COMPARED

    def read(self, sample: Any) -> None:
        if self.closely:
            self.earlier.append(prints(sample))
        heard, worker = self.recorder.draws.listener, get_worker_info()
        if worker:
            self.say(*self.workers.files.newly_moved(heard, worker.id, self.recorder.roots))

    def collate(self, data: Any, keys: tuple[Key, ...]) -> Seen | None:
        """None if that fails."""
        self.job.write(Busy(os.getpid(), "collate", keys))
        listed = self.batched and isinstance(data, list) and len(data) == len(keys)
        samples = list(data) if listed else []  # a collate function may sort its argument
        for key, sample, content in zip(keys[:-1], samples, self.earlier, strict=False):
            if keys.count(key) == 1:
                self._compare("sample", key, sample, content)
        try:
            with gate.reading():
                batch = self.collate_fn(data)
        except Exception as error:
            self.recorder.stop_listening()
            if self.reports:
                self._blame(keys, samples if self.batched else [data], explain(error))
            return None
        self.recorder.stop_listening()
        if self.reports:
            self._examine(keys, samples, batch)
        return self.recorder.end(batch)

    def _examine(self, keys: tuple[Key, ...], samples: list[Any], batch: Any) -> None:
        settings, number = self.job.settings, self.recorder.fetches
        # Behind a wrapper, the batches that the loop gets are searched instead.
        self.say(Searched(len(keys) * (not settings.wrapped)), once=False)
        if self.collate_fn is default_collate:
            self.say(*collation.lost_key(samples, keys))
        if settings.workers:
            self.say(*forms.unsendable(batch))
        if not self.usual and bytes_of(samples[:USUAL]) < MAX_HELD:
            self.usual = samples[:USUAL]
        if not self.closely:
            return
        self.say(*forms.doubles(batch), *forms.transposed(samples, batch))
        if settings.workers:
            self.say(*forms.oversized(batch, self.workers.goes_by_handle))
            self.say(*speed.thread_pools(*self.began) if number in (2, 8) else ())
        if self.previous and not set(keys) & set(self.previous[0]):
            self._compare("batch", self.previous[0][0], *self.previous[1:])
        if self.job.pins and number == 1:
            self.say(*forms.unpinned(batch))
        self.previous = (keys, batch, prints(batch)) if keys else None

    def _blame(self, keys: tuple[Key, ...], samples: list[Any], error: str) -> None:
        """Usual samples come from another batch, or else from all over the dataset."""
        for key in () if self.usual else self.job.keys[:: len(self.job.keys) // USUAL + 1]:
            if plain(key) not in self.job.skip:
                self.job.write(Busy(os.getpid(), "sample", (plain(key),)))
                with suppress(Exception), gate.reading():
                    self.usual.append(read_one(self.job, self.dataset, key))
        collate = self.collate_fn if self.batched else lambda one: self.collate_fn(one[0])
        self.job.write(Busy(os.getpid(), "collate", keys))
        with gate.reading():
            self.say(*collation.blame(samples, keys, error, collate, self.usual))

    def _compare(self, what: Any, key: Key, value: Any, earlier: Prints) -> None:
        """See whether it still holds what it held when it was handed out."""
        changed = differences(earlier, prints(value))
        data = [
            one for one in changed if self.recorder.stacks or earlier.get(one, 0) & KIND != NUMBER
        ]
        for field in (data or changed)[:1]:
            self._overwritten(what, key, value, field, is_a_count=not data)

    def _overwritten(
        self, what: Any, key: Key, value: Any, field: str, is_a_count: bool = False
    ) -> None:
        if (what, is_a_count) not in self.said:
            self.said.add((what, is_a_count))
            leaf, held = dict(leaves(value)).get(field), walk(self.recorder.roots)
            holders = (path for path, thing in held if same_object(thing, leaf) or thing is value)
            self.say(Overwritten(what, key, field, next(holders, ""), is_a_count))

    def compare_together(self, wanted: list[Any], samples: Any) -> None:
        """``__getitems__`` may fill one object many times before anyone sees it."""
        if self.recorder.fetches > 1 or not isinstance(samples, list) or len(samples) < 2:
            return
        first, last = samples[0], dict(leaves(samples[-1]))
        common = [p for p, leaf in leaves(first) if same_object(leaf, last.get(p))]
        common = [p for p, _ in leaves(first)] if first is samples[-1] else common
        with suppress(Exception), gate.reading():
            ends = [wanted[0], wanted[0], wanted[-1]] if common and self.reports else []
            one, same, other = (prints(self.dataset.__getitems__([key])[0]) for key in ends)
            for path in (path for path in common if one[path] == same[path] != other[path]):
                self._overwritten("sample", plain(wanted[0]), first, path)
