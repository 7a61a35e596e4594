"""Record a real call, one bytecode instruction at a time, with the interpreter's own value stack.

The function itself is called, once, and the interpreter tells us before each instruction. Python
has no function that returns a frame's value stack, so we read it from the frame's memory. We never
write there, and we read only in the versions of CPython whose frames we know.

This file needs only the standard library, so that it can be tested on a Python without torch.
"""

import ctypes
import dis
import inspect
import sys
import textwrap
import threading
import tokenize
import types
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from math import prod
from typing import Any

MAX_STEPS = 20_000  # an endless loop must not fill the memory
MAX_ITEMS = 8  # shown of a list or a dict
MAX_ELEMENTS = 24  # a tensor or an array of this size is shown whole
MAX_NESTING = 3  # a list can contain itself
MAX_CHARACTERS = 60  # shown of a string or a number
NULL = "NULL"  # an entry of the stack that holds no object

_VERSION = sys.version_info[:2]
_WORD = ctypes.sizeof(ctypes.c_void_p)
_KNOWN_FRAMES = sys.implementation.name == "cpython" and _WORD == 8 and _VERSION <= (3, 14)
# Positions, in words, in CPython's struct _PyInterpreterFrame.
_FRAME_OBJECT = 5 if _VERSION == (3, 11) else 6
_STACK_TOP = 8
_SLOTS = 10 if _VERSION == (3, 14) else 9
_TAG = 0b11  # 3.14 keeps flags in these bits of a reference. With both set, it is a plain number.

_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_NEVER_GO_ON = {"RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE"}
_NEVER_GO_ON |= {"JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"}
_PLAIN = (int, float, complex, bool, str, bytes, bytearray, range, type(None), type(...))
_NAMED = (
    type,
    types.FunctionType,
    types.BuiltinFunctionType,
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    types.MethodWrapperType,
)
_BRACKETS = {list: "[{}]", tuple: "({})", set: "{{{}}}", frozenset: "{{{}}}", deque: "[{}]"}


@dataclass(frozen=True)
class Instruction:
    name: str
    argument: str
    line: int | None  # an index into the recording's source; some instructions have no line
    target: int | None  # the position that it can jump to
    is_handler: bool  # whether the frame comes here when an exception is raised


@dataclass(frozen=True)
class Step:
    """The frame just before it executes the instruction at ``position``."""

    position: int
    stack: tuple[str, ...]  # bottom first
    variables: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Recording:
    call: str
    source: tuple[str, ...]  # empty if Python did not keep it
    instructions: tuple[Instruction, ...]
    steps: tuple[Step, ...]  # from the instruction after RESUME
    result: Any
    error: Exception | None  # that ended the call, in place of a result
    has_values: bool  # if not, the stacks and variables could not be read, and are empty


class _TooLong(BaseException):
    """Not an Exception, so that ``except Exception`` in the watched function lets it pass."""


def record(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Recording:
    """Call a function and note every instruction of its own, not of those that it calls.

    A decorated function runs with its decorators, and the steps are those of its own body.

    >>> record(lambda x: x * 2, 21).steps[-2].stack
    ('21', '2')
    """
    code = _code_of(function)
    given = [*map(brief, arguments), *(f"{name}={brief(v)}" for name, v in keywords.items())]
    call = f"{code.co_name}({', '.join(given)})"
    depths = _depths(code) if _VERSION in ((3, 12), (3, 13)) else None
    steps: list[Step] = []

    def look(frame: types.FrameType, positions: range) -> None:
        # Stop only where a loop starts again. Elsewhere, the __exit__ of a `with` could be lost.
        if len(steps) > MAX_STEPS and positions[0] <= steps[-1].position:
            raise _TooLong
        stack, variables = _read(frame, depths) if _KNOWN_FRAMES else ((), ())
        steps.extend(Step(position, stack, variables) for position in positions)

    result = error = None
    try:
        with suppress(_TooLong):
            result = _watch(function, arguments, keywords, look)
    except Exception as raised:
        if not steps:  # the call never began: its arguments are wrong, for example
            raise
        error = raised
    if len(steps) > MAX_STEPS:
        raise ValueError(f"{call} takes over {MAX_STEPS:,} steps. Try a smaller input.")
    return Recording(call, _source(code), listing(code), tuple(steps), result, error, _KNOWN_FRAMES)


def count_instructions(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> int:
    """How many steps ``record`` would note. This reads no values, so it needs no limit.

    >>> count_instructions(lambda x: x * 2, 21)
    4
    """
    count = 0

    def add(_: types.FrameType, positions: range) -> None:
        nonlocal count
        count += len(positions)

    _watch(function, arguments, keywords, add)
    return count


def listing(code: types.CodeType) -> tuple[Instruction, ...]:
    """The instructions that ``dis`` lists, with positions in the list in place of offsets."""
    found = list(dis.get_instructions(code))
    positions = {instruction.offset: i for i, instruction in enumerate(found)}
    handlers = {entry.target for entry in _exception_table(code)}
    listed = []
    for each in found:
        argument = each.argrepr or ("" if each.arg is None else str(each.arg))
        target = positions[each.argval] if each.opcode in dis.hasjrel else None
        if target is not None:
            argument = f"to {target}"
        elif each.opcode in dis.hasconst:
            argument = brief(code.co_consts[each.arg or 0])
        number = each.positions and each.positions.lineno
        line = number - code.co_firstlineno if number else None
        listed.append(Instruction(each.opname, argument, line, target, each.offset in handlers))
    return tuple(listed)


def _code_of(function: Any) -> types.CodeType:
    """The bytecode under any decorators. For an object, that is its class's ``__call__``."""
    inner = inspect.unwrap(function)
    if isinstance(inner, partial):
        return _code_of(inner.func)
    inner = inner.__func__ if inspect.ismethod(inner) else inner
    if callable(inner) and not inspect.isfunction(inner):
        inner = inspect.unwrap(type(inner).__call__)
    if not inspect.isfunction(inner):
        raise TypeError(
            f"{brief(function)} has no bytecode to step through. Give a function or a method that "
            "is written in Python, and then its arguments."
        )
    if inner.__code__.co_flags & _SUSPENDS:
        raise TypeError(
            f"Calling {inner.__name__} only makes a generator or a coroutine. It does not run the "
            "body, so there are no steps to show."
        )
    return inner.__code__


def _source(code: types.CodeType) -> tuple[str, ...]:
    try:
        lines, first = inspect.getsourcelines(code)
    except (OSError, tokenize.TokenError):
        return ()
    return tuple(textwrap.dedent("".join(lines[code.co_firstlineno - first :])).splitlines())


def _exception_table(code: types.CodeType) -> Any:
    return vars(dis.Bytecode(code))["exception_entries"]


def _watch(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
    look: Callable[[types.FrameType, range], None],
) -> Any:
    """Make the call. Before each instruction, give ``look`` the frame and where it is."""
    code, thread = _code_of(function), threading.get_ident()
    ours: list[types.FrameType] = []  # the first frame of that code, once there is one
    # EXTENDED_ARG leaves the frame as it is, and 3.11 does not report the instruction after it.
    # So the two are reported together.
    found, groups, start = list(dis.get_instructions(code)), {}, 0
    for position, instruction in enumerate(found):
        if instruction.opname != "EXTENDED_ARG":
            groups[found[start].offset] = range(start, position + 1)
            start = position + 1

    def is_ours(frame: types.FrameType) -> bool:  # and not a recursive call, or another thread's
        if not ours and frame.f_code is code and threading.get_ident() == thread:
            ours.append(frame)
        return frame in ours

    if sys.version_info >= (3, 12):

        def on_instruction(_: types.CodeType, offset: int) -> None:
            if offset in groups and is_ours(frame := sys._getframe(1)):
                look(frame, groups[offset])

        monitoring, event = sys.monitoring, sys.monitoring.events.INSTRUCTION
        # Of the six numbers for tools, debuggers and profilers expect 0, 1 and 2.
        tool = next((n for n in (4, 3, 5) if monitoring.get_tool(n) is None), None)
        if tool is None:
            raise RuntimeError("Too many other tools are watching this interpreter.")
        monitoring.use_tool_id(tool, "loaderlab")
        try:
            monitoring.register_callback(tool, event, on_instruction)
            monitoring.set_local_events(tool, code, event)
            return function(*arguments, **keywords)
        finally:
            monitoring.set_local_events(tool, code, 0)
            monitoring.register_callback(tool, event, None)
            monitoring.free_tool_id(tool)
            ours.clear()

    def tracer(frame: types.FrameType, event: str, _: Any) -> Any:
        if not is_ours(frame):
            return None
        frame.f_trace_opcodes = True
        if event == "opcode" and frame.f_lasti in groups:
            look(frame, groups[frame.f_lasti])
        return tracer

    debugger = sys.gettrace()
    sys.settrace(tracer)
    try:
        return function(*arguments, **keywords)
    finally:
        sys.settrace(debugger)
        ours.clear()


def _depths(code: types.CodeType) -> dict[int, int]:
    """The depth of the stack at each offset. It is the same by whichever path a call gets there.

    3.12 and 3.13 do not save the depth in the frame before they report an instruction.
    """
    found = list(dis.get_instructions(code))
    positions = {instruction.offset: i for i, instruction in enumerate(found)}
    waiting = [(0, 0), *((e.target, e.depth + e.lasti + 1) for e in _exception_table(code))]
    depths: dict[int, int] = {}
    while waiting:
        offset, depth = waiting.pop()
        if offset in depths:
            continue
        depths[offset], each = depth, found[positions[offset]]
        if each.opcode in dis.hasjrel:
            change = dis.stack_effect(each.opcode, each.arg, jump=True)
            waiting.append((each.argval, depth + change))
        if each.opname not in _NEVER_GO_ON:
            change = dis.stack_effect(each.opcode, each.arg, jump=False)
            waiting.append((found[positions[offset] + 1].offset, depth + change))
    return depths


def _read(
    frame: types.FrameType, depths: dict[int, int] | None
) -> tuple[tuple[str, ...], tuple[tuple[str, str], ...]]:
    """The stack and the variables. In memory they are one row: the slots, and then the stack."""
    code = frame.f_code
    cells = (name for name in code.co_cellvars if name not in code.co_varnames)
    names = (*code.co_varnames, *cells, *code.co_freevars)
    # After its header, a frame object points to its caller, and then to the interpreter's frame.
    start = ctypes.c_size_t.from_address(id(frame) + object.__basicsize__ + _WORD).value
    header = (ctypes.c_size_t * _SLOTS).from_address(start)
    if depths is not None:
        used = len(names) + depths[frame.f_lasti]
    elif _VERSION < (3, 14):
        used = ctypes.c_int.from_address(start + _STACK_TOP * _WORD).value
    else:
        used = (header[_STACK_TOP] - start) // _WORD - _SLOTS
    if header[_FRAME_OBJECT] != id(frame) or not 0 <= used - len(names) <= code.co_stacksize:
        raise RuntimeError("This build of Python lays out its frames in a way that we cannot read.")
    words = (ctypes.c_size_t * used).from_address(start + _SLOTS * _WORD)[:]
    slots = zip(names, words, strict=False)
    variables = tuple((name, _entry(word)) for name, word in slots if word > _TAG)
    return tuple(map(_entry, words[len(names) :])), variables


def _entry(word: int) -> str:
    if word & _TAG == _TAG:
        return str(word >> 2)
    return brief(ctypes.cast(word & ~_TAG, ctypes.py_object).value) if word > _TAG else NULL


def brief(value: Any, nesting: int = 0) -> str:
    """A short text for a value. It never calls your ``__repr__``, which could change the call.

    >>> brief(iter([1])), brief(abs), brief({"b": 1, "a": (2,)})
    ('<list_iterator>', 'abs', "{'b': 1, 'a': (2,)}")
    >>> brief(list(range(100)))
    '[0, 1, 2, 3, 4, 5, 6, 7, … 100 in all]'
    """
    try:
        text = _describe(value, nesting + 1) if nesting <= MAX_NESTING else "…"
    except Exception:  # an empty cell, a tensor without data, a number too long to print
        text = None
    return text or f"<{type(value).__name__}>"


def _describe(value: Any, nesting: int) -> str | None:
    kind = type(value)  # isinstance would ask the value for its __class__
    home = f"{kind.__module__}.{kind.__name__}"
    if kind in _PLAIN or home in ("torch.dtype", "torch.device"):
        text = repr(value)
        return text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]}…"
    if home in ("torch.Tensor", "torch.nn.parameter.Parameter"):
        return _array("tensor", value.detach(), nesting)
    if home == "numpy.ndarray":
        return _array("array", value, nesting)
    if kind.__module__ == "numpy" and issubclass(kind, sys.modules["numpy"].generic):
        return f"{kind.__name__}({value!s})"
    if issubclass(kind, _NAMED) or kind is types.ModuleType:
        return str(value.__name__)
    if kind is types.MethodType:
        return f"{brief(value.__self__, nesting)}.{brief(value.__func__, nesting)}"
    if kind is types.CellType:
        return f"<cell: {brief(value.cell_contents, nesting)}>"
    if kind is types.CodeType:
        return f"<code of {value.co_name}>"
    if kind is slice:
        return f"slice{brief((value.start, value.stop, value.step), nesting - 1)}"
    base: Any = next((b for b in (OrderedDict, dict, *_BRACKETS) if issubclass(kind, b)), None)
    if base is None:
        return None
    if issubclass(base, dict):
        items = (f"{brief(k, nesting)}: {brief(v, nesting)}" for k, v in base.items(value))
    else:
        items = (brief(item, nesting) for item in base.__iter__(value))
    length = base.__len__(value)
    inside = _first(items, length) + "," * (base is tuple and length == 1)
    text = _BRACKETS.get(base, "{{{}}}").format(inside)
    if kind in (list, tuple, dict) or (kind is set and length):
        return text
    return f"{kind.__name__}({text if length else ''})"


def _first(items: Iterable[str], length: int) -> str:
    rest = [f"… {length:,} in all"] * (length > MAX_ITEMS)
    return ", ".join([*islice(items, MAX_ITEMS), *rest])


def _array(word: str, value: Any, nesting: int) -> str:
    shape, dtype = tuple(value.shape), str(value.dtype).removeprefix("torch.")

    def numbers(item: Any) -> str:
        if type(item) is list and dtype != "object":
            return f"[{', '.join(map(numbers, item))}]"
        if type(item) is float and dtype == "float32":  # the fewest digits that name this number
            shorter = (float(f"{item:.{digits}g}") for digits in (6, 7, 8, 9))
            item = next((near for near in shorter if ctypes.c_float(near).value == item), item)
        return brief(item, nesting if dtype == "object" else 0)

    if 0 < prod(shape) <= MAX_ELEMENTS:
        usual = dtype in ("bool", "int64", "float32" if word == "tensor" else "float64")
        return f"{word}({numbers(value.tolist())}{'' if usual else f', {dtype}'})"
    first = value[(0,) * (len(shape) - 1)][:4].tolist() if prod(shape) else []
    return f"<{dtype} {word} of shape {shape}{f', starting {numbers(first)}' if first else ''}>"
