"""Find everything that an object can reach, and the attribute path that leads there.

State hides in transforms, closures, default arguments, class attributes and module globals, so
the walk follows all of them. It reads ``__dict__`` and slots, and never runs a property.
"""

import dis
import functools
import logging
import sys
import types
from collections.abc import Iterator, Mapping, Set
from itertools import islice, pairwise
from typing import Any

import numpy as np
from torch.utils.data import DataLoader

from loaderlab import objects
from loaderlab.objects import Named, attributes, class_attribute, is_a
from loaderlab.observing.places import is_installed
from loaderlab.observing.plain import ARRAYS, plain_key
from loaderlab.text import printable

SCALARS = (type(None), bool, int, float, complex, str, bytes, np.generic)
MAX_OBJECTS = 5_000
MAX_ITEMS = 48  # of one container: the rest of a long list looks like its start
MAX_SCANNED = 1_000

_CLOSED = (logging.Logger, logging.Handler, types.ModuleType, DataLoader, *SCALARS, *ARRAYS)


def shipped(loader: DataLoader[Any]) -> dict[str, Any]:
    """The parts of a loader that its workers receive."""
    return {name: getattr(loader, name) for name in ("dataset", "collate_fn", "worker_init_fn")}


def walk(roots: Mapping[str, Any]) -> Iterator[Named]:
    """Each reachable object once, under its shortest path.

    >>> steps = [types.SimpleNamespace(scale=2)]
    >>> [path for path, _ in walk({"transform": steps})]
    ['transform', 'transform[0]', 'transform[0].scale']
    """
    found = objects.walk(roots.items(), _children, limit=MAX_OBJECTS, values=SCALARS)
    return ((printable(path), thing) for path, thing in found)


def is_proxy(thing: Any) -> bool:
    """Importing ``managers`` makes dict views picklable, so we must not be the ones to do it."""
    managers = sys.modules.get("multiprocessing.managers")
    return managers is not None and is_a(thing, managers.BaseProxy)


def is_named_memory(thing: Any) -> bool:
    """Unpickling it gives the same memory again."""
    return any(base.__module__ == "multiprocessing.shared_memory" for base in type(thing).__mro__)


@functools.cache
def is_library(module: str | None) -> bool:
    """Whether a module is installed code, whose own globals are not the loader's state."""
    file = attributes(sys.modules.get(module or "")).get("__file__")
    package = (module or "").partition(".")[0]
    if package in ("torch", "numpy") or not isinstance(file, str):
        return package in (*sys.stdlib_module_names, "torch", "numpy")
    return is_installed(file) and module != "__main__"


def _children(path: str, thing: Any) -> Iterator[Named]:
    if is_a(thing, _CLOSED):
        return
    if is_a(thing, type):
        yield from _class_state(thing)
    elif is_a(thing, types.FunctionType):
        yield from _function_state(path, thing)
    elif is_a(thing, (types.MethodType, types.BuiltinMethodType)):
        yield f"{path}.__self__", thing.__self__
        yield path, getattr(thing, "__func__", None)
    elif is_a(thing, (staticmethod, classmethod)):
        yield path, thing.__func__
    elif is_a(thing, property):
        yield path, thing.fget
    elif is_a(thing, types.GeneratorType):
        if thing.gi_frame is not None:
            variables = list((snapshot := thing.gi_frame.f_locals).items())
            forget_snapshot(thing.gi_code, snapshot)
            yield from ((f"{path}.<{name}>", value) for name, value in variables)
    elif is_a(thing, functools.partial):
        for name in ("func", "args", "keywords"):
            yield f"{path}.{name}", vars(functools.partial)[name].__get__(thing)
    else:
        yield from _items(path, thing)
        yield from ((f"{path}.{name}", value) for name, value in attributes(thing).items())
        if not is_library(type(thing).__module__):
            yield type(thing).__name__, type(thing)


def forget_snapshot(code: types.CodeType, variables: Any) -> None:
    """Before Python 3.13, ``f_locals`` is a copy that keeps its values alive with the frame."""
    is_theirs = {"locals", "vars", "exec", "eval"} & set(code.co_names)  # these get the same dict
    if type(variables) is dict and not is_theirs:
        variables.clear()


def _items(path: str, thing: Any) -> Iterator[Named]:
    if not is_a(thing, (set, frozenset)):  # no path leads to a set's member
        items = objects.items(thing)
        start = list(islice(items, MAX_ITEMS))
        # Further on, only a kind of item that the start does not show can hold something new.
        kinds = {type(value) for _, value in start}
        others = (item for item in islice(items, MAX_SCANNED) if type(item[1]) not in kinds)
        for key, value in (*start, *islice(others, MAX_ITEMS)):
            yield (
                f"{path}[{repr(plain_key(key)) if is_a(key, (*SCALARS, tuple)) else '...'}]",
                value,
            )


def _class_state(cls: type) -> Iterator[Named]:
    for base in cls.__mro__:
        if not is_library(base.__module__):
            for name, value in list(vars(base).items()):
                if not name.startswith(("__", "_abc_")) or callable(value):
                    yield f"{base.__name__}.{name}", value


def _function_state(path: str, function: types.FunctionType) -> Iterator[Named]:
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield f"{path}.<{name}>", cell.cell_contents
        except ValueError:  # the variable has no value yet
            continue
    names = reversed(code.co_varnames[: code.co_argcount])
    defaults = dict(zip(names, reversed(function.__defaults__ or ()), strict=False))
    for name, value in (defaults | (function.__kwdefaults__ or {})).items():
        yield f"{path}.<{name}>", value
    yield from ((f"{path}.{name}", value) for name, value in vars(function).items())
    module = function.__globals__.get("__name__")
    if is_library(module):
        return
    for name in _globals_used(code):
        value = function.__globals__.get(name)
        yield f"{module}:{name}", value
        if value is not None and is_a(value, types.ModuleType) and not is_library(value.__name__):
            held = vars(value)
            yield from ((f"{value.__name__}:{n}", held[n]) for n in code.co_names if n in held)


@functools.cache
def _globals_used(code: types.CodeType) -> tuple[str, ...]:
    names = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            names += _globals_used(inner)
    return tuple(dict.fromkeys(names))


def calls_any(code: types.CodeType, module: str | None, functions: Set[str]) -> bool:
    """Whether code uses one of a library's functions. ``self.shuffle`` is the user's own name.

    >>> calls_any((lambda self: np.random.shuffle(self.rows)).__code__, "__main__", {"shuffle"})
    True
    >>> calls_any((lambda self: self.shuffle).__code__, "__main__", {"shuffle"})
    False
    """
    if not (named := functions & set(code.co_names)) or is_library(module):
        return bool(named)
    return any(
        step.opname.startswith("LOAD") and step.argval in named and owner.argval != "self"
        for owner, step in pairwise(dis.get_instructions(code))
        if step.opcode in dis.hasname
    )


def may_call(code: types.CodeType, module: str | None, functions: Set[str], owner: Any) -> bool:
    """Whether a method uses one of ``functions``, unless its switches before that are all off."""
    if not calls_any(code, module, functions):
        return False
    last = max(i for i, name in enumerate(code.co_names) if name in functions)
    held, named = attributes(owner), (*code.co_names[: last + 1], *code.co_varnames)
    if is_library(module):  # torch's ``replacement``, for one, is no such switch
        named = ("shuffle",)
    values = (held.get(name, class_attribute(type(owner), name)) for name in named)
    return {value for value in values if type(value) is bool} != {False}


def is_global(path: str) -> bool:
    """Whether a path starts at a module or a class, which pickling does not copy.

    >>> is_global("dataset.rng"), is_global("dataset.images:RNG"), is_global("Crop.rng")
    (False, True, True)
    """
    start = path.partition("[")[0]
    return ":" in start or start.partition(".")[0] not in (
        "dataset",
        "collate_fn",
        "worker_init_fn",
    )
