"""Which tensor operations the playground runs, and how large they may be.

torch itself does each operation. A limit is checked first, so that no step can fill the memory.
"""

import difflib
import math
import warnings
from collections.abc import Iterator
from typing import Any

import torch

from loaderlab.tensors.views import explain_view

MAX_DIMENSIONS = 8  # more do not fit in the table of steps
MAX_ELEMENTS = 1_000_000  # to create, copy or write in a few milliseconds; a view may have more
MAX_PARTS = 10_000  # each part of a split is a Python object


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


ATTRIBUTES = _names("T mT H mH real imag data shape ndim dtype nbytes itemsize")
VIEWS = _names(
    "t transpose swapaxes swapdims permute movedim moveaxis adjoint view view_as unflatten squeeze "
    "unsqueeze expand expand_as broadcast_to narrow select diagonal unfold as_strided detach "
    "view_as_real view_as_complex t_ transpose_ swapaxes_ swapdims_ squeeze_ unsqueeze_ as_strided_"
)
SPLITS = _names("split split_with_sizes tensor_split hsplit vsplit dsplit chunk unbind")
# Each of these may visit every element, to copy it or to write it.
COPIES_AND_WRITES = _names(
    "reshape reshape_as flatten ravel contiguous clone flip fliplr flipud rot90 roll repeat tile "
    "to float double half bfloat16 long int short byte bool tolist fill_ zero_"
)
QUERIES = _names(
    "size stride storage_offset is_contiguous dim numel element_size data_ptr untyped_storage item"
)
OPERATIONS = ATTRIBUTES | VIEWS | SPLITS | COPIES_AND_WRITES | QUERIES
INDEX, WRITE = "[index]", "[index] ="  # no method can have these names
_METHOD_OF = {INDEX: "__getitem__", WRITE: "__setitem__"}


def run(name: str, owner: Any, value: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """Apply the operation ``name`` to ``value``. ``owner`` is ``torch`` for a function form.

    Whatever goes wrong is a ValueError that says why.
    """
    given = list(_leaves([*arguments, *keywords.values()]))
    if any(torch.is_tensor(item) for item in given) and not name.endswith("_as"):
        raise ValueError(
            "The playground follows one tensor. Only view_as, reshape_as and expand_as may take "
            "a second one."
        )
    if name == "to" and any(type(item) is int for item in given):
        raise ValueError("A number names a GPU here, and the playground stays on the CPU.")
    if isinstance(value, torch.Tensor):
        _require_small(name, value, arguments, given)
    try:
        with warnings.catch_warnings(action="ignore"):  # a widget has no place to print them
            found = getattr(owner, _METHOD_OF.get(name, name))
            first = [value] if owner is torch else []
            result = found(*first, *arguments, **keywords) if callable(found) else found
    except (RuntimeError, IndexError, TypeError, ValueError, OverflowError) as error:
        raise ValueError(_explain(error, name, value, given)) from None
    if isinstance(result, torch.Tensor) and result.dim() > MAX_DIMENSIONS:
        raise ValueError(f"The playground stops at {MAX_DIMENSIONS} dimensions.")
    return value if name == WRITE else result


def require_known(name: str, value: Any, *, is_function: bool, is_called: bool) -> None:
    """Say why ``name`` cannot be the next step after ``value``, if it cannot."""
    if isinstance(value, torch.UntypedStorage):
        if name not in ("nbytes", "size", "data_ptr") or is_function or not is_called:
            raise ValueError("On a storage, the playground runs nbytes(), size() and data_ptr().")
    elif not isinstance(value, torch.Tensor):
        if not (isinstance(value, tuple | list) and name == INDEX):
            advice = " Choose one item first, as in [0]." if isinstance(value, tuple) else ""
            raise ValueError(f"The step before this one did not give a tensor.{advice}")
    elif name in (INDEX, WRITE):
        return
    elif name not in OPERATIONS:
        raise ValueError(_why_unknown(name, is_function))
    elif is_function and (name in ATTRIBUTES or not callable(getattr(torch, name, None))):
        if name not in ("real", "imag"):
            brackets = "" if name in ATTRIBUTES else "(...)"
            raise ValueError(f"There is no function torch.{name}. Write x.{name}{brackets}.")
    elif not is_function and not hasattr(torch.Tensor, name):
        raise ValueError(f"There is no method {name}. Write torch.{name}(x).")
    elif name in ATTRIBUTES and is_called:
        raise ValueError(f"{name} is an attribute. Write .{name} without brackets.")
    elif name not in ATTRIBUTES and not is_called:
        raise ValueError(f"{name} is a method. Call it with brackets: .{name}(...).")


def _why_unknown(name: str, is_function: bool) -> str:
    if name in dir(torch if is_function else torch.Tensor):
        return (
            f"torch has {name}, but the playground does not run it. It runs the common ways to "
            "view or copy one tensor. Use a code cell for this, and draw the result with layout."
        )
    close = difflib.get_close_matches(name, sorted(OPERATIONS), n=1)
    advice = f" Did you mean {close[0]}?" if close else ""
    return f"{'torch' if is_function else 'A tensor'} has nothing named {name}.{advice}"


def _require_small(name: str, tensor: torch.Tensor, arguments: list[Any], given: list[Any]) -> None:
    numbers = [item for item in given if isinstance(item, int)]
    if name in SPLITS and max([0, *tensor.shape, *numbers]) > MAX_PARTS:
        raise ValueError(
            f"This could make more than {MAX_PARTS:,} tensors, and the playground stops there. "
            "Use a slice to get one part."
        )
    factors = []
    if name in ("repeat", "tile"):
        factors = numbers
    elif name in (INDEX, WRITE):  # an index that holds a list or a bool makes a copy
        items = arguments[0] if isinstance(arguments[0], tuple) else arguments[:1]
        factors = [len(list(_leaves(i))) for i in items if isinstance(i, list | tuple | bool)]
    if factors or name in COPIES_AND_WRITES or name == WRITE:
        # A size of 0 counts as 1: torch may still loop over the other dimensions.
        count = math.prod(max(size, 1) for size in (*tensor.shape, *factors))
        if count > MAX_ELEMENTS:
            raise ValueError(
                f"This could copy or write {count:,} elements, and the playground stops at "
                f"{MAX_ELEMENTS:,}. Take a slice first, or use view, which never copies."
            )


def _leaves(value: Any) -> Iterator[Any]:
    """
    >>> list(_leaves([1, (2, [3])]))
    [1, 2, 3]
    """
    if isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _explain(error: Exception, name: str, value: Any, given: list[Any]) -> str:
    start = f"torch raises {type(error).__name__}."
    if "view size is not compatible" in str(error):
        return (
            f"{start} {explain_view(value, given[0].shape if name == 'view_as' else given).reason}"
        )
    message = str(error).partition("Exception raised from")[0]  # the rest is a C++ traceback
    return f"{start} {' '.join(message.split())}"
