"""Describe a loader from what it holds, and know it again when a framework builds it anew."""

import gc
import random
import sys
import weakref
from collections.abc import Iterable
from itertools import islice, takewhile
from types import FrameType, FunctionType, SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset

from loaderlab.findings.classes import class_tables
from loaderlab.inspecting.loaders import epoch_setters, reseeders, samplers, serves_positions
from loaderlab.inspecting.reach import calls_any, is_library, may_call, walk
from loaderlab.objects import attributes, class_attribute, is_a
from loaderlab.observing.lengths import known_length, stored_length
from loaderlab.observing.places import is_own, nearest_own_line
from loaderlab.observing.plain import TABLES, bare, column_arrays, plain_key, row
from loaderlab.recording.evidence import Offered, Operation, Settings
from loaderlab.recording.fields import Fields
from loaderlab.recording.fingerprints import digest, fingerprint
from loaderlab.recording.listener import SHUFFLES
from loaderlab.recording.marking import MAX_STORED
from loaderlab.recording.names import places_of
from loaderlab.recording.sampling import is_switched_off, sampler_facts
from loaderlab.watching.following.ledger import Description

MAX_ENTRIES, MAX_ENTRY_PARTS = 16, 64  # of a table, and of each: enough to tell two datasets apart
SETTINGS = (
    "dataset",
    "batch_size",
    "num_workers",
    "drop_last",
    "sampler",
    "batch_sampler",
    "collate_fn",
    "worker_init_fn",
)


def _stored(loader: DataLoader[Any]) -> Any:
    """The settings that it stores. A subclass may have a property or a ``__getattribute__``."""
    held = attributes(loader)
    found = SimpleNamespace(**{name: held.get(name) for name in SETTINGS})
    found.batch_size, found.num_workers = plain_key(found.batch_size), plain_key(found.num_workers)
    found.drop_last = found.drop_last is True
    return found


class Birth(NamedTuple):
    """Where a loader was built."""

    line: tuple[str, int] | None = None
    by_the_user: bool = False  # and not by a library that this line called
    dataset: int = 0  # its id, which stays taken while the loader lives


def birth_of(loader: DataLoader[Any], others: Iterable[Birth]) -> Birth:
    """In its ``__init__``. A framework's copy of the user's loader keeps that loader's line."""
    frames, dataset = _frames(), id(attributes(loader).get("dataset"))
    inits = [getattr(vars(k).get("__init__"), "__code__", None) for k in type(loader).__mro__]
    inner = [*takewhile(lambda f: f.f_code in inits or not is_own(f.f_code.co_filename), frames)]
    first = inner[-1].f_code.co_varnames[:1]
    direct = any(inner[-1].f_locals.get(name) is loader for name in first)
    originals = {one.line for one in others if one.by_the_user and one.dataset == dataset}
    if not direct and len(originals) == 1:
        return Birth(originals.pop(), True, dataset)
    return Birth(nearest_own_line(frames[len(inner) - 1].f_back), direct, dataset)


class Identity:
    """Lightning, the Trainer and many loops build a new DataLoader for each epoch."""

    def __init__(self, loader: DataLoader[Any], birth: Birth) -> None:
        frames, stored = _frames(), _stored(loader)
        self._line = birth.line if birth.by_the_user else None
        self._loader, self._dataset = weakref.ref(loader), Handle(stored.dataset)
        self._likeness = likeness(stored.dataset)
        self._callers = [(f.f_code, f.f_lineno) for f in frames if is_own(f.f_code.co_filename)]
        # A sampler's numbers, such as its epoch, change. Its indices say which samples it serves.
        parts = [(type(s), _outline(s, 1, scalars=False)) for _, s in samplers(stored)]
        self._shape = type(loader), stored.batch_size, stored.num_workers, parts

    def is_of(self, loader: DataLoader[Any]) -> bool:
        return self._loader() is loader

    def continues(self, earlier: "Identity") -> bool:
        same_data = self._dataset.is_of(earlier._dataset) or (
            self._likeness == earlier._likeness and self._callers == earlier._callers
        )
        # One fold may train on just the samples that another has validated on.
        lines = {self._line, earlier._line} - {None}
        return same_data and len(lines) < 2 and self._shape == earlier._shape


class Handle:
    """Knows an object again without keeping it alive. A list allows no weak reference."""

    def __init__(self, thing: Any) -> None:
        weak = type(thing).__weakrefoffset__ != 0
        self._reference = weakref.ref(thing) if weak else None
        self._stand_in = None if weak else (id(thing), likeness(thing))

    def is_of(self, other: "Handle") -> bool:
        if self._reference and other._reference:
            return self._reference() is other._reference() is not None
        return self._stand_in == other._stand_in


def describe(loader: DataLoader[Any]) -> Description:
    loader = _stored(loader)
    dataset, stream = loader.dataset, is_a(loader.dataset, IterableDataset)
    module = type(dataset).__module__
    settings = Settings(
        stream=stream,
        workers=loader.num_workers or 0,
        batch_size=loader.batch_size,
        drop_last=loader.drop_last,
        has_init=loader.worker_init_fn is not None,
        positions=serves_positions(loader),
        library=module.partition(".")[0] if is_library(module) else "",
        watched=True,
    )
    records: list[Any] = [*class_tables(dataset, known_length), places_of(dataset)]
    records += [Offered("seed", path) for path in reseeders(loader)]
    records += _of_stream(loader) if stream else [sampler_facts(loader, "__init__", "__iter__")]
    size, line = None if stream else known_length(dataset), nearest_own_line(_frames()[0])
    return Description(_name(dataset), size, line, settings, likeness(dataset), tuple(records))


def _name(dataset: Any) -> str:
    """With the one dataset that it wraps, as in "Subset(ImageFolder)"."""
    names = [type(dataset).__name__]
    for _ in range(3):
        inner = [held for held in attributes(dataset).values() if is_a(held, Dataset)]
        if len(inner) == 1:
            names.append(type(dataset := inner[0]).__name__)
    return "(".join(names) + ")" * (len(names) - 1)


def _of_stream(loader: DataLoader[Any]) -> list[Any]:
    """An ``__iter__`` that is no generator runs before the first fetch, where nobody watches."""
    records: list[Any] = [Offered("epoch", path) for path, _ in epoch_setters(loader)]
    held = [thing for _, thing in walk({"dataset": loader.dataset})]
    own = class_attribute(type(loader.dataset), "__iter__")
    codes = [(f.__code__, f.__module__) for f in (own, *held) if is_a(f, FunctionType)]
    if any(calls_any(*code, {"get_worker_info"}) for code in codes):
        records.append(Operation("worker info"))
    shuffles = any(may_call(*code, SHUFFLES, loader.dataset) for code in codes)
    if shuffles and not any(map(is_switched_off, held)):
        records.append(Operation("shuffle"))
    return records


def likeness(dataset: Any) -> int:
    """
    >>> from torch.utils.data import Subset
    >>> likeness(Subset("abc", [0, 1])) == likeness(Subset("abc", [0, 1]))
    True
    >>> likeness(Subset("abc", [0, 1])) == likeness(Subset("abc", [0, 2]))
    False
    """
    return digest(repr((known_length(dataset), _outline(dataset, 4, scalars=True))))


def _outline(thing: Any, depth: int, scalars: bool) -> Any:
    """Its class, its numbers and names, and a few entries of its tables."""
    thing = bare(thing)
    if type(thing) in (int, float, str, bool):
        return digest(hex(thing) if type(thing) is int else str(thing)) if scalars else None
    if each := list(islice(column_arrays(thing), MAX_ENTRIES)):
        places = _places(len(thing))
        return len(thing), [_outline([one[i] for i in places], 0, scalars) for one in each]
    if is_a(thing, TABLES) and not is_a(thing, Dataset) and (size := stored_length(thing)):
        if is_a(thing, torch.Tensor) and not (thing.is_cpu and thing.layout is torch.strided):
            return size
        some = [row(thing, i) for i in _places(size)]
        if is_a(some[0], Dataset):
            return [_outline(entry, depth - 1, scalars) for entry in some if depth]
        entries = (Fields.of(entry, room=MAX_ENTRY_PARTS) for entry in some)
        return size, [
            [
                fingerprint(leaf)
                for leaf in entry.values()
                if getattr(leaf, "nbytes", 0) <= MAX_STORED
            ]
            for entry in entries
        ]
    if type(thing) is dict and thing:
        pairs = islice(thing.items(), MAX_ENTRIES)
        # Only its tables count: the numbers in it may be settings that change with the epoch.
        return len(thing), [_outline(value, 0, scalars=False) for _, value in pairs if depth]
    if is_a(thing, FunctionType):  # its closure may hold the rank
        cells = gc.get_referents(*thing.__closure__ or ())
        return [_outline(v, 0, scalars) for v in cells if not is_a(v, FunctionType)]
    if not depth:
        return None
    held = islice(attributes(thing).items(), 64)
    inside = [(n, _outline(v, (depth - 1) * _may_hold_samples(v), scalars)) for n, v in held]
    return type(thing).__name__, [pair for pair in inside if pair[1] is not None]


def _places(size: int) -> list[int]:
    """At no even steps: folds that deal the rows in turn differ only in some."""
    return sorted(random.Random(size).sample(range(size), min(size, MAX_ENTRIES)))


def _may_hold_samples(thing: Any) -> bool:
    return is_a(thing, Dataset) or class_attribute(type(thing), "__getitem__") is not None


def _frames() -> list[FrameType]:
    frames = [sys._getframe(1)]
    while frames[-1].f_back:
        frames.append(frames[-1].f_back)
    return frames[1:]
