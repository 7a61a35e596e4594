"""Turn the playground's text, such as ``.t()[1:].reshape(-1)``, into steps. Nothing runs here."""

import ast
import builtins
import math
import re
import warnings
from dataclasses import dataclass, field

from loaderlab.tensors.geometry import Index
from loaderlab.tensors.operations import ATTRIBUTES, INDEX, MAX_DIMENSIONS, MAX_ELEMENTS, WRITE

MAX_TEXT_LENGTH = 300  # a few lines of code; it also limits how deeply brackets can nest


@dataclass(frozen=True)
class Step:
    text: str
    name: str
    arguments: list[ast.expr] = field(default_factory=list)
    keywords: list[ast.keyword] = field(default_factory=list)
    is_called: bool = True  # False for an attribute, such as .T
    is_function: bool = False  # True for torch.transpose(x, 0, 1)


def parse_shape(text: str) -> Index:
    """
    >>> parse_shape("3, 4"), parse_shape("(2x3x4)"), parse_shape("1_000"), parse_shape("")
    ((3, 4), (2, 3, 4), (1000,), ())
    """
    words = re.findall(r"[^\s,x×()\[\]]+", _bounded(text).replace("_", ""))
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
    >>> [step.text for step in parse_steps("torch.flip(x.T, dims=[0])[0] = -1")]
    ['.T', 'torch.flip(…, dims=[0])', '[0] = -1']
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(_with_x(_bounded(text).strip())).body
    except SyntaxError as error:
        raise ValueError(
            f"Python cannot read this: {error.msg}. Write steps as in Python, such as "
            ".t()[1:].reshape(-1)"
        ) from None
    match statements:
        case [ast.Expr(value=chain) | ast.Assign(targets=[ast.Name()], value=chain)]:
            return steps_to(chain)
        case [ast.Assign(targets=[ast.Subscript(value=chain, slice=index)], value=value)]:
            text = f"{_index_text(index)} = {ast.unparse(value)}"
            return [*steps_to(chain), Step(text, WRITE, [index, value])]
    raise ValueError("Write one chain of steps. It may end with a write, such as [::5] = -1")


def _bounded(text: str) -> str:
    if len(text) > MAX_TEXT_LENGTH:
        raise ValueError(f"The playground reads at most {MAX_TEXT_LENGTH} characters.")
    return text


def _with_x(text: str) -> str:
    if text[:1] in ".[#":  # true of empty text too
        return "x" + text
    first = re.match(r"(\w+)\s*(\(?)", text)
    if first and (first[1] in ATTRIBUTES or (first[2] and not hasattr(builtins, first[1]))):
        return "x." + text
    return text


def steps_to(node: ast.expr) -> list[Step]:
    """The steps that lead from ``x`` to this expression."""
    match node:
        case ast.Name(id="x"):
            return []
        case ast.Subscript(value=rest, slice=index):
            return [*steps_to(rest), Step(_index_text(index), INDEX, [index])]
        case ast.Call(func=ast.Attribute(value=ast.Name(id="torch"), attr=name)):
            return _function_steps(name, node)
        case ast.Call(func=ast.Attribute(value=rest, attr=name), args=args, keywords=keywords):
            text = f".{name}({', '.join(map(ast.unparse, [*args, *keywords]))})"
            return [*steps_to(rest), Step(text, name, args, keywords)]
        case ast.Attribute(value=rest, attr=name):
            return [*steps_to(rest), Step(f".{name}", name, is_called=False)]
        case ast.Name(id="np" | "numpy"):
            raise ValueError(
                "The playground runs only torch. For NumPy, use layout in a code cell."
            )
        case ast.Name(id=name) if name != "torch":
            raise ValueError(f"The playground does not know {name}. Its tensor is named x.")
        case ast.BinOp() | ast.UnaryOp() | ast.Compare():
            raise ValueError(
                "The playground does not calculate with tensors. Do that in a code cell, and draw "
                "the result with layout."
            )
    raise ValueError(
        f"The playground cannot run {ast.unparse(node)}. Write a chain that starts from x, such as "
        "x.t()[1:] or torch.transpose(x, 0, 1)."
    )


def _function_steps(name: str, call: ast.Call) -> list[Step]:
    tensors = call.args[:1] or [k.value for k in call.keywords if k.arg in ("input", "tensor")]
    if not tensors or isinstance(tensors[0], ast.Constant | ast.Tuple | ast.List):
        raise ValueError(
            f"The first argument of torch.{name} must be x, or a chain that starts from x. "
            "The playground follows that one tensor, and makes it from the shape that you give."
        )
    arguments, keywords = call.args[1:], [k for k in call.keywords if k.value is not tensors[0]]
    text = f"torch.{name}({', '.join(['…', *map(ast.unparse, [*arguments, *keywords])])})"
    return [*steps_to(tensors[0]), Step(text, name, arguments, keywords, is_function=True)]


def _index_text(index: ast.expr) -> str:
    return ast.unparse(ast.Subscript(ast.Name(""), index))
