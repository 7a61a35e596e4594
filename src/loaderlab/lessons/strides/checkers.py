"""Checkers for lesson 06, Views and strides."""

import math
import random
from collections.abc import Iterator
from itertools import permutations, product
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils.data import DataLoader

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.allocations import allocations
from loaderlab.lessons.common.results import of_type, shown, wrong_form
from loaderlab.lessons.common.running import epoch_of
from loaderlab.tensors import explain_view

RANDOM_TENSORS = 120  # enough to mix every kind of stride, and still check in a moment
SHAPES_PER_TENSOR = 12  # new shapes to try on each


def _tensors() -> Iterator[torch.Tensor]:
    """Every kind of stride that the lesson has shown, the simplest first. Then random mixtures."""
    m = torch.arange(12.0).view(3, 4)
    cube = torch.arange(24, dtype=torch.int64).view(2, 3, 4)
    yield from (m, m.t(), m[1:], m[:, :2], m[1:, 1::2], m[0], m[0, ::2], m[:, ::2])
    yield from (cube.permute(order) for order in permutations(range(3)))
    yield from (cube[:, :2], cube[:, :, 1:3], m[:, :1].expand(3, 4), m[:1, :1].expand(3, 4))
    yield from (m[:1].t(), m[:1, :2], cube[:, :1], cube.view(2, 1, 12).transpose(0, 1))
    yield from (
        cube.as_strided((2, 1, 3), (3, 7, 1)),
        m[1, 2],
        cube.view(-1)[:15].view(3, 5)[:, :3:2],
    )
    rng = random.Random(0)
    mixtures = [_random_tensor(rng) for _ in range(RANDOM_TENSORS)]
    yield from sorted(mixtures, key=lambda tensor: (tensor.dim(), tensor.numel()))


def _random_tensor(rng: random.Random) -> torch.Tensor:
    """It starts contiguous. Then up to two of its strides change, so that many are nearly right."""
    shape = [rng.choice([1, 1, 2, 2, 3, 4]) for _ in range(rng.randint(1, 5))]
    strides = [math.prod(shape[dim + 1 :]) for dim in range(len(shape))]
    for _ in range(rng.randint(0, 2)):
        dim = rng.randrange(len(shape))
        if rng.random() < 0.5:
            strides[dim] = rng.choice([0, 1, 2, 5, strides[dim] + 1])
        else:  # a gap after each pass over the dimensions inside this one
            strides[: dim + 1] = [2 * stride for stride in strides[: dim + 1]]
    offset = rng.randint(0, 5)
    slots = offset + 1 + sum(size * stride for size, stride in zip(shape, strides, strict=True))
    dtype = rng.choice([torch.uint8, torch.int16, torch.float32, torch.float64])
    return torch.zeros(slots, dtype=dtype).as_strided(shape, strides, offset)


class _TorchCalls(TorchFunctionMode):
    """Records the name of each torch operation that runs inside its ``with`` block."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.names.add(getattr(func, "__name__", ""))
        return func(*args, **(kwargs or {}))


def _true_or_false(got: Any, call: str) -> bool:
    value = got.tolist() if isinstance(got, torch.Tensor | np.ndarray | np.generic) else got
    if not isinstance(value, bool):
        raise wrong_form(got, call, "`True` or `False`")
    return value


def check_three_channels(answer: Any) -> str:
    batches = {
        "a batch": torch.arange(40.0).view(2, 4, 5),
        "a batch of bytes": torch.arange(27, dtype=torch.uint8).view(3, 3, 3),
        "a last, short batch": torch.arange(6.0).view(1, 2, 3),
        "a cropped, transposed batch": torch.arange(120.0).view(4, 5, 6)[1:, 1:, ::2].mT,
    }
    for name, batch in batches.items():
        call = f"`three_channels` on {name} of shape `{tuple(batch.shape)}`"
        expected = torch.stack([batch] * 3, dim=1)
        with trying(call):
            result = answer(batch)
        got = of_type(result, torch.Tensor, call, "a tensor")
        if got.shape != expected.shape:
            raise NotYet(
                f"{call} gave the shape `{tuple(got.shape)}`, not `{tuple(expected.shape)}`. "
                "Where does the new dimension go?"
            )
        if got.tolist() != expected.tolist():
            raise NotYet(
                f"{call} gave {shown(got.tolist())}. Each channel must be that grey image, "
                "whatever the batch's strides and offset."
            )
        if got.untyped_storage().data_ptr() != batch.untyped_storage().data_ptr():
            raise NotYet(f"{call} gave the right values in a copy. Which stride repeats a value?")
    return "Three channels on the storage of one, for any batch."


def check_window_loader(answer: Any) -> str:
    cases = [
        (torch.arange(14.0).view(7, 2), 3, 2, 2),
        (torch.arange(24.0).view(8, 3), 3, 3, 5),
        (torch.arange(4).view(4, 1), 4, 1, 1),
        (torch.arange(200, dtype=torch.int16).view(4, 50).t()[3:], 5, 2, 4),
    ]
    for recording, width, hop, batch_size in cases:
        shape = tuple(recording.shape)
        call = f"`window_loader(recording, {width}, {hop}, {batch_size})` for a shape of `{shape}`"
        with trying(call):
            result = answer(recording, width, hop, batch_size)
        loader = of_type(result, DataLoader, call, "a `DataLoader`")
        first = _windows(loader, batch_size, call)
        expected = [
            recording[at : at + width].tolist() for at in range(0, shape[0] - width + 1, hop)
        ]
        _compare_windows(first, expected, call)
    # The last case has enough windows for two fair shuffles to differ.
    recording += 1000
    second = _windows(loader, batch_size, call)
    if sorted(second) != (torch.tensor(expected) + 1000).tolist():
        raise NotYet(
            f"After {call}, a write to `recording` did not reach the batches. So the loader holds "
            "a copy of the windows. Which of your steps copies?"
        )
    if (torch.tensor(second) - 1000).tolist() == first:
        raise NotYet(f"{call} served the same order in two epochs. Shuffle the windows.")
    return "Every window once in each epoch, and no value is stored twice."


def _windows(loader: DataLoader[Any], batch_size: int, call: str) -> list[Any]:
    """The windows of one epoch, as lists."""
    batches = epoch_of(loader, f"An epoch of {call}")
    for batch in batches:
        if not isinstance(batch, torch.Tensor) or batch.dim() != 3:
            raise wrong_form(batch, f"A step of {call}", "one tensor of three dimensions")
    sizes = [len(batch) for batch in batches]
    if sum(size != batch_size for size in sizes) > 1 or max(sizes, default=0) > batch_size:
        raise NotYet(f"{call} served batches of {shown(sizes)} windows. Use `batch_size`.")
    return [window for batch in batches for window in batch.tolist()]


def _compare_windows(got: list[Any], expected: list[Any], call: str) -> None:
    for window in (window for window in got if window not in expected):
        if torch.tensor(window).t().tolist() in expected:
            hint = "Its time and its channels have changed places."
        else:
            hint = "A window is `width` whole rows, and starts at a multiple of `hop`."
        raise NotYet(f"{call} served the window {shown(window)}. {hint}")
    if sorted(got) != expected:
        raise NotYet(
            f"{call} served {len(got)} windows, and should serve each of {len(expected)} once. "
            "Does the last one fit exactly? Is the last batch kept?"
        )


def check_can_view(answer: Any) -> str:
    tried, calls, rng = 0, _TorchCalls(), random.Random(0)
    for tensor in _tensors():
        shape, strides = tuple(tensor.shape), tensor.stride()
        for new in _new_shapes(shape, rng):
            call = f"`can_view({shape}, {strides}, {new})`"
            with trying(call), calls:
                result = answer(shape, strides, new)
            got = _true_or_false(result, call)
            if got != _torch_can_view(tensor, new):
                raise NotYet(f"{call} gave `{got}`, but {_view_hint(tensor, new, got)}")
            tried += 1
    names_used = getattr(getattr(answer, "__code__", None), "co_names", ())
    if "view" in calls.names or "explain_view" in names_used:
        raise NotYet(
            "The results are right, but your code calls `view` or `explain_view`. Write the rule."
        )
    return f"Your rule agrees with the real `view` in all {tried:,} cases."


def _new_shapes(shape: tuple[int, ...], rng: random.Random) -> list[tuple[int, ...]]:
    """Shapes with the same number of elements, the shortest first."""
    numel = math.prod(shape)
    found = {shape, shape[::-1], (numel,)}
    for _ in range(SHAPES_PER_TENSOR):
        sizes = [numel]
        for _ in range(rng.randint(1, 4)):
            size = sizes.pop(dim := rng.randrange(len(sizes)))
            factor = rng.choice([n for n in range(1, size + 1) if size % n == 0])
            sizes[dim:dim] = factor, size // factor
        found.add(tuple(sizes))
    return sorted(found, key=lambda new: (1 in new, len(new), new))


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
    if _torch_can_view(tensor, (-1,)):
        return "`view` works. These elements are evenly spaced, so they can take any shape."
    return "`view` works. A break in the spacing is allowed where the new shape has a boundary."


def _images() -> Iterator[tuple[str, torch.Tensor, int]]:
    """A description, a new image and a tile size. The first values show their position."""
    cases = [(4, 4, 2), (4, 6, 2), (6, 3, 3), (6, 12, 3), (2, 3, 1), (5, 5, 5), (12, 8, 4)]
    for height, width, size in cases:
        name = f"{height} by {width} image"
        yield name, torch.arange(height * width).view(height, width), size
    for height, width, size in cases:
        name = f"{height} by {width} image"
        yield f"random {name}", torch.randint(100, (height, width)) / 4, size
        yield f"transposed {name}", torch.randint(100, (width, height)).t(), size
        yield f"sliced {name}", torch.randint(100, (height + 1, 2 * width + 1))[1:, 1::2], size


def check_cut_tiles(answer: Any) -> str:
    for name, image, size in _images():
        call = f"`cut_tiles` on a {name} with `size={size}`"
        corners = product(*(range(0, side, size) for side in image.shape))
        tiles = torch.stack([image[y : y + size, x : x + size] for y, x in corners])
        with trying(call, {RuntimeError: "Check the shape and the strides before that step."}):
            result = answer(image, size)
        wanted = f"one tensor of shape `{tuple(tiles.shape)}`"
        got = of_type(result, torch.Tensor, call, wanted)
        if got.shape != tiles.shape:
            raise NotYet(f"{call} gave the shape `{tuple(got.shape)}`. Return {wanted}.")
        for number, (found, right) in enumerate(zip(got.tolist(), tiles.tolist(), strict=True)):
            if found == right:
                continue
            if name.startswith(("random", "transposed", "sliced")):  # the simple ones were right
                hint = "The image may have any values, and any strides."
            elif found in tiles.tolist():
                hint = "Take the tiles row by row, from left to right."
            elif found == tiles[number].t().tolist():
                hint = "The tile is transposed. Keep its rows before its columns."
            elif got.flatten().tolist() == image.flatten().tolist():
                hint = "`reshape` keeps the reading order. What changes it?"
            else:
                hint = "Which four sizes do you split the image into, and in which order?"
            raise NotYet(f"{call} gave `{found}` as tile {number}, not `{right}`. {hint}")
    return "Every tile is right, for square, wide and tall images, whatever their strides."


def check_mirrored_corner(answer: Any) -> str:
    cases = [(8, 10, 3), (6, 6, 2), (5, 4, 4), (4, 7, 4), (3, 3, 3), (20, 16, 7)]
    for height, width, size in cases:
        photo = np.arange(height * width * 3).astype(np.uint8).reshape(height, width, 3)
        given = photo.copy()
        call = f"`mirrored_corner` on a photo of {height} by {width} pixels with `size={size}`"
        with trying(call, {ValueError: "Remember that a tensor cannot have a negative stride."}):
            result = answer(given, size)
        wanted = f"a tensor of shape `{(3, size, size)}`"
        got = of_type(result, torch.Tensor, call, wanted)
        if got.shape != (3, size, size):
            raise NotYet(f"{call} gave the shape `{tuple(got.shape)}`. Return {wanted}.")
        if got.dtype != torch.uint8:
            raise NotYet(f"{call} gave `{got.dtype}`, not `torch.uint8`. What changes the dtype?")
        _require_pixels(got, torch.from_numpy(photo).permute(2, 0, 1), size, call)
        if (held := got.untyped_storage().nbytes()) != got.numel():
            raise NotYet(
                f"{call} has {got.numel()} bytes of pixels on {held} bytes of storage. "
                "Which should come last, the copy or the crop?"
            )
        if not np.array_equal(given, photo):
            raise NotYet(f"{call} changed the photo itself. The next epoch needs it as it was.")
    tall = np.zeros((100_000, 4, 3), np.uint8)
    with trying("`mirrored_corner` on a tall photo"), allocations() as allocated:
        result = answer(tall, 4)
    if allocated.kept > tall.nbytes / 2:
        raise NotYet("The corner of a tall photo keeps a whole NumPy array alive. Copy it last.")
    return "The right pixels, as `uint8`, on a storage that holds nothing else."


def _require_pixels(got: torch.Tensor, photo: torch.Tensor, size: int, call: str) -> None:
    """``photo`` has its channels first."""
    right = photo.flip(2)[:, :size, :size]
    if torch.equal(got, right):
        return
    whole = photo.flip(2).permute(1, 2, 0).reshape(photo.shape)[:, :size, :size]
    mistakes = [
        (right.permute(1, 2, 0).reshape(right.shape), "`reshape` does not move dimensions."),
        (whole, "`reshape` does not move dimensions."),
        (right.transpose(1, 2), "The height and the width have changed places."),
        (photo[:, :size, :size].flip(2), "Mirror first, then crop."),
    ]
    other = "Mirror the width, and no other dimension. Then take the top left corner."
    hint = next((text for pixels, text in mistakes if torch.equal(got, pixels)), other)
    channel, row, _ = (got != right).nonzero()[0].tolist()
    raise NotYet(
        f"{call} gave `{got[channel, row].tolist()}` as row {row} of channel {channel}, "
        f"not `{right[channel, row].tolist()}`. {hint}"
    )
