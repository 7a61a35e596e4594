"""An object that a framework cannot tell from the loader that it stands in for.

Frameworks ask ``isinstance``, read ``vars`` and the signature of ``__init__``, and build a new
loader with ``type(loader)(...)``, for example to give each rank its share.
"""

import copy
from collections.abc import Callable
from typing import Any, Self

from torch.utils.data import DataLoader

from loaderlab.objects import class_attribute, namespace

# Python looks for these on the class, so the stand-in's class must have each that the loader's has.
_SPECIAL = ["__len__", "__bool__", "__getitem__", "__contains__", "__call__", "__reversed__"]
_SPECIAL += ["__enter__", "__exit__"]


class StandIn:
    """All attributes are the loader's, except for the names in ``OWN``."""

    __slots__ = ("__dict__", "__weakref__", "loader")
    OWN = frozenset({"loader", "__iter__", "__copy__", "__deepcopy__", "__reduce_ex__"})
    loader: Any
    _again: Callable[[Any], Self]

    @classmethod
    def of(cls, loader: Any, again: Callable[[Any], Self], **methods: Any) -> Self:
        """``again`` makes the stand-in for a loader that was rebuilt or copied from this one."""
        kind = type(loader)
        defined = {name for base in kind.__mro__ for name in vars(base)}
        methods |= {name: _forward(name) for name in _SPECIAL if name in defined}
        methods |= {
            "__new__": lambda _, /, *arguments, **more: again(kind(*arguments, **more)),
            "__init__": kind.__init__,  # never called: it is here for its signature
            "_again": staticmethod(again),
        }
        bases = (cls, DataLoader) if issubclass(kind, DataLoader) else (cls,)
        self: Self = object.__new__(type(kind.__name__, bases, methods))
        object.__setattr__(self, "loader", loader)
        if type(attributes := namespace(loader)) is dict:
            object.__setattr__(self, "__dict__", attributes)  # for ``object.__setattr__``
        return self

    def __getattribute__(self, name: str) -> Any:
        if name in type(self).OWN:
            return object.__getattribute__(self, name)
        return getattr(object.__getattribute__(self, "loader"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "loader":
            object.__setattr__(self, name, value)
        else:
            setattr(self.loader, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self.loader, name)

    def __dir__(self) -> list[str]:
        return sorted({*dir(self.loader), *type(self).OWN})

    def __copy__(self) -> Self:
        return type(self)._again(copy.copy(self.loader))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return type(self)._again(copy.deepcopy(self.loader, memo))


def _forward(name: str) -> Callable[..., Any]:
    def method(self: StandIn, /, *arguments: Any, **more: Any) -> Any:
        # On the class, as Python looks for it: the loader's ``__getattribute__`` is not asked.
        found = class_attribute(type(self.loader), name)
        bound = found.__get__(self.loader) if hasattr(type(found), "__get__") else found
        result = bound(*arguments, **more)
        return self if result is self.loader else result

    return method
