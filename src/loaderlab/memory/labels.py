"""Short names for anyone's objects, whatever their ``__repr__`` does."""

import weakref
from types import FunctionType, ModuleType
from typing import Any

from loaderlab.objects import CONTAINERS, is_a

ATOMS = (type(None), bool, int, float, complex, str, bytes)


def shorten(text: str, width: int) -> str:
    """One printable line.

    >>> shorten("two\\nlines of text", 10)
    'two lines…'
    """
    line = "".join(c if c.isprintable() else " " for c in text[: width + 1])
    return line if len(line) <= width else line[: width - 1] + "…"


def label(thing: Any, width: int = 40) -> str:
    """
    >>> label(1.5), label([1, 2]), label(object()), label(10**5000)
    ('1.5', 'list of 2', 'object', 'int')
    """
    kind = type(thing)
    try:
        if kind in (str, bytes, bytearray):
            text = repr(thing[:width])
        elif base := next((base for base in CONTAINERS if issubclass(kind, base)), None):
            text = f"{kind.__name__} of {base.__len__(thing):,}"
        elif is_a(thing, (type, FunctionType, ModuleType)):
            text = f"{'class' if is_a(thing, type) else kind.__name__} {thing.__name__}"
        elif kind is weakref.ref:
            text = "dead weak reference" if thing() is None else "weak reference"
        else:
            text = repr(thing)
            if " at 0x" in text:  # a default repr adds only an address
                text = kind.__name__
    except Exception:
        text = kind.__name__
    return shorten(text, width)
