"""Run the sampler for three epochs without reading a sample, and look at how it is put together."""

import pickle
import re
import types
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch.utils import data

from loaderlab.diagnosis.evidence import Raised, Size
from loaderlab.diagnosis.job import Job, SomeKeys, index_sampler, keys_in, shuffle_cheaply
from loaderlab.diagnosis.looking import generators, makers
from loaderlab.diagnosis.looking.objects import ARRAYS, is_global, walk
from loaderlab.diagnosis.looking.values import Key, as_class, explain, length, plain
from loaderlab.diagnosis.looking.watching import SHUFFLES, Watcher
from loaderlab.diagnosis.sandbox import collectives
from loaderlab.diagnosis.sandbox.journal import Journal
from loaderlab.diagnosis.sandbox.launching import MAX_RANKS
from loaderlab.diagnosis.topics.order import Order, Ranks, SamplerFacts
from loaderlab.diagnosis.topics.weights import Weights
from loaderlab.objects import Named, attributes, class_attribute, is_a

MAX_KEYS = 200_000
KEYS_TO_READ = 32

_RANK_COUNTS = ("num_replicas", "world_size", "num_ranks", "num_shards", "world", "replicas")
_DROPS = re.compile("drop_?(last|rem|inc|small|short|part|tail)")
_LISTS = (list, tuple, range, *ARRAYS)


def run_sampler(job: Job, journal: Journal) -> None:
    loader = job.loader
    journal.write(Size(length(loader.dataset)))
    if job.settings.stream:
        return
    shuffle_cheaply(loader)
    path, sampler = index_sampler(loader)
    makers.install()
    watcher = Watcher({path: sampler})
    for epoch in range(3):
        job.begin_epoch(epoch, journal)
        promised = length(loader)
        try:
            with watcher.watching():
                steps = iter(sampler)
                frame = getattr(steps, "gi_frame", None)
                taken = [_frozen(step) for step in islice(steps, 1)]
            complete = _take(steps, taken, job)
        except Exception as error:
            journal.write(Raised("sampler", (), explain(error), epoch, path))
            return
        order = _order(loader, taken, complete, (promised, length(loader)), frame)
        journal.write(order)
        if epoch == 0:
            with suppress(pickle.PicklingError, TypeError, AttributeError):
                journal.write(SomeKeys(pickle.dumps(_some_keys(loader, taken))))
            first, draws = order, bool(watcher.moves)
    journal.write(_facts(job, first, draws))
    for record in (*_weights(loader), *_ranks(job)):
        journal.write(record)


def chain(loader: Any) -> list[Named]:
    """That object and whatever it holds, short of the dataset."""
    path, sampler = index_sampler(loader)
    if loader.batch_size is not None:
        path, sampler = "sampler", loader.sampler
    found = [(p, t) for p, t in walk({path: sampler}) if p.startswith(path) or not is_global(p)]
    datasets = tuple(p for p, t in found if t is loader.dataset or is_a(t, data.Dataset))
    inside = tuple(p + step for p in datasets for step in ".[")
    return [(p, t) for p, t in found if p not in datasets and not p.startswith(inside)]


def samplers(loader: Any) -> list[Named]:
    found = chain(loader)
    inner = [(p, t) for p, t in found[1:] if class_attribute(type(t), "__iter__") and attributes(t)]
    return [found[0], *inner]


def _frozen(step: Any) -> Any:
    return list(step) if is_a(step, list) else step  # the sampler may refill its list


def _take(steps: Iterator[Any], taken: list[Any], job: Job) -> bool:
    keys, allowance = 0, job.time_left * 0.7
    for step in steps:
        taken.append(_frozen(step))
        keys += length(step) or 1 if is_a(step, _LISTS) else 1
        if keys > MAX_KEYS or (keys > 1000 and job.time_left < allowance):
            return False
    return True


def _batches(loader: Any, taken: list[Any]) -> list[list[Any]]:
    return [keys_in(step, loader.batch_sampler is not None) for step in taken]


def _some_keys(loader: Any, taken: list[Any]) -> tuple[Any, ...]:
    keys = taken if loader.batch_sampler is None else [key for step in taken for key in step]
    keys = list({plain(key): key for key in keys}.values())
    if all(isinstance(plain(key), int) for key in keys):
        keys.sort(key=plain)
    if len(keys) <= KEYS_TO_READ:
        return tuple(keys)
    half = KEYS_TO_READ // 2
    rest = keys[half:]
    return (*keys[:half], *(rest[(len(rest) - 1) * (i + 1) // half] for i in range(half)))


def _order(
    loader: Any,
    taken: list[Any],
    complete: bool,
    promised: tuple[int | None, ...],
    frame: types.FrameType | None,
) -> Order:
    batches = _batches(loader, taken)
    keys = tuple(plain(key) for batch in batches for key in batch)
    left = _left_behind(frame, set(keys), length(loader.dataset)) if frame and complete else ""
    lengths = tuple(n for n in promised if n is not None)
    return Order(keys, tuple(map(len, batches)), complete, lengths, left)


def _left_behind(frame: types.FrameType, served: set[Key], size: int | None) -> str:
    """A batch that was being filled when the sampler's generator returned."""
    if size is None or len(served) >= size:
        return ""
    variables = {name: value for name, value in frame.f_locals.items() if name != "self"}
    held = {
        key: path
        for path, thing in walk(variables)
        if type(thing) is list and all(type(k) is int and k not in served for k in thing)
        for key in thing
    }
    if held.keys() == set(range(size)) - served:
        return next(iter(held.values())).split("[")[0]
    return ""


def _facts(job: Job, order: Order, draws: bool) -> SamplerFacts:
    loader = job.loader
    found, size = samplers(loader), length(loader.dataset)
    asked = [path for path, sampler in found if asks_to_shuffle(sampler)]
    drew = any(generators.is_generator(t) and not generators.is_unused(t) for _, t in chain(loader))
    shuffler = asked[-1] if asked else found[-1][0] if draws or drew else ""
    settable = [path for path, sampler in found if hasattr(type(sampler), "set_epoch")]
    custom = any(
        not is_a(sampler, _LISTS)
        and not getattr(type(sampler).__iter__, "__module__", "torch.").startswith("torch.")
        for _, sampler in found
        if hasattr(type(sampler), "__iter__")
    )
    built_for = None
    for _, sampler in found if not custom else ():
        source = attributes(sampler).get("data_source", attributes(sampler).get("dataset"))
        if is_a(source, data.Dataset) and length(source) != size:
            built_for = length(source)
    served = set(order.keys)
    partial_epoch = custom and order.complete and len(served) < (size or 0)
    return SamplerFacts(
        path=found[0][0],
        shuffler=shuffler,
        can_set_epoch=settable[0] if settable else "",
        custom=custom,
        own_batches=type(loader.batch_sampler) is not data.BatchSampler,
        informed=any(_is_table(thing) for _, thing in chain(loader)),
        chosen=partial_epoch and (_holds_just(loader, served) or _drops_on_request(job, served)),
        hinted=partial_epoch and _hints_at_a_part(loader, served),
        sorted_by_table=custom and _is_sorted_by_a_table(loader, order.keys),
        built_for=built_for,
    )


def _is_table(thing: Any) -> bool:
    """Anything long but a list of the indices themselves."""
    if not is_a(thing, (dict, list, tuple, *ARRAYS)) or (length(thing) or 0) < 2:
        return False
    values = [plain(value) for value in islice(thing, 200)]
    return is_a(thing, dict) or len(set(values)) < len(values) or not isinstance(values[0], int)


def asks_to_shuffle(sampler: Any) -> bool:
    """A guess, which only decides how grave an order that never changes is."""
    if "shuffle" in attributes(sampler):
        return attributes(sampler)["shuffle"] is True
    made = type(sampler).__init__
    return is_a(made, types.FunctionType) and bool(SHUFFLES.intersection(made.__code__.co_names))


def _is_sorted_by_a_table(loader: Any, keys: tuple[Key, ...]) -> bool:
    """Whether the order follows from something that is stored for each sample, such as a length."""
    size, held = length(loader.dataset), [*chain(loader), *walk({"dataset": loader.dataset})]
    tables = [t for _, t in held if is_a(t, _LISTS) and length(t) == size]
    indices = [key for key in keys[:500] if isinstance(key, int) and 0 <= key < (size or 0)]
    for table in tables:
        values = [length(table[i]) or as_class(table[i]) for i in indices]
        if all(isinstance(value, int) for value in values) and len(set(values)) > 1:
            numbers = np.diff(np.array(values))
            if min((numbers > 0).sum(), (numbers < 0).sum()) <= len(numbers) / 8:
                return True
    return False


def _holds_just(loader: Any, served: set[Key]) -> bool:
    """Whether the sampler was given a part of the dataset, as a list of indices."""
    lists = [t for _, t in chain(loader) if is_a(t, (*_LISTS, set)) and length(t)]
    size = length(loader.dataset) or 0
    return any(len(served) <= len(t) < size and served <= set(map(plain, t)) for t in lists)


def _drops_on_request(job: Job, served: set[Key]) -> bool:
    """Whether the samples come back when its own ``drop_last`` is turned off."""
    outermost = index_sampler(job.loader)[1]
    for _, sampler in samplers(job.loader):
        for name, value in attributes(sampler).items():
            if value is True and _DROPS.search(name):
                keys = _keys_with(job, outermost, sampler, name, False)
                if len(set(keys)) > len(served):
                    return True
    return False


def _keys_with(job: Job, listed: Any, sampler: Any, name: str, value: Any) -> list[Key]:
    """An epoch of ``listed`` with one attribute changed, and the same random draws each time."""
    usual, taken = attributes(sampler)[name], list[Any]()
    for generator in generators.find({"sampler": listed}).values():
        generators.seed(generator, 0)
    with suppress(Exception):
        setattr(sampler, name, value)
        try:
            _take(iter(listed), taken, job)
        finally:
            setattr(sampler, name, usual)
    return [plain(key) for step in taken for key in keys_in(step, False)]


def _hints_at_a_part(loader: Any, served: set[Key]) -> bool:
    """A guess from its settings, which only decides how grave the loss is."""
    held = [item for _, sampler in samplers(loader) for item in attributes(sampler).items()]
    counted = loader.batch_size is not None and any(
        type(v) is int and v == len(served) for _, v in held
    )
    return counted or any(_DROPS.search(name) and value is True for name, value in held)


def _weights(loader: Any) -> Iterator[Weights]:
    found = samplers(loader)
    for position, (path, sampler) in enumerate(found):
        if is_a(sampler, data.WeightedRandomSampler):
            direct = all(type(outer) is data.BatchSampler for _, outer in found[:position])
            direct &= type(sampler).__iter__ is data.WeightedRandomSampler.__iter__
            weights = torch.as_tensor(sampler.weights)
            once = not sampler.replacement and sampler.num_samples == len(weights)
            uneven = bool((weights != weights[0]).any())
            yield Weights(f"{path}.weights", len(weights), direct, once and uneven)
        else:  # the user's own, unless it also holds the indices that the weights belong to
            tables = {n: length(v) for n, v in attributes(sampler).items() if is_a(v, _LISTS)}
            for name, count in tables.items():
                if "weight" in name and count and list(tables.values()).count(count) == 1:
                    yield Weights(f"{path}.{name}", count, False, False)


def _ranks(job: Job) -> Iterator[Ranks]:
    """Play every rank of a sampler that is told the number of ranks."""
    for path, sampler in samplers(job.loader):
        held = attributes(sampler)
        count = next((name for name in _RANK_COUNTS if type(held.get(name)) is int), "")
        if (ranks := held.get(count, 1)) < 2 or type(held.get("rank")) is not int:
            continue
        if type(sampler).__iter__ is data.DistributedSampler.__iter__:
            size = len(sampler.dataset)
            extra = range(0 if sampler.shuffle else min(size, max(0, sampler.total_size - size)))
            yield Ranks(path, ranks, sampler.total_size, tuple(extra))
            continue
        play = partial(_keys_with, job, sampler, sampler)
        shares = [play("rank", rank) for rank in range(min(ranks, MAX_RANKS))]
        counts = Counter(key for share in shares for key in share)
        repeated = tuple(key for key, times in counts.items() if times > 1)
        if shares[0] != shares[1]:
            if 0 < counts.total() - len(counts) < ranks and not held.get("shuffle"):
                yield Ranks(path, ranks, counts.total(), repeated)
        elif own := set(shares[0]):
            # It may have worked out its share when it was made, or from another attribute.
            whole = len(own) == length(job.loader.dataset)
            numbers = [name for name, value in held.items() if type(value) is int]
            aware = any(
                keys and own.isdisjoint(keys) for keys in (play(n, held[n] + 1) for n in numbers)
            )
            if whole or (play(count, 1) != shares[0] and not aware and not collectives.is_live()):
                yield Ranks(path, ranks, counts.total(), repeated, ignores_rank=True)
