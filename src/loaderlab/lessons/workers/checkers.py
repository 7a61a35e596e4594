"""Checkers for lesson 04, Workers and seeds."""

import operator
import random
import tempfile
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import BatchSampler, Dataset, IterableDataset, Subset

from loaderlab.course.checking import NotYet, take, trying
from loaderlab.lessons.common.pretend_worker import as_worker
from loaderlab.lessons.common.results import of_type, shown, wrong_form
from loaderlab.lessons.common.running import sent_to_a_worker

BASE_SEED = 2**62  # as large as a real one, which some seeding functions refuse
MAX_NUMBER = 10**9  # for a seed, an epoch and an index, as the task of `sample_rng` says

Key = tuple[int, int, int]  # a seed, an epoch and an index


def check_worker_plan(answer: Any) -> str:
    cases = [([3, 1, 4, 2, 0], 2, 2), ([*range(9)], 2, 3), ([5, 6], 4, 3), ([], 2, 2)]
    rng = random.Random(0)
    for length in range(1, 21):
        cases.append((rng.choices(range(20), k=length), rng.randint(1, 5), rng.randint(1, 5)))
    for order, size, workers in cases:
        call = f"`worker_plan({order}, {size}, {workers})`"
        batches = list(BatchSampler(order, size, drop_last=False))
        wanted = [batches[number::workers] for number in range(workers)]
        with trying(call):
            got = _plan(answer(list(order), size, workers), call)
        if got != wanted:
            hint = "The workers get the batches in turn, starting with worker 0."
            if len(got) != workers:
                hint = "Every worker needs an entry, even an idle one."
            elif workers > 1 and got == [batches] * workers:
                hint = "Every worker got every batch. Does each worker have a list of its own?"
            elif sorted(batch for own in got for batch in own) != sorted(batches):
                hint = "Cut the order into batches first, and keep a short last batch."
            raise NotYet(f"{call} gave `{got}`, and a loader does `{wanted}`. {hint}")
    return "Each worker gets whole batches, in turn."


def _plan(result: Any, call: str) -> list[list[list[int]]]:
    """The result as lists of lists of lists, whichever sequences the answer used."""

    def listed(value: Any) -> list[Any]:
        if isinstance(value, str | Mapping):
            raise TypeError
        return take(value, call)

    try:
        return [[[*map(operator.index, listed(b))] for b in listed(own)] for own in listed(result)]
    except TypeError:
        wanted = "a list of batches for each worker, where a batch is a list of indices"
        raise wrong_form(result, call, wanted) from None


def check_make_padder(answer: Any) -> str:
    cases: list[tuple[float, list[Any]]] = [
        (-1, [[1, 2], [3]]),
        (9, [[1, 2], [3]]),
        (0, [[1], [2, 3, 4], [5, 6]]),
        (7, [[1, 2, 3]]),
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


def check_reseed_transform(answer: Any) -> str:
    dataset: Dataset[Any] = Photos()
    for depth in range(4):
        name = "a `Subset` of " * depth + "the dataset"
        first, again, later = (_first_draws(answer, dataset, name, n) for n in (0, 0, 1000))
        if len(set(first)) < len(first):
            raise NotYet(
                f"With {name}, two workers drew the same numbers. Is `transform.rng` replaced, "
                "and does its seed differ between the workers?"
            )
        if first != again:
            raise NotYet("The same base seed gave other numbers, so no run could be repeated.")
        if set(first) & set(later):
            raise NotYet("The next epoch drew the same numbers. What changes from epoch to epoch?")
        dataset = Subset(dataset, [0])
    sent_to_a_worker(answer)
    return "The numbers differ in each worker and in each epoch, and a run can be repeated."


def _first_draws(answer: Any, dataset: Any, name: str, epoch_seed: int) -> list[float]:
    hints: dict[type[BaseException], str] = {
        AttributeError: "Take `.dataset` for as long as it is a `Subset`, and no further."
    }
    draws = []
    for number in range(3):
        with as_worker(dataset, number, 3, BASE_SEED + epoch_seed) as own:
            photos = own
            while isinstance(photos, Subset):
                photos = photos.dataset
            with trying(f"With {name} in the loader, `reseed_transform({number})`", hints):
                answer(number)
                rng = photos.transform.rng
            if not isinstance(rng, np.random.Generator):
                raise NotYet(f"`transform.rng` is now {shown(rng)}, not a `np.random.Generator`.")
            draws.append(rng.random())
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
    with as_worker(None, 1, 2, BASE_SEED):
        if _draws(answer, key) != draws:
            raise NotYet(f"`sample_rng{key}` gave other numbers in a worker. Use no other seed.")
    with mock.patch("builtins.hash", _hash_in_a_new_python):
        if _draws(answer, key) != draws:
            raise NotYet("`hash` of a string changes each time Python starts. No run would repeat.")
    return "Each sample of each epoch has its own numbers, whichever worker builds it."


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


def _hash_in_a_new_python(value: Any, real_hash: Any = hash) -> int:
    parts = value if isinstance(value, tuple) else (value,)
    return int(real_hash(value) ^ any(isinstance(part, str | bytes) for part in parts))


# Each line that is not empty starts with the name of its file.
_TEXTS = {
    "a": "a0\na1\na2\n",
    "b": "b0\nb1",
    "c": "c0 café \n\nc2 box\n",
    "d": "\nd1\n\n",
    "e": "e0\n",
    "f": "",
}


def check_ShardedFiles(answer: Any) -> str:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        paths = [Path(folder, f"{name}.txt") for name in _TEXTS]
        for path in paths:
            path.write_bytes(_TEXTS[path.stem].encode())
        for some in [*([path] for path in paths), paths, []]:
            _check_alone(answer, some)
        for count, workers in [(5, 2), (5, 3), (5, 1), (5, 7), (4, 2), (1, 2)]:
            _check_shares(answer, paths[:count], workers)
        _check_reads_only_its_own(answer, paths)
    return "Each line comes once, and each file is read by one worker only."


def _stream(answer: Any, paths: list[Path]) -> Any:
    call = f"`ShardedFiles(paths)` with {len(paths)} paths"
    with trying(call):
        dataset = answer(list(paths))
    if not isinstance(dataset, IterableDataset):
        raise wrong_form(dataset, call, "an `IterableDataset`")
    return dataset


def _epoch(dataset: Any, what: str, hints: dict[type[BaseException], str]) -> list[str]:
    with trying(what, hints):
        lines = take(dataset, "The stream")
    return [of_type(line, str, "The stream", "each line as a string") for line in lines]


def _lines(paths: list[Path]) -> list[str]:
    return [line for path in paths for line in _TEXTS[path.stem].splitlines()]


def _check_alone(answer: Any, paths: list[Path]) -> None:
    outside = "Outside a worker, `get_worker_info()` is `None`."
    got = _epoch(_stream(answer, paths), "Reading with `num_workers=0`", {AttributeError: outside})
    if sorted(got) != sorted(_lines(paths)):
        raise NotYet(
            f"Without workers, files that hold {shown([_TEXTS[path.stem] for path in paths])} "
            f"gave {shown(got)}. Yield every line once, and remove only its line break."
        )


def _check_shares(answer: Any, paths: list[Path], workers: int) -> None:
    dataset, wanted = _stream(answer, paths), sorted(_lines(paths))
    shares, second_epoch = [], []
    for number in range(workers):
        what = f"Worker {number} of {workers}, with {len(paths)} files,"
        with trying(what), as_worker(dataset, number, workers) as own:
            shares.append(_epoch(own, what, {}))
            second_epoch += _epoch(own, what, {})
    served = sorted(line for share in shares for line in share)
    if served != wanted:
        hint = "Who reads the rest?" if set(wanted) - set(served) else "Their shares overlap."
        raise NotYet(f"{workers} workers served {shown(served)}, not {shown(wanted)}. {hint}")
    if sorted(second_epoch) != wanted:
        raise NotYet("With persistent workers, the second epoch differed. Leave `self` unchanged.")
    files = [len({line[0] for line in share if line}) for share in shares]
    if sum(files) > len(paths):
        raise NotYet(f"With {workers} workers, several read one file. Give each its own files.")
    if max(files) > -(-len(paths) // workers):
        raise NotYet(f"{workers} workers read {files} files. Share them more evenly.")


def _check_reads_only_its_own(answer: Any, paths: list[Path]) -> None:
    """Damage the files that worker 0 does not serve. If it reads one, decoding fails."""
    what = "Worker 0 of 2"
    with as_worker(_stream(answer, paths), 0, 2) as own:
        served = {line[:1] for line in _epoch(own, what, {})}
    for path in paths:
        if path.stem not in served:
            path.write_bytes(b"\xff" * path.stat().st_size)
    try:
        with as_worker(_stream(answer, paths), 0, 2) as own:
            _epoch(own, what, {})
    except NotYet:
        raise NotYet(
            "Worker 0 of 2 served the right lines, but the other worker's files were read too. "
            "Choose the files first, and open only those, inside `__iter__`."
        ) from None
