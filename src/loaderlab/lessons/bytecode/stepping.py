"""Record a real call, one bytecode instruction at a time, with the interpreter's own value stack.

Python has no function that returns a frame's value stack, and reading it from raw memory could
crash the kernel. Two safe steps get at it:

- The garbage collector will list all that a *generator's* frame holds, the stack included. So the
  function is compiled again with an unreachable ``yield`` in it. Its body's bytecode stays the
  same.
- The interpreter saves its stack pointer before it tells a tracer of a new *line*. So the copy
  gets a line table in which every instruction has a line of its own.
"""

import ast
import dis
import gc
import inspect
import reprlib
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FrameType, FunctionType
from typing import Any

MAX_STEPS = 20_000

# One entry of a line table: it covers two bytes of bytecode, has no columns (kind 13, which
# CPython's code.h calls PY_CODE_LOCATION_INFO_NO_COLUMNS), and is one line further on.
_NEXT_LINE = bytes([0b1_1101_000, 2])
_UNSUPPORTED = ast.Try | ast.TryStar | ast.With | ast.comprehension
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


@dataclass(frozen=True)
class Instruction:
    name: str
    argument: str
    line: int  # an index into the recording's source


@dataclass(frozen=True)
class Step:
    """The frame just before it executes the instruction at ``position``."""

    position: int
    stack: tuple[str, ...]  # bottom first
    variables: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Recording:
    call: str
    source: tuple[str, ...]
    instructions: tuple[Instruction, ...]
    steps: tuple[Step, ...]
    result: Any


def record(function: FunctionType, *arguments: Any) -> Recording:
    """Call a plain function and note every instruction of its own, not of those that it calls."""
    source = _source(function)
    code = _as_generator(source)
    body = _body(code)
    positions = {instruction.offset: i for i, instruction in enumerate(body)}
    traced = code.replace(co_linetable=_NEXT_LINE * (len(code.co_code) // 2))
    twin = FunctionType(traced, function.__globals__, argdefs=function.__defaults__)
    twin.__kwdefaults__ = function.__kwdefaults__
    call = f"{function.__name__}({', '.join(map(brief, arguments))})"
    generator = twin(*arguments)
    steps: list[Step] = []

    def tracer(frame: FrameType, event: str, _: Any) -> Any:
        if frame is not generator.gi_frame:
            return None
        if event == "line" and frame.f_lasti in positions:
            if len(steps) == MAX_STEPS:
                raise ValueError(f"{call} takes over {MAX_STEPS:,} steps. Try a smaller input.")
            steps.append(_look(generator, positions[frame.f_lasti]))
        return tracer

    debugger = sys.gettrace()
    sys.settrace(tracer)
    try:
        next(generator)
    except StopIteration as finished:
        result = finished.value
    finally:
        sys.settrace(debugger)
    return Recording(call, tuple(source.splitlines()), _listing(body), tuple(steps), result)


def brief(value: object) -> str:
    """A short repr without an address.

    >>> brief(iter([1])), brief(abs), brief(list(range(100)))
    ('<list_iterator>', 'abs', '[0, 1, 2, 3, 4, 5, ...]')
    """
    if inspect.isroutine(value) or inspect.isclass(value):
        return str(getattr(value, "__name__", "<function>"))
    if isinstance(value, Iterator) or type(value).__repr__ is object.__repr__:
        return f"<{type(value).__name__}>"
    return reprlib.repr(value)


def _source(function: FunctionType) -> str:
    if not inspect.isfunction(function) or function.__code__.co_name == "<lambda>":
        raise TypeError("Only a Python function that was made with def can be stepped through.")
    code = function.__code__
    if code.co_flags & _SUSPENDS or code.co_freevars or code.co_cellvars:
        raise TypeError(f"{function.__name__} is a generator, a coroutine or part of a closure.")
    try:
        return textwrap.dedent(inspect.getsource(code))
    except OSError:
        raise TypeError(f"The source of {function.__name__} is not available.") from None


def _as_generator(source: str) -> CodeType:
    module = ast.parse(source)
    [definition] = module.body
    assert isinstance(definition, ast.FunctionDef)
    # Each of these makes the frame hold things that could not be told apart from its stack.
    if any(isinstance(node, _UNSUPPORTED) for node in ast.walk(definition)):
        raise TypeError(f"{definition.name} has a try, a with or a comprehension. Use plain loops.")
    never = ast.If(ast.Constant(False), [ast.Expr(ast.Yield(value=None))], [])
    after_docstring = 0 if ast.get_docstring(definition) is None else 1
    definition.body.insert(after_docstring, ast.copy_location(never, definition))
    compiled = compile(ast.fix_missing_locations(module), "<recording>", "exec", dont_inherit=True)
    # The module is never run, so decorators and default values are not evaluated again.
    codes = (constant for constant in compiled.co_consts if isinstance(constant, CodeType))
    return next(code for code in codes if code.co_name == definition.name)


def _body(code: CodeType) -> list[dis.Instruction]:
    """The instructions, without those that start a generator or wrap its StopIteration."""
    found = list(dis.get_instructions(code))
    start = next(i for i, instruction in enumerate(found) if instruction.opname == "RESUME") + 1
    if found[start].opname == "NOP":  # all that Python 3.12 leaves of the unreachable yield
        start += 1
    wrapped = found[-2].argrepr == "INTRINSIC_STOPITERATION_ERROR"
    return found[start : -2 if wrapped else None]


def _listing(body: list[dis.Instruction]) -> tuple[Instruction, ...]:
    numbers = {instruction.offset: i for i, instruction in enumerate(body)}
    listing, line = [], 0
    for instruction in body:
        if instruction.positions and instruction.positions.lineno:
            line = instruction.positions.lineno - 1
        argument = instruction.argrepr or ("" if instruction.arg is None else str(instruction.arg))
        if instruction.opcode in dis.hasjrel:
            argument = f"to {numbers.get(instruction.argval, '?')}"
        listing.append(Instruction(instruction.opname, argument, line))
    return tuple(listing)


def _look(generator: Any, position: int) -> Step:
    variables = dict(generator.gi_frame.f_locals)
    # The collector lists a few things of the frame's own, ending with its code object. Then come
    # the variables that have a value, and then the stack, without its empty (NULL) entries.
    held = gc.get_referents(generator)
    after = 1 + max(i for i, item in enumerate(held) if item is generator.gi_code)
    stack = held[after + len(variables) :]
    named = tuple((name, brief(value)) for name, value in variables.items())
    return Step(position, tuple(map(brief, stack)), named)
