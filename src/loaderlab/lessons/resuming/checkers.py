"""Checkers for lesson 13, Stop and resume."""

import io
import pickle
import random
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset
from torchdata.stateful_dataloader import StatefulDataLoader

from loaderlab.course.checking import NotYet, take, trying
from loaderlab.lessons.common.results import of_type, shown, unpack, wrong_form
from loaderlab.lessons.common.running import PATIENCE, epoch_of, sent_to_a_worker
from loaderlab.lessons.common.values import single_values

BYTES_HINT = "An offset counts bytes, and one character can take several."
FILE_HINTS: dict[type[BaseException], str] = {
    OSError: "A text file refuses `tell()` inside a `for` loop. A binary file does not.",
    UnicodeError: BYTES_HINT,
}
TEXTS = [
    "a\nb\nc\nd\n",
    "one\n\n two \nend",
    "été\nnaïve\n日本\nz\n",
    "yes\r\nno\r\n\r\nyes\r\nyes\r\n",
    "page\x0cbreak\nline\u2028separator\nx\n",
]


@contextmanager
def _stateful(dataset: Any, batch_size: int, workers: int = 0, **options: Any) -> Iterator[Any]:
    """A real stateful loader. It keeps its iterator, so that is dropped to stop the workers."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This DataLoader will create|.*set_vital")
        loader = StatefulDataLoader(
            dataset, batch_size, num_workers=workers, timeout=PATIENCE * bool(workers), **options
        )
        try:
            yield loader
        finally:
            loader.load_state_dict({})


def _through_a_file(state: Any) -> Any:
    torch.save(state, file := io.BytesIO())
    file.seek(0)
    try:
        return torch.load(file, weights_only=True)
    except pickle.UnpicklingError:
        raise NotYet(
            "`torch.load` refused your state. It accepts tensors, and Python's numbers, text, "
            "lists, tuples and dicts, but no other object, no NumPy array and no NumPy number. "
            "`list(array)` still holds NumPy numbers, and `array.tolist()` does not."
        ) from None


def check_batches_from(answer: Any) -> str:
    _resume_loop(answer, 3, [], 0)
    for first in range(1, 10):  # an epoch has three steps
        _resume_loop(answer, 3, [first], 0)
    for stops in product((1, 3, 4, 7), (1, 2, 3)):
        _resume_loop(answer, 4, list(stops), 0)
    _resume_loop(answer, 1, [1], 1)
    return "Wherever it stops, and however often, it serves the batches of the unbroken run."


def _resume_loop(answer: Any, epochs: int, stops: list[int], workers: int) -> None:
    """One run for each of ``stops``, which takes that many steps, and one that finishes."""
    dataset: Any = range(100, 110)
    reference = DistributedSampler[int](dataset, 2, rank=1)
    wanted = []
    for epoch in range(epochs):
        reference.set_epoch(epoch)
        wanted += [batch.tolist() for batch in DataLoader(dataset, 2, sampler=reference)]
    runs = f"stops after {' and then '.join(map(str, stops))} steps" if stops else "never stops"
    what = f"With `epochs={epochs}`, 3 steps in each and `num_workers={workers}`, a run that {runs}"
    got, saved, checkpoint = [], None, None
    for steps in (*stops, len(wanted) + 1):
        sampler = DistributedSampler[int](dataset, 2, rank=1)
        with _stateful(dataset, 2, workers, sampler=sampler) as loader, trying(what):
            run = iter(answer(loader, epochs, saved))
            for item in islice(run, steps):
                batch, checkpoint = unpack(item, f"{what}, in one step,", "batch", "checkpoint")
                got.append(of_type(batch, torch.Tensor, what, "the loader's batches").tolist())
            if steps <= len(wanted):
                next(run, None)  # a script may go on while its checkpoint is being written
                saved = _through_a_file(checkpoint)
    if got == wanted:
        return
    step = next((n for n, (a, b) in enumerate(zip(got, wanted, strict=False)) if a != b), None)
    found = f"took {len(got)} steps, not {len(wanted)}"
    if step is not None:
        found = f"got {shown(got[step])} in step {step + 1}, not {shown(wanted[step])}"
    if not stops:
        hint = "Does it run every epoch, and call `set_epoch` before each?"
    elif workers:
        hint = "Workers read ahead. Save the loader's own state."
    else:
        hint = "Save the loader's state and the epoch. Load once, and go on in that same epoch. "
        hint += "Make a new checkpoint for each step."
    raise NotYet(f"{what} {found}. {hint}")


def check_OffsetLines(answer: Any) -> str:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, "lines.txt")
        for text in TEXTS:
            path.write_bytes(text.encode())
            what = f"A pass over the file {shown(text)}"
            with trying(what, FILE_HINTS):
                if not isinstance(stream := answer(path), IterableDataset):
                    raise wrong_form(stream, "`OffsetLines(path)`", "an `IterableDataset`")
                got = take(stream, what)
            hint = "Yield text, and remove the line break and nothing else."
            _same_lines(got, _lines(text), what, hint)
            for stops in ([1], [2], [3], [0], [1, 1], [1, 0], [2, 1]):
                _resume_lines(answer, path, text, stops)
            _resume_lines(answer, path, text, [2], size=len(got) - 1)
        _jumps_to_its_place(answer, path)
        sent_to_a_worker(answer(path))
        path.write_bytes(TEXTS[2].encode())
        _resume_lines(answer, path, TEXTS[2], [1], workers=1)
    return "It jumps straight to its place, resumes twice, and starts the next epoch at the top."


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")


def _state_after(answer: Any, path: Path, stops: list[int], size: int, workers: int) -> Any:
    """The state that is left by one run for each of ``stops``, which takes that many batches."""
    state: dict[str, Any] = {}
    for steps in stops:
        with _stateful(answer(path), size, workers) as loader:
            loader.load_state_dict(state)
            list(islice(loader, steps))
            state = pickle.loads(pickle.dumps(loader.state_dict()))
    return state


def _resume_lines(
    answer: Any, path: Path, text: str, stops: list[int], size: int = 1, workers: int = 0
) -> None:
    lines = _lines(text)
    taken = " and then ".join(map(str, stops))
    what = f"Resuming the file {shown(text)} after {taken} batches of {size}"
    what += ", with a worker," * workers
    with trying(what, FILE_HINTS):
        state = _state_after(answer, path, stops, size, workers)
        with _stateful(answer(path), size, workers) as loader:
            loader.load_state_dict(state)
            rest = list(single_values(take(loader, what)))
            # A second pass gets a new worker, with a new copy of the stream.
            following = lines if workers else list(single_values(take(loader, what)))
    if 0 in stops:
        hint = "What does your state hold before a run has yielded its first line?"
    elif len(stops) > 1:
        hint = "A resumed run must count on from the offset that it loaded."
    elif not text.isascii():
        hint = BYTES_HINT
    elif "\r" in text:
        hint = "This file's line break takes two bytes, and a text file shows only one of them."
    else:
        hint = "Is the offset already behind a line, and its line break, when you yield that line?"
    _same_lines(rest, lines[sum(stops) * size :], what, hint)
    hint = "Reset the offset when a pass ends."
    if size > 1:
        hint += (
            " The state was saved after a short last batch. The loader then knows that the stream "
            "has ended, so the resumed pass never runs the code in your `__iter__`."
        )
    _same_lines(following, lines, "The pass after a resumed pass", hint)


def _jumps_to_its_place(answer: Any, path: Path) -> None:
    """Join the lines that were served. A count of lines then leads to the wrong place."""
    path.write_bytes(b"a\nb\nc\nd\n")
    what = "Resuming after we replaced the two served lines with one of the same total size"
    with trying(what):
        state = _state_after(answer, path, [2], 1, 0)
    path.write_bytes(b"a b\nc\nd\n")
    with trying(what), _stateful(answer(path), 1) as loader:
        loader.load_state_dict(state)
        rest = list(single_values(take(loader, what)))
    _same_lines(rest, ["c", "d"], what, "Save a byte offset, and `seek` to it. Do not count lines.")


def _same_lines(got: list[Any], wanted: list[str], what: str, hint: str) -> None:
    if not all(isinstance(line, str) for line in got) or got != wanted:
        raise NotYet(f"{what} gave {shown(got)}, not {shown(wanted)}. {hint}")


def check_loader_for_rest(answer: Any) -> str:
    # The length, the epoch, the used samples, the global batch size and the new world size.
    for case in [(24, 0, 12, 6, 3), (24, 2, 6, 6, 2), (23, 1, 8, 4, 4), (9, 3, 8, 4, 4)]:
        _check_rest(answer, *case)
    _check_rest(answer, 31, 1, 0, 6, 1)
    return "No sample is skipped, the steps stay the same, and no rank is left waiting."


def _check_rest(answer: Any, length: int, epoch: int, used: int, size: int, ranks: int) -> None:
    dataset: Any = [100 + index % 20 for index in range(length)]  # some samples are equal
    order = DistributedSampler[int](dataset, 1, 0)
    order.set_epoch(epoch)
    wanted = [batch.tolist() for batch in DataLoader(dataset, size, sampler=order)][used // size :]
    shares = []
    for rank in range(ranks):
        call = f"`loader_for_rest(dataset, {epoch}, {used}, {size}, {rank}, {ranks})`"
        with trying(call):
            result = answer(list(dataset), epoch, used, size, rank, ranks)
        batches = epoch_of(of_type(result, DataLoader, call, "a `DataLoader`"), call)
        shares.append([list(single_values([batch])) for batch in batches])
    case = f"With {length} samples, `epoch={epoch}`, `used={used}` and {ranks} new ranks,"
    totals = [sum(map(len, share)) for share in shares]
    if len(set(totals)) > 1:
        raise NotYet(f"{case} the ranks get {totals} samples. All need equally many.")
    if (steps := [len(share) for share in shares]) != [len(wanted)] * ranks:
        raise NotYet(
            f"{case} the ranks take {steps} steps, and {len(wanted)} global batches of {size} are "
            "left. `used` counts the samples of all ranks. How large is one rank's batch?"
        )
    for step, due in enumerate(wanted):
        got = [sample for share in shares for sample in share[step]]
        padding = (size - len(due)) if step == len(wanted) - 1 else 0
        if Counter(due) - Counter(got) or len(got) > len(due) + padding:
            raise NotYet(
                f"{case} step {step + 1} serves {shown(got)}, and the old job would have served "
                f"{shown(due)}. Start from that epoch's order, and do not shuffle the rest again."
            )


def check_GlobalGenerators(answer: Any) -> str:
    for seed in range(3):
        _set_generators(seed)
        wanted = _next_numbers()
        _set_generators(seed)
        with trying("Saving `state_dict()` with `torch.save`"):
            state = _through_a_file(answer().state_dict())
        for name, numbers in _next_numbers().items():
            if numbers != wanted[name]:
                raise NotYet(f"Saving changed what `{name}` draws next. Only read its state.")
        _set_generators(seed + 100)
        with trying("Giving the loaded state to a new object's `load_state_dict`"):
            answer().load_state_dict(state)
        for name, numbers in _next_numbers().items():
            if numbers != wanted[name]:
                raise NotYet(
                    f"After loading, `{name}` drew other numbers than it did after saving. "
                    "Is its whole state saved, and put back? A seed is not enough."
                )
    return "All three generators continue from where they were, and `torch.load` accepts the file."


def _set_generators(seed: int) -> None:
    """Seed, and draw. Normal numbers are made in pairs, so one of them now waits in the state."""
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    _next_numbers()


def _next_numbers() -> dict[str, list[float]]:
    return {
        "torch": [torch.randn(()).item(), torch.rand(()).item()],
        "random": [random.gauss(0, 1), random.random()],
        "np.random": [np.random.normal(), np.random.random()],
    }
