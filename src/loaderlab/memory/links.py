"""The references that one object holds, each with a name that its owner would know.

Looking must change nothing. So no property or overridden method is run, and an object is asked for
its ``__dict__`` only if it has one already.
"""

import gc
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FrameType,
    FunctionType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Any, Literal, NamedTuple

import numpy as np

from loaderlab.memory import arrays
from loaderlab.memory.labels import ATOMS, label, weak_target
from loaderlab.memory.raw import unknown_layout
from loaderlab.memory.structs import attribute_names, dict_address, of_class
from loaderlab.objects import CONTAINERS, Named, is_a, items, namespace
from loaderlab.text import type_name

# Through any of these, the whole interpreter is a few steps away.
_CLOSED = (type, ModuleType, FrameType, CodeType)
_REPORTS_REFERENCES = 1 << 14  # a class's flag: its instances tell the collector what they hold
_UNDERSTOOD = (*ATOMS, bytearray, np.ndarray, np.generic)

Kind = Literal["counted", "weak", "torch"]


class Link(NamedTuple):
    name: str
    target: Any
    kind: Kind = "counted"


def links(thing: Any) -> Iterator[Link]:
    """The references of ``thing``, except for the one to its class.

    >>> [link[:2] for link in links({"size": 2})], [link[:2] for link in links([None])]
    ([("['size']", 2)], [('[0]', None)])
    """
    if (target := weak_target(thing)) is not None:
        yield Link("weakly", target, "weak")
    yield from (Link(name, tensor, "torch") for name, tensor in arrays.held_by_tensor(thing))
    yield from (Link(name, other) for name, other in _counted(thing))


def what_is_unseen(thing: Any) -> str:
    """A sentence on what ``links`` or the collector cannot see in ``thing``, or "" if nothing."""
    if is_a(thing, _CLOSED):
        return "What classes, modules, frames and code hold is not drawn."
    if is_a(thing, FunctionType):
        return "A function's code and global names are not drawn."
    if arrays.is_tensor(thing):
        return "A tensor's storage and autograd graph are not drawn, nor what they keep alive."
    if arrays.holds_objects(thing):
        return "The cycle collector never frees a cycle that passes through a NumPy array."
    if not is_a(thing, _UNDERSTOOD) and any(map(_is_silent, type(thing).__mro__)):
        return f"Python does not report all that this {type_name(thing)} may hold."
    return ""


def _is_silent(kind: type) -> bool:
    """Whether instances have room for references, and do not tell the collector about them."""
    has_room = of_class(kind, "__basicsize__") > object.__basicsize__
    return has_room and not of_class(kind, "__flags__") & _REPORTS_REFERENCES


def _counted(thing: Any) -> Iterator[Named]:
    if is_a(thing, _CLOSED):
        return
    if is_a(thing, BuiltinFunctionType):  # such as `items.append`
        if thing.__self__ is not None and not is_a(thing.__self__, _CLOSED):
            yield ".__self__", thing.__self__
    elif is_a(thing, FunctionType):
        yield from zip(thing.__code__.co_freevars, thing.__closure__ or (), strict=True)
        for name in ("__defaults__", "__kwdefaults__"):
            if defaults := getattr(thing, name):
                yield name.strip("_"), defaults
        yield from _dict_entries(thing)
    else:
        yield from arrays.held_by_array(thing)
        yield from _dict_entries(thing)
        yield from _items(thing)
        yield from _reported(thing)


def _own_dict(thing: Any) -> Mapping[Any, Any] | None:
    # Where we cannot read the struct, asking is the only way to learn the attributes' names.
    return namespace(thing) if unknown_layout() or dict_address(thing) else None


def _dict_entries(thing: Any) -> Iterator[Named]:
    """A ``__dict__`` is drawn as part of its owner, unless something else holds it too."""
    dicts: list[Any] = [_own_dict(thing), {}]  # the new one shows what our own references add
    if dicts[0] is None:
        return
    if sys.getrefcount(dicts[0]) - sys.getrefcount(dicts[1]) > 1:
        yield ".__dict__", dicts[0]
        return
    for key, value in items(dicts[0]):
        yield f".{key}" if type(key) is str else f".__dict__[{label(key)}]", value


def _items(thing: Any) -> Iterator[Named]:
    for key, value in items(thing):
        if is_a(thing, (set, frozenset)):
            yield "member", value
            continue
        if type(key) not in ATOMS:
            yield "key", key
        yield f"[{label(key)}]", value


def _reported(thing: Any) -> Iterator[Named]:
    """What the collector sees in ``thing`` beyond its items and its ``__dict__``."""
    if type(thing) in CONTAINERS:
        return
    own_dict = _own_dict(thing)
    named = [other for _, other in _items(thing)] + ([] if own_dict is None else [own_dict])
    reported = gc.get_referents(thing)
    left = Counter(map(id, reported)) - Counter(map(id, named))
    for name, value in _fields(thing, has_dict=own_dict is not None):
        if left[id(value)]:
            left[id(value)] -= 1
            yield f".{name}", value
    # These have no name, like a generator's variables. Numbers and text matter least.
    for other in sorted(reported, key=lambda other: type(other) in ATOMS):
        is_plain_key = is_a(thing, dict) and type(other) in ATOMS
        if left[id(other)] and other is not type(thing) and not is_plain_key:
            left[id(other)] -= 1
            yield "contents" if is_a(thing, CellType) else "holds", other


def _fields(thing: Any, has_dict: bool) -> Iterator[Named]:
    """Slots, the fields of a C struct, and the attributes of an instance with no dict yet."""
    in_class = {name: v for kind in type(thing).__mro__[::-1] for name, v in vars(kind).items()}
    names = [] if has_dict or unknown_layout() else attribute_names(type(thing))
    # A name that the class has too comes last, since its value may be the class's.
    for name in sorted(names, key=in_class.__contains__):
        if not hasattr(type(in_class.get(name)), "__get__"):
            with suppress(AttributeError):  # only another instance has it
                yield name, object.__getattribute__(thing, name)
    for name, member in in_class.items():
        if is_a(member, MemberDescriptorType) and name not in ("__dict__", "__weakref__"):
            with suppress(AttributeError, TypeError):  # never filled, or another class's slot
                yield name, member.__get__(thing)
