"""Read the geometry, and single values, of a torch tensor or a NumPy array. Nothing is copied."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from loaderlab.tensors.geometry import Geometry, Index, Storage
from loaderlab.text import type_name

_MAX_LABEL_LENGTH = 14  # characters; a longer label makes its slot too wide
_UNKNOWN = "?"
# NumPy 2 moved this function.
byte_bounds = getattr(np.lib, "array_utils", np).byte_bounds

_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


@dataclass(frozen=True)
class Reader:
    """Reads one tensor or array. Both functions give a short label for one value."""

    geometry: Geometry
    element: Callable[[Index], str]
    stored: Callable[[int], str | None]  # by address; None where that memory cannot be read


def reader_for(data: object) -> Reader:
    if isinstance(data, torch.Tensor):
        return _from_torch(data)
    if isinstance(data, np.ndarray):
        return _from_numpy(np.asarray(data))  # a subclass such as np.matrix indexes differently
    hint = ""
    if isinstance(data, list | tuple):
        drawable = any(isinstance(item, torch.Tensor | np.ndarray) for item in data)
        hint = " To draw its items, unpack it with *." if drawable else " Try torch.tensor(...)."
    raise TypeError(f"Expected a torch tensor or a NumPy array, not {type_name(data)}.{hint}")


def require_strides(tensor: torch.Tensor) -> None:
    """Raise TypeError unless a shape and strides describe this tensor."""
    if tensor.is_nested:
        raise TypeError(
            "A nested tensor is not strided: its parts have different shapes. "
            "Look at one of the parts from .unbind()."
        )
    if tensor.layout != torch.strided:
        raise TypeError(
            f"A {tensor.layout} tensor is not strided: strides cannot locate its elements. "
            "Look at .to_dense(), or at the .values() of a sparse tensor."
        )
    if torch.nn.parameter.is_lazy(tensor):
        raise TypeError("This lazy parameter has no shape yet. Run its module once first.")


def _from_torch(tensor: torch.Tensor) -> Reader:
    require_strides(tensor)
    if tensor.dtype in (torch.quint4x2, torch.quint2x4):
        raise TypeError(f"{tensor.dtype} packs several elements in a byte, so none has an address.")
    try:
        memory = tensor.untyped_storage()
        address = 0 if memory.device.type == "meta" else memory.data_ptr()
    except RuntimeError as error:
        raise TypeError(
            f"This {type_name(tensor)} wraps other tensors and has no storage of its own."
        ) from error
    itemsize = tensor.element_size()
    geometry = Geometry(
        shape=tuple(tensor.shape),
        strides=tuple(stride * itemsize for stride in tensor.stride()),
        start=int(tensor.storage_offset()) * itemsize,
        itemsize=itemsize,
        dtype=str(tensor.dtype).removeprefix("torch."),
        storage=Storage(str(memory.device), address, memory.nbytes(), id(memory)),
        is_numpy=False,
        flags=_flags(tensor),
    )
    if geometry.numel and geometry.start + geometry.span > memory.nbytes():
        # Reading such a tensor can crash the process.
        raise ValueError(
            f"This tensor needs {geometry.start + geometry.span:,} bytes of storage and has "
            f"{memory.nbytes():,}. Was its storage resized or freed?"
        )
    if address == 0:
        return Reader(geometry, lambda _: _UNKNOWN, lambda _: _UNKNOWN)
    flat, detached = _flat_tensor(tensor), tensor.detach()

    def element(index: Index) -> str:
        if flat.dtype == tensor.dtype or tensor.is_quantized:
            return _label_at(detached, index)  # conjugated or dequantized, if needed
        return _label_at(flat, (geometry.address(index) - address) // itemsize)

    return Reader(geometry, element, _slot_reader(flat, address, itemsize))


def _flat_tensor(tensor: torch.Tensor) -> torch.Tensor:
    """The whole storage as one row. A dtype that has no Python number is read as integers."""
    dtype = tensor.dtype
    if tensor.is_quantized:
        dtype = torch.int8 if dtype == torch.qint8 else _INTEGERS[dtype.itemsize]
    else:
        try:
            torch.empty(1, dtype=dtype, device="cpu").item()
        except RuntimeError:  # raw bits and packed floats
            dtype = _INTEGERS[dtype.itemsize]
    return torch.empty(0, dtype=dtype, device=tensor.device).set_(tensor.untyped_storage())


def _flags(tensor: torch.Tensor) -> tuple[str, ...]:
    contiguous = tensor.is_contiguous()
    formats = (torch.channels_last, torch.channels_last_3d)
    found = {
        "contiguous": contiguous,
        "not contiguous": not contiguous,
        "channels-last": not contiguous
        and any(tensor.is_contiguous(memory_format=form) for form in formats),
        "requires grad": tensor.requires_grad,
        "conjugated when read": tensor.is_conj(),
        "negated when read": tensor.is_neg(),
        "dequantized when read": tensor.is_quantized,
    }
    return tuple(flag for flag, present in found.items() if present)


def _from_numpy(array: np.ndarray[Any, Any]) -> Reader:
    owner = _owner(array)
    (low, high), (own_low, own_high) = byte_bounds(owner), byte_bounds(array)
    if array.size and (own_low < low or own_high > high):
        # Reading such an array can crash the process.
        raise ValueError(
            f"This array reaches outside its storage of {high - low:,} bytes. Did as_strided get "
            "a wrong shape or strides, or did share_memory_() move the tensor that it came from?"
        )
    geometry = Geometry(
        shape=array.shape,
        strides=array.strides,
        start=array.ctypes.data - low if low <= array.ctypes.data <= high else 0,
        itemsize=array.itemsize,
        dtype=str(array.dtype),
        storage=Storage("cpu", low, high - low, identity=low),
        is_numpy=True,
        flags=("contiguous" if array.flags.c_contiguous else "not contiguous",),
    )
    # Memory that an array owns has no gaps, whatever the order of its dimensions.
    is_readable = owner.dtype == array.dtype and (owner.flags.forc or owner.flags.owndata)
    flat = np.asarray(owner).ravel("K") if is_readable else ()
    return Reader(geometry, partial(_label_at, array), _slot_reader(flat, low, array.itemsize or 1))


def _owner(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """The last array on the chain of ``.base``, or the whole storage of a tensor on that chain."""
    link: Any = array
    while (link := getattr(link, "base", None)) is not None:  # it may pass through other objects
        if isinstance(link, torch.Tensor):
            return _flat_tensor(link).numpy()
        if isinstance(link, np.ndarray):
            array = link
    return array


def _slot_reader(flat: Any, address: int, itemsize: int) -> Callable[[int], str | None]:
    def stored(wanted: int) -> str | None:
        slot, misaligned = divmod(wanted - address, itemsize)
        return None if misaligned or not 0 <= slot < len(flat) else _label_at(flat, slot)

    return stored


def _label_at(data: Any, index: Index | int) -> str:
    if isinstance(data, torch.Tensor):
        return _label(data[index].item())
    # NumPy prints a date or a duration in fewer characters than Python does.
    return _label(data[index] if data.dtype.kind in "mM" else data.item(index))


def _label(value: object) -> str:
    """
    >>> _label(249999.0), _label(2 / 3), _label(True), _label("a" * 50)
    ('249999', '0.6667', 'True', "'aaaaaaaaaaaa…")
    """
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e9:
        return f"{value:.0f}"
    try:
        show = str if isinstance(value, np.generic) else repr
        text = f"{value:.4g}" if isinstance(value, float | complex) else show(value)
    except Exception:  # an object array may hold anything
        text = _UNKNOWN
    text = " ".join(text.splitlines())
    return text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 1] + "…"
