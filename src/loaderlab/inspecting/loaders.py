"""The parts of a ``DataLoader``: its samplers, its ``set_epoch`` methods, how its workers start."""

import multiprocessing
from collections.abc import Iterator
from functools import partial
from types import FunctionType
from typing import Any

from torch.utils.data import DataLoader, Dataset, default_collate, default_convert

from loaderlab.inspecting.reach import is_global, shipped, walk
from loaderlab.inspecting.values import length
from loaderlab.objects import Named, attributes, class_attribute, is_a
from loaderlab.observing.plain import ARRAYS


def index_sampler(loader: Any) -> Named:
    """The object that torch iterates, under the name that the user gave it."""
    if loader.batch_sampler is None:
        return "sampler", loader.sampler
    return "batch_sampler", loader.batch_sampler


def keys_in(index: Any, batched: bool) -> list[Any]:
    """The keys in one step of the sampler. With ``batch_size=None``, it may yield whole batches."""
    whole = batched or (is_a(index, (list, range, *ARRAYS)) and length(index))
    return list(index) if whole else [index]


def chain(loader: Any) -> list[Named]:
    """The loader's sampler and whatever it holds, short of the dataset."""
    path, sampler = index_sampler(loader)
    if loader.batch_size is not None:
        path, sampler = "sampler", loader.sampler
    found = [(p, t) for p, t in walk({path: sampler}) if p.startswith(path) or not is_global(p)]
    datasets = tuple(p for p, t in found if t is loader.dataset or is_a(t, Dataset))
    inside = tuple(p + step for p in datasets for step in ".[")
    return [(p, t) for p, t in found if p not in datasets and not p.startswith(inside)]


def samplers(loader: Any) -> list[Named]:
    found = chain(loader)
    inner = [(p, t) for p, t in found[1:] if class_attribute(type(t), "__iter__") and attributes(t)]
    return [found[0], *inner]


def is_stock(collate_fn: Any) -> bool:
    """Whether it is torch's own, which neither fetches nor draws."""
    return collate_fn is default_collate or collate_fn is default_convert


def serves_positions(loader: Any) -> bool:
    """Whether its dataset only counts from 0, and ``collate_fn`` fetches the data, as for graphs.

    >>> [serves_positions(DataLoader(x, collate_fn=sum)) for x in ([0, 4, 8], [4, 8], [0, 4, 9])]
    [True, False, False]
    """
    rows = loader.dataset
    if type(rows) not in (range, list) or not rows or is_stock(loader.collate_fn):
        return False
    first, second, last = rows[0], rows[:2][-1], rows[-1]
    is_whole = type(first) is type(second) is type(last) is int
    return is_whole and first == 0 and last == second * (len(rows) - 1)


def epoch_setters(loader: DataLoader[Any]) -> Iterator[Named]:
    """Each ``set_epoch`` method on whatever workers receive."""
    for path, thing in walk(shipped(loader)):
        method = class_attribute(type(thing), "set_epoch")
        if is_a(method, FunctionType) and not is_global(path):
            yield f"{path}.set_epoch", partial(method, thing)


def reseeders(loader: DataLoader[Any]) -> Iterator[str]:
    """The methods with which albumentations and MONAI seed a transform and all that it holds."""
    for path, thing in walk({"dataset": loader.dataset}):
        names = ("set_random_seed", "set_random_state")
        yield from (f"{path}.{name}" for name in names if class_attribute(type(thing), name))


def start_method(loader: DataLoader[Any]) -> str:
    if loader.multiprocessing_context is not None:
        return str(loader.multiprocessing_context.get_start_method())
    # Asking without allow_none would fix the default, and set_start_method would then raise.
    chosen = multiprocessing.get_start_method(allow_none=True)
    return chosen or multiprocessing.get_all_start_methods()[0]
