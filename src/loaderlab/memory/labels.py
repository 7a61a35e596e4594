"""Short names for anyone's objects. No ``__repr__`` of theirs is run: it could change them."""

import weakref
from contextlib import suppress
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

from loaderlab.memory.arrays import array_label
from loaderlab.objects import CONTAINERS, is_a

ATOMS = (type(None), bool, int, float, complex, str, bytes)
_PRINTABLE: tuple[Any, ...] = (*ATOMS, bytearray, range)
_TEXTS = (str, bytes, bytearray)


def shorten(text: str, width: int) -> str:
    """One printable line. Both ends are kept, because similar names often differ at the end.

    >>> shorten("two\\nlines", 10), shorten("images/train/0001.jpg", 16)
    ('two lines', 'images/…0001.jpg')
    """
    if len(text) > width:
        text = text[: (width - 1) // 2] + "…" + text[len(text) - width // 2 :]
    return "".join(c if c.isprintable() else " " for c in text)


def label(thing: Any, width: int = 40) -> str:
    """
    >>> label(1.5), label([1, 2]), label(object()), label(10**5000)
    ('1.5', 'list of 2', 'object', 'int')
    """
    text = type(thing).__name__
    with suppress(Exception):  # too many digits to print, or a tensor with no single shape
        text = _describe(thing, width)
    return shorten(text, width)


def weak_target(thing: Any) -> Any:
    """What a weak reference or proxy points to. None if that is gone, or ``thing`` is neither."""
    if is_a(thing, weakref.ref):
        return weakref.ref.__call__(thing)
    if is_a(thing, weakref.ProxyTypes):
        with suppress(ReferenceError):
            return type(thing).__radd__(thing, _RightOperand())
    return None


class _RightOperand:
    """A proxy replaces itself with its target in ``a + proxy``, and then ``a`` is asked first."""

    def __add__(self, target: Any) -> Any:
        return target


def _describe(thing: Any, width: int) -> str:
    name = type(thing).__name__
    if is_a(thing, (np.number, np.bool_)) and type(thing).__module__ == "numpy":
        return f"{name} {thing!s}"
    if base := next((base for base in _PRINTABLE if is_a(thing, base)), None):
        text = _text(thing, base, width) if base in _TEXTS else base.__repr__(thing)
        return text if type(thing) is base else f"{name} {text}"
    if base := next((base for base in CONTAINERS if is_a(thing, base)), None):
        return f"{name} of {base.__len__(thing):,}"
    if is_a(thing, (type, FunctionType, ModuleType)):
        own_name = object.__getattribute__(thing, "__name__")  # or a lazy module would be imported
        return f"{'class' if is_a(thing, type) else name} {own_name}"
    if is_a(thing, BuiltinFunctionType):
        return f"built-in {thing.__name__}"
    if is_a(thing, (weakref.ref, *weakref.ProxyTypes)):
        text = "weak reference" if is_a(thing, weakref.ref) else "weak proxy"
        return f"dead {text}" if weak_target(thing) is None else text
    return array_label(thing) or name


def _text(text: Any, base: Any, width: int) -> str:
    """The repr of both ends only, since the whole may be huge."""
    start = base.__getitem__(text, slice(width))
    end = base.__getitem__(text, slice(max(width, base.__len__(text) - width), None))
    return repr(start + end)
