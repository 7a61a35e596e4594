"""Read a few samples again and again in one process, as a worker that is never replaced would.

Workers hide what reading does to a dataset, because their copies are thrown away.
"""

import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from torch.utils.data import default_collate

from loaderlab.diagnosis.experiments.snapshots import Snapshot, State, same_object, sums
from loaderlab.diagnosis.job import Job, become_worker, read_one, reads_whole_batches
from loaderlab.findings import memory
from loaderlab.findings.speed import Rows
from loaderlab.findings.state import Reread, Stored, Update
from loaderlab.inspecting import generators
from loaderlab.inspecting.loaders import epoch_setters
from loaderlab.inspecting.reach import walk
from loaderlab.inspecting.values import MAX_HELD, bytes_of, leaves, length, plain
from loaderlab.objects import is_a
from loaderlab.observing.plain import ARRAYS
from loaderlab.recording.fields import Fields
from loaderlab.recording.fingerprints import Prints, print_of, prints
from loaderlab.sandbox import gate
from loaderlab.sandbox.records import Skipped

STREAM_SAMPLES = 32
_FAILED = {"": 0}


def reread(job: Job) -> None:
    job.begin_epoch(0)
    # An unseeded NumPy generator would make every pass differ.
    vars(np.random.bit_generator)["randbits"] = random.getrandbits
    with become_worker(job):
        bench = _Bench(job)
        stored = bench.read_repeatedly()
        if job.settings.persistent:
            job.write(*bench.updates({record.path for record in stored}))
        if job.settings.forks:
            job.forbid_writes("what reading costs the workers in memory")
            job.write(*memory.in_use(bench.roots, bench.replay))


class _Bench:
    def __init__(self, job: Job) -> None:
        self.job, self.loader = job, job.loader
        self.dataset: Any = job.loader.dataset
        self.roots = {"dataset": self.dataset, "collate_fn": self.loader.collate_fn}
        self.batched = self.loader.batch_sampler is not None
        keys = range(STREAM_SAMPLES) if job.settings.stream else job.keys
        self.keys = [key for key in keys if plain(key) not in job.skip]
        self.stream: Iterator[Any] = iter(())
        self.random = [(g, generators.save(g)) for g in generators.find(self.roots).values()]

    def snapshot(self, ordered: bool = False) -> Snapshot:
        moving = self.job.settings.stream and not ordered
        return Snapshot(self.roots, ordered=ordered, rows_may_move=moving)

    def rewind(self) -> None:
        for generator, state in self.random:
            generators.restore(generator, state)

    def read(self, keys: list[Any], *, restart: bool = True) -> list[tuple[Any, Prints]]:
        """Each sample with its fingerprints. They are collated too, as that may write to them."""
        if self.job.settings.stream and restart:
            self.stream = iter(self.dataset)
        results = []
        for key in keys:
            try:
                sample = self._read(key)
            except Exception:
                results.append((None, _FAILED))
                continue
            results.append((sample, prints(sample)))
        return results

    def collate(self, results: list[tuple[Any, Prints]]) -> Prints:
        samples = [sample for sample, content in results if content is not _FAILED]
        step = min(self.loader.batch_size or 2, 4) if self.batched else 1
        found = {}
        for start in range(0, len(samples), step):
            batch = samples[start : start + step]
            with suppress(Exception):
                collated = self.loader.collate_fn(batch if self.batched else batch[0])
                found[str(start)] = print_of(Fields.of(collated, in_a_copy=True))
        return found

    def _read(self, key: Any) -> Any:
        stream = self.job.settings.stream
        with gate.reading():
            return next(self.stream) if stream else read_one(self.job, self.dataset, key)

    def replay(self) -> list[Prints]:
        self.rewind()
        results = self.read(self.keys)
        return [*(content for _, content in results), self.collate(results)]

    def _read_while_time_allows(self, keys: list[Any], restart: bool) -> list[tuple[Any, Prints]]:
        results: list[tuple[Any, Prints]] = []
        reserve, held = self.job.time_left * 0.9, 0
        for key in keys:
            if len(results) >= 2 and self.job.time_left < reserve:
                break
            if results and (held := held + bytes_of(results[-1][0])) > MAX_HELD:
                break
            results += self.read([key], restart=restart and not results)
        return results

    def read_repeatedly(self) -> list[Stored]:
        middle = len(self.keys) // 2
        snapshots, keys, at_first = [self.snapshot()], [], self.sequences()
        self.read(self.keys[:1])  # it may set something up, with draws that no later read makes
        self.rewind()
        first: list[tuple[Any, Prints]] = []
        halves = []
        for half in (self.keys[:middle], self.keys[middle:]):
            results = self._read_while_time_allows(half, restart=not first)
            self.collate(results)
            halves.append(half[: len(results)])
            first += results
            keys += halves[-1]
            snapshots.append(self.snapshot())
        self.keys = keys
        if all(content is _FAILED for _, content in first):
            if keys:
                self.job.write(Skipped("what reading changes", "No sample could be read alone."))
            return []
        settled = [prints(sample) for sample, _ in first]
        earlier = sums(self.roots, {record.path for record in _changes(snapshots)})
        for _ in range(2):  # other draws, and another order: a scratch buffer ends up different
            self.collate(self.read(keys[::-1]))
        snapshots.append(self.snapshot())
        alike = dict(earlier.items() & sums(self.roots, set(earlier)).items())
        changes = [
            replace(record, reordered=record.changed[2] and record.path in alike)
            for record in _changes(snapshots)
        ]
        through = settled != [prints(sample) for sample, _ in first]
        self.rewind()
        again = self.read(halves[0])
        self.collate(again)
        again += self.read(halves[1], restart=not again)
        stored = list(self.without_histories(changes, at_first))
        if self.job.settings.stream:  # a cache outlasts a new start, and a buffer does not
            self.read(keys[:1])
            now = self.snapshot().states
            kept = {r.path for r in stored if r.path in now and now[r.path].size >= r.sizes[-1]}
            stored = [r if r.path in kept else replace(r, holds_data=False) for r in stored]
        before, after = (tuple(content for _, content in results) for results in (first, again))
        seen = not snapshots[0].partial or snapshots[-1].opaque
        self.job.write(*stored, *self.rows(first[0][0]))
        self.job.write(Reread(tuple(map(plain, keys)), before, after, through, seen))
        return stored

    def sequences(self) -> dict[str, tuple[int, bool]]:
        """Each list's or deque's length, and whether it pushes old items out."""
        found = ((path, thing) for path, thing in walk(self.roots) if type(thing) in (list, deque))
        return {path: (len(t), getattr(t, "maxlen", None) is not None) for path, t in found}

    def without_histories(
        self, records: Iterable[Stored], at_first: dict[str, tuple[int, bool]]
    ) -> Iterator[Stored]:
        """A window of recent samples, kept for mixing or replay, is meant to go on changing."""
        records, size = list(records), length(self.dataset) or 0
        moving = {record.path for record in records if record.changed[2]}
        windows = tuple(
            path + "["
            for path, (count, bounded) in self.sequences().items()
            if path in moving and (bounded or (at_first.get(path) == (0, False) and count < size))
        )
        for record in records:
            inside = (record.path + "[").startswith(windows)
            # It may also say which entries a cache keeps, as in YOLO's mosaics.
            inside |= bool(windows) and (record.kind == "container" or record.blank)
            yield replace(record, holds_data=False) if inside else record

    def rows(self, sample: Any) -> Iterator[Rows]:
        size = self.loader.batch_size
        if self.job.settings.stream or not size or self.loader.collate_fn is not default_collate:
            return
        if reads_whole_batches(self.dataset):
            return
        held = [(path, thing) for path, thing in walk(self.roots) if is_a(thing, ARRAYS)]
        tables = [(p, t) for p, t in held if (length(t) or 0) >= (length(self.dataset) or 0)]
        arrays = [leaf for _, leaf in leaves(sample) if is_a(leaf, ARRAYS) and leaf.ndim]
        homes = [next((p for p, t in tables if same_object(t, leaf)), "") for leaf in arrays]
        if homes and all(homes):
            yield Rows(homes[0], size)

    def updates(self, changed_by_reading: set[str]) -> Iterator[Update]:
        """Updates that change what is read, through memory that workers cannot see."""
        calls: list[tuple[str, Callable[[int], Any]]] = list(epoch_setters(self.loader))
        if self.job.before_epoch:
            calls = [("before_epoch", partial(self.job.before_epoch, self.job.outer))]
        for name, call in islice(calls, 4):
            with suppress(Exception):  # a schedule may be shorter than the epochs tried here
                call(0)
                samples, before = self.replay(), self.snapshot(ordered=True).states
                for epoch in (1, 2, 3, 5, 10, 30, 100):
                    call(epoch)
                    paths = self._private_changes(before, self.snapshot(ordered=True).states)
                    paths = [path for path in paths if path not in changed_by_reading]
                    if paths and self.replay() != samples:
                        yield Update(name, tuple(paths))
                        return

    def _private_changes(self, before: dict[str, State], after: dict[str, State]) -> list[str]:
        reached, private = list[str](), list[str]()
        for path, state in after.items():
            old = before.get(path)
            if old is None or old.content != state.content:
                in_place = old is not None and old.identity == state.identity
                spawned_tensor = not self.job.settings.forks and state.tensor
                visible = in_place and (state.shared or spawned_tensor)
                (reached if visible else private).append(path)
        # A plain attribute beside a shared one, or a list around it, is the parent's own record.
        owners = tuple(path.rsplit(".", 1)[0] for path in reached)
        return [p for p in private if p.rsplit(".", 1)[0] not in owners and not _holds(p, reached)]


def _holds(path: str, inner: list[str]) -> bool:
    return any(other.startswith(path + "[") for other in inner)


def _changes(snapshots: list[Snapshot]) -> Iterator[Stored]:
    for path, last in snapshots[-1].states.items():
        states = [snapshot.states.get(path) for snapshot in snapshots]
        pairs = zip(states, states[1:], strict=False)
        changed = tuple(
            old is not None and old.content != getattr(new, "content", 0) for old, new in pairs
        )
        start = states[0]
        if states[1] and not start:  # made by the first reads
            changed = (True, *changed[1:])
        if any(changed):
            sizes = tuple(state.size if state else 0 for state in states)
            blank = start is None or start.blank or start.kind != last.kind
            yield Stored(path, last.kind, sizes, changed, last.shared, blank, last.holds_data)
