"""Say what a stack of calls is doing, in the user's terms: which transform, and which line."""

import sys
import sysconfig
from dis import opmap
from functools import lru_cache
from pathlib import Path
from types import CodeType, FrameType, NoneType
from typing import Any, NamedTuple

from loaderlab.observing.records import Place
from loaderlab.observing.stacks import Frame

MAX_KNOWN = 4096
MAX_NAMES = 8  # so that a recursive function does not make a new place at each depth
TRANSFORM_METHODS = ("__call__", "forward")
_PACKAGE = Path(__file__).parents[1]
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
# Their callable objects are operators and wrappers, which say little.
_PLUMBING = {"torch", "numpy", *sys.stdlib_module_names}
_FORMATTERS = "datasets.formatting"  # Hugging Face calls one for every read, and so for decoding
_OUR_OWN_WORK = (
    "loaderlab.observing.meter",
    "loaderlab.observing.profiler",
    "loaderlab.watching",
    "loaderlab.recording",
    "loaderlab.inspecting",
    "loaderlab.findings",
)

Stack = list[tuple[Frame, type]]
_known: dict[Any, tuple[Place | None, list[CodeType]]] = {}


class Call(NamedTuple):
    code: CodeType
    line: int
    package: str
    transform: str | None  # the class of the object that was called


def stack_of(frames: list[Frame]) -> Stack:
    """With the class of each object that was called: many transforms inherit their method."""
    return [(frame._replace(arguments=()), type((*frame.arguments, None)[0])) for frame in frames]


def place_of(stack: Stack) -> Place | None:
    """None if the stack has only calls of ours."""
    key = tuple((id(frame.code), frame.offset, kind) for frame, kind in stack)
    if key not in _known:
        if len(_known) > MAX_KNOWN:
            _known.clear()
        _known[key] = _place(_calls(stack)), [f.code for f, _ in stack]  # so the ids stay taken
    return _known[key][0]


def _calls(stack: Stack) -> list[Call]:
    calls = []
    for depth, (frame, kind) in enumerate(stack):
        code, offset, module = frame.code, frame.offset, frame.module
        if module.startswith(_OUR_OWN_WORK):
            return []
        opcode, argument = code.co_code[offset : offset + 2] or b"\0\0"
        if not depth and opcode == opmap["RESUME"] and argument & 3 == 0:
            continue  # a thread often stops on entering a function, for time that it spent before
        if not module.startswith("loaderlab.observing"):
            transform = (
                None if kind is NoneType or module.startswith(_FORMATTERS) else kind.__name__
            )
            calls.append(Call(code, frame.line, module.partition(".")[0], transform))
    return calls[-2::-1]  # without torch's ``fetch``


def _place(calls: list[Call]) -> Place | None:
    """``calls`` run from the outermost to the innermost."""
    names: list[str] = []
    own = library = caller = package = None
    for call in calls:
        code, where = call.code, (call.code.co_filename, call.line)
        # A function that its caller does not name was handed in, as a transform is.
        named = caller is not None and code.co_name in caller.co_names + caller.co_freevars
        is_plain = "<" not in code.co_qualname and not code.co_name.startswith("_")
        from_own = caller is not None and is_own(caller.co_filename)
        if is_own(code.co_filename):
            own = where
            if names and caller is not None and code in caller.co_consts:
                pass  # a comprehension or an inner function belongs to the function around it
            elif call.transform or not named:
                names, library = [call.transform or _name(code)], None
            elif _name(code) not in names:
                names.append(_name(code))
        elif call.package in _PLUMBING:
            pass
        elif call.transform or (from_own and is_plain and not named):
            names, library, package = [call.transform or _name(code)], where, call.package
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


def is_installed(filename: str) -> bool:
    """Whether this is Python's code or a package's, of this environment or of one under it."""
    path = Path(filename)
    in_packages = {"site-packages", "dist-packages"} & set(path.parts)
    return bool(in_packages) or path.is_relative_to(_STANDARD_LIBRARY)


@lru_cache(maxsize=4096)
def is_own(filename: str) -> bool:
    """Whether this is the user's code."""
    ours = Path(filename).is_relative_to(_PACKAGE)
    return not (ours or filename.startswith("<frozen") or is_installed(filename))


def is_instrument(module: str) -> bool:
    """Whether a module is ours, and no part of a loader, as a lesson's dataset is."""
    others = "loaderlab.observing", "loaderlab.diagnosis", "loaderlab.sandbox"
    return module.startswith((*_OUR_OWN_WORK, *others))


def nearest_own_line(frame: FrameType | None) -> tuple[str, int] | None:
    while frame is not None and not is_own(frame.f_code.co_filename):
        frame = frame.f_back
    return None if frame is None else (frame.f_code.co_filename, frame.f_lineno)
