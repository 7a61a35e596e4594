"""Look at what any loader serves: a batch's fields, its images, and one sample read repeatedly."""

import copy
import dataclasses
import io
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
import torch
from PIL import Image

from loaderlab import draw

MAX_FIELDS, MAX_DEPTH, MAX_IMAGES = 16, 6, 8


def fields(value: Any, name: str = "batch", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The leaves of a sample or batch, with arrays and PIL images as tensors.

    >>> list(fields({"x": [torch.ones(1), "cat"]}))
    [("batch['x'][0]", tensor([1.])), ("batch['x'][1]", 'cat')]
    """
    if isinstance(value, Image.Image):
        value = np.array(value.convert("RGB"))
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        value = torch.from_numpy(value.astype(value.dtype.newbyteorder("="), order="C"))
    parts: list[tuple[str, Any]] = []
    if isinstance(value, Mapping):
        parts = [(f"[{key!r}]", part) for key, part in value.items()]
    elif dataclasses.is_dataclass(value):
        parts = [(f".{f.name}", getattr(value, f.name)) for f in dataclasses.fields(value)]
    elif isinstance(value, list | tuple) and not all(isinstance(part, str) for part in value):
        parts = [(f"[{number}]", part) for number, part in enumerate(value)]
    if not parts or depth == MAX_DEPTH:
        yield name, value
        return
    for step, part in parts:
        yield from fields(part, name + step, depth + 1)


def _is_dense(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_nested


def images_in(value: Any) -> list[torch.Tensor]:
    """The first few images in a sample or batch, channels first: 1, 3 or 4 by 8 or more by 8."""
    found: list[torch.Tensor] = []
    for _, leaf in fields(value):
        if _is_dense(leaf) and leaf.ndim in (3, 4) and not leaf.is_complex():
            stack = leaf if leaf.ndim == 4 else leaf[None]
            for candidate in (stack, stack.permute(0, 3, 1, 2)):
                if candidate.shape[1] in (1, 3, 4) and min(candidate.shape[2:]) >= 8:
                    found += candidate[:MAX_IMAGES]
                    break
    return found[:MAX_IMAGES]


def photo(image: torch.Tensor, caption: str = "") -> draw.Piece:
    """One image. Floats have no agreed white, so they are stretched from darkest to lightest."""
    image = image.detach().cpu()[:3]
    if image.dtype != torch.uint8:
        values = image.double().nan_to_num(0, 0, 0)
        image = ((values - values.min()) / (values.max() - values.min()) * 255).nan_to_num().byte()
    small = Image.fromarray(image.expand(3, -1, -1).permute(1, 2, 0).contiguous().numpy())
    small.thumbnail((192, 192))
    if small.width < 96:  # whole pixels, where the browser would blur them
        height = min(max(round(small.height * 96 / small.width), 1), 192)
        small = small.resize((96, height), Image.Resampling.NEAREST)
    file = io.BytesIO()
    small.save(file, "PNG")
    source = "data:image/png;base64," + b64encode(file.getvalue()).decode()
    alt = escape(draw.element(caption or "an image").text)
    picture = draw.Piece(f'<img src="{source}" alt="{alt}" width="96">', "")
    return draw.element(
        picture,
        draw.element(draw.muted(caption)),
        style="width:96px;text-align:center",
        text=f"[{caption or 'image'}]",
    )


def strip(images: Sequence[torch.Tensor], captions: Sequence[object] = ()) -> draw.Piece:
    texts = [*map(format, captions), *[""] * len(images)]  # format(tensor(2)) is "2"
    return draw.row(*map(photo, images, texts), gap=6, align="flex-start")


def draw_batch(title: str, batch: Any, captions: Sequence[object] = ()) -> draw.Picture:
    """Each field's shape, type and range, and the first images if there are any.

    >>> draw_batch("Two rows", {"x": torch.tensor([1.0, 3.0])})
    Two rows
    field       shape  type     values
    batch['x']  (2,)   float32  1 to 3
    """
    leaves = list(fields(batch))
    rows = [(draw.code(name), *_describe(leaf)) for name, leaf in leaves[:MAX_FIELDS]]
    parts = [draw.table(rows, header=("field", "shape", "type", "values"))]
    if images := images_in(batch):
        parts.insert(0, strip(images, captions))
    more = len(leaves) - MAX_FIELDS
    return draw.picture(title, *parts, note=f"And {more:,} more fields." if more > 0 else "")


def _describe(leaf: Any) -> tuple[str, str, str]:
    if not _is_dense(leaf):
        return "", type(leaf).__name__, f"{leaf!r:.60}"
    values = ""
    if leaf.numel() and not leaf.is_complex():
        numbers = leaf.detach().cpu().double()
        finite = numbers[numbers.isfinite()]
        values = f"{finite.min():.3g} to {finite.max():.3g}" if len(finite) else "nothing finite"
        if bad := numbers.numel() - len(finite):
            values += f", with {bad:,} NaN or infinite"
    return str(tuple(leaf.shape)), str(leaf.dtype).removeprefix("torch."), values


def draw_readings(dataset: Any, key: Any, times: int = 6) -> draw.Picture:
    """Read one sample several times. Under random augmentation, the readings differ."""
    # Copied at once, since a dataset may return one buffer again and again.
    readings = [copy.deepcopy(dataset[key]) for _ in range(times)]
    different = len({tuple(_content(leaf) for _, leaf in fields(one)) for one in readings})
    verdict = f"{different} different results" if different > 1 else "the same every time"
    images = [image for reading in readings for image in images_in(reading)[:1]]
    title = f"dataset[{key!r:.60}], read {times} times: {verdict}"
    return draw.picture(title, *([strip(images)] if images else []))


def _content(leaf: Any) -> object:
    if _is_dense(leaf):
        return leaf.shape, leaf.detach().cpu().contiguous().view(-1).view(
            torch.uint8
        ).numpy().tobytes()
    # A default repr is an address, which differs between equal objects.
    return repr(getattr(leaf, "__dict__", None) if repr(leaf) == object.__repr__(leaf) else leaf)
