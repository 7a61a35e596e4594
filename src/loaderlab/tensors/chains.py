"""Apply the steps of a chain to a tensor named ``x``.

The text is never given to ``eval``. A step is an index, or an operation that ``operations`` lists.
Its arguments are built here, from numbers, slices, a few torch constants and ``x``.
"""

import ast
import operator
from collections.abc import Callable
from typing import Any

import torch

from loaderlab.tensors import operations
from loaderlab.tensors.parsing import Step, steps_to

MAX_EXPONENT = 40  # numbers stay below 2**40, far from the end of torch's 64-bit sizes

_DTYPES = (
    "float16 float32 float64 bfloat16 half float double complex64 complex128 cfloat cdouble "
    "int8 int16 int32 int64 short int long uint8 bool"
)
_FORMATS = "contiguous_format channels_last channels_last_3d preserve_format"
_CONSTANTS = {name: getattr(torch, name) for name in f"{_DTYPES} {_FORMATS}".split()}
_ARITHMETIC: dict[type[ast.operator], Callable[[int, int], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}


def apply(step: Step, value: Any, x: torch.Tensor | None = None) -> Any:
    """Take one step from ``value``. Whatever goes wrong is a ValueError that says why.

    ``x`` is the tensor that the chain began with. An argument such as ``x.size(0)`` reads it.
    """
    x = value if x is None else x
    operations.require_known(
        step.name, value, is_function=step.is_function, is_called=step.is_called
    )
    arguments = _values(step.arguments, x)
    keywords = {keyword.arg or "": _value(keyword.value, x) for keyword in step.keywords}
    if len(keywords) < len(step.keywords):
        raise ValueError("Give each keyword argument only once.")
    owner = torch if step.is_function else value
    return operations.run(step.name, owner, value, arguments, keywords)


def _values(nodes: list[ast.expr], x: torch.Tensor) -> list[Any]:
    values: list[Any] = []
    for node in nodes:
        if not isinstance(node, ast.Starred):
            values.append(_value(node, x))
        elif isinstance(items := _value(node.value, x), tuple | list):
            values += items
        else:
            raise ValueError("Here, * can only unpack a tuple or a list, such as *x.shape.")
    return values


def _value(node: ast.expr | None, x: torch.Tensor) -> Any:
    """What Python would compute for one argument."""
    match node:
        case None:  # a part of a slice that was left out
            return None
        case ast.Constant(value=value) if value is None or value is ...:
            return value
        case ast.Constant(value=int(number) | float(number)):
            return _small(number)
        case ast.Constant():
            raise ValueError(
                f"The playground cannot use {ast.unparse(node)}. It stays on the CPU, and its "
                "arguments are real numbers, slices, dtypes and memory formats."
            )
        case ast.Tuple(elts=items):
            return tuple(_values(items, x))
        case ast.List(elts=items):
            return _values(items, x)
        case ast.Slice(lower=lower, upper=upper, step=step):
            return slice(_value(lower, x), _value(upper, x), _value(step, x))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _calculate(ast.Sub(), 0, _value(operand, x))
        case ast.BinOp(left=left, op=op, right=right):
            return _calculate(op, _value(left, x), _value(right, x))
        case ast.Attribute(value=ast.Name(id="torch"), attr=name):
            if name not in _CONSTANTS:
                raise ValueError(f"torch.{name} is not a dtype or memory format that works here.")
            return _CONSTANTS[name]
    result: Any = x
    for inner in steps_to(node):
        result = apply(inner, result, x)
    return result


def _calculate(op: ast.operator, left: Any, right: Any) -> Any:
    if type(op) not in _ARITHMETIC or not all(isinstance(n, int | float) for n in (left, right)):
        raise ValueError("The playground calculates only with numbers, and + - * / // % **.")
    if isinstance(op, ast.Pow) and not 0 <= right <= MAX_EXPONENT:
        raise ValueError(f"The playground takes exponents from 0 to {MAX_EXPONENT}.")
    try:
        return _small(_ARITHMETIC[type(op)](left, right))
    except ArithmeticError as error:
        raise ValueError(f"Python raises {type(error).__name__}.") from None


def _small(number: float) -> float:
    if abs(number) >= 2**MAX_EXPONENT:
        raise ValueError(f"The playground takes numbers below 2**{MAX_EXPONENT}.")
    return number
