"""The parts of a sample as collation sees them, and keys and errors as plain text."""

import math
import operator
import traceback
import types
from collections import UserList, deque
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import PurePath
from typing import Any

import numpy as np
from PIL.Image import Image

from loaderlab.inspecting.reach import SCALARS, is_library
from loaderlab.objects import Named, attributes, is_a, items
from loaderlab.observing.places import is_instrument
from loaderlab.observing.plain import ARRAYS, UNKNOWN, abridged, is_table, plain_key

MAX_FIELDS = 512
DEEPEST = 8
MAX_HELD = 2**25  # bytes of samples; a probe that holds this much keeps no more for comparing


Key = int | str


def nodes(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any, bool]]:
    """A sample or a batch, and all its parts. Each has its path, and whether it is a leaf."""
    inside = parts(value) if depth < DEEPEST else []
    yield path, value, not inside
    for step, part in inside:
        yield from nodes(part, path + step, depth + 1)


def parts(value: Any) -> list[Named]:
    """What lies one level down, each with the step that leads to it."""
    if is_a(value, (*SCALARS, *ARRAYS, Image, type)):
        return []
    if is_a(value, Mapping):
        return [(f"[{key!r}]", part) for key, part in islice(value.items(), MAX_FIELDS)]
    if is_a(value, (list, tuple, deque, UserList, set, frozenset)):
        return [(f"[{i}]", part) for i, part in enumerate(islice(value, MAX_FIELDS))]
    if is_table(value):
        return []
    module = type(value).__module__
    if is_library(module) and module not in ("types", "argparse") and not _holds_arrays(value):
        return []
    return [(f".{name}", part) for name, part in attributes(value).items()]


def _holds_arrays(value: Any, depth: int = 0) -> bool:
    """Whether an object is a container, however a library has wrapped its contents."""
    if is_a(value, (*SCALARS, *ARRAYS, type, types.ModuleType)) or depth > 3:
        return is_a(value, ARRAYS)
    held = chain(attributes(value).values(), (item for _, item in items(value)))
    return any(_holds_arrays(part, depth + 1) for part in islice(held, 16))


def leaves(value: Any) -> list[Named]:
    """
    >>> leaves({"x": (1, 2), "name": "a"})
    [("['x'][0]", 1), ("['x'][1]", 2), ("['name']", 'a')]
    """
    found = ((path, part) for path, part, is_leaf in nodes(value) if is_leaf)
    return list(islice(found, 4 * MAX_FIELDS))


def bytes_of(value: Any) -> int:
    """Of its arrays, tensors and byte strings."""
    found = [leaf for _, leaf in leaves(value)]
    arrays = [leaf for leaf in found if is_a(leaf, ARRAYS) and not getattr(leaf, "is_sparse", 0)]
    return sum(a.nbytes for a in arrays) + sum(len(b) for b in found if is_a(b, bytes))


def plain(key: Any) -> Key:
    """A sampler's key as a number or a text, which can leave the probe whatever the key was.

    >>> plain(True), plain(("a", 1))
    (1, "('a', 1)")
    >>> import datetime
    >>> plain(datetime.time(9, 30))
    'datetime.time(9, 30)'
    """
    if type(key) is int:
        return key
    if not is_a(key, ARRAYS) or key.ndim == 0:
        try:
            return operator.index(key)
        except TypeError:
            pass
    found = plain_key(key)  # and not its ``repr``, which may be equal for different keys
    if type(found) is not str or is_a(key, (str, PurePath)):
        return abridged(repr(found))
    in_c = found.startswith(UNKNOWN) and not attributes(key)  # then only its ``repr`` can tell
    return abridged(repr(key) if in_c else found)


def plain_all(keys: Any) -> tuple[Key, ...]:
    return tuple(keys if {int}.issuperset(map(type, keys)) else map(plain, keys))


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def explain(error: BaseException) -> str:
    """An exception in one line, with the last place in the user's code that it passed."""
    lines = str(error).strip().splitlines() or [""]
    message = lines[-1] if lines[0].startswith("Caught ") else lines[0]
    text = shorten(f"{type(error).__name__}: {message}".removesuffix(": "), 300)
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        module = frame.f_globals.get("__name__", "")
        if not is_library(module) and not is_instrument(module):
            return f"{text} (in {frame.f_code.co_qualname}, line {line})"
    return text


def as_class(leaf: Any) -> Key | None:
    if is_a(leaf, (*ARRAYS, np.generic)) and math.prod(leaf.shape) == 1:
        leaf = leaf.item()
    if isinstance(leaf, str):
        return str(leaf)
    if isinstance(leaf, int) or (isinstance(leaf, float) and leaf.is_integer()):
        return int(leaf)
    return None


def length(thing: Any) -> int | None:
    try:
        return len(thing)
    except Exception:  # streams and samplers say "no length" with all sorts of errors
        return None
