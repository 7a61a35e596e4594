"""Checkers for lesson 04, Workers and seeds. Each starts workers three times at most."""

import os
import pickle
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Dataset, IterableDataset, Subset

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.results import of_type, shown, wrong_form
from loaderlab.lessons.common.running import epoch_of, in_a_second_run, sent_to_a_worker

MAX_NUMBER = 10**9  # for a seed, an epoch and an index, as the task of `sample_rng` says

Key = tuple[int, int, int]  # a seed, an epoch and an index
Hints = dict[type[BaseException], str]


def _loader(dataset: Any, workers: int, **options: Any) -> DataLoader[Any]:
    return DataLoader(dataset, batch_size=None, num_workers=workers, **options)


def check_shortened_loader(answer: Any) -> str:
    texts = ["a first text", "short", "short", "café in 서울", "", "the last text", "end"]
    call = f"`shortened_loader(texts, 4, 3)`, for {len(texts)} texts,"
    with trying(call):
        results = [answer(list(texts), 4, 3), answer(list(texts), 1, 3)]
    loader, other = (of_type(result, DataLoader, call, "a `DataLoader`") for result in results)
    if (loader.num_workers, loader.persistent_workers) != (2, True):
        raise NotYet(f"{call} gave a loader that does not have two persistent workers.")
    hint = "Serve all texts in order, cut at the dataset's own limit."
    for epoch, limit in enumerate((4, 300, 2)):
        if epoch:
            call = f"After `set_limit({limit})`, the next epoch"
            hint = "The workers must see the same memory that `set_limit` writes into."
            with trying(f"`loader.dataset.set_limit({limit})`"):
                loader.dataset.set_limit(limit)  # type: ignore[attr-defined]
                other.dataset.set_limit(1)  # type: ignore[attr-defined]
        batches = epoch_of(loader, call)
        wanted = [[text[:limit] for text in texts[start : start + 3]] for start in (0, 3, 6)]
        if [list(b) if isinstance(b, tuple) else b for b in batches] != wanted:
            raise NotYet(f"{call} gave {shown(batches)}, not {shown(wanted)}. {hint}")
    return "The same two workers served every epoch, and saw each new limit."


def check_make_padder(answer: Any) -> str:
    cases: list[tuple[float, list[Any]]] = [
        (-1, [[1, 2], [3]]),
        (9, [[1, 2], [3]]),
        (0, [[1], [2, 3, 4], [5, 6]]),
        (7, [[1, 2, 3]]),
        (-100, [[0, -1, 2**40 + 1], [0]]),
        (0.5, [[1.0], [2.5, 3.0]]),
        (-1, [[[1, 2]], [[3, 4], [5, 6]]]),
    ]
    with trying("Calling `make_padder` with several values"):
        padders = [answer(value) for value, _ in cases]  # all first: they must not share a value
    for padder, (value, rows) in zip(padders, cases, strict=True):
        if not callable(padder):
            raise wrong_form(padder, f"`make_padder({value})`", "something that can be called")
        padder = sent_to_a_worker(padder)
        samples = [torch.tensor(row) for row in rows]
        wanted = pad_sequence(samples, batch_first=True, padding_value=value)
        call = f"`make_padder({value})`, called on the tensors `{rows}`,"
        with trying(call):
            result = padder(samples)
        got = of_type(result, torch.Tensor, call, "a tensor")
        if got.tolist() != wanted.tolist():
            hint = "The value must be stored inside the object that you return."
            if got.shape != wanted.shape or got.transpose(0, 1).tolist() == wanted.tolist():
                hint = "Each sample must be one row, as with `batch_first=True`."
            raise NotYet(f"{call} gave `{got.tolist()}`, not `{wanted.tolist()}`. {hint}")
        if got.dtype != wanted.dtype:
            raise NotYet(f"{call} gave `{got.dtype}`. Keep the samples' `{wanted.dtype}`.")
    return "It can be pickled, so it works under every start method."


class Rotate:
    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)


class Photos(Dataset[Any]):
    def __init__(self) -> None:
        self.transform = Rotate()

    def __len__(self) -> int:
        return 2

    def __getitem__(self, index: int) -> float | str:
        rng: object = self.transform.rng
        return rng.random() if isinstance(rng, np.random.Generator) else shown(rng)


def check_reseed_transform(answer: Any) -> str:
    with suppress(NotYet), trying("A call outside a worker"):
        answer(0)  # only to notice the stub, before workers start
    first = _first_draws(answer, depth=0, seed=0)
    if set(first) & set(_first_draws(answer, depth=3, seed=1)):
        raise NotYet("The next epoch drew the same numbers. What changes from epoch to epoch?")
    sent_to_a_worker(answer)
    if in_a_second_run("A loader with it", _first_draws, answer, 1, 0) != first:
        raise NotYet("The same base seed gave other numbers, so no run could be repeated.")
    return "The numbers differ in each worker and in each epoch, and a run can be repeated."


def _first_draws(answer: Any, depth: int, seed: int) -> list[float]:
    """A number from each of two workers. Another ``seed`` is another base seed, as in an epoch."""
    dataset: Dataset[Any] = Photos()
    for _ in range(depth):
        dataset = Subset(dataset, [0, 1])
    name = "a `Subset` of " * depth + "the dataset"
    generator = torch.Generator().manual_seed(seed)
    loader = _loader(dataset, 2, worker_init_fn=answer, generator=generator)
    hint = "Take `.dataset` for as long as it is a `Subset`, and no further."
    draws = epoch_of(loader, f"With {name} in the loader, a worker", {AttributeError: hint})
    if isinstance(draws[0], str):
        raise NotYet(f"`transform.rng` is now {draws[0]}, not a `np.random.Generator`.")
    if len(set(draws)) < len(draws):
        raise NotYet(
            f"With {name}, two workers drew the same numbers. Is `transform.rng` replaced, "
            "and does its seed differ between the workers?"
        )
    return draws


def check_sample_rng(answer: Any) -> str:
    seen: dict[float, Key] = {}
    for key in _keys(answer):
        draws = _draws(answer, key)
        for number in draws:
            if (other := seen.setdefault(number, key)) != key:
                raise NotYet(
                    f"`sample_rng{key}` draws the same numbers as `sample_rng{other}`. Use all "
                    "three arguments. If they are added or packed into one number, different "
                    "arguments can give the same seed."
                )
    key = (1, 2, 3)
    draws = _draws(answer, key)
    # As bytes, so that a spawned worker can run an answer from an ordinary cell.
    draw = partial(_draw_in_a_worker, cloudpickle.dumps(answer))
    hint = "Use no other seed, and no `hash` of a string: that changes each time Python starts."
    if epoch_of(_loader([key, key], 2, collate_fn=draw), "A worker") != [draws] * 2:
        raise NotYet(f"`sample_rng{key}` gave other numbers in a worker. {hint}")
    if in_a_second_run(f"`sample_rng{key}`", answer, *key).random(3).tolist() != draws:
        raise NotYet(f"`sample_rng{key}` gave other numbers in a second run of Python. {hint}")
    return "Each sample of each epoch has its own numbers, whichever worker builds it."


def _draw_in_a_worker(answer: bytes, key: Key) -> Any:
    return pickle.loads(answer)(*key).random(3).tolist()


def _keys(answer: Any) -> Iterator[Key]:
    small = (0, 1, 2, 11)
    yield from product(small, small, (*small, 100, 1000))
    yield from ((0, 0, 10**power) for power in (4, 5, 6))
    # If a seed is `a * seed + b * epoch + c * index`, these keys collide with the ones above.
    origin, *units = (_seeds(answer, key) for key in [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)])
    steps = {abs(a - b) for unit in units for a, b in zip(unit, origin, strict=False)}
    for step in sorted(step for step in steps if step <= MAX_NUMBER):
        yield from [(0, 0, step), (0, step, 0), (step, 0, 0)]


def _seeds(answer: Any, key: Key) -> list[int]:
    """The numbers that the answer's generator was seeded with, where NumPy has kept them."""
    bits = getattr(_generator(answer, key), "bit_generator", None)
    entropy = getattr(getattr(bits, "seed_seq", None), "entropy", None)
    seeds = entropy if isinstance(entropy, list | tuple | np.ndarray) else [entropy]
    return [int(seed) for seed in seeds if isinstance(seed, int | np.integer)]


def _generator(answer: Any, key: Key) -> Any:
    with trying(f"`sample_rng{key}`"):
        rng = answer(*key)
    if not isinstance(rng, np.random.Generator | np.random.RandomState):
        raise wrong_form(rng, f"`sample_rng{key}`", "a NumPy generator")
    return rng


def _draws(answer: Any, key: Key) -> list[float]:
    first, second = (_generator(answer, key).random(3).tolist() for _ in range(2))
    if first != second:
        raise NotYet(f"`sample_rng{key}` gave two results. It may depend only on its arguments.")
    return list(first)


_TEXTS = {
    "a": "yes\nno\nyes\n",
    "b": "yes\nno last break",
    "c": " café in 서울 \n\nbox\t\nfox\n",
    "d": "\r\nfrom Windows\r\n\r\n",
    "e": "a page\x0cbreak, and a line\u2028separator\n",
    "f": "",
}


def check_ShardedFiles(answer: Any) -> str:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        paths = [Path(folder, f"{name}.txt") for name in _TEXTS]
        for path in paths:
            path.write_bytes(_TEXTS[path.stem].encode())
        for some in [*([path] for path in paths), paths, []]:
            _check_alone(answer, some)
        for count, workers in [(5, 2), (5, 3), (1, 2)]:
            notes = Path(tempfile.mkdtemp(dir=folder))
            _check_shares(answer, paths[:count], workers, notes)
    return "Each line comes once, and each file is read by one worker only."


def _stream(answer: Any, paths: list[Path]) -> Any:
    call = f"`ShardedFiles(paths)` with {len(paths)} paths"
    with trying(call):
        dataset = answer(list(paths))
    if not isinstance(dataset, IterableDataset):
        raise wrong_form(dataset, call, "an `IterableDataset`")
    return dataset


def _served(loader: DataLoader[Any], what: str, hints: Hints | None = None) -> list[str]:
    lines = epoch_of(loader, what, hints)
    return sorted(of_type(line, str, "The stream", "each line as a string") for line in lines)


def _lines(paths: list[Path]) -> list[str]:
    lines = (line for path in paths for line in _TEXTS[path.stem].encode().splitlines())
    return sorted(line.decode() for line in lines)


def _check_alone(answer: Any, paths: list[Path]) -> None:
    outside: Hints = {AttributeError: "Outside a worker, `get_worker_info()` is `None`."}
    got = _served(_loader(_stream(answer, paths), 0), "With no workers, the stream", outside)
    if got != _lines(paths):
        raise NotYet(
            f"Without workers, files that hold {shown([_TEXTS[path.stem] for path in paths])} "
            f"gave {shown(got)}. Yield every line once, and remove only its line break."
        )


def _check_shares(answer: Any, paths: list[Path], workers: int, notes: Path) -> None:
    note = partial(_note_opened_files, paths, notes)
    loader = _loader(_stream(answer, paths), workers, persistent_workers=True, worker_init_fn=note)
    what, wanted = f"{workers} workers, with {len(paths)} of the files,", _lines(paths)
    if (served := _served(loader, what)) != wanted:
        hint = "Who reads the rest?" if set(wanted) - set(served) else "Their shares overlap."
        raise NotYet(f"{what} served {shown(served)}, not {shown(wanted)}. {hint}")
    opened = [len(list(notes.glob(f"{worker} *"))) for worker in range(workers)]
    if sum(opened) != len(paths):
        raise NotYet(
            f"{what} opened {opened} of them. Give each worker its own files first, and open "
            "only those, inside `__iter__`."
        )
    if max(opened) > -(-len(paths) // workers):
        raise NotYet(f"{what} read {opened} of them. Share them more evenly.")
    if _served(loader, what) != wanted:
        raise NotYet("With persistent workers, the second epoch differed. Leave `self` unchanged.")


def _note_opened_files(paths: list[Path], notes: Path, worker: int) -> None:
    """From now on, this worker leaves a note for each of ``paths`` that it opens, in any way."""
    names = {path.name for path in paths}

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (name := os.path.basename(str(arguments[0]))) in names:
            (notes / f"{worker} {name}").mkdir(exist_ok=True)

    sys.addaudithook(note)
