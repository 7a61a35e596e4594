"""Run the sampler for three epochs without reading a sample, and look at how it is put together."""

import math
import pickle
import random
import types
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch.utils import data

from loaderlab.diagnosis.job import Job, SomeKeys, shuffle_cheaply
from loaderlab.findings.weights import Weights
from loaderlab.inspecting import generators, makers
from loaderlab.inspecting.loaders import chain, index_sampler, keys_in, samplers
from loaderlab.inspecting.reach import walk
from loaderlab.inspecting.values import Key, as_class, explain, length, plain
from loaderlab.objects import attributes, is_a
from loaderlab.observing.plain import ARRAYS, TABLES, plain_key
from loaderlab.recording.draws import Draws
from loaderlab.recording.evidence import Raised, Size
from loaderlab.recording.marking import Marker
from loaderlab.recording.passes import Pass
from loaderlab.recording.rows import Table
from loaderlab.recording.sampling import Ranks, SamplerFacts, is_custom, sampler_facts
from loaderlab.sandbox import collectives, writes
from loaderlab.sandbox.launching import MAX_RANKS

MIN_KEYS, MAX_KEYS = 1_000, 200_000  # that are listed: however late it is, and at most
KEYS_TO_READ = 32
STRIDE = 256  # keys whose stored values are read between two looks at the clock
MAX_WEIGHED = 5_000  # samples whose classes are set beside their weights


def run_sampler(job: Job) -> None:
    loader = job.loader
    job.write(Size(size := length(loader.dataset)))
    if job.settings.stream:
        return
    shuffle_cheaply(loader)
    path, sampler = index_sampler(loader)
    makers.install()
    draws, promised = Draws({path: sampler}, in_a_copy=True), []
    for epoch in range(3):
        job.begin_epoch(epoch)
        before = length(loader)
        try:
            draws.begin("sampler")
            steps = iter(sampler)
            frame = getattr(steps, "gi_frame", None)
            taken = [_frozen(step) for step in islice(steps, 1)]
            draws.end()
            complete = _take(steps, taken, job)
        except Exception as error:
            draws.end()
            job.write(Raised("sampler", (), explain(error), path))
            return
        job.write(order := _as_pass("sampler", epoch, loader, taken, complete))
        promised.append(tuple(n for n in (before, length(loader)) if n is not None))
        if epoch == 0:
            with suppress(pickle.PicklingError, TypeError, AttributeError):
                job.write(SomeKeys(pickle.dumps(_some_keys(loader, taken))))
            first, drew = order, bool(draws.moved)
            left = _left_behind(frame, set(order.table.keys), size) if frame and complete else ""
    job.write(replace(_facts(job, first, drew), promised=tuple(promised), left_behind=left))
    job.write(*_weights(loader, first.table.keys), *_ranks(job))


def list_for_comparing(job: Job) -> None:
    """An epoch of the sampler alone, which covers far more than reading can."""
    if job.settings.stream or job.settings.wrapped:
        return
    steps, taken = iter(index_sampler(job.loader)[1]), list[Any]()
    complete = _take(steps, taken, replace(job, wind_up=math.inf))  # however late it is
    listed = _as_pass("listed", 0, job.loader, taken, complete)
    if job.settings.role != "unknown":
        marker = Marker(job.loader.dataset, in_a_copy=True)
        keys, listed.table = listed.table.keys, Table()
        for start in range(0, len(keys), STRIDE):
            part = Table(keys[start : start + STRIDE])
            if job.time_left > 0:
                marker.add_stored(part)
                marker.add_slots(part, id)
            listed.table.extend(part)
    job.write(listed)


def _frozen(step: Any) -> Any:
    return list(step) if is_a(step, list) else step  # the sampler may refill its list


def _take(steps: Iterator[Any], taken: list[Any], job: Job) -> bool:
    keys, allowance = 0, job.time_left * 0.7
    for step in steps:
        taken.append(_frozen(step))
        keys += length(step) or 1 if is_a(step, TABLES) else 1
        if keys > MAX_KEYS or (keys > MIN_KEYS and job.time_left < allowance):
            return False
    return True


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


def _as_pass(name: str, epoch: int, loader: Any, taken: list[Any], complete: bool) -> Pass:
    batches = [keys_in(step, loader.batch_sampler is not None) for step in taken]
    table = Table([plain(key) for batch in batches for key in batch])
    return Pass.of(name, epoch, table, list(map(len, batches)), complete)


def _left_behind(frame: types.FrameType, served: set[Any], size: int | None) -> str:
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
    if len(held) == size - len(served) and all(0 <= key < size for key in held):
        return next(iter(held.values())).split("[")[0]
    return ""


def _facts(job: Job, order: Pass, draws: bool) -> SamplerFacts:
    loader, facts = job.loader, sampler_facts(job.loader, "__init__")
    found, size, served = samplers(loader), length(loader.dataset), set(order.table.keys)
    drew = any(generators.is_generator(t) and not generators.is_unused(t) for _, t in chain(loader))
    for _, sampler in found if not facts.custom else ():
        source = attributes(sampler).get("data_source", attributes(sampler).get("dataset"))
        if is_a(source, data.Dataset) and length(source) != size:
            facts = replace(facts, built_for=length(source))
    if facts.custom and order.complete and len(served) < (size or 0):
        usual, changed = _with_other_settings(job, len(served))
        more = {value is False for value, keys in changed if set(keys) > set(usual)}
        idle = any(value is True and keys == usual for value, keys in changed)
        chosen = False in more or _holds_just(loader, served)
        facts = replace(facts, chosen=chosen, idle_switch=idle, off_switch=True in more)
    return replace(
        facts,
        shuffler=facts.shuffler or (found[-1][0] if draws or drew else ""),
        informed=any(_is_table(thing) for _, thing in chain(loader)),
        sorted_by_table=facts.custom and _is_sorted_by_a_table(loader, order.table.keys),
    )


def _is_table(thing: Any) -> bool:
    """Anything long but a list of the indices themselves."""
    if not is_a(thing, (dict, list, tuple, *ARRAYS)) or (length(thing) or 0) < 2:
        return False
    values = [plain(value) for value in islice(thing, 200)]
    return is_a(thing, dict) or len(set(values)) < len(values) or not isinstance(values[0], int)


def _is_sorted_by_a_table(loader: Any, keys: list[Any]) -> bool:
    """Whether the order follows from something that is stored for each sample, such as a length."""
    size, held = length(loader.dataset), [*chain(loader), *walk({"dataset": loader.dataset})]
    tables = [t for _, t in held if is_a(t, TABLES) and length(t) == size]
    indices = [key for key in keys[:500] if isinstance(key, int) and 0 <= key < (size or 0)]
    for table in tables:
        values = [length(table[i]) or as_class(table[i]) for i in indices]
        if all(isinstance(value, int) for value in values) and len(set(values)) > 1:
            numbers = np.diff(np.array(values))
            if min((numbers > 0).sum(), (numbers < 0).sum()) <= len(numbers) / 8:
                return True
    return False


def _holds_just(loader: Any, served: set[Any]) -> bool:
    """Whether the sampler was given a part of the dataset, as a list of indices."""
    lists = [t for _, t in chain(loader) if is_a(t, (*TABLES, set)) and length(t)]
    size = length(loader.dataset) or 0
    return any(len(served) <= len(t) < size and served <= set(map(plain, t)) for t in lists)


def _with_other_settings(job: Job, served: int) -> tuple[list[Key], list[tuple[Any, list[Key]]]]:
    """A plain epoch, and one with each switch flipped or each limit raised, with its old value."""
    play, changed = partial(_keys_with, job, index_sampler(job.loader)[1]), list[Any]()
    for _, sampler in samplers(job.loader):
        for name, value in attributes(sampler).items():
            if type(value) is bool:
                changed.append((value, play(sampler, {name: not value})))
            elif type(value) is int and value == served and job.loader.batch_size is not None:
                changed.append((value, play(sampler, {name: value + 1})))
    return play(None, {}) if changed else [], changed


def _keys_with(job: Job, listed: Any, sampler: Any, settings: dict[str, Any]) -> list[Key]:
    """An epoch of ``listed`` with some attributes changed, and the same random draws each time."""
    usual, taken = attributes(sampler), list[Any]()
    writes.forbid()
    for generator in generators.find({"sampler": listed}).values():
        generators.seed(generator, 0)
    with suppress(Exception), ExitStack() as undo:
        for name, value in settings.items():
            setattr(sampler, name, value)
            undo.callback(setattr, sampler, name, usual[name])
        _take(iter(listed), taken, job)
    return [plain(key) for step in taken for key in keys_in(step, False)]


def _weights(loader: Any, keys: list[Any]) -> Iterator[Weights]:
    found = samplers(loader)
    for position, (path, sampler) in enumerate(found):
        if is_a(sampler, data.WeightedRandomSampler):
            direct = all(type(outer) is data.BatchSampler for _, outer in found[:position])
            direct &= type(sampler).__iter__ is data.WeightedRandomSampler.__iter__
            weights = torch.as_tensor(sampler.weights)
            once = not sampler.replacement and sampler.num_samples == len(weights)
            uneven = bool((weights != weights[0]).any())
            some = random.Random(0).sample(range(len(weights)), min(len(weights), MAX_WEIGHED))
            chosen = dict(zip(some, weights[some].tolist(), strict=True))
            yield Weights(f"{path}.weights", len(weights), direct, once and uneven, chosen)
        elif len(set(keys)) < len(keys):  # the user's own, with replacement
            tables = {n: v for n, v in attributes(sampler).items() if is_a(v, TABLES) and length(v)}
            sizes = [len(table) for table in tables.values()]
            for name, table in tables.items():
                # A second table of its length may hold the indices that the weights belong to.
                if sizes.count(len(table)) == 1 and type(plain_key(table[0])) is float:
                    yield Weights(f"{path}.{name}", len(table), False, False)


def _ranks(job: Job) -> Iterator[Ranks]:
    """Play every rank of a sampler that serves one rank's share."""
    for path, sampler in samplers(job.loader):
        if type(sampler).__iter__ is data.DistributedSampler.__iter__:
            size = len(sampler.dataset)
            extra = range(0 if sampler.shuffle else min(size, max(0, sampler.total_size - size)))
            yield Ranks(path, sampler.num_replicas, sampler.total_size, tuple(extra))
        elif is_custom(type(sampler).__iter__):
            yield from _shares(job, path, sampler)


def _shares(job: Job, path: str, sampler: Any) -> Iterator[Ranks]:
    """The number of ranks divides its dataset, and the rank is a number that picks the share."""
    numbers = {name: value for name, value in attributes(sampler).items() if type(value) is int}
    play, size = partial(_keys_with, job, sampler, sampler), length(job.loader.dataset) or 0
    told = is_a(sampler, data.DistributedSampler) and "rank" in numbers
    own = play({}) if numbers else []
    ranks = numbers.get("num_replicas", 1) if told else round(size / (len(own) or math.inf))
    counts = [name for name, value in numbers.items() if value == ranks]
    below = ["rank"] if told else [name for name, value in numbers.items() if 0 <= value < ranks]
    if ranks < 2 or not own or not counts or not below:
        return
    for name in numbers:  # it may have worked out another number from its rank when it was made
        other = set(play({name: numbers[name] + (-1 if numbers[name] else 1)}))
        if other and len(other & set(own)) <= 1:  # that one is padding
            shares = [play({name: rank}) for rank in range(min(ranks, MAX_RANKS))]
            served = Counter(key for share in shares for key in share)
            repeated = tuple(key for key, times in served.items() if times > 1)
            if 0 < served.total() - len(served) < ranks and shares[0] == sorted(shares[0]):
                yield Ranks(path, ranks, served.total(), repeated)
            return
    ignored = all(play({name: int(not numbers[name])}) == own for name in below)
    divides = any(len(play({name: 1})) > len(own) for name in counts) and not collectives.is_live()
    if ignored and (divides or len(own) == size):
        yield Ranks(path, ranks, ranks * len(own), (), ignores_rank=True, inferred=not told)
