"""What a batch carries: its tensors, their bytes and its number of Python objects."""

from collections.abc import Iterator
from itertools import islice
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch

from loaderlab import objects
from loaderlab.observing.lengths import stored_length
from loaderlab.observing.plain import WithoutModes, bare

MAX_OBJECTS = 2000
_PLAIN = (int, float, str, bytes)


class Payload(NamedTuple):
    nbytes: int = 0
    float_images: int = 0  # the bytes of float tensors with three dimensions or more
    tensors: int = 0
    others: int = 0  # numbers and strings, up to about MAX_OBJECTS


def leaves(batch: Any) -> Iterator[Any]:
    """The tensors, arrays and plain values in ``batch``. None of its own code is run."""
    found = objects.walk([("", batch)], _held, limit=MAX_OBJECTS, values=_PLAIN)
    return (thing for _, thing in found if objects.is_a(thing, _PLAIN) or is_array(thing))


def _held(_: str, thing: Any) -> Iterator[objects.Named]:
    if objects.is_a(thing, objects.CONTAINERS):
        return (("", item) for _, item in islice(objects.items(thing), MAX_OBJECTS))
    closed = objects.is_a(thing, torch.Tensor | type | ModuleType)
    return iter(() if closed else objects.attributes(thing).items())


def is_array(thing: Any) -> bool:
    """A nested or sparse tensor is left out: it has no plain shape or size."""
    if not objects.is_a(thing, torch.Tensor):
        return objects.is_a(thing, np.ndarray)
    with WithoutModes():
        tensor = bare(thing)
        return (
            type(tensor) is torch.Tensor and tensor.layout == torch.strided and not tensor.is_nested
        )


def rows(array: Any) -> int | None:
    with WithoutModes():
        return None if array is None else stored_length(array)


def first_tensor(batch: Any) -> Any:
    return next(filter(is_array, islice(leaves(batch), 100)), None)


def measure(batch: Any) -> Payload:
    """
    >>> measure({"image": torch.zeros(2, 3, 3), "names": ["a", "b"]})
    Payload(nbytes=74, float_images=72, tensors=1, others=2)
    """
    found = list(islice(leaves(batch), MAX_OBJECTS))
    arrays = [bare(leaf) for leaf in found if is_array(leaf)]
    with WithoutModes():
        nbytes = sum(array.nbytes for array in arrays)
        images = sum(a.nbytes for a in arrays if a.ndim >= 3 and "float" in str(a.dtype))
    nbytes += sum(len(leaf) for leaf in found if type(leaf) in (str, bytes))
    return Payload(nbytes, images, len(arrays), len(found) - len(arrays))
