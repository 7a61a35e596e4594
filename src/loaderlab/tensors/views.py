"""``explain_view``: will this shape be a view or a copy, and why?"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch

from loaderlab import draw
from loaderlab.tensors.geometry import Index
from loaderlab.tensors.reading import require_strides
from loaderlab.tensors.view_rule import Conflict, resolve, strides_for
from loaderlab.text import type_name


@dataclass(frozen=True, repr=False)
class ViewExplanation(draw.Displayable):
    """``strides`` are those of the view, or None when ``reshape`` has to copy."""

    shape: Index
    strides: Index | None
    bytes_copied: int
    reason: str
    _old_shape: Index
    _old_strides: Index
    _conflict: Conflict | None

    @property
    def is_view(self) -> bool:
        return self.strides is not None

    def picture(self) -> draw.Picture:
        conflicting = (self._conflict.outer, self._conflict.inner) if self._conflict else ()
        before = [
            draw.chip(f"✗ dim {dim}: size {size}, stride {stride}", draw.RED)
            if dim in conflicting
            else draw.chip(f"dim {dim}: size {size}, stride {stride}")
            for dim, (size, stride) in enumerate(
                zip(self._old_shape, self._old_strides, strict=True)
            )
        ]
        after = [
            draw.chip(f"dim {dim}: size {size}", hollow=True)
            if self.strides is None
            else draw.chip(f"dim {dim}: size {size}, stride {self.strides[dim]}", draw.GREEN)
            for dim, size in enumerate(self.shape)
        ]
        return draw.picture(
            f"{self._old_shape} to {self.shape}: {'a view' if self.is_view else 'only a copy'}",
            draw.table([("from", _dimensions(before)), ("to", _dimensions(after))]),
            self.reason,
        )


def explain_view(tensor: torch.Tensor, shape: int | Sequence[int], *more: int) -> ViewExplanation:
    """Say what ``tensor.view(shape)`` and ``tensor.reshape(shape)`` would do, without calling them.

    As with ``view``, the shape may be one tuple or separate sizes.

    >>> a = torch.arange(12.0).view(3, 4).t()
    >>> explain_view(a, (2, 2, 3)).strides
    (2, 1, 4)
    >>> flat = explain_view(a, -1)
    >>> flat.is_view, flat.bytes_copied
    (False, 48)
    """
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(
            f"explain_view takes a torch tensor, not {type_name(tensor)}. "
            "For a NumPy array, pass torch.from_numpy(array)."
        )
    require_strides(tensor)
    old = tuple(tensor.shape), tensor.stride()
    new_shape = resolve((shape, *more) if more else shape, tensor.numel())
    found = strides_for(*old, new_shape)
    if isinstance(found, Conflict):
        nbytes = tensor.numel() * tensor.element_size()
        reason = (
            f"{_why_not(found, *old)} So view fails, and reshape copies {nbytes:,} bytes: "
            "a write to its result does not change the original."
        )
        return ViewExplanation(new_shape, None, nbytes, reason, *old, found)
    reason = (
        f"{_why(old[0], new_shape)} Strides {found} read the same storage, so view and reshape "
        "copy 0 bytes, and a write to the result changes the original."
    )
    return ViewExplanation(new_shape, found, 0, reason, *old, None)


def _why_not(conflict: Conflict, shape: Index, strides: Index) -> str:
    outer, inner = conflict.outer, conflict.inner
    return (
        f"Dimensions {outer} and {inner} cannot merge: dimension {outer} would need stride "
        f"{conflict.needed} (size {shape[inner]} × stride {strides[inner]} of dimension {inner}), "
        f"and it has stride {strides[outer]}."
    )


def _why(shape: Index, new_shape: Index) -> str:
    if 0 in shape:
        return "The tensor has no elements, so any strides work."
    if _boundaries(shape) <= _boundaries(new_shape):
        return "No dimensions have to merge, and splitting one always works."
    return (
        "Wherever two dimensions have to merge, the outer stride equals the inner size × the "
        "inner stride."
    )


def _boundaries(shape: Index) -> set[int]:
    """After how many elements each dimension starts again. A merge loses one of these."""
    return {1, *accumulate(reversed(shape), operator.mul)}


def _dimensions(chips: list[draw.Piece]) -> draw.Piece:
    plain = " | ".join(chip.text for chip in chips)
    return draw.element(draw.row(*chips, gap=6), text=plain) if chips else draw.muted("a scalar")
