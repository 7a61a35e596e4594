"""Look inside any object without running its code, and walk from it to what it holds.

A property, a ``__getattr__`` or an overridden ``__iter__`` could change the object, or raise.
So these functions ask the built-in types, and never the object.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from types import GetSetDescriptorType, MappingProxyType, MemberDescriptorType
from typing import Any

CONTAINERS = (dict, list, tuple, set, frozenset, deque)

Named = tuple[str, Any]


def is_a(thing: object, kinds: Any) -> bool:
    """``isinstance`` that does not ask the object for its ``__class__``."""
    return issubclass(type(thing), kinds)


def class_attribute(kind: type, name: str) -> Any:
    """What a class or one of its bases defines under ``name``, or None.

    >>> class_attribute(bool, "__add__") is int.__add__, class_attribute(bool, "__len__")
    (True, None)
    """
    for base in kind.__mro__:
        if name in vars(base):
            return vars(base)[name]
    return None


def namespace(thing: object) -> Mapping[Any, Any] | None:
    """The object's own ``__dict__``, or None if it has none.

    Like ``vars``, this makes Python create the dict of an instance that has not needed one yet.
    """
    for kind in type(thing).__mro__:
        descriptor = vars(kind).get("__dict__")
        if isinstance(descriptor, GetSetDescriptorType | MemberDescriptorType):
            with suppress(AttributeError):  # a compiled class may leave it unset
                found = descriptor.__get__(thing)
                return found if isinstance(found, dict | MappingProxyType) else None
    return None


def attributes(thing: object) -> dict[str, Any]:
    """What an object stores, in its ``__dict__`` or in slots.

    >>> from fractions import Fraction
    >>> attributes(Fraction(1, 2)) == {"_numerator": 1, "_denominator": 2}
    True
    """
    stored = namespace(thing)
    found = dict(dict.items(stored) if isinstance(stored, dict) else stored or {})
    for kind in type(thing).__mro__:
        if "__slots__" in vars(kind):
            for name, slot in vars(kind).items():
                if is_a(slot, MemberDescriptorType):
                    with suppress(AttributeError):  # a slot that was never filled
                        found[name] = slot.__get__(thing)
    return found


def items(thing: Any) -> Iterator[tuple[Any, Any]]:
    """A dict's keys and values, or the positions and items of another built-in container.

    >>> list(items({"a": 1})), list(items(("x", "y"))), list(items(3))
    ([('a', 1)], [(0, 'x'), (1, 'y')], [])
    """
    if is_a(thing, dict):
        yield from dict.items(thing)
    elif type(thing) in (list, tuple):
        yield from enumerate(thing)
    elif base := next((base for base in CONTAINERS if is_a(thing, base)), None):
        yield from enumerate(base.__iter__(thing))


def walk(
    roots: Iterable[Named],
    children: Callable[[str, Any], Iterable[Named]],
    *,
    limit: int,
    values: tuple[type, ...] = (),
) -> Iterator[Named]:
    """Up to ``limit`` objects, nearest first. Each comes once, with the first name found for it.

    ``children(name, thing)`` says where to go from an object. Objects of the types in ``values``
    are not entered or counted, and come each time that they are met: Python shares them freely.

    >>> inner = []
    >>> def children(name, thing):
    ...     return [(f"{name}[{key}]", item) for key, item in items(thing)]
    >>> [name for name, _ in walk([("a", [inner, inner, [5]])], children, limit=9)]
    ['a', 'a[0]', 'a[2]', 'a[2][0]']
    """
    waiting = deque(roots)
    seen: dict[int, Any] = {}  # holding each object keeps its id from being reused
    while waiting and len(seen) < limit:
        name, thing = waiting.popleft()
        if is_a(thing, values):
            yield name, thing
        elif id(thing) not in seen:
            seen[id(thing)] = thing
            yield name, thing
            waiting.extend(children(name, thing))
