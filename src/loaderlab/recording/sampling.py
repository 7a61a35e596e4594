"""What is known of a loader's sampler."""

import types
from dataclasses import dataclass
from typing import Any

from torch.utils import data

from loaderlab.inspecting.loaders import samplers
from loaderlab.inspecting.reach import is_library, may_call
from loaderlab.inspecting.values import Key
from loaderlab.objects import attributes, class_attribute, is_a
from loaderlab.recording.listener import SHUFFLES


@dataclass(frozen=True)
class SamplerFacts:
    path: str
    shuffler: str  # path of the sampler that shuffles, if one does
    can_set_epoch: str  # path of a sampler that has ``set_epoch``
    custom: bool  # the user's own code decides which keys are served
    own_batches: bool  # and how they are grouped
    informed: bool = False  # it holds a table, such as labels, that may guide its choice
    chosen: bool = False  # its indices, a switch or a limit explain the samples that it leaves out
    idle_switch: bool = False  # one that is on, and may have done its work when it was made
    off_switch: bool = False  # one that is off, and brings those samples back when it is on
    sorted_by_table: bool = False
    built_for: int | None = None  # the length of another dataset that it was given
    promised: tuple[tuple[int, ...], ...] = ()  # len(loader), before and after each epoch
    left_behind: str = ""  # a variable that still held unserved keys when it stopped


@dataclass(frozen=True)
class Ranks:
    path: str
    ranks: int
    served: int
    repeated: tuple[Key, ...]
    ignores_rank: bool = False
    inferred: bool = False  # it is no ``DistributedSampler``, so its numbers may mean other things


def sampler_facts(loader: Any, *methods: str) -> SamplerFacts:
    """What can be told without running it. One that shuffles does so in one of ``methods``."""
    found = samplers(loader)
    shufflers = [path for path, sampler in found if _may_shuffle(sampler, methods)]
    settable = [path for path, sampler in found if class_attribute(type(sampler), "set_epoch")]
    iterators = (class_attribute(type(sampler), "__iter__") for _, sampler in found)
    return SamplerFacts(
        path=found[0][0],
        shuffler=shufflers[-1] if shufflers else "",
        can_set_epoch=settable[0] if settable else "",
        custom=any(is_custom(method) for method in iterators),
        own_batches=type(loader.batch_sampler) is not data.BatchSampler,
    )


def is_custom(method: Any) -> bool:
    return is_a(method, types.FunctionType) and not str(method.__module__).startswith("torch.")


def is_switched_off(thing: Any) -> bool:
    """Whether its code for shuffling may be unused. Of the user's switches, any may decide that."""
    held = attributes(thing)
    if is_library(type(thing).__module__) or is_a(thing, data.DistributedSampler):
        return held.get("shuffle") is False
    return {value for value in held.values() if type(value) is bool} == {False}


def _may_shuffle(sampler: Any, methods: tuple[str, ...]) -> bool:
    if is_a(sampler, data.DistributedSampler) and "shuffle" in attributes(sampler):
        return not is_switched_off(sampler)
    return any(
        may_call(method.__code__, method.__module__, {*SHUFFLES, "multinomial"}, sampler)
        for method in (class_attribute(type(sampler), name) for name in methods)
        if is_a(method, types.FunctionType)
    )
