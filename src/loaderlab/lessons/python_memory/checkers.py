"""Checkers for lesson 08, Python's memory."""

import copy
import gc
import random
import weakref
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils.data import DataLoader

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.results import of_type, shown, whole_number, wrong_form

RANDOM_BATCHES = 40
MAX_OUTPUTS = 2  # alive at once: a loop's variable holds the last one while the next is made


def _plain(value: Any) -> Any:
    """Lists and Python's numbers in place of tuples, arrays and tensors, so that ``==`` works."""
    if isinstance(value, np.ndarray | np.generic | torch.Tensor):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _bytes(result: Any, call: str) -> int:
    """A number of bytes. ``np.sum([])`` gives a whole number as a float."""
    value = _plain(result)
    is_whole = isinstance(value, float) and value.is_integer()
    return int(value) if is_whole else whole_number(result, call)


def check_with_end_token(answer: Any) -> str:
    samples: list[dict[str, Any]] = [
        {"tokens": [5, 6], "label": 1},
        {"tokens": [], "label": 0, "source": "news"},
        {"tokens": [7, 0], "label": np.int64(2), "text": "고양이"},
        {"topics": [3, 4], "tokens": [9, 2, 9, 0, 4]},
        {"tokens": list(range(300, 0, -1))},
    ]
    for sample in samples:
        before, tokens = copy.deepcopy(sample), sample["tokens"]
        call = f"`with_end_token(sample)` for {shown(before)}"
        with trying(call):
            got = answer(sample)
        if _plain(tokens) != before["tokens"]:
            hint = (
                "You changed the dataset's own list."
                if got is sample or got is None
                else "Your dict is new, but a shallow copy still points to the same list."
            )
            raise NotYet(f"{call} left the original tokens as {shown(tokens)}. {hint}")
        if _plain(sample) != before:
            raise NotYet(
                f"{call} left the original as {shown(sample)}. You changed the dataset's own dict."
            )
        if not isinstance(got, Mapping):
            raise wrong_form(got, call, "a sample, which is a dict")
        expected, result = before | {"tokens": [*tokens, 0]}, _plain(got)
        if result != expected:
            if result.get("tokens") == expected["tokens"]:
                hint = "Keep every other key with its value, and add no key."
            elif result.get("tokens", []) is None:
                hint = "`append` and `extend` change their list, and return `None`."
            else:
                hint = "Keep all the tokens in their order, and always add one `0` at the end."
            raise NotYet(f"{call} gave {shown(got)}, not {shown(expected)}. {hint}")
    return "The sample gets its end token, and the dataset's dict and list are unchanged."


class Photo:
    """The class that the task shows."""

    def __init__(self, crop: Any, boxes: list[tuple[int, ...]]) -> None:
        self.crops = [crop(self, box) for box in boxes]


def check_Crop(answer: Any) -> str:
    was_enabled = gc.isenabled()
    gc.disable()  # a collection at the wrong moment would hide a cycle
    try:
        boxes: list[tuple[int, ...]] = [(0, 0, 8, 8), (8, 4, 16, 12)]
        with trying("Making two photos with two crops each"):
            photos = [Photo(answer, boxes), Photo(answer, boxes)]
        _check_crops(photos, boxes)
        while photos:
            watch = weakref.ref(photos[0])
            del photos[0]
            if watch() is not None:
                raise NotYet(
                    "With the collector off, a photo was still alive after its last name was "
                    "deleted. Something still holds a counted reference to it: an attribute, a "
                    "global, or a closure (an inner function that uses `photo`)."
                )
            _check_crops(photos, boxes)
    finally:
        if was_enabled:
            gc.enable()
    return "A crop can find its photo, and the photo is freed as soon as its last name is deleted."


def _check_crops(photos: list[Photo], boxes: list[tuple[int, ...]]) -> None:
    for photo in photos:
        for crop, box in zip(photo.crops, boxes, strict=True):
            with trying("`crop.box`"):
                kept = crop.box
            with trying("`crop.photo()`"):
                found = crop.photo()
            if _plain(kept) != list(box):
                raise NotYet(f"`crop.box` is {shown(kept)} after `Crop(photo, {box})`. Keep it.")
            if found is photo:
                continue
            if isinstance(found, weakref.ProxyTypes):
                got, hint = "a weak proxy", "A proxy acts like the photo, but is another object."
            elif isinstance(found, weakref.ref):
                got, hint = "a weak reference", "To get the object from it, call it."
            elif isinstance(found, Photo):
                got, hint = "another photo", "Is it a copy, or do all crops share one variable?"
            else:
                got, hint = shown(found), "Does the method `return` the photo?"
            raise NotYet(f"`crop.photo()` gave {got}, not the photo that made the crop. {hint}")


class _Case(NamedTuple):
    words: str
    batch: Any
    expected: int
    hint: str


class Pair(NamedTuple):
    images: Any
    labels: Any


def check_bytes_held(answer: Any) -> str:
    hints: dict[type[BaseException], str] = {
        RecursionError: "Go only into dicts, lists and tuples. Each letter of a string is a string."
    }
    for words, batch, expected, hint in [*_chosen_batches(), *_random_batches()]:
        call = f"`bytes_held` of {words}"
        with trying(call, hints):
            got = answer(batch)
        if (got := _bytes(got, call)) != expected:
            raise NotYet(f"{call} gave {got:,}, not {expected:,}. {hint}")
    return "You count what the batch really keeps alive: each storage, whole, and once."


def _chosen_batches() -> Iterator[_Case]:
    image = torch.zeros(10, 100)
    views = "Which storage does a view keep alive?"
    once = "They share a storage, so count it once. What is the same for all tensors on a storage?"
    nested = "Go into every dict, list and tuple, at any depth."
    yield _Case("one float32 tensor of 1,000 values", image, 4000, "Count the data, in bytes.")
    yield _Case("an empty list", [], 0, "Does your function remember an earlier call?")
    yield _Case("the first tensor again", image, 4000, "Does your function remember earlier calls?")
    yield _Case(
        "a list of two tensors, with 10 int64 and 10 uint8 values",
        [torch.arange(10), torch.ones(10, dtype=torch.uint8)],
        90,
        "Add up every tensor, each with its own size of element.",
    )
    yield _Case(
        "a list of two separate, equal tensors of 40 bytes",
        [torch.ones(10), torch.ones(10)],
        80,
        "Tell storages apart by their address, not by their size or their values.",
    )
    yield _Case("one row of a 4,000-byte tensor", image[3], 4000, views)
    yield _Case("an empty slice of a 4,000-byte tensor", image[:0], 4000, views)
    yield _Case("one float32 expanded to 100 values", torch.ones(1).expand(100), 4, views)
    yield _Case("a tuple of two rows of one 4,000-byte tensor", (image[0], image[5]), 4000, once)
    yield _Case(
        "`[t, t[2].detach()]`, with 4,000 bytes in `t`", [image, image[2].detach()], 4000, once
    )
    yield _Case(
        "a dict with a name, and two 40-byte tensors in a nested list",
        {"name": "cat", "crops": [(torch.ones(10), 3), {"mask": torch.ones(10)}]},
        80,
        nested,
    )
    yield _Case(
        "a list of `None`, some bytes, a NumPy array and a NumPy number",
        [None, b"jpeg", np.ones(5), np.int64(3)],
        0,
        "Only tensors count.",
    )
    yield _Case(
        "a named tuple with a 40-byte `Parameter`, and an `OrderedDict` with a 40-byte tensor",
        Pair(torch.nn.Parameter(torch.ones(10)), OrderedDict(mask=torch.ones(10))),
        80,
        "A subclass of a tuple, a dict or a tensor is one too. `isinstance` knows that.",
    )
    yield _Case("a set that holds a tensor", {image}, 0, "Go only into dicts, lists and tuples.")
    deep: Any = image
    for _ in range(30):
        deep = [deep]
    yield _Case("a 4,000-byte tensor inside 30 nested lists", deep, 4000, nested)


def _random_batches() -> Iterator[_Case]:
    """Views of a few tensors, spread over nested containers."""
    rng = random.Random(0)
    for _ in range(RANDOM_BATCHES):
        dtypes = rng.choices([torch.uint8, torch.float16, torch.int64], k=rng.randint(1, 4))
        bases = [torch.zeros(rng.randint(1, 9), dtype=dtype) for dtype in dtypes]
        parts: list[Any] = [b[rng.randrange(len(b)) :] for b in bases + rng.choices(bases, k=3)]
        words = f"{len(parts)} views of tensors with {[base.nbytes for base in bases]} bytes"
        parts += ["cat", 1.5]
        while len(parts) > 1:
            rng.shuffle(parts)
            group = parts[: rng.randint(2, 3)]
            parts[: len(group)] = [rng.choice([group, tuple(group), dict(enumerate(group))])]
        yield _Case(
            f"{words}, in nested dicts, lists and tuples",
            parts[0],
            sum(base.nbytes for base in bases),
            "Count each storage once in the whole batch, not once in each container.",
        )


class _Encoder(nn.Module):
    """Gives a vector for each token, and notes how many of its outputs were alive at once."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Embedding(50, width), nn.Dropout(), nn.Tanh())
        self.outputs: list[StorageWeakRef] = []
        self.most_alive = 0

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = self.layers(tokens)
        self.outputs.append(StorageWeakRef(output.untyped_storage()))
        self.most_alive = max(self.most_alive, sum(not seen.expired() for seen in self.outputs))
        return output


def check_embed_texts(answer: Any) -> str:
    for count, batch_size, width in [(4, 2, 3), (23, 4, 5), (6, 1, 2)]:
        texts: Any = torch.randint(50, (count, 7))
        texts[1] = texts[0]
        model = _Encoder(width).eval()
        expected = model.layers(texts)[:, 0].detach()
        call = f"`embed_texts` on {count} texts in batches of {batch_size}"
        with trying(call):
            result = answer(model, DataLoader(texts, batch_size))
        got = of_type(result, torch.Tensor, call, "one tensor")
        if got.shape != expected.shape:
            raise NotYet(
                f"{call} gave the shape `{tuple(got.shape)}`, not `{tuple(expected.shape)}`. "
                "Keep one vector for each text."
            )
        if not torch.allclose(got.detach().float(), expected, atol=1e-5):
            raise NotYet(f"{call} gave other values. Keep token 0 of each text, in their order.")
        if model.most_alive > MAX_OUTPUTS:
            hint = (
                "Your result still requires gradients, so autograd keeps the outputs."
                if got.requires_grad
                else "Is what you keep a view of the output, or does autograd still need it?"
            )
            raise NotYet(f"{call} kept {model.most_alive} whole outputs alive at once. {hint}")
    return "The same vectors, and each batch's output is freed as the loop goes on."
