"""Run the sampler for three epochs without reading a sample, and look at how it is put together."""

import copy
import dis
import pickle
import random
import types
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import torch
from torch.utils import data
from torch.utils.data import WeightedRandomSampler

from loaderlab.diagnosis.evidence import Raised, Size
from loaderlab.diagnosis.job import Job, SomeKeys, length, shuffle_cheaply
from loaderlab.diagnosis.looking import generators
from loaderlab.diagnosis.looking.objects import ARRAYS, is_global, walk
from loaderlab.diagnosis.looking.values import Key, as_class, explain, leaves, plain
from loaderlab.diagnosis.looking.watching import SHUFFLES, Watcher
from loaderlab.diagnosis.probes.subclasses import has_own_iter, one_epoch
from loaderlab.diagnosis.sandbox import gate
from loaderlab.diagnosis.sandbox.journal import Journal
from loaderlab.diagnosis.sandbox.records import Misuse
from loaderlab.diagnosis.topics.order import Order, Ranks, SamplerFacts
from loaderlab.diagnosis.topics.weights import Classes, Weights
from loaderlab.objects import Named, attributes, is_a

MOST_KEYS = 200_000
KEYS_TO_READ = 32
MOST_SAMPLES = 5_000
_RANK_COUNTS = ("num_replicas", "world_size", "num_ranks", "num_shards", "world", "replicas")
_LISTS = (list, tuple, range, *ARRAYS)


def run_sampler(job: Job, journal: Journal) -> None:
    loader = job.loader
    journal.write(Size(length(loader.dataset)))
    if job.settings.stream:
        return
    shuffle_cheaply(loader)
    path, sampler = index_sampler(loader)
    watcher, draws, order = Watcher({path: sampler}), False, None
    for epoch in range(3):
        job.begin_epoch(epoch, journal)
        if has_own_iter(loader):
            with suppress(Exception):  # an epoch of no batches, for the sake of its side effects
                list(islice(one_epoch(loader, start=lambda: iter(())), 1))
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
        draws |= bool(watcher.moves)
        if epoch == 0:
            with suppress(Exception):
                journal.write(SomeKeys(pickle.dumps(_some_keys(loader, taken))))
        order = _order(loader, taken, complete, (promised, length(loader)), frame)
        journal.write(order)
        if epoch == 0:
            journal.write(_facts(loader, order, draws))
            for record in (*_weights(loader), *_ranks(loader)):
                journal.write(record)


def index_sampler(loader: Any) -> Named:
    """The object that torch iterates, under the name that the user gave it."""
    if loader.batch_sampler is None:
        return "sampler", loader.sampler
    return "batch_sampler", loader.batch_sampler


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
    inner = [(p, t) for p, t in found[1:] if hasattr(type(t), "__iter__") and attributes(t)]
    return [found[0], *inner]


def _frozen(step: Any) -> Any:
    return list(step) if is_a(step, list) else step  # the sampler may refill its list


def _take(steps: Iterator[Any], taken: list[Any], job: Job) -> bool:
    keys, allowance = 0, job.time_left * 0.7
    for step in steps:
        taken.append(_frozen(step))
        keys += length(step) or 1 if is_a(step, _LISTS) else 1
        if keys > MOST_KEYS or (keys > 1000 and job.time_left < allowance):
            return False
    return True


def _batches(loader: Any, taken: list[Any]) -> list[list[Any]]:
    if loader.batch_sampler is not None:
        return [list(step) for step in taken]
    whole = (list, range, *ARRAYS)  # batch_size=None, with a sampler that yields batches
    return [list(step) if is_a(step, whole) and length(step) else [step] for step in taken]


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


def _facts(loader: Any, order: Order, draws: bool) -> SamplerFacts:
    found, size = samplers(loader), length(loader.dataset)
    asked = [path for path, sampler in found if _asks_to_shuffle(sampler)]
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
    selective = _is_selective(loader, set(order.keys), size or 0)
    return SamplerFacts(
        path=found[0][0],
        shuffler=shuffler,
        can_set_epoch=settable[0] if settable else "",
        custom=custom,
        own_batches=type(loader.batch_sampler) is not data.BatchSampler,
        informed=any(_is_table(thing) for _, thing in chain(loader)),
        selective=selective,
        built_for=built_for,
    )


def _is_table(thing: Any) -> bool:
    """Anything long but a list of the indices themselves."""
    if not is_a(thing, (dict, list, tuple, *ARRAYS)) or (length(thing) or 0) < 2:
        return False
    values = [plain(value) for value in islice(thing, 200)]
    return is_a(thing, dict) or len(set(values)) < len(values) or not isinstance(values[0], int)


def _asks_to_shuffle(sampler: Any) -> bool:
    """It says so, or it shuffles when it is made and has no branch that could skip that."""
    if "shuffle" in attributes(sampler):
        return attributes(sampler)["shuffle"] is True
    made = type(sampler).__init__
    if not is_a(made, types.FunctionType) or not SHUFFLES.intersection(made.__code__.co_names):
        return False
    return not any("_IF_" in step.opname for step in dis.get_instructions(made))


def _is_selective(loader: Any, served: set[Key], size: int) -> bool:
    """Whether a setting accounts for the samples that are left out."""
    for path, sampler in samplers(loader):
        if is_a(sampler, _LISTS) and path == "sampler":
            return True
        for name, value in attributes(sampler).items():
            if (
                ("drop" in name and value is True)
                or name in ("weights", "replacement")
                and (value is not False)
            ):
                return True
            if type(value) is int and value == len(served) and loader.batch_size is not None:
                return True
            if name in _RANK_COUNTS and type(value) is int and value > 1:
                return True
            if is_a(value, (*_LISTS, set)) and len(served) <= (length(value) or -1) < size:
                return True
    return False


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


def _ranks(loader: Any) -> Iterator[Ranks]:
    """Play every rank of an unshuffled distributed sampler."""
    for path, sampler in samplers(loader):
        held = attributes(sampler)
        ranks = next((held[name] for name in _RANK_COUNTS if type(held.get(name)) is int), 1)
        if ranks < 2 or "rank" not in held or held.get("shuffle"):
            continue
        if type(sampler).__iter__ is data.DistributedSampler.__iter__:
            size = len(sampler.dataset)
            extra = range(min(size, max(0, sampler.total_size - size)))
            yield Ranks(path, ranks, sampler.total_size, tuple(extra))
            continue
        with suppress(Exception):
            shares = []
            for rank in range(ranks):
                twin = copy.copy(sampler)
                twin.rank = rank
                shares.append([plain(key) for key in islice(twin, MOST_KEYS // ranks)])
            counts = Counter(key for share in shares for key in share)
            if shares[0] != shares[1] and 0 < counts.total() - len(counts) < ranks:
                repeated = tuple(key for key, times in counts.items() if times > 1)
                yield Ranks(path, ranks, counts.total(), repeated)


def read_classes(job: Job, journal: Journal) -> None:
    path, sampler = next((p, s) for p, s in samplers(job.loader) if is_a(s, WeightedRandomSampler))
    size = len(sampler.weights)
    keys, columns = [], defaultdict(list)
    for key in random.Random(0).sample(range(size), min(size, MOST_SAMPLES)):
        if job.time_left < 0:
            break
        try:
            with gate.reading():
                sample = job.loader.dataset[key]
        except Exception:  # the epochs report it
            continue
        found = {field: as_class(leaf) for field, leaf in leaves(sample)}
        if job.label is not None:
            try:
                label = job.label(sample)
            except Exception as error:
                journal.write(Misuse(f"label(dataset[{key}]) raised {explain(error)}"))
                return
            found["label"] = plain(label) if as_class(label) is None else as_class(label)
        keys.append(key)
        for field, value in found.items():
            if value is not None:
                columns[field].append(value)
    whole = {field: tuple(values) for field, values in columns.items() if len(values) == len(keys)}
    weights = tuple(float(sampler.weights[key]) for key in keys)
    journal.write(Classes(f"{path}.weights", tuple(keys), weights, whole))
