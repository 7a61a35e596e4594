"""Checkers for lesson 06, Views and strides."""

from collections.abc import Iterator
from itertools import permutations, product
from typing import Any

import numpy as np
import torch

from loaderlab.course.checking import NotYet, trying
from loaderlab.tensors import explain_view


def _tensors() -> Iterator[torch.Tensor]:
    """Every kind of stride that the lesson has shown, the plainest first."""
    m = torch.arange(12.0).view(3, 4)
    cube = torch.arange(24, dtype=torch.int64).view(2, 3, 4)
    yield from (m, m.t(), m[1:], m[:, :2], m[1:, 1::2], m[0, ::2], m[:, ::2])
    yield from (cube.permute(order) for order in permutations(range(3)))
    yield from (cube[:, :2], cube[:, :, 1:3], m[:, :1].expand(3, 4), m[:1, :1].expand(3, 4))
    yield from (m[:1].t(), m[:1, :2], cube[:, :1], cube.view(2, 1, 12).transpose(0, 1))
    yield from (cube.as_strided((2, 1, 3), (3, 7, 1)), m[1, 2])


def _yes_or_no(got: object, call: str) -> bool:
    if not isinstance(got, bool | np.bool_):
        raise NotYet(f"{call} gave `{got!r}`. Return `True` or `False`.")
    return bool(got)


def check_element_address(answer: Any) -> str:
    tried = 0
    for tensor in _tensors():
        base, itemsize = tensor.untyped_storage().data_ptr(), tensor.element_size()
        offset, strides = int(tensor.storage_offset()), tensor.stride()
        for index in np.ndindex(*tensor.shape):
            call = f"`element_address(1000, {itemsize}, {offset}, {strides}, {index})`"
            with trying(call, {ValueError: "A tensor can have any number of dimensions."}):
                got = answer(1000, itemsize, offset, strides, index)
            true = 1000 + tensor[index].data_ptr() - base
            if got != true:
                slot = (true - 1000) // itemsize
                hint = {
                    true - 1000: "Where does the storage itself begin?",
                    1000 + slot: "Strides count elements, and addresses count bytes.",
                    true - offset * itemsize: "This view does not start at slot 0.",
                    true - offset * (itemsize - 1): "The offset counts elements too.",
                }
                other = "Each index moves you by its own stride, in any number of dimensions."
                advice = next((text for wrong, text in hint.items() if got == wrong), other)
                raise NotYet(f"{call} gave `{got!r}`, and the element is at {true}. {advice}")
            tried += 1
    return f"Your formula agrees with `data_ptr()` on {tried} elements of real tensors."


def check_is_row_major(answer: Any) -> str:
    for tensor in _tensors():
        shape, strides = tuple(tensor.shape), tensor.stride()
        call = f"`is_row_major({shape}, {strides})`"
        with trying(call):
            got = _yes_or_no(answer(shape, strides), call)
        if got == tensor.is_contiguous():
            continue
        if got:
            hint = "Does a row-by-row read really visit one slot after another, with no gap?"
        elif 1 in shape:
            hint = "Nobody ever takes a step along a dimension of size 1."
        else:
            hint = "Start from the last dimension: which stride must it have?"
        raise NotYet(f"{call} gave `{got}`, and `is_contiguous()` says `{not got}`. {hint}")
    return "You agree with `is_contiguous()` on transposes, gaps, expansions and sizes of 1."


def check_can_view(answer: Any) -> str:
    tried = 0
    for tensor in _tensors():
        shape, strides, numel = tuple(tensor.shape), tensor.stride(), tensor.numel()
        factors = [n for n in range(1, numel + 1) if numel % n == 0]
        shapes = [new for rank in (1, 2, 3) for new in product(factors, repeat=rank)]
        for new in (new for new in shapes if np.prod(new) == numel):
            call = f"`can_view({shape}, {strides}, {new})`"
            with trying(call):
                got = _yes_or_no(answer(shape, strides, new), call)
            if got != _torch_can_view(tensor, new):
                raise NotYet(f"{call} gave `{got}`, but {_view_hint(tensor, new, got)}")
            tried += 1
    return f"Your rule agrees with the real `view` in all {tried} cases."


def _torch_can_view(tensor: torch.Tensor, shape: tuple[int, ...]) -> bool:
    try:
        tensor.view(shape)
    except RuntimeError:
        return False
    return True


def _view_hint(tensor: torch.Tensor, shape: tuple[int, ...], got: bool) -> str:
    if got:
        return f"`view` fails. {explain_view(tensor, shape).reason.partition(' So ')[0]}"
    if 1 in tensor.shape:
        return "`view` works. The stride of a dimension of size 1 is never used."
    return "`view` works. A seam does no harm where the new shape has a boundary too."


def check_cut_tiles(answer: Any) -> str:
    for height, width, size in [(4, 4, 2), (4, 6, 2), (6, 3, 3)]:
        image = torch.arange(height * width).view(height, width)
        for kind, given in [("", image), ("transposed ", image.t().contiguous().t())]:
            call = f"`cut_tiles` on a {kind}{height} by {width} image with `size={size}`"
            with trying(call, {RuntimeError: "Do strides exist for the last step?"}):
                got = answer(given.clone(), size)
            corners = product(range(0, height, size), range(0, width, size))
            tiles = torch.stack([image[y : y + size, x : x + size] for y, x in corners])
            if not isinstance(got, torch.Tensor) or got.shape != tiles.shape:
                found = tuple(got.shape) if isinstance(got, torch.Tensor) else got
                raise NotYet(
                    f"{call} gave `{found}`. Return one tensor of shape `{tuple(tiles.shape)}`."
                )
            for number, (mine, right) in enumerate(zip(got.tolist(), tiles.tolist(), strict=True)):
                if mine != right:
                    hint = (
                        "Take the tiles row by row, from left to right."
                        if mine in tiles.tolist()
                        else "`reshape` keeps the reading order. What changes it?"
                    )
                    raise NotYet(f"{call} gave `{mine}` as tile {number}, not `{right}`. {hint}")
    return "Every tile is right, for square, wide and tall images, whatever their strides."


def check_mirrored_corner(answer: Any) -> str:
    for height, width, size in [(8, 10, 3), (6, 6, 2), (5, 4, 4)]:
        photo = np.arange(height * width * 3, dtype=np.uint8).reshape(height, width, 3)
        given = photo.copy()
        call = f"`mirrored_corner` on a {height} by {width} photo with `size={size}`"
        with trying(call, {ValueError: "A tensor cannot have a negative stride."}):
            got = answer(given, size)
        right = torch.from_numpy(photo).flip(1)[:size, :size].permute(2, 0, 1)
        if not isinstance(got, torch.Tensor) or got.shape != right.shape:
            raise NotYet(f"{call} should give a tensor of shape `{tuple(right.shape)}`.")
        if got.dtype != torch.uint8:
            raise NotYet(f"{call} gave `{got.dtype}`. `torch.Tensor(...)` changes the dtype.")
        if not torch.equal(got, right):
            scrambled = torch.equal(got.reshape(size, size, 3), right.permute(1, 2, 0))
            hint = "`reshape` does not move axes." if scrambled else "Mirror first, then crop."
            raise NotYet(
                f"{call} gave `{got[0, 0].tolist()}` as the first red row, "
                f"not `{right[0, 0].tolist()}`. {hint}"
            )
        if (held := got.untyped_storage().nbytes()) != got.numel():
            raise NotYet(
                f"{call} has {got.numel()} bytes of pixels on {held} bytes of storage. "
                "Which should come last, the copy or the crop?"
            )
        if not np.array_equal(given, photo):
            raise NotYet(f"{call} changed the photo itself. The next epoch needs it as it was.")
    return "The right pixels, as `uint8`, on a storage that holds nothing else."
