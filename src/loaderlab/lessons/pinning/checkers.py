"""Checkers for lesson 05, pin_memory. None of them needs a GPU."""

from collections import namedtuple
from collections.abc import Iterator
from itertools import islice
from typing import Any

import torch
from torch.utils.data._utils.pin_memory import pin_memory

from loaderlab.course.checking import NotYet, trying


def check_pages_spanned(answer: Any) -> str:
    for address, nbytes, page in [(0, 10, 16), (32, 16, 16), (15, 2, 16), (4000, 8192, 4096)]:
        call = f"`pages_spanned({address}, {nbytes}, {page})`"
        with trying(call):
            got = answer(address, nbytes, page)
        touched = sorted({byte // page for byte in range(address, address + nbytes)})
        if got != len(touched):
            hint = "Which page holds the first byte, and which the last?"
            if got == len(touched) + 1:
                hint = "The byte at `address + nbytes` is not part of it."
            elif got == -(-nbytes // page):
                hint = "The size alone does not decide: it matters where the bytes start."
            raise NotYet(f"{call} gave `{got}`, but the bytes lie in pages {touched}. {hint}")
    return "Right, also for bytes that straddle a boundary or end exactly on one."


class _Recording(torch.Tensor):
    """A tensor whose ``pin_memory`` and ``to`` return a copy that remembers the call."""

    history: tuple[Any, ...] = ()

    def _after(self, event: Any) -> "_Recording":
        result = self.clone().as_subclass(_Recording)
        result.history = (*self.history, event)
        return result

    def pin_memory(self, device: Any = None) -> "_Recording":
        return self._after("pinned")

    def to(self, device: Any = None, non_blocking: bool = False) -> "_Recording":  # type: ignore[override]
        return self._after((str(device), non_blocking))


def _recording(*values: int) -> _Recording:
    return torch.tensor(values).as_subclass(_Recording)


def check_Detections(answer: Any) -> str:
    for boxes in ([[1, 2], [3]], []):
        hints: dict[type[BaseException], str] = {
            AttributeError: "Only tensors have `pin_memory`. Lists and strings do not."
        }
        with trying(f"Pinning a batch with {len(boxes)} tensors of boxes", hints):
            pinned = pin_memory(answer(_recording(7, 8), [_recording(*b) for b in boxes], ["a"]))
        if not isinstance(pinned, answer):
            raise NotYet(f"The loop would get `{pinned!r}`. What you return becomes the batch.")
        if pinned.images.history != ("pinned",):
            raise NotYet("`images` is not pinned. `pin_memory()` returns a new tensor: keep it.")
        if [(b.tolist(), b.history) for b in pinned.boxes] != [(b, ("pinned",)) for b in boxes]:
            raise NotYet("The tensors in `boxes` are not pinned. Each needs its own call.")
        if pinned.names != ["a"]:
            raise NotYet(f"`names` became `{pinned.names}`. It should pass through.")
    return "The loader's own pinning step now reaches every tensor in it."


_Pair = namedtuple("_Pair", "x y")


def check_send(answer: Any) -> str:
    cases: list[tuple[str, Any, Any]] = [
        ("a tensor", _recording(1), lambda batch: batch),
        ("a list of tensors", [_recording(0), _recording(1)], lambda batch: batch[1]),
        ("a list in a dict", {"x": [_recording(1)], "n": 3}, lambda batch: batch["x"][0]),
        ("a tuple with a string", (_recording(1), "cat"), lambda batch: batch[0]),
        ("a named tuple", _Pair(_recording(0), _recording(1)), lambda batch: batch.y),
    ]
    hints: dict[type[BaseException], str] = {
        AttributeError: "Return other values as they are, and keep each container's type.",
        TypeError: "A named tuple is rebuilt from separate arguments: `type(batch)(*items)`.",
    }
    for name, batch, pick in cases:
        with trying(f"`send` on {name}", hints):
            moved = answer(batch, "cuda")
            history = pick(moved).history
        if not history:
            raise NotYet(f"In {name}, a tensor was not moved. Do you go all the way down?")
        if history != (("cuda", True),):
            raise NotYet(f"Call `.to(device, non_blocking=True)`, once; {name} got `{history}`.")
        if repr(moved) != repr(batch):
            raise NotYet(f"{name.capitalize()} changed its form: `{batch}` became `{moved}`.")
    return "Every tensor is sent without waiting, and the batch keeps its form."


def check_one_ahead(answer: Any) -> str:
    for length in (4, 1, 0):
        events: list[str] = []

        def start_copy(batch: int, events: list[str] = events) -> int:
            events.append(f"copy {batch}")
            return -batch - 1

        batches: Iterator[int] = iter(range(length))
        setting = f"With {length} batches,"
        with trying(f"{setting} `one_ahead`", {RuntimeError: "There may be no first batch."}):
            for copy in islice(answer(batches, start_copy), length + 1):
                events.append(f"use {-copy - 1}")
        wanted = ["copy 0"] if length else []
        for number in range(length):
            wanted += [f"copy {number + 1}"] * (number + 1 < length) + [f"use {number}"]
        if events != wanted:
            hint = "Start the next copy, and only that one, before you yield."
            if events == wanted[:-1]:
                hint = "What happens to the last batch?"
            raise NotYet(f"{setting} the order was `{events}`; wanted `{wanted}`. {hint}")
    return "One copy is always under way while the loop works, and no batch is lost."
