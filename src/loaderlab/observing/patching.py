"""Put wrappers round torch's functions, and take them out again."""

import sys
import warnings
from collections.abc import Callable
from typing import Any

Installed = dict[tuple[Any, str], tuple[Any, Any]]  # by owner and name: torch's function, and ours
_WRAPPING = ("loaderlab.observing", "loaderlab.tracing")


def install(installed: Installed, owner: Any, name: str, wrap: Callable[[Any], Any]) -> None:
    if (owner, name) not in installed:
        original = getattr(owner, name)
        installed[owner, name] = original, wrap(original)
        setattr(owner, name, installed[owner, name][1])


def uninstall(installed: Installed) -> None:
    for (owner, name), (original, ours) in list(installed.items()):
        if getattr(owner, name) is ours:  # else someone has wrapped ours, which must then stay
            setattr(owner, name, original)
            del installed[owner, name]


class Warnings:
    """Stands in for ``warnings`` in torch's loader, so that ``stacklevel`` skips our wrappers."""

    def __getattr__(self, name: str) -> Any:
        return getattr(warnings, name)

    def warn(self, message: Any, category: Any = None, stacklevel: int = 1, **more: Any) -> None:
        frame, level = sys._getframe(1), 2
        while stacklevel > 1 and frame.f_back:
            frame, level = frame.f_back, level + 1
            stacklevel -= not str(frame.f_globals.get("__name__")).startswith(_WRAPPING)
        warnings.warn(message, category, level, **more)
