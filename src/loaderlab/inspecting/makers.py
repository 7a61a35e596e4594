"""Hear of NumPy generators as they are made.

``np.random.RandomState(0).permutation(n)`` leaves no variable behind, and NumPy's compiled
methods are invisible to a profile hook. So its constructors are wrapped, in the probe only.
"""

import functools
import sys
import types
from collections.abc import Callable
from itertools import filterfalse
from typing import Any

import numpy as np

from loaderlab.inspecting.reach import is_library
from loaderlab.objects import attributes, is_a

listeners: list[Callable[[Any, types.FrameType], None]] = []


def _announce(generator: Any) -> Any:
    for listener in listeners:
        listener(generator, sys._getframe(2))
    return generator


class _StandIn(type):
    """A class that makes, and passes for, the class that it derives from."""

    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        if "_stands_in" not in vars(cls):
            return super().__call__(*arguments, **options)
        return _announce(cls.__mro__[1](*arguments, **options))

    def __instancecheck__(cls, instance: Any) -> bool:
        return issubclass(type(instance), cls)

    def __subclasscheck__(cls, other: type) -> bool:
        return cls.__mro__["_stands_in" in vars(cls)] in other.__mro__


@functools.cache
def install() -> None:
    real = np.random.default_rng

    def default_rng(*arguments: Any, **options: Any) -> Any:
        return _announce(real(*arguments, **options))

    swaps: dict[int, Any] = {id(real): default_rng}
    for cls in (np.random.RandomState, np.random.Generator):
        swaps[id(cls)] = _StandIn(cls.__name__, (cls,), {"_stands_in": True})
    swap(swaps, np.random)


def users_modules() -> list[str]:
    """Ask once before a fork, where a first look at each module would copy its pages."""
    return list(filterfalse(is_library, list(sys.modules)))


def swap(swaps: dict[int, Any], home: types.ModuleType) -> None:
    """Replace objects, known by their ids, at ``home`` and wherever the user has imported them."""
    for module in (home, *map(sys.modules.get, users_modules())):
        namespace = attributes(module) if is_a(module, types.ModuleType) else {}
        for name, value in namespace.items():
            if id(value) in swaps:
                setattr(module, name, swaps[id(value)])
