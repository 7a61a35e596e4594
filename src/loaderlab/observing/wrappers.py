"""Find the DataLoaders inside a wrapper, without running any of its code."""

import gc
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import torch
from torch.utils.data import DataLoader

from loaderlab import objects

MAX_OBJECTS = 2000  # a wrapper keeps its loader near at hand
MAX_ITEMS = 64  # of one container


def parts(wrapper: Any) -> list[Any]:
    """``wrapper`` and what it holds, nearest first, without the insides of datasets and models."""
    ends: set[int] = set()

    def children(_: str, thing: Any) -> Iterator[objects.Named]:
        held: list[Any] = []
        if objects.is_a(thing, FunctionType):
            held = list(thing.__closure__ or ())
        elif id(thing) in ends or objects.is_a(thing, type | ModuleType | torch.nn.Module):
            pass
        elif objects.is_a(thing, objects.CONTAINERS):
            held = [
                item for _, (_, item) in zip(range(MAX_ITEMS), objects.items(thing), strict=False)
            ]
        else:
            stored = objects.attributes(thing)
            if objects.is_a(thing, DataLoader):
                ends.add(id(stored.get("dataset")))
            held = list(stored.values()) or gc.get_referents(thing)  # a generator, or ``zip``
        return (("", item) for item in held)

    found = objects.walk([("", wrapper)], children, limit=MAX_OBJECTS, values=(str, int, float))
    return [thing for _, thing in found]


def loaders_in(wrapper: Any) -> list[DataLoader[Any]]:
    if type(wrapper) is DataLoader:
        return [wrapper]
    return [thing for thing in parts(wrapper) if objects.is_a(thing, DataLoader)]
