"""Checkers for lesson 05, pin_memory. None of them needs a GPU."""

import random
import tempfile
import warnings
from collections import OrderedDict, namedtuple
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, product
from numbers import Real
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from PIL import Image
from torch.overrides import TorchFunctionMode
from torch.utils.data import DataLoader
from torch.utils.data._utils.pin_memory import pin_memory

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.results import of_type, shown, unpack, wrong_form
from loaderlab.lessons.common.running import epoch_of
from loaderlab.lessons.pinning.model_gpu import ModelGPU

RANDOM_CASES = 30  # after the simple ones, whose feedback is easier to read
STEP_MS = 10
CLOSE_MS = 0.5  # asking whether an event is done takes a moment, also in the model


def check_gpu_idle_ms(answer: Any) -> str:
    cases: list[list[float]] = [[8, 8, 8], [30, 30], [0, 2, 2, 2, 40, 1, 25], [3.75], []]
    for loading, item in product(cases, (False, True)):
        _check_idle(answer, loading, item)
    return "That is the model's true idle time, and measuring it did not slow the loop."


def _check_idle(answer: Any, loading: list[float], item: bool) -> None:
    def step_on(gpu: ModelGPU, calls: list[tuple[str, float]]) -> Callable[[Any], None]:
        def step(batch: Any) -> None:
            calls.append((repr(batch), gpu.now))
            gpu.compute(STEP_MS)
            if item:
                gpu.synchronize()

        return step

    gpu, plain = ModelGPU(), ModelGPU()
    calls: list[tuple[str, float]] = []
    wanted: list[tuple[str, float]] = []
    for batch in plain.loader(loading):
        step_on(plain, wanted)(batch)
    ending = " that end in `loss.item()`" * item
    call = f"With batches that load in `{loading}` ms and steps of {STEP_MS} ms{ending}, your code"
    hints: dict[type[BaseException], str] = {
        StopIteration: "`next` raises that after the last batch.",
        RuntimeError: "Use the `cuda` that you are given, and let the GPU finish before you read.",
    }
    with trying(call, hints):
        result = answer(gpu.loader(loading), step_on(gpu, calls), gpu)
    if isinstance(result, torch.Tensor) and result.numel() == 1:
        result = result.item()
    if not isinstance(result, Real):
        raise wrong_form(result, call, "a number of milliseconds")
    if [batch for batch, _ in calls] != [batch for batch, _ in wanted]:
        raise NotYet(f"{call} did not call `step(batch)` exactly once for each batch, in order.")
    if any(abs(a - b) > CLOSE_MS for (_, a), (_, b) in zip(calls, wanted, strict=True)):
        raise NotYet(
            f"{call} queued a step later than a plain loop does. Take one batch at a time, and "
            "wait for the GPU only after the last step."
        )
    got, idle = float(result), plain.idle_in_next
    if not abs(got - idle) <= CLOSE_MS:
        hint = "Add up the distances of events with only a `next` between them, the first too."
        raise NotYet(f"{call} gave {got:.3g} ms. The GPU was idle for {idle:.3g} ms. {hint}")


class _Driver(TorchFunctionMode):
    """Lets real tensors be pinned without a GPU, and notes the copies that were told not to wait.

    It keeps the tensors, so that no later one gets the address of an earlier one.
    """

    def __init__(self) -> None:
        super().__init__()
        self.pinned: list[torch.Tensor] = []
        self.not_waited_for: list[torch.Tensor] = []

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if func is torch.Tensor.is_pinned:
            return _is_among(args[0], self.pinned)
        if func is torch.Tensor.pin_memory:
            func, args, kwargs = torch.clone, args[:1], {"pin_memory": True}
        pins = kwargs.pop("pin_memory", False)
        result = func(*args, **kwargs)
        if pins:
            self.pinned.append(result)
        if func is torch.Tensor.to and kwargs.get("non_blocking", any(a is True for a in args)):
            self.not_waited_for.append(result)
        return result


def _is_among(value: Any, tensors: list[torch.Tensor]) -> bool:
    """Whether it is one of the tensors, or a view of one."""
    return isinstance(value, torch.Tensor) and any(
        value.untyped_storage() is tensor.untyped_storage() for tensor in tensors
    )


def check_Detections(answer: Any) -> str:
    if not isinstance(answer, type):
        raise NotYet("`Detections` should be a class, as in the exercise's cell.")
    hints: dict[type[BaseException], str] = {
        AttributeError: "Only tensors have `pin_memory`. Lists and strings do not."
    }
    for counts in ([2, 1], [1], [1, 0, 3, 1]):
        images = torch.randint(256, (len(counts), 3, 2, 2), dtype=torch.uint8)
        boxes = [torch.rand(count, 4) for count in counts]
        names = [f"café {-number}" for number in range(len(counts))]
        call = f"Pinning a batch of {len(counts)} images"
        with trying(call, hints), (driver := _Driver()):
            pinned = pin_memory(answer(images.clone(), [b.clone() for b in boxes], list(names)))
        if not isinstance(pinned, answer):
            raise NotYet(
                f"{call} gave {shown(pinned)}, not a `Detections`. "
                "What you return becomes the batch."
            )
        got = {name: getattr(pinned, name, None) for name in ("images", "boxes", "names")}
        of_type(got["images"], torch.Tensor, f"{call}, for `images`,", "a tensor")
        if not _is_among(got["images"], driver.pinned):
            raise NotYet("`images` is not pinned. `pin_memory()` returns a new tensor: keep it.")
        if not isinstance(got["boxes"], list | tuple):
            raise wrong_form(got["boxes"], f"{call}, for `boxes`,", "a list of tensors")
        if not all(_is_among(tensor, driver.pinned) for tensor in got["boxes"]):
            raise NotYet("Not every tensor in `boxes` is pinned. Each needs its own call.")
        if _contents(got["images"], *got["boxes"]) != _contents(images, *boxes):
            raise NotYet(f"{call} changed or lost some tensors. Pinning keeps every value.")
        if not isinstance(got["names"], list | tuple) or list(got["names"]) != names:
            raise NotYet(f"`names` became {shown(got['names'])}. It should stay `{names}`.")
    return "The loader's own pinning step now reaches every tensor in it."


def _contents(*tensors: Any) -> list[tuple[torch.dtype, Any]]:
    return [(tensor.dtype, tensor.tolist()) for tensor in tensors]


def check_uint8_loader(answer: Any) -> str:
    pixels = torch.randint(256, (7, 4, 5, 3), dtype=torch.uint8)
    labels, batch_size = [0, 0, 0, 1, 1, 2, 2], 3
    call = f"`uint8_loader(files, {batch_size})`, for {len(labels)} photos,"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        paths = [Path(folder, f"{12 - number}.png") for number in range(len(labels))]
        for path, photo in zip(paths, pixels, strict=True):
            Image.fromarray(photo.numpy()).save(path)
        with trying(call):
            result = answer(list(zip(paths, labels, strict=True)), batch_size)
        loader = of_type(result, DataLoader, call, "a `DataLoader`")
        if not loader.pin_memory:
            raise NotYet(f"{call} gave a loader that does not pin its batches.")
        if loader.num_workers != 2:
            raise NotYet(f"{call} gave a loader with {loader.num_workers} workers, and not 2.")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*pin_memory")
            batches = epoch_of(loader, call, {RuntimeError: "A worker must not pin."})
        # A GPU that is there would make some answers pin, so pretend to have one.
        with mock.patch("torch.cuda.is_available"), suppress(Exception), (driver := _Driver()):
            loader.collate_fn([loader.dataset[0]])
        if driver.pinned:
            raise NotYet(f"{call} still pins in its workers on a machine that has a GPU.")
    served = [unpack(batch, f"A batch of {call}", "images", "labels") for batch in batches]
    images = [of_type(each, torch.Tensor, call, "a tensor of images") for each, _ in served]
    wanted = pixels.permute(0, 3, 1, 2).split(batch_size)
    got_shapes, shapes = ([tuple(each.shape) for each in some] for some in (images, wanted))
    if got_shapes != shapes:
        raise NotYet(f"{call} gave images of the shapes `{got_shapes}`, not `{shapes}`.")
    if images[0].dtype != torch.uint8:
        raise NotYet(f"{call} gave images of `{images[0].dtype}`. What does `/` make of bytes?")
    if not all(map(torch.equal, images, wanted)):
        raise NotYet(f"{call} did not give the files' own pixels, in the order of `files`.")
    got = [of_type(each, torch.Tensor, call, "a tensor of labels").tolist() for _, each in served]
    if got != [each.tolist() for each in torch.tensor(labels).split(batch_size)]:
        raise NotYet(f"{call} gave the labels `{got}`, and the files have `{labels}`.")
    return "The pinning thread now pins whole batches, of a quarter of the size."


Pair = namedtuple("Pair", "x y")
Trip = namedtuple("Trip", "start to")


def _batches_to_send() -> Iterator[Any]:
    """The same batches at every call, but new objects: an answer may change them in place."""
    rng = random.Random(0)

    def tensor() -> torch.Tensor:
        values = [rng.randrange(100) for _ in range(rng.randint(1, 4))]
        return torch.tensor(values, dtype=rng.choice([torch.int64, torch.uint8, torch.float32]))

    def tree(depth: int) -> Any:
        if not depth:
            others = ["cat", b"id", 3, 0.5, None, np.arange(2), np.int64(5), {4}, range(2)]
            return rng.choice([tensor(), rng.choice(others)])
        x, y, z = (tree(rng.randrange(depth)) for _ in range(3))
        return rng.choice([[x, y, z], (x, y), (x,), Pair(x, y), {"x": x, 2: y, "z": z}])

    yield from (tensor(), [tensor(), tensor()], {"x": [tensor()], "n": 3}, (tensor(), "cat"))
    yield from (Pair(tensor(), tensor()), [[], {}, (), None], "cat")
    yield from (Trip(tensor(), tensor()), OrderedDict(x=tensor()))
    yield from (tree(4) for _ in range(RANDOM_CASES))


_GIVEN_DEVICE = "Pass on the `device` that you are given."


def check_send(answer: Any) -> str:
    """Every torch has the device "meta", whose tensors have a shape and no values."""
    hints: dict[type[BaseException], str] = {
        AttributeError: "Return other values as they are, and keep each container's type.",
        RecursionError: "A string is a sequence of strings. Do not enter it.",
        AssertionError: _GIVEN_DEVICE,
        RuntimeError: _GIVEN_DEVICE,
    }
    named = "A named tuple is rebuilt from separate arguments: `type(batch)(*items)`."
    for device in ("meta", torch.device("meta"), "cpu"):
        for given, batch in zip(_batches_to_send(), _batches_to_send(), strict=True):
            call = f"With {shown(batch)} and the device `{device}`, `send`"
            advice = hints | ({TypeError: named} if isinstance(batch, Pair) else {})
            with trying(call, advice), (driver := _Driver()):
                moved = answer(given, device)
            for got, tensor in _tensors_of(moved, batch, call):
                _compare_sent(got, tensor, str(device), call)
                if got.is_meta and not _is_among(got, driver.not_waited_for):
                    raise NotYet(f"{call} waits for the copy. Pass `non_blocking=True`.")
    return "Every tensor is sent without waiting, and the batch keeps its form."


def _tensors_of(moved: Any, batch: Any, call: str) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Each tensor of the result with its original. All else must be as it was."""
    same = type(moved) is type(batch) or (isinstance(batch, dict) and isinstance(moved, dict))
    if same and isinstance(batch, torch.Tensor):
        yield moved, batch
    elif same and isinstance(batch, dict | list | tuple):
        keys = list(batch) if isinstance(batch, dict) else range(len(batch))
        same = moved.keys() == batch.keys() if isinstance(batch, dict) else len(moved) == len(batch)
        for key in keys if same else ():
            yield from _tensors_of(moved[key], batch[key], call)
    else:
        same = same and repr(moved) == repr(batch)
    if not same:
        hint = "Does every case `return`?" if moved is None else "Keep each type and each value."
        raise NotYet(f"{call} turned {shown(batch)} into {shown(moved)}. {hint}")


def _compare_sent(got: torch.Tensor, tensor: torch.Tensor, device: str, call: str) -> None:
    if got.device.type != device:
        hint = "Do you enter every container, and keep the tensor that `.to` returns?"
        hint = hint if got.device == tensor.device else _GIVEN_DEVICE
        raise NotYet(f"{call} left {shown(tensor)} on `{got.device}`. {hint}")
    if repr(got) != repr(tensor.to(device)):
        raise NotYet(
            f"{call} turned {shown(tensor)} into {shown(got)}. Only the device may change."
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
