"""Checkers for lesson 07, The Python virtual machine."""

import ast
import ctypes
import math
import operator
import os
import py_compile
import random
import tempfile
from collections.abc import Iterator, Set
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from loaderlab.course.checking import NotYet, take, trying
from loaderlab.lessons.common.results import shown, wrong_form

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

_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_VARIABLES = [{"x": 7, "y": 3, "z": 100, "pixel": 20}, {"x": -11, "y": 53, "z": 2, "pixel": 997}]
_EXAMPLE = [("LOAD_FAST", "x"), ("LOAD_CONST", 2), ("BINARY_OP", "*")]
_EXPRESSIONS = ["5", "x", "x + 1", "x - y", "x * 2", "pixel * 2 + 1", "z - (x - y) * 2", "0"]
_EXPRESSIONS += ["x * 0.5", "x - y - z", "x * x + x", "'x' + 'y'"]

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


def check_to_instructions(answer: Any) -> str:
    generator = random.Random(0)
    for source in _EXPRESSIONS + [_expression(generator, 4) for _ in range(RANDOM_CASES)]:
        call = f"`to_instructions` on `{source}`"
        node = ast.parse(source, mode="eval").body
        hint = "A node, or an operand, can be any of the three kinds."
        with trying(call, {AttributeError: hint}):
            got = answer(node)
            program = take(got, call) if isinstance(got, list | tuple | Iterator) else None
        if program is None or not all(map(_is_instruction, program)):
            wanted = 'a flat list of pairs, such as `[("LOAD_CONST", 5)]`'
            raise wrong_form(got if program is None else program, call, wanted)
        for variables in _VARIABLES:
            stack, expected = _run(program, source, variables), eval(source, dict(variables))
            if stack == [expected]:
                continue
            if len(stack) != 1:
                hint = "Exactly one value should be left."
            elif isinstance(node, ast.BinOp):
                hint = "Which operand has to be pushed first? Is each operation the right one?"
            elif isinstance(node, ast.Constant):
                hint = "Load the node's `.value` as it is, with its type."
            else:
                hint = "A name needs `LOAD_FAST`, which loads the value of the variable."
            used = sorted({n.id for n in ast.walk(node) if isinstance(n, ast.Name)})
            given = "".join(f" {name} is {variables[name]}." for name in used)
            raise NotYet(
                f"Your program for `{source}` is {shown(program)}.{given} It left {shown(stack)} "
                f"on the stack, and Python gets {shown(expected)}. {hint}"
            )
        if source == "x * 2" and list(map(tuple, program)) != _EXAMPLE:
            raise NotYet(
                f"{call} gave {shown(program)}, and the task asks for {shown(_EXAMPLE)}. Keep the "
                "operands in their order: for some types, the order changes the result."
            )
    return "Your programs compute what Python's do. You have written a compiler."


def _expression(generator: random.Random, depth: int) -> str:
    if not depth or generator.random() < 0.2:
        return generator.choice([*_VARIABLES[0], "0", "1", "2", "300"])
    left, right = _expression(generator, depth - 1), _expression(generator, depth - 1)
    return ast.unparse(ast.parse(f"({left}) {generator.choice('+-*')} ({right})"))


def _is_instruction(item: Any) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[0], str)


def _run(program: list[Any], source: str, variables: dict[str, int]) -> list[Any]:
    stack: list[Any] = []
    for name, argument in program:
        has = f"Your program for `{source}` has `{name}` with {shown(argument)}."
        if name == "LOAD_CONST":
            if not isinstance(argument, int | float | str):
                raise NotYet(f"{has} The argument must be the node's `.value`.")
            stack.append(argument)
        elif name == "LOAD_FAST":
            if not isinstance(argument, str) or argument not in variables:
                raise NotYet(f"{has} The argument must be the `.id` of an `ast.Name`.")
            stack.append(variables[argument])
        elif name != "BINARY_OP":
            raise NotYet(f"{has} Use only `LOAD_CONST`, `LOAD_FAST` and `BINARY_OP`.")
        elif not isinstance(argument, str) or argument not in _OPERATIONS:
            raise NotYet(f"{has} The argument must be one of the strings in `SYMBOLS`.")
        elif len(stack) < 2:
            raise NotYet(
                f"Your program for `{source}` reached `BINARY_OP` with {shown(stack)} on the "
                "stack. Both operands must be there before the operation."
            )
        else:
            right, left = stack.pop(), stack.pop()
            try:
                stack.append(_OPERATIONS[argument](left, right))
            except TypeError:
                raise NotYet(
                    f"{has} It cannot be done with {shown(left)} and {shown(right)}. Does each "
                    "name use `LOAD_FAST`, and each constant keep its type?"
                ) from None
    return stack


def check_cache_is_fresh(answer: Any) -> str:
    with tempfile.TemporaryDirectory() as folder:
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
