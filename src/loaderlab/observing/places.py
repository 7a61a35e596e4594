"""Say what a stack of calls is doing, in the user's terms: which transform, and which line."""

import sys
import sysconfig
from dis import opmap
from functools import lru_cache
from pathlib import Path
from types import CodeType, FrameType
from typing import NamedTuple

from loaderlab.observing.records import Place

MAX_NAMES = 8  # so that a recursive function does not make a new place at each depth
_TRANSFORM_METHODS = ("__call__", "forward")
_PACKAGE = Path(__file__).parents[1]
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
# Their callable objects are operators and wrappers, which say little.
_PLUMBING = {"torch", "numpy", *sys.stdlib_module_names}


class Call(NamedTuple):
    code: CodeType
    line: int
    package: str
    transform: str | None  # the class of the object that was called


def place_of(frame: FrameType | None, outermost: CodeType) -> Place | None:
    """For the calls between ``frame`` and ``outermost``. None if there are none, or only ours."""
    if frame is not None and _is_just_entered(frame):
        frame = frame.f_back  # a thread is often stopped here, for time that it spent before
    calls = []
    while frame is not None and frame.f_code is not outermost:
        code, module = frame.f_code, str(frame.f_globals.get("__name__"))
        if module == "loaderlab.observing.profiler":
            return None
        if not module.startswith("loaderlab.observing"):
            transform = None
            if code.co_name in _TRANSFORM_METHODS and code.co_argcount:
                # The object's own class: many transforms inherit this method from one base.
                called = frame.f_locals.get(code.co_varnames[0])
                transform = None if called is None else type(called).__name__
            calls.append(Call(code, frame.f_lineno or 0, module.partition(".")[0], transform))
        frame = frame.f_back
    return None if frame is None else _place(tuple(calls[-2::-1]))  # without torch's ``fetch``


def _is_just_entered(frame: FrameType) -> bool:
    opcode, argument = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2] or b"\0\0"
    return opcode == opmap["RESUME"] and argument & 3 == 0


def _place(calls: tuple[Call, ...]) -> Place | None:
    """``calls`` run from the outermost to the innermost."""
    names: list[str] = []
    own = library = caller = package = None
    for call in calls:
        code, where = call.code, (call.code.co_filename, call.line)
        if is_own(code.co_filename):
            own = where
            # A function that its caller does not name was handed in, as a transform is.
            named = caller is not None and code.co_name in caller.co_names + caller.co_freevars
            if names and caller is not None and code in caller.co_consts:
                pass  # a comprehension or an inner function belongs to the function around it
            elif call.transform or not named:
                names, library = [call.transform or _name(code)], None
            elif _name(code) not in names:
                names.append(_name(code))
        elif call.transform and call.package not in _PLUMBING:
            names, library, package = [call.transform], where, call.package
        elif library and call.package == package:
            library = where
        caller = code
    if names:
        return Place(tuple(names[:MAX_NAMES]), own, library)
    named_calls = [call for call in calls if not call.code.co_name.startswith("<")]
    if not named_calls:
        return None
    # A library's dataset: its innermost function says most. For torch, its outermost does.
    first = next((call for call in named_calls if call.package not in _PLUMBING), None)
    chosen = [c for c in named_calls if c.package == first.package][-1] if first else named_calls[0]
    return Place((_name(chosen.code),), None, (chosen.code.co_filename, chosen.line))


def _name(code: CodeType) -> str:
    return code.co_qualname.removesuffix(".<locals>.<genexpr>").rpartition("<locals>.")[2]


@lru_cache(maxsize=4096)
def is_own(filename: str) -> bool:
    """Whether this is the user's code, and not Python's or an installed package's."""
    path = Path(filename)
    return not (
        filename.startswith("<frozen")
        or {"site-packages", "dist-packages"} & set(path.parts)
        or path.is_relative_to(_STANDARD_LIBRARY)
        or path.is_relative_to(_PACKAGE)
    )


def nearest_own_line(frame: FrameType | None) -> tuple[str, int] | None:
    while frame is not None and not is_own(frame.f_code.co_filename):
        frame = frame.f_back
    return None if frame is None else (frame.f_code.co_filename, frame.f_lineno)
