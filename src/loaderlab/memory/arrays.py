"""What NumPy's arrays and torch's tensors hold. They do not report it to the cycle collector.

Everything is read through the base class, so that no code of a subclass runs.
"""

import functools
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from loaderlab.objects import Named, is_a


def is_tensor(thing: object) -> bool:
    torch = sys.modules.get("torch")  # without it there are no tensors, and it is slow to import
    return torch is not None and is_a(thing, torch.Tensor)


def array_label(thing: Any) -> str:
    """The type and shape of an array or a tensor, and "" for anything else.

    >>> array_label(np.zeros((2, 3)))
    'ndarray (2, 3) float64'
    """
    if is_a(thing, np.ndarray):
        shape, dtype = _of_array(thing, "shape"), _of_array(thing, "dtype").name
    elif is_tensor(thing):
        shape, dtype = tuple(_of_tensor(thing, "shape")), str(_of_tensor(thing, "dtype"))
    else:
        return ""
    return f"{type(thing).__name__} {shape} {dtype.removeprefix('torch.')}"


def data_pointers(thing: Any) -> dict[int, str]:
    """The address through which an array or a tensor finds its values, and what lies there."""
    if is_a(thing, np.ndarray):
        return {_of_array(thing, "__array_interface__")["data"][0]: "the array's values"}
    if is_tensor(thing):
        return {_of_tensor(thing, "_cdata"): "the C++ tensor, which points to the storage"}
    return {}


def holds_objects(thing: Any) -> bool:
    return is_a(thing, np.ndarray) and _of_array(thing, "dtype").hasobject


def held_by_array(thing: Any) -> Iterator[Named]:
    """A view holds its base. The items of an object array are held by the array that owns them."""
    for kind in (np.ndarray, np.void):  # np.void is one row of a structured array
        if is_a(thing, kind) and (base := vars(kind)["base"].__get__(thing)) is not None:
            yield ".base", base
    if holds_objects(thing) and _of_array(thing, "flags").owndata:
        yield from _objects("", np.ndarray.view(thing, np.ndarray))


def held_by_tensor(thing: Any) -> Iterator[Named]:
    """The tensors that torch keeps alive for this one, in C++."""
    if not is_tensor(thing):
        return
    if (base := _of_tensor(thing, "_base")) is not None:
        yield "._base", base
    with suppress(RuntimeError):  # is_leaf raises for some views whose base was changed in place
        # Asking any other tensor for its gradient gives a warning.
        has_grad = _of_tensor(thing, "retains_grad") or _of_tensor(thing, "is_leaf")
        if has_grad and (grad := _of_tensor(thing, "grad")) is not None:
            yield ".grad", grad


@functools.cache
def counted_for_torch() -> int:
    """What all of torch's C++ references to a tensor add to its count: 1, or 0 in old releases."""
    torch = sys.modules["torch"]
    with torch.inference_mode(False):  # in that mode, a view does not hold its base
        base = torch.empty(2, device="cpu")
        before = sys.getrefcount(base)
        _view = base[:1]
        return sys.getrefcount(base) - before


def _objects(field: str, array: Any) -> Iterator[Named]:
    if array.dtype == object:
        for index, item in np.ndenumerate(array):
            yield f"{field}[{', '.join(map(str, index)) or '()'}]", item
    for name in array.dtype.names or ():
        yield from _objects(f"{field}[{name!r}]", array[name])


def _of_array(array: Any, name: str) -> Any:
    return getattr(np.ndarray, name).__get__(array)


def _of_tensor(tensor: Any, name: str) -> Any:
    torch = sys.modules["torch"]
    with torch._C.DisableTorchFunction():
        return getattr(torch.Tensor, name).__get__(tensor)
