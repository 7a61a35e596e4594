"""Checkers for lesson 13, Stop and resume."""

import io
import pickle
import random
import tempfile
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import BatchSampler, DistributedSampler

from loaderlab.course.checking import NotYet, take, trying
from loaderlab.lessons.common.results import shown, unpack, whole_number, wrong_form

BYTES_HINT = "An offset counts bytes, and one character can take several."
FILE_HINTS: dict[type[BaseException], str] = {
    OSError: "A text file refuses `tell()` inside a `for` loop. A binary file does not.",
    UnicodeError: BYTES_HINT,
}


def check_resume_point(answer: Any) -> str:
    sizes = [(18, 2), (10, 4), (5, 5), (7, 1), (23, 6)]
    for drop_last, (length, size) in product((False, True), sizes):
        batches = list(BatchSampler(range(length), size, drop_last))
        points = [(epoch, batch[0]) for epoch in range(4) for batch in batches]
        for steps, wanted in enumerate(points):
            call = f"`resume_point({steps}, {length}, {size}, {drop_last})`"
            with trying(call):
                result = answer(steps, length, size, drop_last)
            got = tuple(whole_number(n, call) for n in unpack(result, call, "epoch", "position"))
            if got != wanted:
                hint = "The position counts samples, and starts at 0 in each epoch."
                if length % size:
                    short = "is dropped" if drop_last else "is a step too"
                    hint = f"An epoch has {len(batches)} steps here: the short batch {short}."
                elif got[1] == length:
                    hint = f"An epoch has {len(batches)} steps here. Then the next one begins."
                raise NotYet(f"{call} gave `{got}`, and the run is at `{wanted}`. {hint}")
    return "One saved number is enough, as long as the length and the batch size stay the same."


def check_ResumableLines(answer: Any) -> str:
    rng = random.Random(0)
    texts = ["a\nb\nc\nd\n", "one\n\n two \nend", "été\nnaïve\n日本\nz\n", ""]
    for _ in range(3):
        texts.append("".join(rng.choices("ab é\n", k=20)))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, "lines.txt")
        for text in texts:
            path.write_bytes(text.encode())
            lines = text.splitlines()
            what = f"A pass over the file {shown(text)}"
            with trying(what, FILE_HINTS):
                got = take(answer(path), what)
            _same_lines(got, lines, what, "Yield text, and remove the line break and nothing else.")
            for first in (*range(1, len(lines) + 1), 0):
                _resume_lines(answer, path, text, [first])
            for first, second in product((1, 2), (1, 0)):
                if first + second <= len(lines):
                    _resume_lines(answer, path, text, [first, second])
        _jumps_to_its_place(answer, path)
    return "It jumps straight to its place, resumes twice, and starts the next epoch at the top."


def _state_after(answer: Any, path: Path, stops: list[int]) -> Any:
    """The state that is left by one run for each of ``stops``, which takes that many lines."""
    state = None
    for run, steps in enumerate(stops):
        stream = answer(path)
        if run:
            stream.load_state_dict(state)
        lines = iter(stream)  # kept, so that the pass is still under way when we save
        list(islice(lines, steps))
        state = pickle.loads(pickle.dumps(stream.state_dict()))
    return state


def _resume_lines(answer: Any, path: Path, text: str, stops: list[int]) -> None:
    lines = text.splitlines()
    taken = " and then ".join(map(str, stops))
    what = f"Resuming the file {shown(text)} after {taken} of its lines"
    with trying(what, FILE_HINTS):
        state = _state_after(answer, path, stops)
        stream = answer(path)
        stream.load_state_dict(state)
        rest, following = take(stream, what), take(stream, what)
    if 0 in stops:
        hint = "What does your state hold before a run has yielded its first line?"
    elif len(stops) > 1:
        hint = "A resumed run must count on from the offset that it loaded."
    elif not text.isascii():
        hint = BYTES_HINT
    else:
        hint = "Is the offset already behind a line, and its line break, when you yield that line?"
    _same_lines(rest, lines[sum(stops) :], what, hint)
    hint = "Use a loaded offset for one pass only."
    _same_lines(following, lines, "The pass after a resumed pass", hint)


def _jumps_to_its_place(answer: Any, path: Path) -> None:
    """Join the lines that were served. A count of lines then leads to the wrong place."""
    path.write_bytes(b"a\nb\nc\nd\n")
    what = "Resuming after we replaced the two served lines with one of the same total size"
    with trying(what):
        state = _state_after(answer, path, [2])
    path.write_bytes(b"a b\nc\nd\n")
    with trying(what):
        stream = answer(path)
        stream.load_state_dict(state)
        rest = take(stream, what)
    _same_lines(rest, ["c", "d"], what, "Save a byte offset, and `seek` to it. Do not count lines.")


def _same_lines(got: list[Any], wanted: list[str], what: str, hint: str) -> None:
    if not all(isinstance(line, str) for line in got) or got != wanted:
        raise NotYet(f"{what} gave {shown(got)}, not {shown(wanted)}. {hint}")


def check_share_of_rest(answer: Any) -> str:
    rng = random.Random(0)
    cases = [([2, 0, 5, 3, 1, 4], used, ranks) for used, ranks in ((2, 2), (1, 3), (5, 4), (6, 2))]
    for length in range(1, 25):
        cases.append((rng.sample(range(length), length), rng.randint(0, length), rng.randint(1, 5)))
    for order, used, ranks in cases:
        rest: Any = order[used:]
        for rank in range(ranks):
            call = f"`share_of_rest({order}, {used}, {rank}, {ranks})`"
            places = DistributedSampler[int](rest, ranks, rank, shuffle=False)
            wanted = [rest[place] for place in places]
            with trying(call, {ZeroDivisionError: "The rest may be empty."}):
                result = answer(list(order), used, rank, ranks)
            if not isinstance(result, list | tuple | np.ndarray | torch.Tensor):
                raise wrong_form(result, call, "a list of indices")
            got = [whole_number(index, call) for index in result]
            if got != wanted:
                hint = "Give out the rest in turn. Its first index goes to rank 0."
                if got == list(places):
                    hint = "Are those places in the rest? Return the indices at those places."
                elif set(got) & set(order[:used]):
                    hint = "That holds a sample which the model has already trained on."
                elif len(got) != len(wanted):
                    hint = f"Every rank needs {len(wanted)}, or one would wait for the others."
                raise NotYet(f"{call} gave `{got}`, not `{wanted}`. {hint}")
    return "No sample is skipped, and every rank takes the same number of steps."


def check_GlobalGenerators(answer: Any) -> str:
    for seed in range(3):
        _set_generators(seed)
        wanted = _next_numbers()
        _set_generators(seed)
        file = io.BytesIO()
        with trying("Saving `state_dict()` with `torch.save`"):
            torch.save(answer().state_dict(), file)
        for name, numbers in _next_numbers().items():
            if numbers != wanted[name]:
                raise NotYet(f"Saving changed what `{name}` draws next. Only read its state.")
        _set_generators(seed + 100)
        file.seek(0)
        try:
            state = torch.load(file, weights_only=True)
        except pickle.UnpicklingError:
            raise NotYet(
                "`torch.load` refused your state. It accepts tensors, and Python's numbers, text, "
                "lists, tuples and dicts, but no NumPy array and no NumPy number. "
                "`list(array)` still holds NumPy numbers, and `array.tolist()` does not."
            ) from None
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
