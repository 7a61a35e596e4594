"""What one worker notices while it reads: draws, file offsets, and values that change."""

import os
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate, default_convert, get_worker_info

from loaderlab.diagnosis.experiments import forms, seeding
from loaderlab.diagnosis.experiments.snapshots import is_handle
from loaderlab.diagnosis.job import Job, far_keys, read_one
from loaderlab.findings import speed
from loaderlab.findings.dropping import Swallowed
from loaderlab.findings.files import FileMoved, InheritedFiles
from loaderlab.findings.judge import examine
from loaderlab.findings.shuffling import Labelled
from loaderlab.findings.state import Overwritten
from loaderlab.findings.streams import FROZEN_EPOCH, NUDGED_EPOCH
from loaderlab.inspecting import generators
from loaderlab.inspecting.reach import SCALARS, is_global, walk
from loaderlab.inspecting.values import Key, explain, leaves, plain, shorten
from loaderlab.objects import is_a
from loaderlab.observing.meter import seconds_queued
from loaderlab.observing.plain import ARRAYS
from loaderlab.recording.evidence import Collated, Draw, Operation
from loaderlab.recording.fields import Fields
from loaderlab.recording.fingerprints import Prints, differences, prints
from loaderlab.recording.listener import Watcher
from loaderlab.recording.marking import Marker
from loaderlab.sandbox import gate
from loaderlab.sandbox.isolation import descriptor_of
from loaderlab.sandbox.journal import Journal
from loaderlab.sandbox.records import Busy, Stage

WATCHED = 32  # calls of each kind, in each epoch
STUDIES = 8
_RESEEDERS = ("set_random_seed", "set_random_state")  # of albumentations and of MONAI


class Observer:
    def __init__(
        self,
        job: Job,
        journal: Journal,
        dataset: Any,
        collate: Any,
        files: InheritedFiles,
        by_handle: Callable[[torch.Tensor], bool],
    ) -> None:
        info = get_worker_info()
        self.job, self.journal, self.files = job, journal, files
        self.dataset, self.collate, self.worker = dataset, collate, info.id if info else 0
        self.roots = {"dataset": dataset, "collate_fn": collate}
        self.said: set[Any] = set()
        self.far_keys = far_keys(job)
        self.studies: Counter[str] = Counter()
        self.understood: set[tuple[Stage, str]] = set()
        self.earlier_collations: list[Callable[[], Any]] = []
        self.by_handle = by_handle
        files.settle()
        handles = (
            path
            for path, thing in walk({"dataset": dataset})
            if is_handle(thing) and not is_a(thing, type) and not is_global(path)
        )
        self.inherited_handle = next(handles, "") if job.settings.forks else ""
        self.reseeders = [
            f"{path}.{name}"
            for path, thing in walk({"dataset": dataset})
            for name in _RESEEDERS
            if not is_a(thing, type) and hasattr(type(thing), name)
        ]
        self.began = time.process_time(), time.thread_time()
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = self._warned

    def _warned(self, message: Any, *_: Any, **__: Any) -> None:
        error = sys.exception()
        if error is not None and not isinstance(error, ImportError) and self.epoch == 0:
            self.journal.write(Swallowed(shorten(explain(error), 200)))

    def begin(self, epoch: int) -> None:
        self.epoch, self.watcher = epoch, Watcher(self.roots)
        self.calls: Counter[Stage] = Counter()
        self.moved: Counter[str] = Counter()
        self.previous: tuple[tuple[Key, ...], Any, Prints] | None = None

    def say(self, records: Iterable[Any]) -> None:
        for record in records:
            if record not in self.said:
                self.said.add(record)
                self.journal.write(record)

    def call(self, stage: Stage, function: Callable[[], Any]) -> tuple[Any, float]:
        """The function's result, and the seconds that it took."""
        self.calls[stage] += 1
        self.watcher.moves = {}
        stock = stage == "collate" and self.collate in (default_collate, default_convert)
        if stock or not self._due(stage):
            return _timed(function)
        try:
            with self.watcher.watching():
                return _timed(function)
        finally:
            self._note(stage)

    def _due(self, stage: Stage) -> bool:
        """Watch the first calls, and a thinning share of the rest: datasets come in parts."""
        calls = self.calls[stage]
        if calls <= WATCHED or self.job.settings.stream:
            return calls <= WATCHED
        return calls % (7 if calls < 500 else 127) == 0

    def announced(self, stage: Stage, keys: tuple[Key, ...], function: Any) -> Any:
        """``function``, with a record of each call, by which a crash or a hang is placed."""

        def call(*arguments: Any) -> Any:
            self.journal.write(Busy(os.getpid(), stage, keys))
            with gate.reading():
                return function(*arguments)

        return call

    def _note(self, stage: Stage) -> None:
        for name, (before, after) in self.watcher.moves.items():
            kind = generators.kind(self.watcher.generators[name])
            owners = (r for r in self.reseeders if name.startswith(r.rpartition(".")[0] + "."))
            draw = Draw(self.epoch, self.worker, stage, name, before, after, kind, next(owners, ""))
            if self.epoch != FROZEN_EPOCH:
                self.journal.write(draw)
        if stage == "sample":
            self.say(map(Operation, self.watcher.noticed))
        for descriptor in self.files.newly_moved(self.watcher.descriptors):
            held = (path for path, thing in walk(self.roots) if descriptor_of(thing) == descriptor)
            name = self.files.names[descriptor]
            self.say([FileMoved(self.worker, descriptor, next(held, ""), name)])

    def follow_up(self, stage: Stage, again: Callable[[], Any] | None) -> None:
        """Study the generators that the last call moved, if it can be made ``again``."""
        if again is None:
            for name in self.watcher.moves if self.epoch == NUDGED_EPOCH else ():
                generators.nudge(self.watcher.generators[name])
            self.moved.update(list(self.watcher.moves))
            for name, times in self.moved.items() if self.epoch == FROZEN_EPOCH else ():
                if times > 1:  # one that draws only now and then may be choosing files
                    generators.seed(self.watcher.generators[name], 0)
            return
        new = [name for name in self.watcher.moves if (stage, name) not in self.understood]
        if new and self.studies[stage] < STUDIES and self.job.time_left > 0:
            self.studies[stage] += 1
            others = self.far_reads() if stage == "sample" else self.earlier_collations
            self.previous = None  # a repeated call may write to the last batch
            for record in seeding.study(self.watcher, stage, again, others):
                self.say([record])
                if record.matters and (len(others) >= 2 or record.kind == "never"):
                    self.understood.add((stage, record.generator))
        if stage == "collate" and len(self.earlier_collations) < 2 and self.watcher.moves:
            self.earlier_collations.append(again)

    def far_reads(self) -> list[Callable[[], Any]]:
        """Reads of the first, the middle and the last sample."""
        keys = [key for key in self.far_keys if plain(key) not in self.job.skip]
        read = partial(read_one, self.job, self.dataset)
        return [self.announced("sample", (plain(key),), partial(read, key)) for key in keys]

    def compare(self, keys: tuple[Key, ...], samples: list[Any], earlier: list[Prints]) -> None:
        """See whether samples still hold what they held when they were read."""
        for key, sample, content in zip(keys[:-1], samples, earlier, strict=False):
            if keys.count(key) == 1 and (changed := differences(content, prints(sample))):
                self._overwritten("sample", key, sample, changed[0])
                return

    def compare_together(self, wanted: list[Any], samples: Any) -> None:
        """``__getitems__`` may fill one object many times before anyone sees it."""
        if not isinstance(samples, list) or len(samples) < 2 or wanted[0] is wanted[-1]:
            return
        last = dict(leaves(samples[-1]))
        common = [
            path
            for path, leaf in leaves(samples[0])
            if samples[0] is samples[-1] or _same_object(leaf, last.get(path))
        ]
        with suppress(Exception):
            ends = [wanted[0], wanted[0], wanted[-1]] if common else []
            one, same, other = (prints(self.dataset.__getitems__([key])[0]) for key in ends)
            for path in common:
                if one[path] == same[path] != other[path]:
                    self._overwritten("sample", plain(wanted[0]), samples[0], path)
                    return

    def examine(self, keys: tuple[Key, ...], samples: list[Any], batch: Any, closely: bool) -> None:
        settings = self.job.settings
        self.say([Collated()])
        if settings.workers:
            self.say(forms.unsendable(batch))
        if not settings.wrapped:  # else the loop's batches are other ones
            fields = Fields.of(batch, in_a_copy=True)
            for record in examine(fields, keys, samples, self.calls["collate"]):
                self.journal.write(record)
        if not closely:
            return
        if Labelled() not in self.said and self._may_be_sorted(samples or [batch]):
            self.say([Labelled()])
        if settings.workers and self.calls["collate"] in (2, 8):
            self.say(speed.thread_pools(*self.began))
        self.say(forms.doubles(batch))
        if samples:
            self.say(forms.transposed(samples, batch))
        if settings.workers:
            self.say(forms.oversized(batch, self.by_handle))
        if self.previous and not set(keys) & set(self.previous[0]):
            old_keys, old, content = self.previous
            if changed := differences(content, prints(old)):
                self._overwritten("batch", old_keys[0], old, changed[0])
        if self.job.pins and self.calls["collate"] == 1:
            self.say(forms.unpinned(batch))
        self.previous = (keys, batch, prints(batch)) if keys else None

    def _may_be_sorted(self, samples: list[Any]) -> bool:
        """A batch of sorted data holds some class twice. Where none does, a probe is spared."""
        classes = [
            pair
            for row in Marker(None, True).table((), samples).rows()
            for pair in row.classes.items()
        ]
        cannot_tell = len(samples) == 1 or self.job.label is not None
        return bool(classes) and (cannot_tell or len(set(classes)) < len(classes))

    def _overwritten(self, what: Any, key: Key, value: Any, field: str) -> None:
        if what not in self.said:
            self.said.add(what)
            leaf = dict(leaves(value)).get(field)
            held = (p for p, t in walk(self.roots) if _same_object(t, leaf) or t is value)
            self.journal.write(Overwritten(what, key, field, next(held, "")))


def _timed(function: Callable[[], Any]) -> tuple[Any, float]:
    """Time spent waiting for a core is the machine's doing, and does not count."""
    queued = seconds_queued()
    with gate.reading():
        began, computed = time.perf_counter(), time.thread_time()
        result = function()
        took = time.perf_counter() - began
    if took > 0.01:
        computing = min(time.thread_time() - computed, took)  # a coarse clock can give more
        took = max(computing, took - max(0, seconds_queued() - queued))
    return result, took


def _same_object(one: Any, other: Any) -> bool:
    if is_a(one, ARRAYS) and is_a(other, ARRAYS):
        return overlap(one, other)
    return one is other and not is_a(one, SCALARS)


def overlap(one: Any, other: Any) -> bool:
    """Whether two arrays or tensors may lie in the same memory."""
    with suppress(TypeError, RuntimeError):
        arrays = [a.detach().numpy() if is_a(a, torch.Tensor) else a for a in (one, other)]
        return bool(np.may_share_memory(*arrays))
    return False
