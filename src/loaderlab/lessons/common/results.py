"""Read what an answer returned. A result of the wrong form gets feedback that says so."""

import operator
from typing import Any, TypeVar

import numpy as np

from loaderlab.course.checking import NotYet

T = TypeVar("T")
MAX_LENGTH = 120  # characters of a value in feedback


def shown(value: object) -> str:
    """A value as feedback quotes it: short, on one line, and between backticks.

    >>> shown(np.int64(4000)), shown(object())
    ('`4000`', 'an object of type `object`')
    """
    text = " ".join(repr(value.item() if isinstance(value, np.generic) else value).split())
    if " at 0x" in text:
        return f"an object of type `{type(value).__name__}`"
    text = text.replace("`", "'")
    return f"`{text}`" if len(text) <= MAX_LENGTH else f"`{text[:MAX_LENGTH]}…`"


def wrong_form(value: object, call: str, wanted: str) -> NotYet:
    """Feedback for a result that is not the kind of thing that the task asks for."""
    advice = " Does your code `return` its result?" if value is None else ""
    return NotYet(f"{call} gave {shown(value)}, and the task asks for {wanted}.{advice}")


def of_type(value: object, kind: type[T], call: str, wanted: str) -> T:
    """``value``, if it is a ``kind``. ``wanted`` names that in words, such as "a tensor"."""
    if not isinstance(value, kind):
        raise wrong_form(value, call, wanted)
    return value


def whole_number(value: Any, call: str) -> int:
    """An integer of Python's, NumPy's or torch's, as an ``int``.

    >>> whole_number(np.sum([1, 2]), "`total()`")
    3
    """
    try:
        return operator.index(value)
    except TypeError:
        raise wrong_form(value, call, "a whole number") from None


def unpack(value: Any, call: str, *names: str) -> tuple[Any, ...]:
    """The items of a tuple or a list that must have one for each of ``names``."""
    if not isinstance(value, tuple | list) or len(value) != len(names):
        raise wrong_form(value, call, f"`({', '.join(names)})`")
    return tuple(value)
