"""Take a sample or a batch apart into plain values, without running any of its code.

What cannot be read in this way is named, so that the report can say that it was not examined.
"""

import array
import gc
import re
from collections import UserDict, UserList
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from types import FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageFile, ImagePalette  # noqa: F401  # else PIL imports them in mid-run
from torch.utils.data import DataLoader, Dataset
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

from loaderlab import objects
from loaderlab.objects import class_attribute, is_a
from loaderlab.observing.places import is_own
from loaderlab.observing.plain import SCALARS, bare, is_plain_table, plain_key, shown
from loaderlab.text import printable

# A list of numbers counts as one part. To walk this many takes about a second, so a batch with more
# refers to far more than its data.
MAX_PARTS = 500_000
MAX_DEPTH = 50  # well within Python's limit on recursion

_LEAVES = SCALARS - {type(None)}
_NO_DATA = (
    type,
    ModuleType,
    FunctionType,
    MethodType,
    torch.nn.Module,
    Dataset,
    DataLoader,
    np.dtype,
)
_PIXELS = type(Image.new("L", (1, 1)).im)


class Fields(dict[str, Any]):
    """Numbers, texts, lists of those, and NumPy arrays, each under its path.

    >>> found = Fields.of({"x": (1, 2.5), "rest": iter([3])})
    >>> found
    {"['x'][0]": 1, "['x'][1]": 2.5}
    >>> found.unread
    ["['rest'] is a `list_iterator`, which only its own code can read"]
    """

    __slots__ = ("_above", "_columns", "_in_a_copy", "_room", "undecoded", "unread")

    @classmethod
    def of(
        cls, value: Any, *, columns: bool = False, room: int = MAX_PARTS, in_a_copy: bool = False
    ) -> "Fields":
        """With ``columns``, even a short list of plain values stays one field.

        ``in_a_copy`` of the loader, images are decoded and lazy containers are asked.
        """
        fields = cls()
        fields.unread, fields.undecoded, fields._above = [], [], []
        fields._columns, fields._room, fields._in_a_copy = columns, room, in_a_copy
        fields._add(value, "")
        return fields

    unread: list[str]  # each is a path and the reason
    undecoded: list[str]  # the same for images of whole numbers, which can hold no NaN
    _above: list[int]
    _columns: bool
    _in_a_copy: bool
    _room: int

    def _add(self, value: Any, path: str) -> None:
        value = bare(value)
        kind = type(value)
        self._room -= 1
        if kind in _LEAVES:
            self[path] = value
        elif kind is torch.Tensor:
            self._add_tensor(value, path)
        elif kind is np.ndarray:
            self._add_array(value, path)
        elif (kind is list or (kind is tuple and self._columns)) and self._add_list(value, path):
            pass
        elif kind is Fields:  # a row that was cut from a batch
            for step, part in value.items():
                self._add(part, path + step)
        elif kind in (dict, list, tuple):
            self._add_parts(value, path)
        elif kind is complex:
            self._add_array(np.asarray(value), path)
        elif kind is MappingProxyType:
            self._add(gc.get_referents(value)[0], path)
        elif kind is array.array:
            self._add(value.tolist(), path)
        elif issubclass(kind, Image.Image):
            self._add_image(value, path)
        elif text := shown(value):
            self[path] = text
        elif is_plain_table(value):
            self._add(value.to_numpy(), path)
        elif self._in_a_copy and _computes(kind) and not is_a(value, torch.Tensor):
            convert: Any = (
                dict if is_a(value, Mapping) else list if is_a(value, Sequence) else np.asarray
            )
            self._add(convert(value), path)
        elif issubclass(kind, objects.CONTAINERS) or not issubclass(kind, _NO_DATA):
            self._add_object(value, path)

    def _add_list(self, values: Any, path: str) -> bool:
        """Such as tokens, which are one field."""
        kinds = set(map(type, values))
        if self._columns and values and kinds <= SCALARS:
            self[path] = values
        elif len(values) > 2 and kinds in ({int}, {str}, {float}):
            self[path] = np.array(values) if kinds == {float} else values
        return path in self

    def _add_tensor(self, tensor: torch.Tensor, path: str) -> None:
        if not tensor.is_cpu or tensor.is_mkldnn:
            # To read it, we would have to wait for all the work that is queued on the device.
            self.unread.append(f"{path} is on the device `{tensor.device.type}`")
        elif tensor.is_nested:
            self._add(tensor.detach().unbind(), path)
        elif tensor.layout is not torch.strided:
            sparse = tensor.detach().to_sparse_coo()
            self._add(sparse._indices(), f"{path}.indices()")
            self._add(sparse._values(), f"{path}.values()")
        elif tensor.is_complex():
            self[path] = as_array(torch.view_as_real(tensor.detach().resolve_conj()))
        else:
            self[path] = as_array(tensor.int_repr() if tensor.is_quantized else tensor)

    def _add_array(self, values: Any, path: str) -> None:
        if values.dtype.names:
            for name in values.dtype.names:
                self._add(values[name], f"{path}[{name!r}]")
        elif values.dtype.kind == "c":
            self[path] = np.stack([values.real, values.imag], -1)
        elif values.dtype.kind in "mM":
            self[path] = values.astype(np.int64)
        elif values.dtype.kind in "biufSU":
            self[path] = values
        elif values.dtype.kind in "OT":  # objects, and texts of any length
            self._add_parts(values, path, list(enumerate(values.flat)))
        else:
            self.unread.append(f"{path} has the type `{values.dtype.name}`")

    def _add_image(self, image: Image.Image, path: str) -> None:
        if self._in_a_copy:
            with suppress(OSError, ValueError):  # a truncated or closed file: collation will say so
                image.load()
        stored = objects.attributes(image)
        if type(pixels := stored.get("_im")) is _PIXELS and not stored.get("tile"):
            self[path] = np.asarray(Image.Image()._new(pixels))
        else:
            missed = self.unread if stored.get("_mode") == "F" else self.undecoded
            missed.append(f"{path} is an image that has not been decoded")

    def _add_object(self, value: Any, path: str) -> None:
        kind, stored = type(value), objects.attributes(value)
        if is_a(value, (UserDict, UserList)):
            self._add(stored.pop("data", None), path)
        elif is_a(value, objects.CONTAINERS):
            self._add_parts(value, path)
        if objects.namespace(value) is not value:  # else its attributes are its items
            self._add_parts(value, path, stored)
        holds = stored or is_a(value, (*objects.CONTAINERS, UserDict, UserList))
        if _computes(kind) or (not holds and _gives_values(kind)):
            name = printable(kind.__name__)
            self.unread.append(f"{path} is a `{name}`, which only its own code can read")

    def _add_parts(self, whole: Any, path: str, parts: Any = None) -> None:
        """``parts`` are a dict of attributes, or pairs. Without any, they are the items."""
        if id(whole) in self._above:
            return
        self._above.append(id(whole))
        named = type(parts) is dict
        for key, part in parts.items() if named else parts or objects.items(whole):
            if self._room <= 0 or len(self._above) > MAX_DEPTH:
                self.unread.append(f"{path} has too many parts")
                break
            key = key if type(key) in SCALARS else plain_key(key)
            self._add(part, f"{path}.{printable(key)}" if named else f"{path}[{key!r}]")
        self._above.pop()


def as_array(tensor: torch.Tensor) -> Any:
    """``Tensor.numpy`` would forbid resizing the tensor ever after, and this does not."""
    if not tensor.is_cpu or tensor.is_neg():
        tensor = tensor.detach().cpu().resolve_neg()
    if tensor.dtype.is_floating_point and tensor.dtype.itemsize < 4:  # NumPy lacks most of these
        tensor = tensor.detach().float()
    return np.from_dlpack(_Exported(to_dlpack(tensor)))


class _Exported:
    """Hands a capsule to NumPy. ``Tensor.__dlpack__`` takes several times as long."""

    def __init__(self, capsule: Any) -> None:
        self.capsule = capsule

    def __dlpack__(self, **_: Any) -> Any:
        return self.capsule


@lru_cache(maxsize=4096)
def in_any_sample(path: str) -> str:
    """For a batch that keeps its samples in lists.

    >>> in_any_sample("[1][5]['boxes']"), in_any_sample("[5]['boxes']"), in_any_sample("[1]")
    ("[1][i]['boxes']", "[i]['boxes']", '[1]')
    """
    return re.sub(r"(?<=.)\[\d+\]|^\[\d+\](?=\[')", "[i]", path)


def is_column(leaf: Any) -> bool:
    return type(leaf) in (list, tuple) or (type(leaf) is np.ndarray and leaf.ndim > 0)


def samples_in(data: Any, batched: bool, keys: int, in_a_copy: bool = False) -> list[Any]:
    """The samples in what ``collate_fn`` gets for so many keys. A stream has no keys."""
    if batched and is_a(data, list):
        return list.copy(data)
    whole = Fields.of(data, columns=True, in_a_copy=in_a_copy)
    if batched or keys > 1:
        return split(whole, keys or None) or [data]
    # With batch_size=None, an item may be a sample or a whole batch.
    dimensions = {getattr(leaf, "ndim", 0) for leaf in whole.values()}
    return (split(whole) if len(dimensions) > 1 and 0 not in dimensions else None) or [data]


def split(batch: Fields, size: int | None = None) -> list[Fields] | None:
    """The samples of a collated batch. None if it does not look like a batch.

    >>> split(Fields.of((torch.zeros(2, 3), ["a", "b"]), columns=True))[1]["[1]"]
    'b'
    """
    lengths = {path: len(column) for path, column in batch.items() if is_column(column)}
    if size is None and len(set(lengths.values())) == 1:
        size = max(lengths.values())
    if not size or not (paths := [path for path in lengths if lengths[path] == size]):
        return None
    return [Fields({path: batch[path][i] for path in paths}) for i in range(size)]


def _computes(kind: type) -> bool:
    """Whether what it gives may differ from what it stores. A library's container does not."""
    if class_attribute(kind, "__array__") or class_attribute(kind, "__dlpack__"):
        return not kind.__module__.startswith("torch.nested")  # that one stores plain tensors
    method = class_attribute(kind, "__getitem__")
    is_theirs = is_a(method, FunctionType) and is_own(method.__code__.co_filename)
    return is_theirs and issubclass(kind, (Mapping, Sequence))


def _gives_values(kind: type) -> bool:
    return any(class_attribute(kind, name) for name in ("__iter__", "__getitem__", "__float__"))
