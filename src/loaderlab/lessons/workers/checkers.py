"""Checkers for lesson 04, Workers and seeds."""

import tempfile
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch.utils.data import BatchSampler, Subset

from loaderlab.course.checking import NotYet, take, trying
from loaderlab.lessons.common.pretend_worker import as_worker, sent_to_a_worker


def check_worker_plan(answer: Any) -> str:
    for order, size, workers in [([3, 1, 4, 2, 0], 2, 2), ([*range(9)], 2, 3), ([5, 6], 4, 3)]:
        call = f"`worker_plan({order}, {size}, {workers})`"
        batches = list(BatchSampler(order, size, drop_last=False))
        wanted = [batches[number::workers] for number in range(workers)]
        with trying(call, {TypeError: "Each worker has a list of batches, and each is a list."}):
            got = [[list(batch) for batch in own] for own in answer(list(order), size, workers)]
        if got != wanted:
            hint = "The batches are dealt out in turn, like cards."
            if len(got) != workers:
                hint = "Every worker needs an entry, even an idle one."
            elif sorted(batch for own in got for batch in own) != sorted(batches):
                hint = "Cut the order into batches first, and deal afterwards."
            raise NotYet(f"{call} gave `{got}`, and a loader does `{wanted}`. {hint}")
    return "Whole batches, dealt in turn."


def check_make_padder(answer: Any) -> str:
    with trying("`make_padder(-1)` and `make_padder(9)`"):
        padders = {value: answer(value) for value in (-1, 9)}
    for value, padder in padders.items():
        with trying(f"Calling the result of `make_padder({value})` on a list of samples"):
            got = sent_to_a_worker(padder)([torch.tensor([1, 2]), torch.tensor([3])]).tolist()
        if got != [[1, 2], [3, value]]:
            raise NotYet(
                f"`make_padder({value})` padded `[1, 2]` and `[3]` to `{got}`. The value must "
                "travel inside the object that you return, one row a sample."
            )
    return "It survives pickling, so it works under every start method."


def _first_draws(answer: Any, dataset: Any, base_seed: int) -> list[float]:
    draws = []
    for number in range(2):
        with as_worker(dataset, number, 2, base_seed) as own:
            answer(number)
            while isinstance(own, Subset):
                own = own.dataset
            draws.append(own.transform.rng.random())
    return draws


def check_reseed_transform(answer: Any) -> str:
    photos: Any = SimpleNamespace(transform=SimpleNamespace(rng=np.random.default_rng(0)))
    for name, dataset in [
        ("the dataset itself", photos),
        ("a `Subset` of it", Subset(photos, [0])),
        ("a `Subset` of a `Subset`", Subset(Subset(photos, [0]), [0])),
    ]:
        hints: dict[type[BaseException], str] = {
            AttributeError: "Unwrap for as long as it is a `Subset`, and no further."
        }
        with trying(f"With {name} in the loader, `reseed_transform`", hints):
            first, again, later = (_first_draws(answer, dataset, 2**62 + n) for n in (0, 0, 999))
        if first[0] == first[1]:
            raise NotYet(f"With {name}, both workers drew {first[0]:.4f}. Is `transform.rng` new?")
        if set(first) & set(later):
            raise NotYet("The next epoch drew the same numbers. What changes from epoch to epoch?")
        if first != again:
            raise NotYet("The same base seed gave other numbers, so no run could be repeated.")
    sent_to_a_worker(answer)
    return "Different in each worker, new in each epoch, and repeatable."


def check_sample_rng(answer: Any) -> str:
    seen: dict[float, tuple[int, int, int]] = {}
    for key in product(range(2), (0, 1, 11), (0, 1, 2, 11, 100, 1000, 10**4, 10**5, 10**6)):
        with trying(f"`sample_rng{key}.random()`"):
            first, second = (float(answer(*key).random()) for _ in range(2))
        if first != second:
            raise NotYet(f"`sample_rng{key}` gave two results. It may depend on nothing else.")
        if first in seen:
            raise NotYet(
                f"`sample_rng{key}` draws the same as `sample_rng{seen[first]}`. Use all three "
                "numbers. Added up or packed into one, different numbers can give the same seed."
            )
        seen[first] = key
    return "Each sample of each epoch has its own numbers, whichever worker builds it."


def check_ShardedFiles(answer: Any) -> str:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        paths = [Path(folder, f"{name}.txt") for name in "abcde"]
        for path in paths:
            path.write_text("\n".join(f"{path.stem}{line}" for line in range(3)), encoding="utf-8")
        wanted = [f"{path.stem}{line}" for path in paths for line in range(3)]
        alone = "Outside a worker, `get_worker_info()` is `None`."
        with trying("Reading five files with `num_workers=0`", {AttributeError: alone}):
            dataset = answer(paths)
            got = take(dataset, "The stream")
        if got != wanted:
            raise NotYet(
                f"Without workers it began `{got[:4]}`, and should begin `{wanted[:4]}` and give "
                "15 lines. A file's last line may have no line break."
            )
        for workers in (2, 3, 7):
            _check_shares(answer(paths), workers, wanted)
    return "Each line comes once, and each file is read by one worker only."


def _check_shares(dataset: Any, workers: int, wanted: list[str]) -> None:
    shares = []
    for number in range(workers):
        with trying(f"Worker {number} of {workers}"), as_worker(dataset, number, workers) as own:
            shares.append(take(own, "A worker's stream"))
            if take(own, "A worker's stream") != shares[-1]:
                raise NotYet("A persistent worker's second epoch differed. Leave `self` unchanged.")
    served = sorted(line for share in shares for line in share)
    if served != wanted:
        hint = "Who reads the rest?" if len(served) < len(wanted) else "Their shares overlap."
        raise NotYet(f"{workers} workers served {len(served)} lines of {len(wanted)}. {hint}")
    files = [{line[0] for line in share} for share in shares]
    if sum(map(len, files)) > 5:
        raise NotYet(f"With {workers} workers, a file is opened by several. Share out the files.")
    if max(map(len, files)) > -(-5 // workers):
        raise NotYet(f"{workers} workers read {[len(own) for own in files]} files. Even that out.")
