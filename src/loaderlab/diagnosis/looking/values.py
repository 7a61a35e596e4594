"""Take samples and batches apart into fields, and fingerprint what the fields hold.

A fingerprint is taken at once and never changes, so it can be compared with a later one even
when the value itself has been overwritten in between.
"""

import hashlib
import math
import operator
import os
import sys
import traceback
import types
from collections import UserList, deque
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from PIL.Image import Image

from loaderlab.diagnosis.looking.objects import ARRAYS, SCALARS, is_library
from loaderlab.objects import Named, attributes, is_a, items

MAX_FIELDS = 512
DEEPEST = 8
MAX_HELD = 2**25  # bytes of samples; a probe that holds this much keeps no more for comparing
MAX_KEY = 120  # characters of a key that a report shows
MAX_BYTES = 2**22  # of one array; a larger one is sampled at even steps

_OURS = ("loaderlab.diagnosis", "loaderlab.observing")

Key = int | str
Prints = dict[str, int]


class Sample(dict[str, Any]):
    """A sample or a batch that is in fields already."""


def fields(value: Any, path: str = "", depth: int = 0) -> Iterator[Named]:
    """The leaves of a sample or a batch.

    >>> list(fields({"x": (1, 2), "name": "a"}))
    [("['x'][0]", 1), ("['x'][1]", 2), ("['name']", 'a')]
    """
    inside = parts(value) if depth < DEEPEST else []
    if not inside:
        yield path, value
    for step, part in inside:
        yield from fields(part, path + step, depth + 1)


def parts(value: Any) -> list[Named]:
    """What lies one level down, each with the step that leads to it."""
    if is_a(value, (*SCALARS, *ARRAYS, Image, type)):
        return []
    if is_a(value, Sample):
        return list(value.items())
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


def is_table(value: Any) -> bool:
    """A table of pandas, which keeps its arrays where no attribute leads."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and is_a(value, (pandas.Series, pandas.DataFrame))


def leaves(value: Any) -> list[Named]:
    return parts(value) if is_a(value, Sample) else list(islice(fields(value), 4 * MAX_FIELDS))


def bytes_of(value: Any) -> int:
    """Of its arrays, tensors and byte strings."""
    found = [leaf for _, leaf in leaves(value)]
    arrays = [leaf for leaf in found if is_a(leaf, ARRAYS) and not getattr(leaf, "is_sparse", 0)]
    return sum(a.nbytes for a in arrays) + sum(len(b) for b in found if is_a(b, bytes))


def prints(value: Any) -> Prints:
    """A fingerprint for each field."""
    return {path: fingerprint(leaf) for path, leaf in leaves(value)}


def differences(one: Prints, other: Prints) -> list[str]:
    return [path for path in one | other if one.get(path) != other.get(path)]


def fingerprint(leaf: Any) -> int:
    """A number that is equal for equal contents, in any process.

    >>> fingerprint(torch.arange(3)) == fingerprint(torch.tensor([0, 1, 2]))
    True
    >>> fingerprint(torch.arange(3)) == fingerprint(torch.arange(3).flip(0))
    False
    """
    if is_a(leaf, ARRAYS):
        content = repr(tuple(getattr(leaf, "shape", ()))).encode() + array_bytes(leaf)
    elif is_a(leaf, (bytes, bytearray, memoryview)):
        content = bytes(leaf)
    elif is_a(leaf, SCALARS):
        content = repr(leaf).encode(errors="replace")
    elif is_a(leaf, Image):
        content = _pixels(leaf)
    elif is_table(leaf):
        content = array_bytes(leaf.to_numpy())
    elif is_a(leaf, os.PathLike):
        content = os.fsencode(leaf)
    else:
        content = type(leaf).__name__.encode()
    return int.from_bytes(hashlib.sha1(content, usedforsecurity=False).digest()[:8])


def array_bytes(array: Any) -> bytes:
    try:
        if is_a(array, torch.Tensor):
            array = array.detach()
            array = (array.float() if array.dtype == torch.bfloat16 else array).numpy(force=True)
        if array.nbytes > MAX_BYTES:
            array = array.flat[:: array.nbytes // MAX_BYTES * 16 + 1]
        if array.dtype.hasobject:
            return repr([fingerprint(item) for item in array.flat[:MAX_FIELDS]]).encode()
        return bytes(array.tobytes())
    except (TypeError, RuntimeError):  # sparse, quantised and meta tensors have no plain bytes
        return b""


def as_array(tensor: torch.Tensor) -> Any:
    """``Tensor.numpy`` would forbid resizing the tensor ever after, and this does not."""
    if tensor.requires_grad or not tensor.is_cpu or tensor.is_neg():
        tensor = tensor.detach().cpu().resolve_neg()
    unknown_to_numpy = tensor.is_floating_point() and tensor.itemsize < 4
    return np.from_dlpack(tensor.float() if unknown_to_numpy else tensor)


def _pixels(image: Image) -> bytes:
    try:
        return image.tobytes()
    except (OSError, ValueError):  # a truncated or closed file: collation will say so
        return b""


def plain(key: Any) -> Key:
    """A sampler's key as a number or a text, which can leave the probe whatever the key was.

    >>> plain(torch.tensor(3)), plain(("a", 1))
    (3, "('a', 1)")
    """
    if type(key) is int:
        return key
    if not is_a(key, ARRAYS) or key.ndim == 0:
        try:
            return operator.index(key)
        except TypeError:
            pass
    text = repr(key)  # long keys often differ only in their ends
    return text if len(text) <= MAX_KEY else f"{shorten(text, MAX_KEY)} #{fingerprint(text):x}"


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def explain(error: BaseException) -> str:
    """An exception in one line, with the last place in the user's code that it passed."""
    lines = str(error).strip().splitlines() or [""]
    message = lines[-1] if lines[0].startswith("Caught ") else lines[0]
    text = shorten(f"{type(error).__name__}: {message}".removesuffix(": "), 300)
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        module = frame.f_globals.get("__name__", "")
        if not is_library(module) and not module.startswith(_OURS):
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
