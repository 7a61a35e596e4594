"""Checkers for lesson 12, Several ranks."""

import math
import random
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset, get_worker_info

from loaderlab.course.checking import NotYet, take, trying
from loaderlab.lessons.common.results import of_type, shown, wrong_form
from loaderlab.lessons.common.running import epoch_of, in_a_second_run
from loaderlab.lessons.several_ranks.pretend_ranks import AllReduce, on_ranks

FIRST_VALUE = 1000  # of sample 0, so that a sample cannot be mistaken for an index
MAX_PASSES = 100  # over a loader, of which the longest case needs 28

Batch = tuple[list[int], list[int]]  # the predicted classes, and the labels


TEXTS = [
    "".join(f"line {n}\n" for n in range(10)),
    "".join(f"line {n}\n" for n in range(29)),
    "only",
    "yes\r\nyes\r\n\r\n été \r\nyes\r\n日本\u2028語\r\nno\r\nyes",
]
Case = tuple[int, int]  # the number of a text, and the world size


class _AllRanks(IterableDataset[Any]):
    """Two epochs of every rank's stream, in every case, so that workers start only once."""

    def __init__(self, streams: dict[Case, list[Any]]) -> None:
        self.streams = streams

    def __iter__(self) -> Iterator[Any]:
        info = get_worker_info()
        for (case, streams), epoch in product(self.streams.items(), range(2)):
            yield (*case, epoch, info.id if info else 0), [take(s, "A stream") for s in streams]


def check_RankLines(answer: Any) -> str:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        paths = [Path(folder, f"{number}.txt") for number in range(len(TEXTS))]
        for path, text in zip(paths, TEXTS, strict=True):
            path.write_bytes(text.encode())
        for workers in (0, 3):
            streams = {
                (number, ranks): [_stream(answer, path, rank, ranks) for rank in range(ranks)]
                for (number, path), ranks in product(enumerate(paths), (1, 2, 3, 4))
            }
            loader = DataLoader(_AllRanks(streams), None, num_workers=workers)
            what = f"An epoch with `num_workers={workers}`"
            hints: dict[type[BaseException], str] = {
                AttributeError: "Outside a worker, `get_worker_info()` is `None`." * (not workers)
            }
            served = {tuple(key): shares for key, shares in epoch_of(loader, what, hints)}
            for (number, ranks), epoch in product(streams, range(2)):
                readers = [served[number, ranks, epoch, worker] for worker in range(workers or 1)]
                lines = TEXTS[number].replace("\r\n", "\n").removesuffix("\n").split("\n")
                case = (
                    f"In epoch {epoch}, with {len(lines)} lines, `world_size={ranks}` and "
                    f"`num_workers={workers}`,"
                )
                _check_readers(list(zip(*readers, strict=True)), lines, case)
    return "Each line has one reader, and the shares are as equal as they can be."


def _stream(answer: Any, path: Path, rank: int, world_size: int) -> Any:
    call = f"`RankLines(path, {rank}, {world_size})`"
    with trying(call):
        stream = answer(path, rank, world_size)
    if not isinstance(stream, IterableDataset):
        raise wrong_form(stream, call, "an `IterableDataset`")
    return stream


def _check_readers(shares: list[tuple[list[Any], ...]], lines: list[str], case: str) -> None:
    """``shares`` holds, for each rank, the lines of each of its workers."""
    served = Counter(
        of_type(line, str, f"{case} the stream", "lines as text")
        for own in shares
        for share in own
        for line in share
    )
    if changed := set(served) - set(lines):
        raise NotYet(
            f"{case} the stream gave {shown(min(changed))}, which is no line of the file. Read it "
            "as UTF-8, and remove the line break and nothing else."
        )
    if extra := served - Counter(lines):
        raise NotYet(
            f"{case} {shown(min(extra))} came too often. Each pair of a rank and a worker needs a "
            "number of its own, and must skip the lines of all the other pairs."
        )
    if missing := Counter(lines) - served:
        raise NotYet(
            f"{case} nobody served {shown(min(missing))}. How many readers are there? Equal lines "
            "and empty lines count too, and each epoch starts again."
        )
    sizes = [[len(share) for share in own] for own in shares]
    totals = [sum(own) for own in sizes]
    if max(totals) - min(totals) > 1:
        raise NotYet(
            f"{case} the ranks got {totals} lines. The first readers get the extra lines. "
            "Do they all belong to one rank?"
        )
    for rank, counts in enumerate(sizes):
        if max(counts) - min(counts) > 1:
            raise NotYet(f"{case} the workers of rank {rank} got {counts} lines. Share evenly.")


def check_rank_loader(answer: Any) -> str:
    for length, batch_size, world_size in [(24, 4, 2), (31, 5, 3), (20, 3, 1), (45, 2, 4)]:
        by_seed = [_check_job(answer, length, batch_size, seed, world_size) for seed in (0, 1, 70)]
        for rank in range(world_size):
            orders, base_seeds = zip(*(job[rank] for job in by_seed), strict=True)
            if len(set(orders)) < len(orders):
                raise NotYet(
                    f"Two seeds gave rank {rank} the same order. Does the sampler shuffle, and "
                    "does it get the seed?"
                )
            if len(set(base_seeds)) < len(base_seeds):
                raise NotYet(f"Two seeds gave the workers of rank {rank} the same seeds.")
    if _drawn_by_a_worker(answer, 0) == _drawn_by_a_worker(answer, 1):
        raise NotYet("The workers of two ranks drew the same numbers. What seeds them again?")
    rank_1 = (answer, 24, 4, 3, 1, 2)
    if in_a_second_run("`rank_loader`", _epoch, *rank_1) != _epoch(*rank_1):
        raise NotYet("The same seed gave another order, or other seeds, in a second run of Python.")
    return "The ranks agree on the order, and each has random numbers of its own."


class _RandomNumbers:
    def __len__(self) -> int:
        return 4

    def __getitem__(self, index: int) -> float:
        return torch.rand(()).item()


def _drawn_by_a_worker(answer: Any, rank: int) -> list[Any]:
    call = f"`rank_loader(dataset, 2, 0, {rank}, 2)`, with a worker,"
    with trying(call):
        loader = answer(_RandomNumbers(), 2, 0, rank, 2)
        loader.num_workers, loader.prefetch_factor = 1, 2
    return [batch.tolist() for batch in epoch_of(loader, call)]


def _check_job(
    answer: Any, length: int, batch_size: int, seed: int, world_size: int
) -> list[tuple[tuple[int, ...], int]]:
    def job() -> list[tuple[tuple[int, ...], int]]:
        return [_epoch(answer, length, batch_size, seed, r, world_size) for r in range(world_size)]

    first = job()
    case = f"With {length} samples, `seed={seed}` and `world_size={world_size}`,"
    if missing := set(range(length)).difference(*(order for order, _ in first)):
        raise NotYet(
            f"{case} no rank serves {shown(sorted(missing))}. The shares fit together only if each "
            "sampler has its own rank and the same seed. And nothing may be dropped."
        )
    if any(len(order) != math.ceil(length / world_size) for order, _ in first):
        sizes = [len(order) for order, _ in first]
        raise NotYet(f"{case} the ranks serve {sizes} samples. Tell the sampler the world size.")
    if len({base_seed for _, base_seed in first}) < world_size:
        raise NotYet(f"{case} two ranks give their workers the same seeds. What differs by rank?")
    if job() != first:
        raise NotYet(f"{case} a second run differed from the first. Use no other seed.")
    return first


@contextmanager
def _without_process_group(advice: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, RuntimeError) as error:
        if "init_process_group" not in str(error):
            raise
        raise NotYet(f"This check has no process group, so `dist` cannot work. {advice}") from None


def _epoch(
    answer: Any, length: int, batch_size: int, seed: int, rank: int, world_size: int
) -> tuple[tuple[int, ...], int]:
    """The indices that a rank's loader serves, and the base seed of its next workers."""
    dataset: Any = [FIRST_VALUE + index for index in range(length)]
    call = f"`rank_loader(dataset, {batch_size}, {seed}, {rank}, {world_size})`"
    with trying(call), _without_process_group("Give the sampler the world size and the rank."):
        result = answer(dataset, batch_size, seed, rank, world_size)
    loader = of_type(result, DataLoader, call, "a `DataLoader`")
    sampler = getattr(loader.batch_sampler, "sampler", loader.sampler)
    if not isinstance(sampler, DistributedSampler):
        raise NotYet(f"The sampler of {call} is not a `DistributedSampler`.")
    if loader.generator is None:
        raise NotYet(f"{call} has no `generator`, so its workers' seeds depend on the global one.")
    if not isinstance(loader.generator, torch.Generator):
        raise NotYet(f"The `generator` of {call} is not a `torch.Generator`. `seeded` makes one.")
    loader.num_workers = loader.timeout = 0  # they do not change the order, and take long to start
    batches = [of_type(b, torch.Tensor, call, "batches") for b in epoch_of(loader, call)]
    sizes = [batch.numel() for batch in batches]
    if set(sizes[:-1]) - {batch_size} or max(sizes, default=0) > batch_size:
        raise NotYet(f"{call} served batches of the sizes {shown(sizes)}, not of {batch_size}.")
    order = tuple(value - FIRST_VALUE for batch in batches for value in batch.flatten().tolist())
    return order, int(torch.empty((), dtype=torch.int64).random_(generator=loader.generator))


class _Passes:
    """A loader with no length. Each batch holds the number of its pass, and its place in that."""

    def __init__(self, batches: int) -> None:
        self.batches, self.passes = batches, 0
        self.made: list[weakref.ref[torch.Tensor]] = []

    def __iter__(self) -> Iterator[torch.Tensor]:
        self.passes += 1
        if self.passes > MAX_PASSES:
            raise NotYet(
                f"A loader of {self.batches} batches was started over {MAX_PASSES} times. "
                + ("What ends an epoch?" if self.batches else "It must raise `ValueError`.")
            )
        return self._one_pass(self.passes)

    def _one_pass(self, number: int) -> Iterator[torch.Tensor]:
        for place in range(self.batches):
            batch = torch.tensor([number, place])
            self.made.append(weakref.ref(batch))
            yield batch


def check_FixedEpoch(answer: Any) -> str:
    methods = "The loader has no `len`. Your class needs `__iter__` and `__len__`."
    for batches, steps in [(4, 3), *product((1, 2, 5), (1, 2, 5, 7))]:
        call = f"`FixedEpoch(loader, {steps})`, on a loader of {batches} batches,"
        with trying(call, {TypeError: methods}):
            fixed = answer(_Passes(batches), steps)
            epochs = [take(fixed, call) for _ in range(4)]
            length = len(fixed)
        if (sizes := [len(epoch) for epoch in epochs]) != [steps] * 4:
            raise NotYet(f"{call} gave epochs of {sizes} batches. Each must have {steps}.")
        if length != steps:
            raise NotYet(f"{call} has a `len` of {length}, and an epoch has {steps} batches.")
        served = [_pass_and_place(batch, call) for epoch in epochs for batch in epoch]
        places = [place for _, place in served]
        if places != [step % batches for step in range(4 * steps)]:
            raise NotYet(
                f"{call} gave the batches {shown(places)} in four epochs. Each epoch must go on "
                "where the one before it stopped. Does yours start again, or take a batch too many?"
            )
        if any((old != new) != (place == 0) for (old, _), (new, place) in pairwise(served)):
            raise NotYet(
                f"{call} did not take one whole pass of the loader after another. Stored batches "
                "would repeat their order and their augmentation."
            )
    _check_nothing_stored(answer)
    with trying("`FixedEpoch` on a loader with no batches"):
        try:
            got = take(answer(_Passes(0), 2), "`FixedEpoch` on a loader with no batches")
        except ValueError:
            return "Every epoch has the same number of steps, and no batch is left out for good."
    raise NotYet(f"A loader with no batches gave {shown(got)}. It must raise `ValueError`.")


def _check_nothing_stored(answer: Any) -> None:
    loader = _Passes(50)
    call = f"`FixedEpoch(loader, 2)`, on a loader of {loader.batches} batches,"
    with trying(call):
        fixed = answer(loader, 2)
        take(fixed, call)
    if sum(batch() is not None for batch in loader.made) >= loader.batches:
        raise NotYet(f"{call} stores a whole pass. Take each batch only when it is needed.")


def _pass_and_place(batch: Any, call: str) -> tuple[int, int]:
    if not isinstance(batch, torch.Tensor) or batch.shape != (2,):
        raise wrong_form(batch, call, "the loader's own batches")
    return int(batch[0]), int(batch[1])


def check_recall_over_ranks(answer: Any) -> str:
    first: Batch = ([0, 1, 1], [0, 0, 1])
    cases: list[tuple[int, list[list[Batch]]]] = [
        (2, [[first]]),
        (2, [[first], [([0, 0, 1, 0], [0, 1, 1, 1])]]),
        (2, [[first, ([0, 1], [0, 1])], [([1, 1], [0, 1])]]),
        (3, [[first], [([2, 0], [2, 2])]]),
        (2, [[first], []]),
    ]
    rng = random.Random(0)
    for classes, world_size in product((1, 3, 5), (2, 3, 4)):
        shares: list[list[Batch]] = [[] for _ in range(world_size)]
        for labels in [[*range(classes)], *(rng.choices(range(classes), k=k) for k in (1, 4, 6))]:
            predicted = [rng.choice([label, rng.randrange(classes)]) for label in labels]
            rng.choice(shares).append((predicted, labels))
        cases.append((classes, shares))
    for classes, shares in cases:
        _check_recall(answer, classes, shares)
    return "Every rank gets the recall that one process would get, and none is left waiting."


def _check_recall(answer: Any, classes: int, shares: list[list[Batch]]) -> None:
    case = f"With {classes} classes, and {[len(own) for own in shares]} batches on the ranks,"
    hints: dict[type[BaseException], str] = {
        TypeError: "`all_reduce` changes its tensor in place, and returns `None`.",
        Exception: "A rank may have no batches, or may not see every class.",
    }
    advice = "Call the `all_reduce` that your function is given."

    def work(rank: int, all_reduce: AllReduce) -> Any:
        batches = [tuple(map(torch.tensor, batch)) for batch in shares[rank]]
        with trying(f"{case} rank {rank}", hints), _without_process_group(advice):
            return answer(batches, classes, all_reduce)

    pairs = [pair for own in shares for batch in own for pair in zip(*batch, strict=True)]
    totals = Counter(label for _, label in pairs)
    wanted = [pairs.count((label, label)) / totals[label] for label in range(classes)]
    for rank, result in enumerate(on_ranks(work, len(shares), case)):
        try:
            got = [float(value) for value in take(result, "The result")]
        except (TypeError, ValueError, RuntimeError):
            raise wrong_form(result, f"{case} rank {rank}", "one number for each class") from None
        if len(got) != classes or not all(
            math.isclose(a, b, abs_tol=1e-5) for a, b in zip(got, wanted, strict=True)
        ):
            hint = "Add up counts over all batches and all ranks, and divide once at the end."
            if len(shares) == 1:
                hint = "Divide the right predictions of a class by the number of its labels."
            raise NotYet(
                f"{case} rank {rank} got `{[round(value, 3) for value in got]}`. One process gets "
                f"`{[round(value, 3) for value in wanted]}`. {hint}"
            )
