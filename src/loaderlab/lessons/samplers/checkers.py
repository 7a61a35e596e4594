"""Checkers for lesson 02, Samplers."""

from collections import Counter
from itertools import product
from typing import Any

import numpy as np
import torch
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler

from loaderlab import draw
from loaderlab.course.checking import NotYet, take, trying
from loaderlab.lessons.common.results import of_type, shown, unpack, whole_number, wrong_form
from loaderlab.lessons.common.running import epoch_of, in_a_second_run
from loaderlab.lessons.common.values import single_values

FIRST_VALUE = 1000  # of sample 0, so that a sample cannot be mistaken for an index
EPOCHS_TO_JUDGE = 200  # in so many, every one of 11 shuffled batches comes first at some time
DRAWS = 4000  # in one epoch of a balancing loader
TOLERANCE = 0.03  # of a share of two such epochs: over five standard deviations


def check_split_loaders(answer: Any) -> str:
    cases = [
        (20, [15, 3, 8, 9], 4),
        (31, [0, 30, 12, 7, 21], 3),
        (19, [2], 1),
        (21, [0], 4),
        (18, [], 5),
    ]
    cases += [(n, torch.randperm(n)[: n // 3].tolist(), size) for n, size in [(40, 7), (50, 64)]]
    for length, held_out, size in cases:
        setting = f"With {length} samples, `held_out={held_out}` and `batch_size={size}`,"
        call = f"{setting} `split_loaders`"
        exclusive = "A sampler replaces `shuffle`, so give one or the other."
        with trying(call, {ValueError: exclusive}):
            result = answer([FIRST_VALUE + i for i in range(length)], list(held_out), size)
        training, validation = (
            of_type(loader, DataLoader, call, "two `DataLoader` objects")
            for loader in unpack(result, call, "training", "validation")
        )
        rest = sorted(set(range(length)) - set(held_out))
        orders = [_served(training, length, size, f"{setting} training") for _ in range(3)]
        for served in orders:
            _compare_training(served, rest, held_out, setting)
        if len(set(map(tuple, orders))) < len(orders):
            raise NotYet(f"{setting} training has the same order twice. Which sampler reshuffles?")
        for epoch in range(2):
            served = _served(validation, length, size, f"{setting} validation")
            if served != held_out:
                hint = "Keep the order given, and serve all of it in every epoch."
                if epoch:
                    hint = "The first epoch was right, and this is the second. Can it start again?"
                elif served == list(range(len(held_out))):
                    hint = "`SequentialSampler` looks only at the length of what it is given."
                raise NotYet(f"{setting} validation served the indices {served}. {hint}")
    _split_equal_samples(answer)
    return "The two loaders share no sample, and only training is shuffled."


def _split_equal_samples(answer: Any) -> None:
    values, held_out = [0, 0, 0, 1, 1, 2, 2, 2], [5, 1]
    dataset = [FIRST_VALUE + value for value in values]
    setting = f"With the samples {shown(dataset)} and `held_out={held_out}`,"
    with trying(f"{setting} `split_loaders`"):
        training, validation = answer(list(dataset), list(held_out), 2)
    got = [_served(loader, len(values), 2, setting) for loader in (training, validation)]
    if (sorted(got[0]), got[1]) != ([0, 0, 1, 1, 2, 2], [2, 0]):
        raise NotYet(
            f"{setting} training served {len(got[0])} samples and validation {len(got[1])}. Real "
            "data has equal samples. Split by index, and not by value."
        )


def _served(loader: Any, length: int, size: int, what: str) -> list[int]:
    """The indices of the samples in one epoch, if its batches have the right form and size."""
    batches = epoch_of(loader, what)
    for batch in batches:
        if not isinstance(batch, torch.Tensor) or batch.ndim != 1:
            raise wrong_form(batch, what, "batches of `batch_size` samples")
    values = [value for batch in batches for value in batch.tolist()]
    if not all(value - FIRST_VALUE in range(length) for value in values):
        raise NotYet(
            f"{what} served {shown(values)}, but the samples are the numbers from {FIRST_VALUE} "
            "up. Did the loader get a list of indices in place of the dataset?"
        )
    sizes = [len(batch) for batch in batches]
    if any(found != size for found in sizes[:-1]) or max(sizes, default=0) > size:
        raise NotYet(
            f"{what} has batches of the sizes {shown(sizes)}. Do both loaders get `batch_size`?"
        )
    return [int(value) - FIRST_VALUE for value in values]


def _compare_training(
    served: list[int], rest: list[int], held_out: list[int], setting: str
) -> None:
    if sorted(served) == sorted(held_out) != []:
        raise NotYet(f"{setting} the first loader serves `held_out`. Return training first.")
    if leaked := sorted(set(served) & set(held_out)):
        hint = "Leave them out of training."
        if sorted(served) == list(range(len(rest))):
            hint = "`RandomSampler` looks only at the length of a list. Which one uses its items?"
        raise NotYet(f"{setting} training served {leaked} too. Those are held out. {hint}")
    if sorted(served) != rest:
        raise NotYet(
            f"{setting} a training epoch served the indices {sorted(served)}. Each index that is "
            "not held out should come exactly once, in every epoch."
        )


def check_ShuffledChunks(answer: Any) -> str:
    for length, size in [(9, 3), (10, 3), (2, 5), *product(range(1, 13), range(1, 6))]:
        _chunk_epochs(answer, length, size, 3)
    epochs = _chunk_epochs(answer, 41, 4, EPOCHS_TO_JUDGE)
    name = "`ShuffledChunks(41, 4)`"
    orders = {tuple(chunk[0] for chunk in epoch) for epoch in epochs}
    if len(orders) < 0.9 * len(epochs):  # there are 40 million orders, so repeats are rare
        raise NotYet(
            f"{name} had {draw.count(len(orders), 'order')} in {len(epochs)} epochs. Each epoch "
            "needs a new random one. When is the order drawn? Is it always from the same seed?"
        )
    if late := [chunk for chunk in epochs[0] if all(epoch[0] != chunk for epoch in epochs)]:
        raise NotYet(
            f"In {len(epochs)} epochs of {name}, the batch {late[0]} never came first. Is every "
            "batch part of the shuffle?"
        )
    return "No index is lost, the length is right, and every epoch has its own order."


def _chunk_epochs(answer: Any, length: int, size: int, count: int) -> list[list[list[int]]]:
    """Some epochs of one sampler, if each has the right batches."""
    name = f"`ShuffledChunks({length}, {size})`"
    wanted = list(BatchSampler(range(length), size, drop_last=False))
    with trying(name):
        sampler = answer(length, size)
    epochs: list[list[list[int]]] = []
    for _ in range(count):
        with trying(f"A loop over {name}"):
            chunks = take(sampler, name, 100)
        epoch = [_indices(chunk, f"A step of a loop over {name}") for chunk in chunks]
        if epochs and not epoch:
            raise NotYet(f"{name} is empty in a later epoch. Does `__iter__` start a new pass?")
        served = {index for chunk in epoch for index in chunk}
        if missing := sorted(set(range(length)) - served):
            hint = "Does each batch start where the one before it stops?"
            if missing == wanted[-1]:
                hint = "What happens to the last, shorter batch?"
            raise NotYet(
                f"{name} yielded {length - len(missing)} of the {length} indices; {missing} "
                f"never came. {hint}"
            )
        if served and max(served) >= length:
            raise NotYet(f"{name} yielded index {max(served)}. Where must the last chunk stop?")
        if [] in epoch:
            raise NotYet(f"{name} yielded an empty batch. How many batches should there be?")
        if sorted(epoch) != wanted:
            raise NotYet(
                f"{name} yielded {shown(epoch)}. The batches should be {shown(wanted)}, in any "
                "order. Shuffle the batches, and not the indices."
            )
        epochs.append(epoch)
    with trying(f"The length of {name}", {TypeError: "`__len__` must return an `int`."}):
        promised = len(sampler)
    if promised != len(wanted):
        batches = draw.count(len(wanted), "batch", "batches")
        raise NotYet(f"{name} yields {batches}, but its `len` says {promised}.")
    return epochs


def _indices(value: Any, call: str) -> list[int]:
    try:
        items = iter(value)
    except TypeError:
        raise wrong_form(value, call, "a list or a range of indices") from None
    with trying(call):
        taken = take(items, call)
    return [whole_number(index, f"{call}, as an index,") for index in taken]


def check_equal_classes_loader(answer: Any) -> str:
    cases: list[dict[Any, float]] = [
        {0: 0.8, 1: 0.2},
        {0.5: 0.62, -1.0: 0.38},
        {"cat": 0.1, "dog": 0.85, "émeu": 0.05},
        {np.int64(7): 0.6, np.int64(0): 0.3, np.int64(3): 0.06, np.int64(12): 0.04},
    ]
    for shares, size in zip(cases, (64, 500, 50, 300), strict=True):
        _check_balance(answer, {name: round(share * DRAWS) for name, share in shares.items()}, size)
    return "Every class gets an equal share of the draws."


def _check_balance(answer: Any, sizes: dict[Any, int], size: int) -> None:
    labels = [name for name, count in sizes.items() for _ in range(count)]  # sorted by class
    told = ", ".join(f"{count:,} of class {shown(name)}" for name, count in sizes.items())
    call = f"With {told}, and `batch_size={size}`, your loader"
    with trying(call, {Exception: "`labels` is a list of names, or of any numbers."}):
        result = answer([FIRST_VALUE + index for index in range(DRAWS)], list(labels), size)
    loader = of_type(result, DataLoader, call, "a `DataLoader`")
    first, second = (_served(loader, DRAWS, size, call) for _ in range(2))
    if not len(first) == len(second) == DRAWS:
        raise NotYet(
            f"{call} served {len(first):,} and then {len(second):,} samples. Every epoch needs "
            f"{DRAWS:,} draws."
        )
    if Counter(first) == Counter(second):
        raise NotYet(
            f"{call} served the same samples in two epochs. Does it draw with replacement, and "
            "again in each epoch?"
        )
    drawn = {name: [i for i in first + second if labels[i] == name] for name in sizes}
    shares = {name: len(own) / (2 * DRAWS) for name, own in drawn.items()}
    if any(abs(share - 1 / len(sizes)) > TOLERANCE for share in shares.values()):
        found = ", ".join(f"{share:.0%} to {shown(name)}" for name, share in shares.items())
        hint = "What should the weights of one class add up to?"
        if max(first) < len(sizes):
            hint = "The sampler needs one weight for each sample, not one for each class."
        raise NotYet(f"{call} gave {found}. {hint}")
    for name, own in drawn.items():
        expected = sizes[name] * (1 - (1 - 1 / sizes[name]) ** len(own))  # different samples
        early = sum(index - labels.index(name) < sizes[name] / 2 for index in own) / len(own)
        if len(set(own)) < 0.9 * expected or abs(early - 0.5) > 2 * TOLERANCE:
            raise NotYet(
                f"{call} prefers some samples of class {shown(name)}. Give the samples of one "
                "class the same weight."
            )


def check_unpadded_loader(answer: Any) -> str:
    for length, ranks, size in [(6, 2, 2), (10, 3, 3), (5, 1, 2), (2, 4, 1), (101, 8, 4)]:
        _check_shares(answer, list(range(length)), ranks, size)
    _check_shares(answer, [0, 0, 0, 1, 1, 2, 2], 2, 3)
    here = _share(answer, 0)
    if sorted(here + in_a_second_run("Rank 1", _share, answer, 1)) != list(range(40)):
        raise NotYet("Each real rank is a Python of its own, and there the shares do not fit.")
    return "Every sample is counted exactly once, and the shares differ by one at most."


def _share(answer: Any, rank: int) -> list[int]:
    with trying(call := f"`unpadded_loader(dataset, 4, {rank}, 2)`"):
        loader = answer([FIRST_VALUE + index for index in range(40)], 4, rank, 2)
    return _served(loader, 40, 4, call)


def _check_shares(answer: Any, values: list[int], ranks: int, size: int) -> None:
    setting = f"With {draw.count(len(values), 'sample')} and {draw.count(ranks, 'rank')},"
    loaders = {}
    for rank in range(ranks):
        call = f"{setting} `unpadded_loader(dataset, {size}, {rank}, {ranks})`"
        with trying(call):
            result = answer([FIRST_VALUE + value for value in values], size, rank, ranks)
        loaders[call] = of_type(result, DataLoader, call, "a `DataLoader`")
    for epoch in range(2):
        shares = [_served(loader, len(values), size, call) for call, loader in loaders.items()]
        served = Counter(value for share in shares for value in share)
        if twice := sorted(served - Counter(values)):
            raise NotYet(
                f"{setting} the shares are {shown(shares)}, so {twice[:10]} would be counted "
                "twice. Is there padding, or does each rank choose from an order of its own?"
            )
        if missing := sorted(Counter(values) - served):
            hint = "Can the sampler start again?" if epoch else "Who takes the rest?"
            raise NotYet(f"{setting} no rank serves {missing[:10]} in epoch {epoch}. {hint}")
        sizes = [len(share) for share in shares]
        if max(sizes) - min(sizes) > 1:
            raise NotYet(
                f"{setting} the shares have the sizes {sizes}. They may differ by one at most. "
                "Spread the remainder over the ranks."
            )


class _OwnSampler(DistributedSampler[Any]):
    """Projects often make a subclass."""


def check_start_epoch(answer: Any) -> str:
    dataset: Any = range(12)
    first, third, reference = (DistributedSampler[Any](dataset, 2, rank=0) for _ in range(3))
    second = _OwnSampler(dataset, 2, rank=0)
    for given, sampler, loader, hint in [
        (
            "a `sampler`",
            first,
            DataLoader(dataset, batch_size=2, sampler=first),
            "The old function was right for this kind of loader.",
        ),
        (
            "a `batch_sampler`",
            second,
            DataLoader(dataset, batch_sampler=BatchSampler(second, 2, drop_last=False)),
            "With a `batch_sampler`, `loader.sampler` is not the sampler in use.",
        ),
        (
            "a `sampler` and `batch_size=None`",
            third,
            DataLoader(dataset, batch_size=None, sampler=third),
            "Its `batch_sampler` is `None`. The old function was right for it.",
        ),
    ]:
        for epoch in (3, 1, 0):
            call = f"On a loader that was given {given}, `start_epoch(loader, {epoch})`"
            with trying(call, {AttributeError: hint}):
                answer(loader, epoch)
            reference.set_epoch(epoch)
            if list(single_values(epoch_of(loader, call))) != list(reference):
                raise NotYet(
                    f"{call} left the `DistributedSampler` at epoch {sampler.epoch}. {hint}"
                )
    others: list[dict[str, Any]] = [{"shuffle": True}, {"batch_sampler": [[0, 1]]}]
    for options in [*others, {"batch_size": None}]:
        loader = DataLoader(dataset, **options)
        [(name, value)] = options.items()
        call = f"On `DataLoader(dataset, {name}={value})`, `start_epoch`"
        before = dict(vars(loader.sampler))
        with trying(call, {AttributeError: "Check that an attribute exists before you use it."}):
            answer(loader, 1)
        if vars(loader.sampler) != before:
            raise NotYet(f"{call} changed the sampler. Do nothing for such a loader.")
    return "It finds the sampler that is really in use, and does not change other loaders."
