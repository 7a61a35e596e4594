"""Checkers for lesson 05, pin_memory. None of them needs a GPU."""

import random
from collections import namedtuple
from collections.abc import Iterable, Iterator
from itertools import islice, product
from typing import Any

import numpy as np
import torch
from torch.utils.data._utils.pin_memory import pin_memory

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.results import of_type, shown, whole_number, wrong_form

RANDOM_CASES = 30  # after the simple ones, whose feedback is easier to read


def check_pages_spanned(answer: Any) -> str:
    rng = random.Random(0)
    cases = [(0, 10, 16), (32, 16, 16), (0, 48, 16), (15, 2, 16), (1, 2, 16)]
    cases += [(4000, 8192, 4096)]
    cases += product(range(17), range(1, 26), [8, 2, 1])
    for page in rng.choices([4096, 16384], k=RANDOM_CASES):
        cases.append((rng.randrange(2**47), rng.randint(1, 4 * page), page))
    for address, nbytes, page in cases:
        call = f"`pages_spanned({address}, {nbytes}, {page})`"
        with trying(call):
            result = answer(address, nbytes, page)
        is_whole_float = isinstance(result, float) and result.is_integer()  # as from np.ceil
        got = whole_number(int(result) if is_whole_float else result, call)
        first, last = address // page, (address + nbytes - 1) // page
        if got != last - first + 1:
            hint = "Which page holds the first byte, and which the last? Use `page_size`."
            if got == (address + nbytes) // page - first + 1:
                hint = "The byte at `address + nbytes` is not part of it."
            elif got == -(-nbytes // page):
                hint = "The size alone does not decide: it matters where the bytes start."
            pages = f"page {first}" if first == last else f"pages {first} to {last}"
            raise NotYet(f"{call} gave `{got}`, but the bytes lie in {pages}. {hint}")
    return "Right, also for bytes that cross the end of a page, or stop exactly there."


class _Recording(torch.Tensor):
    """A tensor that only pretends to be pinned or moved. The copy remembers the call."""

    history: tuple[str, ...] = ()

    def _after(self, call: str) -> "_Recording":
        result = self.clone().as_subclass(_Recording)
        result.history = (*self.history, call)
        return result

    def pin_memory(self, device: Any = None) -> "_Recording":
        return self._after(".pin_memory()")

    def to(  # type: ignore[override]
        self, device: Any = None, dtype: Any = None, non_blocking: bool = False, copy: bool = False
    ) -> "_Recording":
        also = "" if dtype is None else f", {dtype}"
        return self._after(f".to({str(device)!r}{also}, non_blocking={non_blocking})")

    def cuda(self, device: Any = None, non_blocking: bool = False) -> "_Recording":  # type: ignore[override]
        return self.to("cuda" if device is None else device, non_blocking=non_blocking)

    def __repr__(self) -> str:  # type: ignore[override]
        return f"tensor({self.tolist()})"


_Recording.__name__ = "Tensor"  # Python's error messages name the type


def _recording(values: list[Any]) -> _Recording:
    return torch.tensor(values).as_subclass(_Recording)


def _is_pinned(value: Any) -> bool:
    return isinstance(value, _Recording) and set(value.history) == {".pin_memory()"}


def check_Detections(answer: Any) -> str:
    if not isinstance(answer, type):
        raise NotYet("`Detections` should be a class, as in the exercise's cell.")
    hints: dict[type[BaseException], str] = {
        AttributeError: "Only tensors have `pin_memory`. Lists and strings do not."
    }
    box = [0, 1, 2, 3]
    for counts in ([2, 1], [1], [1, 0, 3, 1], []):
        images = [[number, 7] for number in range(len(counts))]
        boxes = [[[number + edge for edge in box]] * count for number, count in enumerate(counts)]
        names = [f"photo {-number}" for number in range(len(counts))]
        call = f"Pinning a batch of {len(counts)} images"
        with trying(call, hints):
            batch = answer(_recording(images), list(map(_recording, boxes)), list(names))
            pinned = pin_memory(batch)
        if not isinstance(pinned, answer):
            raise NotYet(
                f"{call} gave {shown(pinned)}, not a `Detections`. "
                "What you return becomes the batch."
            )
        got: dict[str, Any] = {}
        for name in ("images", "boxes", "names"):
            if not hasattr(pinned, name):
                raise NotYet(f"{call} gave a `Detections` without `{name}`.")
            got[name] = getattr(pinned, name)
        of_type(got["images"], torch.Tensor, f"{call}, for `images`,", "a tensor")
        if not _is_pinned(got["images"]):
            raise NotYet("`images` is not pinned. `pin_memory()` returns a new tensor: keep it.")
        if not isinstance(got["boxes"], list | tuple):
            raise wrong_form(got["boxes"], f"{call}, for `boxes`,", "a list of tensors")
        if not all(map(_is_pinned, got["boxes"])):
            raise NotYet("Not every tensor in `boxes` is pinned. Each needs its own call.")
        if (got["images"].tolist(), [b.tolist() for b in got["boxes"]]) != (images, boxes):
            raise NotYet(f"{call} changed or lost some tensors. Pinning keeps every value.")
        if not isinstance(got["names"], list | tuple) or list(got["names"]) != names:
            raise NotYet(f"`names` became {shown(got['names'])}. It should stay `{names}`.")
    return "The loader's own pinning step now reaches every tensor in it."


Pair = namedtuple("Pair", "x y")


def _batches_to_send() -> Iterator[Any]:
    """The same batches at every call, but new objects: an answer may change them in place."""
    rng = random.Random(0)

    def tensor() -> _Recording:
        return _recording([rng.randrange(100), rng.randrange(100)])

    def tree(depth: int) -> Any:
        if not depth:
            others = ["cat", b"id", 3, 0.5, None, np.arange(2), {4}]
            return rng.choice([tensor(), rng.choice(others)])
        x, y, z = (tree(rng.randrange(depth)) for _ in range(3))
        return rng.choice([[x, y, z], (x, y), (x,), Pair(x, y), {"x": x, 2: y, "z": z}])

    yield from (tensor(), [tensor(), tensor()], {"x": [tensor()], "n": 3}, (tensor(), "cat"))
    yield from (Pair(tensor(), tensor()), [[], {}, (), None], "cat")
    yield from (tree(4) for _ in range(RANDOM_CASES))


def check_send(answer: Any) -> str:
    devices = ["cuda", "cuda:1", torch.device("mps")]
    hints: dict[type[BaseException], str] = {
        AttributeError: "Return other values as they are, and keep each container's type.",
        RecursionError: "A string is a sequence of strings. Do not enter it.",
    }
    named = "A named tuple is rebuilt from separate arguments: `type(batch)(*items)`."
    for device in devices:
        for given, batch in zip(_batches_to_send(), _batches_to_send(), strict=True):
            call = f"With {shown(batch)} and the device `{device}`, `send`"
            with trying(call, hints | ({TypeError: named} if isinstance(batch, Pair) else {})):
                moved = answer(given, device)
            _compare_sent(moved, batch, f".to({str(device)!r}, non_blocking=True)", call)
    return "Every tensor is sent without waiting, and the batch keeps its form."


def _compare_sent(moved: Any, batch: Any, wanted: str, call: str) -> None:
    same = type(moved) is type(batch)
    if same and isinstance(batch, dict | list | tuple):
        keys = list(batch) if isinstance(batch, dict) else range(len(batch))
        same = moved.keys() == batch.keys() if isinstance(batch, dict) else len(moved) == len(batch)
        for key in keys if same else ():
            _compare_sent(moved[key], batch[key], wanted, call)
    else:
        same = same and repr(moved) == repr(batch)
    if not same:
        hint = "Does every case `return`?" if moved is None else "Keep each type and each value."
        raise NotYet(f"{call} turned {shown(batch)} into {shown(moved)}. {hint}")
    if isinstance(batch, _Recording) and not moved.history:
        raise NotYet(
            f"{call} did not move {shown(batch)}. Do you enter every container, and keep the "
            "tensor that `.to` returns?"
        )
    if isinstance(batch, _Recording) and moved.history != (wanted,):
        raise NotYet(
            f"{call} called `{''.join(moved.history)}`, not `{wanted}`. Pass on the `device` that "
            "you are given, with `non_blocking=True`, in one call."
        )


def check_one_ahead(answer: Any) -> str:
    for length, one_pass in product((4, 1, 2, 0, 7), (True, False)):
        _check_order(answer, length, one_pass)
    return "The next copy has always started while the loop works, and no batch is lost."


def _check_order(answer: Any, length: int, one_pass: bool) -> None:
    events: list[str] = []
    copies: list[torch.Tensor] = []
    read = 0

    class Loader:
        def __iter__(self) -> Iterator[torch.Tensor]:
            nonlocal read
            for number in range(length):
                read += 1
                yield torch.tensor([number, number])

    def start_copy(batch: Any) -> torch.Tensor:
        if not isinstance(batch, torch.Tensor) or batch.shape != (2,):
            raise NotYet(f"{call} called `start_copy` on {shown(batch)}, which is not a batch.")
        events.append(f"copy {int(batch[0])}")
        copies.append(batch.clone())
        return copies[-1]

    call = f"With {length} {'batch' if length == 1 else 'batches'}, `one_ahead`"
    hints: dict[type[BaseException], str] = {
        TypeError: "`batches` may be a loader or an iterator. You can only loop over it."
    }
    read_too_far = False
    with trying(call, hints if length else {Exception: "There may be no first batch."}):
        result = answer(iter(Loader()) if one_pass else Loader(), start_copy)
        if not isinstance(result, Iterable):
            raise wrong_form(result, call, "a generator")
        for used, item in enumerate(islice(result, length + 1), 1):
            if not any(item is copy for copy in copies):
                raise NotYet(f"{call} yielded {shown(item)}. Yield what `start_copy` returned.")
            events.append(f"use {int(item[0])}")
            read_too_far |= read > used + 1
    wanted = ["copy 0"] if length else []
    for number in range(length):
        wanted += [f"copy {number + 1}"] * (number + 1 < length) + [f"use {number}"]
    if events != wanted:
        hint = "Start the next copy, and only that one, before you yield."
        if events == wanted[:-1]:
            hint = "What happens to the last batch?"
        got, right = (", ".join(order) or "nothing" for order in (events, wanted))
        raise NotYet(f"{call} gave the order `{got}`, not `{right}`. {hint}")
    if read_too_far:
        raise NotYet(f"{call} read more than one batch ahead. A whole epoch may not fit in RAM.")
