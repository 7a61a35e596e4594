"""Checkers for lesson 07, The Python virtual machine."""

import ctypes
import math
import os
import py_compile
import random
import sys
import tempfile
from collections.abc import Iterator, Set
from pathlib import Path
from types import FrameType, SimpleNamespace
from typing import Any

import numpy as np
import torch

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.results import of_type, shown, wrong_form

RANDOM_CASES = 30  # after the chosen ones, whose feedback is easier to read

_GLOBALS = ("FACTOR", "OFFSET", "scale", "torch", "config")
_BODIES = [  # of `def f(x)`, each with the globals and built-ins that it reads
    ("return x * FACTOR", {"FACTOR"}),
    ("return torch.tensor(x).float()", {"torch"}),
    ("y = x + 1; return y * 2", set()),
    ("return len(x) * FACTOR", {"len", "FACTOR"}),
    ("return len(x) + OFFSET + OFFSET", {"len", "OFFSET"}),
    ("global y; y = x", set()),
    ("return config.scale * scale", {"config", "scale"}),
    ("return x.sum() + x.scale", set()),
    ("max = 'FACTOR'; return max", set()),
    ("global scale; scale += x", {"scale"}),
    ("return abs(x) if x else defined_later", {"abs", "defined_later"}),
]

IGNORED = 255  # the class of an id that has none
_MASKS = [  # ids, their classes, and a hint
    ([[7, 7, 8], [26, 8, 7]], {7: 0, 8: 1, 26: 2}, "Each id becomes its class."),
    ([[7, 0], [9, 255]], {7: 0, 33: 1}, "An id without a class becomes 255."),
    ([[7, 255]], {7: 0, -1: 3, 300: 4}, "`classes` may hold ids that no byte has."),
    ([[1, 2, 3]], {1: 2, 2: 3, 3: 1}, "Is a pixel that you have changed changed again?"),
    (
        [[0], [255], [200]],
        {0: 5, 255: 0, 200: 300},
        "Any byte is an id, and a class can be larger.",
    ),
]

_THEN = 1_700_000_000.75  # when the cached source was saved; rounding it gives another second
_SECONDS = "The header holds whole seconds: the `st_mtime` of the source, without its fraction."
_BYTES = "The header holds the size of the file in bytes."
_TIME, _SIZE = "Compare the times.", "The size counts too."
_CACHES = [  # what happened, the source then and now, seconds later, whether it is fresh, a hint
    ("a source that did not change", "A = 1", "A = 1", 0, True, _SECONDS),
    ("a source saved a minute later", "A = 1", "A = 2", 60, False, _TIME),
    ("a source with an older time", "A = 1", "A = 2", -60, False, "Older is different too."),
    ("a longer source with the same time", "A = 1", "A = 10", 0, False, _SIZE),
    ("a shorter source with the same time", "A = 10", "A = 1", 0, False, _SIZE),
    ("a cache from another Python", "A = 1", "A = 1", 0, False, "What are the first four bytes?"),
    ("a source saved in the next second", "A = 1", "A = 2", 0.5, False, _SECONDS),
    ("a source saved in the second before", "A = 1", "A = 2", -1, False, _SECONDS),
    ("the same text, saved again later", "A = 1", "A = 1", 60, False, _TIME),
    ("an edit with the same size and second", "A = 1", "A = 2", -0.5, True, "It reads no source."),
    ("an unchanged source with `é` in it", "A = 'é'\r\n", "A = 'é'\r\n", 0, True, _BYTES),
    ("an unchanged source of 70,000 bytes", "#" * 70_000, "#" * 70_000, 0, True, _BYTES),
    ("an empty source that did not change", "", "", 0, True, "0 is a size like any other."),
]


def check_globals_read(answer: Any) -> str:
    for body, expected in [*_BODIES, *_random_bodies()]:
        namespace: dict[str, Any] = dict.fromkeys(_GLOBALS, SimpleNamespace())
        exec(f"def f(x): {body}", namespace)
        call = f"`globals_read` on `def f(x): {body}`"
        with trying(call):
            got = answer(namespace["f"])
        if not isinstance(got, Set):
            raise wrong_form(got, call, "a set of names")
        if got == expected:
            continue
        extra = set(got) - expected
        if any("NULL" in str(name) for name in extra):
            hint = "`argrepr` is for people to read. Which field holds the name itself?"
        elif not all(isinstance(name, str) for name in extra):
            hint = "Keep only names. Which instruction reads a global, and which field is its name?"
        elif extra & {"x", "y", "max"}:
            hint = "Locals, and stores, have other instructions."
        elif any(f".{name}" in body for name in extra):
            hint = "Attribute names are in `co_names` too. Which instruction reads a global?"
        elif extra:
            hint = "Keep only the names that an instruction of this function reads as globals."
        else:
            hint = (
                "One instruction reads all such names: built-ins, and those not yet defined, too."
            )
        raise NotYet(f"{call} gave {_names(got)}, and it reads {_names(expected)}. {hint}")
    with trying(call := "`globals_read` on a lambda that reads a local of the function around it"):
        got = answer(lambda: len(call))
    if got != {"len"}:
        raise NotYet(f"{call} gave {shown(got)}. Only `len` is a global or a built-in there.")
    return "You found the globals, and left out locals and attributes."


def _random_bodies() -> Iterator[tuple[str, set[str]]]:
    generator, pool = random.Random(0), [*_GLOBALS, "len", "abs", "print"]
    forms = ["{}", "{}(x)", "x[{}]", "{}.size", "x.get({})", "(x if {} else 0)"]
    for _ in range(RANDOM_CASES):
        names = generator.choices(pool, k=generator.randint(1, 5))
        yield "return " + " + ".join(generator.choice(forms).format(n) for n in names), set(names)


def _names(names: Set[Any]) -> str:
    return (
        shown(sorted(names, key=str)).replace("`[", "`{").replace("]`", "}`") if names else "none"
    )


def check_relabel_mask(answer: Any) -> str:
    for ids, classes, hint in _MASKS:
        _relabel(answer, torch.tensor(ids, dtype=torch.uint8), classes, hint)
    classes = {n: n % 5 for n in range(3, 20)}
    small = torch.arange(24, dtype=torch.uint8).view(4, 6)
    # The least of two calls: an import or a garbage collection can add lines to one of them.
    few, many = (
        min(
            _relabel(answer, mask.clone(), classes, "The mask can have any size.") for _ in range(2)
        )
        for mask in (small, small.repeat(12, 10))
    )
    if many > few + 10:  # fewer than the 44 more rows, or the 54 more columns
        raise NotYet(
            f"The classes are right, but `relabel_mask` ran {few:,} lines of Python for 4 by 6 "
            f"pixels, and {many:,} for 48 by 60. Which tensor operation looks up many ids at once?"
        )
    return "The right classes, and Python does the same work for a mask of any size."


def _relabel(answer: Any, mask: torch.Tensor, classes: dict[int, int], hint: str) -> int:
    """Judge one call. Return the lines of Python that it ran, in any function."""
    ids, lines = mask.tolist(), 0
    call = f"`relabel_mask` on {shown(ids)} with {shown(classes)}"

    def count(_frame: FrameType, event: str, _argument: Any) -> Any:
        nonlocal lines
        lines += event == "line"
        return count

    given, debugger = dict(classes), sys.gettrace()
    with trying(call, {IndexError: "torch reads a `uint8` index as a mask of true and false."}):
        sys.settrace(count)
        try:
            result = answer(mask, given)
        finally:
            sys.settrace(debugger)
    got = of_type(result, torch.Tensor, call, "a tensor")
    if got.tolist() != (expected := [[classes.get(n, IGNORED) for n in row] for row in ids]):
        raise NotYet(f"{call} gave {shown(got.tolist())}, not {shown(expected)}. {hint}")
    if got.dtype != torch.int64:
        raise NotYet(f"{call} gave `{got.dtype}`. The loss needs classes as `torch.int64`.")
    if mask.tolist() != ids:
        raise NotYet(f"{call} changed `mask` itself. The next epoch needs it as it was.")
    return lines


def check_cache_is_fresh(answer: Any) -> str:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for number, (what, old, new, later, expected, hint) in enumerate(_CACHES):
            source = Path(folder, f"helper{number}.py")
            _save(source, old, _THEN)
            cache = Path(folder, "__pycache__", f"helper{number}.pyc")
            mode = py_compile.PycInvalidationMode.TIMESTAMP
            py_compile.compile(str(source), str(cache), doraise=True, invalidation_mode=mode)
            if "another Python" in what:
                content = cache.read_bytes()
                cache.write_bytes(bytes([content[0] ^ 1]) + content[1:])
            _save(source, new, _THEN + later)
            own_time = _THEN + (-1) ** number * 500  # Python ignores it, and a copy changes it
            os.utime(cache, (own_time, own_time))
            call = f"`cache_is_fresh` on {what}"
            with trying(call):
                got = answer(cache, source)
            if not isinstance(got, bool | np.bool_):
                raise wrong_form(got, call, "`True` or `False`")
            if got != expected:
                verb = "uses" if expected else "rejects"
                raise NotYet(f"For {what} you said `{got}`, but Python {verb} the cache. {hint}")
    return "You accept and reject the same caches as the import system."


def _save(path: Path, text: str, time: float) -> None:
    path.write_bytes(text.encode("utf-8"))
    os.utime(path, (time, time))


def check_c_ldexp(answer: Any) -> str:
    with trying("`c_ldexp()`"):
        function = answer()
    if not hasattr(function, "restype"):
        raise wrong_form(function, "`c_ldexp()`", "the C function itself, from `libm`")
    # The types come before any call. With wrong types, a call can be right by luck, or can crash.
    declared = tuple(function.argtypes or ())
    if declared != (ctypes.c_double, ctypes.c_int):
        said = f"`[{', '.join(map(_type_name, declared))}]`" if declared else "not set"
        raise NotYet(
            f"Your `argtypes` is {said}. The C function expects a `double`, then an `int`."
        )
    if function.restype is not ctypes.c_double:
        hint = "Which type of `ctypes` stands for that?"
        if function.restype is ctypes.c_int:
            hint = "If you do not set `restype`, `ctypes` reads an `int`."
        raise NotYet(
            f"Your `restype` is `{_type_name(function.restype)}`, and the C function returns a "
            f"`double`. {hint}"
        )
    for x, exponent in [(1.5, 3), (0.1, 0), (-3.0, -2), (0.0, 5), (1e200, 100)]:
        call, expected = f"`c_ldexp()({x}, {exponent})`", math.ldexp(x, exponent)
        with trying(call):
            got = function(x, exponent)
        if got != expected:
            raise NotYet(f"{call} gave {shown(got)}, not `{expected}`. Is this `ldexp`?")
    return "The C library now agrees with `math.ldexp`, for small numbers and for huge ones."


def _type_name(kind: Any) -> str:
    return str(getattr(kind, "__name__", kind))
