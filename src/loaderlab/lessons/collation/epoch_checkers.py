"""Checkers for the two exercises of lesson 03 whose answers give a random epoch."""

import random
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.data import BatchSampler, DataLoader

from loaderlab.course.checking import NotYet, take, trying
from loaderlab.lessons.common.results import of_type, shown, unpack, whole_number, wrong_form
from loaderlab.lessons.common.running import epoch_of

Epoch = list[list[int]]

BUCKET_EPOCHS = 20  # so many that chance cannot make a right answer look wrong
# In a shuffled epoch, half of the batches are wider than the one before. Over all our epochs,
# chance moves that share by about 0.01.
MAX_ORDER_BIAS = 0.1
# No list of indices has this length or this dtype, so a single row and its label can be recognised.
WIDTH, LABEL_DTYPE = 13, torch.int32
_TWICE = "If your batch is already whole, what does the default `collate_fn` then do to it?"


def _sizes(count: int, batch_size: int) -> list[int]:
    return sorted(map(len, BatchSampler(range(count), batch_size, drop_last=False)))


def _groups(epoch: Epoch) -> frozenset[frozenset[int]]:
    """Which samples share a batch, whatever the order."""
    return frozenset(map(frozenset, epoch))


def check_bucket_batches(answer: Any) -> str:
    rng = random.Random(0)
    simple = [([5, 1, 9, 3, 7, 2], 2, 3), ([4, 2, 4, 2, 9], 2, 5), ([7], 4, 2)]
    for lengths, size, pool in [*simple, (rng.choices(range(3, 9), k=50), 4, 3)]:
        _bucket_epochs(answer, lengths, size, pool)
    for count, size, pool in [(40, 8, 4), (48, 4, 6), (24, 8, 1), (203, 5, 8), (400, 8, 10)]:
        lengths = rng.sample(range(1, 1000), count)
        call, epochs = _bucket_epochs(answer, lengths, size, pool)
        if len(set(map(_groups, epochs))) <= BUCKET_EPOCHS / 2:
            raise NotYet(
                f"{call} made the same batches again and again. Shuffle before cutting the pools, "
                f"with no fixed seed, and sort only within a pool of {pool * size} samples."
            )
        if max(_overlap(epoch, lengths) for epoch in epochs) < len(_sizes(count, pool * size)):
            raise NotYet(f"{call} sorts too many samples together. A pool has {pool * size}.")
    # The last case has enough batches to judge their order.
    widths = [[max(lengths[i] for i in batch) for batch in epoch] for epoch in epochs]
    rises = [a < b for epoch in widths for a, b in pairwise(epoch)]
    if abs(sum(rises) / len(rises) - 0.5) > MAX_ORDER_BIAS:
        raise NotYet(f"{call} serves the batches in order of length. Shuffle the batches too.")
    if all(_overlap(epoch[:pool], lengths) == 1 for epoch in epochs):
        raise NotYet(f"{call} serves one pool after another. Shuffle all the batches together.")
    return "Little padding, every sample once, and new batches in every epoch."


def _bucket_epochs(
    answer: Any, lengths: list[int], size: int, pool: int
) -> tuple[str, list[Epoch]]:
    """The call in words, and its epochs. Each one is complete, and is cut from sorted pools."""
    count = len(lengths)
    call = f"`bucket_batches({lengths if count < 10 else f'<{count} lengths>'}, {size}, {pool})`"
    epochs = []
    for _ in range(BUCKET_EPOCHS):
        with trying(call):
            result = answer(list(lengths), size, pool)
            batches: list[Any] = take(result, call) if isinstance(result, Iterable) else [None]
        if not all(isinstance(b, Iterable) and getattr(b, "ndim", 1) == 1 for b in batches):
            raise wrong_form(result, call, "a list of lists of indices")
        with trying(call):
            batches = [take(batch, call) for batch in batches]
        epoch = [[whole_number(i, f"As an index, {call}") for i in batch] for batch in batches]
        if sorted(index for batch in epoch for index in batch) != list(range(count)):
            raise NotYet(
                f"{call} gave {shown(epoch)}. Each index from 0 to {count - 1} should come once, "
                "the last pool's too. A batch holds indices, not lengths."
            )
        if sorted(map(len, epoch)) != _sizes(count, size):
            raise NotYet(
                f"{call} gave batches of sizes {shown(list(map(len, epoch)))}. They should have "
                f"{size} indices, and at most one may have fewer."
            )
        if _overlap(epoch, lengths) > len(_sizes(count, pool * size)):
            raise NotYet(
                f"{call} gave batches with the lengths "
                f"{shown([[lengths[i] for i in batch] for batch in epoch])}. Does a pool have "
                f"{pool * size} samples, and is each pool sorted by length?"
            )
        epochs.append(epoch)
    return call, epochs


def _overlap(batches: Epoch, lengths: list[int]) -> int:
    """The most batches whose ranges of length overlap at one point.

    The batches of one sorted pool never overlap. So this is at most the number of pools, and
    shuffled pools nearly always reach that number.

    >>> _overlap([[0, 1], [2, 3]], [1, 2, 3, 4]), _overlap([[0, 2], [1, 3]], [1, 2, 3, 4])
    (1, 2)
    """
    starts = [(min(lengths[i] for i in batch), +1) for batch in batches]
    ends = [(max(lengths[i] for i in batch), -1) for batch in batches]
    return max(accumulate(step for _, step in sorted(starts + ends)))


class _Handling(TorchFunctionMode):
    """Counts the single rows that torch's functions make, and their uses of several rows."""

    def __init__(self) -> None:
        super().__init__()
        self.single_rows = self.tables = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        for made in result if isinstance(result, tuple | list) else [result]:
            if isinstance(made, torch.Tensor):
                is_a_label = made.dtype == LABEL_DTYPE and made.numel() == 1
                self.single_rows += is_a_label or made.shape in [(WIDTH,), (1, WIDTH)]
        self.tables += any(isinstance(a, torch.Tensor) and a.shape[1:] == (WIDTH,) for a in args)
        return result


def check_fast_loader(answer: Any) -> str:
    for length, size in [(22, 4), (30, 10), (41, 7), (5, 1), (6, 8)]:
        features = torch.arange(float(length * WIDTH)).view(length, WIDTH)
        labels = (torch.arange(length) * 3 // length).to(LABEL_DTYPE)
        setting = f"With {length} rows and `batch_size={size}`,"
        with _Handling() as handling:
            with trying(f"{setting} `fast_loader`"):
                loader = answer(features.clone(), labels.clone(), size)
            loader = of_type(loader, DataLoader, f"{setting} `fast_loader`", "a `DataLoader`")
            if loader.num_workers:
                raise NotYet(
                    f"The loader has `num_workers={loader.num_workers}`, and the task asks for no "
                    "workers. They move the indexing to other processes, and do not reduce it."
                )
            handling.tables = 0
            runs = [epoch_of(loader, f"{setting} an epoch", {RuntimeError: _TWICE}) for _ in "123"]
        epochs = [_table_epoch(batches, features, labels, size, setting) for batches in runs]
        if not 1 < size < length:
            continue  # every order gives the same groups
        if all(sum(epoch, []) == list(range(length)) for epoch in epochs):
            raise NotYet(f"{setting} the rows came in their stored order. It should shuffle.")
        if len(set(map(_groups, epochs))) < len(epochs):
            raise NotYet(
                f"{setting} two epochs had the same batches. The rows need a new order in every "
                "epoch, so shuffling once is not enough."
            )
        if handling.single_rows >= length:
            raise NotYet(
                f"{setting} the batches are right, but the data was cut into single rows on the "
                "way. That is the slow part. A tensor takes a whole list of indices at once, and "
                "the result is already the batch."
            )
        if not handling.tables:
            raise NotYet(
                f"{setting} an epoch never indexed the tensor `features`. Keep it a tensor, and "
                "index it with a batch's list of indices."
            )
    return "Whole batches come out of the table, in a new order in every epoch."


def _table_epoch(
    batches: list[Any], features: torch.Tensor, labels: torch.Tensor, size: int, setting: str
) -> Epoch:
    """The row numbers in each batch, if the epoch is right."""
    epoch, call = [], f"{setting} one step of the loader"
    row_numbers = {tuple(row): number for number, row in enumerate(features.tolist())}
    for batch in batches:
        x, y = unpack(batch, call, "features", "labels")
        if not (isinstance(x, torch.Tensor) and isinstance(y, torch.Tensor)):
            raise wrong_form(batch, call, "two tensors, `(features, labels)`")
        if x.ndim != 2 or y.ndim != 1:
            raise NotYet(
                f"{call} gave the shapes `{tuple(x.shape)}` and `{tuple(y.shape)}`. A full batch "
                f"has `({size}, {WIDTH})` and `({size},)`. {_TWICE * (x.ndim > 2)}".strip()
            )
        rows = [row_numbers.get(tuple(row), -1) for row in x.tolist()]
        if -1 in rows or y.tolist() != labels[rows].tolist():
            raise NotYet(f"{setting} each row should come unchanged, and with its own label.")
        epoch.append(rows)
    served = sum(epoch, [])
    if sorted(served) != list(range(len(features))):
        raise NotYet(
            f"{setting} an epoch had {len(served)} rows, {len(set(served))} of them different. "
            "Each row should come once."
        )
    if sorted(map(len, epoch)) != _sizes(len(features), size):
        raise NotYet(
            f"{setting} the batches had {shown(list(map(len, epoch)))} rows. Is `batch_size` used?"
        )
    return epoch
