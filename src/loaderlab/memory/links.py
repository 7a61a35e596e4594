"""The references that one object holds, each with a name that its owner would know."""

import gc
import weakref
from collections.abc import Iterator
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FrameType,
    FunctionType,
    MethodType,
    ModuleType,
)
from typing import Any

from loaderlab.memory.labels import ATOMS, label
from loaderlab.objects import CONTAINERS, Named, attributes, is_a, items, namespace

# Through any of these, the whole interpreter is a few steps away.
_CLOSED = (type, ModuleType, FrameType, CodeType, BuiltinFunctionType)


def links(thing: Any) -> Iterator[Named]:
    """The strong references of ``thing``. No property or overridden method of it is called.

    >>> list(links({"size": 2})), list(links([None]))
    ([("['size']", 2)], [('[0]', None)])
    """
    if is_a(thing, _CLOSED):
        return
    if is_a(thing, FunctionType):
        yield from zip(thing.__code__.co_freevars, thing.__closure__ or (), strict=True)
        if thing.__defaults__:
            yield "defaults", thing.__defaults__
        yield from _attributes(thing)
    elif is_a(thing, MethodType):
        yield from ((".__self__", thing.__self__), (".__func__", thing.__func__))
    elif is_a(thing, CONTAINERS):
        yield from _attributes(thing)
        yield from _items(thing)
    else:
        named = list(_attributes(thing))
        yield from named
        # The collector knows of references that have no name, such as a generator's locals.
        seen = {id(value) for _, value in named} | {id(type(thing)), id(namespace(thing))}
        name = "contents" if is_a(thing, CellType) else "holds"
        yield from ((name, other) for other in gc.get_referents(thing) if id(other) not in seen)


def weak_target(thing: Any) -> Any:
    """What a weak reference points to. None if that is gone, or ``thing`` is something else."""
    return weakref.ref.__call__(thing) if is_a(thing, weakref.ref) else None


def _attributes(thing: Any) -> Iterator[Named]:
    return ((f".{name}", value) for name, value in attributes(thing).items())


def _items(thing: Any) -> Iterator[Named]:
    for key, value in items(thing):
        if is_a(thing, (set, frozenset)):
            yield "member", value
            continue
        if type(key) not in ATOMS:
            yield "key", key
        yield f"[{label(key, 14)}]", value
