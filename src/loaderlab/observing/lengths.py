"""Work out what ``len`` would give, without calling the user's ``__len__``.

That method may count its calls, draw random numbers or list a bucket. But nearly always it is one
expression such as ``len(self.files)``, and then the answer follows from what the object stores.
"""

import dis
import operator
from contextlib import suppress
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

import numpy as np
import torch

from loaderlab.objects import CONTAINERS, attributes, class_attribute, is_a
from loaderlab.observing.plain import ARRAYS, bare, is_plain_table, row

MAX_DEPTH = 8  # datasets round each other
_BUILT_IN = (*CONTAINERS, range, str, bytes)
_NO_EFFECT = {"RESUME", "NOP", "PRECALL", "PUSH_NULL", "COPY_FREE_VARS", "EXTENDED_ARG"}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv}


class _Unknown(Exception):
    pass


def stored_length(thing: Any) -> int | None:
    """The length of a built-in container, an array or a table, whatever a subclass makes of it."""
    if base := next((base for base in _BUILT_IN if is_a(thing, base)), None):
        with suppress(OverflowError):  # a huge range
            return int(base.__len__(thing))
    thing = bare(thing)
    if type(thing) is np.ndarray or (type(thing) is torch.Tensor and not thing.is_nested):
        return int(thing.shape[0]) if thing.ndim else None
    return len(thing) if is_plain_table(thing) else None


def known_length(thing: Any, depth: int = 0) -> int | None:
    """None if it has no length, or if only running its code would tell.

    >>> from torch.utils.data import Subset, TensorDataset
    >>> rows = TensorDataset(torch.zeros(5, 2))
    >>> known_length(rows), known_length(rows + Subset(rows, [0, 1])), known_length(iter(rows))
    (5, 7, None)
    """
    method = class_attribute(type(thing), "__len__")
    if not is_a(method, FunctionType) or method is torch.Tensor.__len__ or is_plain_table(thing):
        return stored_length(thing)
    try:
        length = bare(_evaluate(method, thing, depth + 1))
    except (_Unknown, LookupError, ArithmeticError):
        return None
    return length if type(length) is int else None


def _evaluate(method: FunctionType, thing: Any, depth: int) -> Any:
    """Follow a method that only looks things up and does sums."""
    stack: list[Any] = []
    written: dict[str, Any] = {}  # attributes, as in ``self.n = len(self.files); return self.n``
    for step in _steps(method.__code__) if depth < MAX_DEPTH else ():
        match step.opname:
            case "LOAD_FAST" | "LOAD_FAST_BORROW" if step.arg == 0:
                stack.append(thing)
            case "LOAD_CONST" | "LOAD_SMALL_INT":
                stack.append(step.argval)
            case "LOAD_GLOBAL":
                stack.append(len if step.argval == "len" else method.__globals__[step.argval])
            case "STORE_ATTR" if stack.pop() is thing:
                written[step.argval] = stack.pop()
            case "LOAD_ATTR" if stack[-1] is thing and step.argval in written:
                stack[-1] = written[step.argval]
            case "LOAD_ATTR" | "LOAD_METHOD":
                stack.append(_attribute(stack.pop(), step.argval, depth))
            case "BINARY_SUBSCR" | "BINARY_OP":
                stack[-2:] = [_combine(step.argrepr or "[]", bare(stack[-2]), bare(stack[-1]))]
            case "CALL" if step.arg == 1 and stack[-2] is len:
                stack[-2:] = [known_length(stack[-1], depth)]
            case "CALL" if step.arg == 1 and type(stack[-2]) is _Size:
                stack[-2:] = [_combine("[]", stack[-2], bare(stack[-1]))]
            case "RETURN_VALUE" | "RETURN_CONST":
                return stack.pop() if stack else step.argval
            case _:
                break
    raise _Unknown


class _Size(tuple[int, ...]):
    """Stands for the method ``size`` of a tensor."""


def _attribute(owner: Any, name: str, depth: int) -> Any:
    array = bare(owner)
    if (type(array) in ARRAYS or is_plain_table(array)) and stored_length(array) is not None:
        return {"shape": tuple(array.shape), "size": _Size(array.shape)}[name]
    shared = class_attribute(type(owner), name)
    if type(shared) is property and is_a(shared.fget, FunctionType):
        return _evaluate(shared.fget, owner, depth + 1)  # type: ignore[arg-type]
    return attributes(owner).get(name, shared)


def _combine(operation: str, left: Any, right: Any) -> Any:
    if operation == "[]" and type(left) is dict and type(right) is str:
        return left[right]
    if operation == "[]" and type(left) in (list, tuple, _Size) and type(right) is int:
        return row(left, right)
    if type(left) is type(right) is int:
        return _ARITHMETIC[operation](left, right)
    raise _Unknown


@lru_cache(maxsize=256)
def _steps(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname not in _NO_EFFECT]
