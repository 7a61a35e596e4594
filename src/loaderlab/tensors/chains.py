"""Read a chain of steps such as ``.t()[1:].reshape(-1)``, and apply it to a tensor.

The text is parsed and never evaluated: a step is a method from a fixed list, or an index, and its
arguments are whole numbers.
"""

import ast
import math
import re
from dataclasses import dataclass
from typing import Any

import torch

from loaderlab.tensors.geometry import Index
from loaderlab.tensors.views import explain_view

MAX_TEXT_LENGTH = 300
MAX_DIMENSIONS = 8
MAX_ELEMENTS = 1_000_000  # in the first tensor or a copy; a view may have any number

_VIEWS = ("t", "transpose", "permute", "expand", "view", "squeeze", "unsqueeze", "unfold")
_MAY_COPY = ("reshape", "flatten", "contiguous", "clone")
METHODS = _VIEWS + _MAY_COPY


@dataclass(frozen=True)
class Step:
    text: str
    method: str
    arguments: tuple[Any, ...]


def parse_shape(text: str) -> Index:
    """
    >>> parse_shape("3, 4"), parse_shape("(2x3x4)"), parse_shape("")
    ((3, 4), (2, 3, 4), ())
    """
    words = re.findall(r"[^\s,x×()\[\]]+", _bounded(text))
    if not all(word.isdecimal() for word in words) or len(words) > MAX_DIMENSIONS:
        raise ValueError(f"A shape is up to {MAX_DIMENSIONS} whole numbers, such as 3, 4.")
    shape = tuple(map(int, words))
    if math.prod(max(size, 1) for size in shape) > MAX_ELEMENTS:
        raise ValueError(f"Start with at most {MAX_ELEMENTS:,} elements. Use expand to get more.")
    return shape


def parse_steps(text: str) -> list[Step]:
    """The leading ``x`` or dot may be left out.

    >>> [step.text for step in parse_steps("t()[1:, ::2].view(-1)")]
    ['.t()', '[1:, ::2]', '.view(-1)']
    """
    text = re.sub(r"^x\b", "", _bounded(text).strip())
    try:
        node = ast.parse(("x." if text[:1].isalpha() else "x") + text, mode="eval").body
    except (SyntaxError, ValueError):
        raise ValueError("Write steps as in Python, such as .t()[1:].reshape(-1)") from None
    steps = []
    while not (isinstance(node, ast.Name) and node.id == "x"):
        step, node = _last_step(node)
        steps.append(step)
    return steps[::-1]


def apply(step: Step, tensor: torch.Tensor) -> torch.Tensor:
    """Take one step with torch itself. Whatever goes wrong is a ValueError that says why."""
    if step.method in _MAY_COPY and tensor.numel() > MAX_ELEMENTS:
        raise ValueError(
            f"This could copy {tensor.numel():,} elements, and the playground stops at "
            f"{MAX_ELEMENTS:,}. Try view."
        )
    try:
        result: torch.Tensor = getattr(tensor, step.method)(*step.arguments)
    except (RuntimeError, IndexError, TypeError, ValueError) as error:
        if "view size is not compatible" in str(error):
            shape = step.arguments[0] if isinstance(step.arguments[0], tuple) else step.arguments
            raise ValueError(explain_view(tensor, shape).reason) from None
        raise ValueError(str(error).partition("\n")[0]) from None
    if result.dim() > MAX_DIMENSIONS:
        raise ValueError(f"The playground stops at {MAX_DIMENSIONS} dimensions.")
    return result


def _bounded(text: str) -> str:
    if len(text) > MAX_TEXT_LENGTH:
        raise ValueError(f"The playground reads at most {MAX_TEXT_LENGTH} characters.")
    return text


def _last_step(node: ast.expr) -> tuple[Step, ast.expr]:
    """The outermost step of an expression, and the expression that it is applied to."""
    match node:
        case ast.Subscript(value=rest, slice=index):
            items = index.elts if isinstance(index, ast.Tuple) else [index]
            text = f"[{', '.join(map(ast.unparse, items))}]"
            return Step(text, "__getitem__", (tuple(map(_index, items)),)), rest
        case ast.Attribute(value=rest, attr="T"):
            return Step(".T", "t", ()), rest
        case ast.Call(func=ast.Attribute(value=rest, attr=name), args=args, keywords=[]) if (
            name in METHODS
        ):
            text = f".{name}({', '.join(map(ast.unparse, args))})"
            return Step(text, name, tuple(map(_argument, args))), rest
    raise ValueError(
        f"A step is an index such as [1:, ::2], or a call of {', '.join(METHODS)}, "
        "with its arguments given by position."
    )


def _argument(node: ast.expr) -> int | Index:
    return (
        tuple(map(_number, node.elts)) if isinstance(node, ast.Tuple | ast.List) else _number(node)
    )


def _index(node: ast.expr) -> Any:
    if isinstance(node, ast.Slice):
        parts = (node.lower, node.upper, node.step)
        return slice(*(None if part is None else _number(part) for part in parts))
    if isinstance(node, ast.Constant) and (node.value is None or node.value is ...):
        return node.value
    return _number(node)


def _number(node: ast.expr) -> int:
    match node:
        case ast.Constant(value=int(value)) if not isinstance(value, bool) and value < 2**40:
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant() as operand):
            return -_number(operand)
    raise ValueError("Arguments and indices are plain whole numbers, below 2**40.")
