"""Checkers for lesson 07, The Python virtual machine."""

import ast
import ctypes
import math
import operator
import os
import py_compile
import tempfile
from pathlib import Path
from typing import Any

from loaderlab.course.checking import NotYet, take, trying

_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_VARIABLES = {"x": 7, "y": 3, "z": 100}


def check_globals_read(answer: Any) -> str:
    for body, expected in [
        ("return x * FACTOR", {"FACTOR"}),
        ("return torch.tensor(x).float()", {"torch"}),
        ("y = x + 1; return y * 2", set()),
        ("return len(x) + OFFSET + OFFSET", {"len", "OFFSET"}),
        ("global y; y = x", set()),
        ("return config.scale * scale", {"config", "scale"}),
    ]:
        namespace: dict[str, Any] = {}
        exec(f"def f(x): {body}", namespace)
        call = f"`globals_read` on `def f(x): {body}`"
        with trying(call):
            got = answer(namespace["f"])
        if not isinstance(got, set | frozenset):
            raise NotYet(f"{call} gave `{got!r}`. Return a set of names.")
        if got == expected:
            continue
        if any("NULL" in str(name) for name in got):
            hint = "`argrepr` is for people to read. Which field holds the name itself?"
        elif got & {"x", "y"}:
            hint = "Locals, and stores, have other instructions."
        elif got > expected:
            hint = "Attribute names are in `co_names` too. Which instruction reads a global?"
        else:
            hint = "Look at every instruction. Built-ins are found in the same way as globals."
        shown = sorted(got, key=str)
        raise NotYet(f"{call} gave `{shown}`, and it reads `{sorted(expected)}`. {hint}")
    return "You found the globals, and left out locals and attributes."


def check_to_instructions(answer: Any) -> str:
    sources = ["5", "x", "x + 1", "x - y", "x * 2 + 1", "z - (x - y) * 2", "(z - x) * (y - 9) - x"]
    for source in sources:
        call = f"`to_instructions` on `{source}`"
        node = ast.parse(source, mode="eval").body
        with trying(call, {AttributeError: "An operand may itself be a `BinOp`."}):
            program = take(answer(node), call)
        with trying(f"Running `{program}`, your program for `{source}`,"):
            stack = _run(program, source)
        expected = eval(source, dict(_VARIABLES))
        if stack != [expected]:
            hint = (
                "Which operand has to be pushed first?"
                if len(stack) == 1
                else "Exactly one value should be left."
            )
            raise NotYet(
                f"Your program for `{source}`, with x = 7, y = 3 and z = 100, left `{stack}` on "
                f"the stack, and Python gets {expected}. {hint}"
            )
    return "Your programs compute what Python's do. You have written a compiler."


def _run(program: list[Any], source: str) -> list[int]:
    stack: list[int] = []
    for name, argument in program:
        if name == "LOAD_CONST":
            stack.append(argument)
        elif name == "LOAD_FAST":
            stack.append(_VARIABLES[argument])
        elif name != "BINARY_OP":
            raise NotYet(f"The machine knows LOAD_CONST, LOAD_FAST and BINARY_OP, not `{name!r}`.")
        elif len(stack) < 2:
            raise NotYet(
                f"Your program for `{source}` reached BINARY_OP with `{stack}` on the stack. "
                "Both operands must be there before the operation."
            )
        else:
            right, left = stack.pop(), stack.pop()
            stack.append(_OPERATIONS[argument](left, right))
    return stack


def check_cache_is_fresh(answer: Any) -> str:
    then = 1_700_000_000.25
    fraction = "The header holds whole seconds, and `st_mtime` has a fraction."
    cases = [
        ("an untouched source", "A = 1", then, True, fraction),
        ("a source saved a minute later", "A = 2", then + 60, False, "Compare the times."),
        ("an older source put back", "A = 2", then - 60, False, "Older is different too."),
        ("a longer source with the same time", "A = 10", then, False, "The size counts too."),
        ("a cache from another Python", "A = 1", then, False, "What are the first four bytes?"),
    ]
    with tempfile.TemporaryDirectory() as folder:
        source, cache = Path(folder, "helper.py"), Path(folder, "helper.pyc")
        for what, text, time, expected, hint in cases:
            _save(source, "A = 1", then)
            mode = py_compile.PycInvalidationMode.TIMESTAMP
            py_compile.compile(str(source), str(cache), doraise=True, invalidation_mode=mode)
            if "another Python" in what:
                cache.write_bytes(b"\0\0" + cache.read_bytes()[2:])
            _save(source, text, time)
            with trying(f"`cache_is_fresh` on {what}"):
                got = answer(cache, source)
            if not isinstance(got, bool):
                raise NotYet(f"`cache_is_fresh` gave `{got!r}`. Return `True` or `False`.")
            if got != expected:
                verb = "uses" if expected else "rejects"
                raise NotYet(f"For {what} you said `{got}`, but Python {verb} the cache. {hint}")
    return "You accept and reject the same caches as the import system."


def _save(path: Path, text: str, time: float) -> None:
    path.write_text(text, encoding="utf-8")
    os.utime(path, (time, time))


def check_c_ldexp(answer: Any) -> str:
    hints: dict[type[BaseException], str] = {
        ctypes.ArgumentError: "Does `argtypes` match the C declaration?"
    }
    with trying("`c_ldexp()`"):
        function = answer()
    if not hasattr(function, "restype"):
        raise NotYet(
            f"`c_ldexp()` gave a `{type(function).__name__}`. Return the C function itself."
        )
    for x, exponent in [(1.5, 3), (0.1, 0), (-3.0, -2), (1e200, 100)]:
        call = f"`c_ldexp()({x}, {exponent})`"
        with trying(call, hints):
            got = function(x, exponent)
        expected = math.ldexp(x, exponent)
        # With wrong types, C reads whatever a register holds, and that can be right by luck.
        if function.restype is not ctypes.c_double:
            raise NotYet(f"{call} gave `{got!r}`, for {expected}. C returns a `double`: say so.")
        if tuple(function.argtypes or ()) != (ctypes.c_double, ctypes.c_int):
            raise NotYet(
                f"{call} gave `{got!r}`, for {expected}. C expects a `double`, then an `int`."
            )
        if got != expected:
            raise NotYet(f"{call} gave `{got!r}`, not {expected}. Is this `ldexp`?")
    return "The C library now agrees with `math.ldexp`, from tiny numbers to huge ones."
