"""Find an exercise's checker or a quiz by its name. The machinery names no lesson."""

import sys
from collections.abc import Iterator
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import Any, Literal

Kind = Literal["checkers", "quizzes"]


def lesson_modules(kind: Kind) -> Iterator[ModuleType]:
    """Each lesson's module of that kind, imported when it is reached.

    The lessons that are already imported come first, so a notebook loads only its own.
    One that lacks a package is passed over: a standalone lesson installs only its own.
    """
    parent = import_module("loaderlab.lessons")
    folders = (found.name for found in iter_modules(parent.__path__) if found.name != "common")
    names = [f"{parent.__name__}.{folder}" for folder in folders]
    for name in sorted(names, key=lambda name: name not in sys.modules):
        try:
            yield import_module(f"{name}.{kind}")
        except ModuleNotFoundError as error:
            if str(error.name).startswith("loaderlab"):
                raise


def find(kind: Kind, name: str) -> Any:
    """The object called ``name`` in a lesson's module of that kind, or None."""
    return next((vars(m)[name] for m in lesson_modules(kind) if name in vars(m)), None)
