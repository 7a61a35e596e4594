"""Checkers for lesson 02, Samplers."""

from collections import Counter
from itertools import product
from typing import Any

import torch
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler

from loaderlab import draw
from loaderlab.course.checking import NotYet, take, trying
from loaderlab.lessons.common.results import of_type, shown, unpack, whole_number, wrong_form

FIRST_VALUE = 1000  # of sample 0, so that a sample cannot be mistaken for an index
EPOCHS_TO_JUDGE = 200  # in so many, every one of 11 shuffled batches comes first at some time
TOLERANCE = 1e-4  # well above the rounding error of float32 weights


def check_split_loaders(answer: Any) -> str:
    cases = [(20, [15, 3, 8, 9], 4), (31, [0, 30, 12, 7, 21], 3), (18, [], 5), (19, [2], 1)]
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
    return "The two loaders share no sample, and only training is shuffled."


def _served(loader: Any, length: int, size: int, what: str) -> list[int]:
    """The indices of the samples in one epoch, if its batches have the right form and size."""
    with trying(what):
        batches = take(loader, what, 1000)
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
    for length, size in [(9, 3), (10, 3), (2, 5), *product(range(13), range(1, 6))]:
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
        if epochs and wanted and not epoch:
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


def check_balancing_weights(answer: Any) -> str:
    cases = [[0, 0, 0, 1], [2, 0, 1, 1, 2, 2, 2], [5, 0, 0, 5, 5, 3], [1, 1], [0]]
    cases += [torch.randint(classes, (60,)).square().tolist() for classes in (2, 4, 12)]
    for values in cases:
        labels = torch.tensor(values)
        call = f"For the labels {shown(values)}, `balancing_weights`"
        with trying(call, {IndexError: "A class number may be missing from the labels."}):
            result = answer(labels.clone())
        try:
            weights = torch.as_tensor(result, dtype=torch.float64)
        except (TypeError, ValueError, RuntimeError):
            raise wrong_form(result, call, "a tensor or a list of numbers") from None
        if weights.shape != labels.shape:
            raise NotYet(
                f"{call} gave weights of shape `{tuple(weights.shape)}` for {len(values)} samples. "
                "The sampler needs one for each sample, not one for each class."
            )
        if not (weights.isfinite() & (weights > 0)).all():
            raise NotYet(
                f"{call} gave {shown(weights.tolist())}. Each weight must be a finite number "
                "above 0, or its sample cannot be drawn."
            )
        classes = {label: weights[labels == label] for label in sorted(set(values))}
        shares = {label: float(own.sum() / weights.sum()) for label, own in classes.items()}
        if any(abs(share * len(shares) - 1) > TOLERANCE for share in shares.values()):
            told = ", ".join(f"{share:.1%} for class {label}" for label, share in shares.items())
            raise NotYet(
                f"{call} gave weights that divide the draws unequally: {told}. What should the "
                "weights of one class add up to?"
            )
        if any(own.max() > own.min() * (1 + TOLERANCE) for own in classes.values()):
            raise NotYet(
                f"{call} gave {shown(weights.tolist())}. Give the samples of one class the same "
                "weight."
            )
    return "Every class gets an equal share of the draws."


def check_evaluation_share(answer: Any) -> str:
    for length, ranks in [(6, 2), (10, 3), (2, 4), *product(range(13), range(1, 6)), (101, 8)]:
        setting = f"With {draw.count(length, 'sample')} and {draw.count(ranks, 'rank')},"
        shares = []
        for rank in range(ranks):
            call = f"`evaluation_share({length}, {rank}, {ranks})`"
            with trying(call):
                share = answer(length, rank, ranks)
            shares.append(_indices(share, call))
        served = Counter(index for share in shares for index in share)
        if twice := sorted(index for index, times in served.items() if times > 1):
            raise NotYet(
                f"{setting} the shares are {shown(shares)}, so {twice[:10]} would be counted "
                "twice. Is there padding, or does each rank choose from an order of its own?"
            )
        if outside := sorted(set(served) - set(range(length))):
            raise NotYet(f"{setting} {outside[:10]} are not in the dataset. Where must it stop?")
        if missing := sorted(set(range(length)) - set(served)):
            raise NotYet(f"{setting} no rank gets {missing[:10]}. Who takes the rest?")
        sizes = [len(share) for share in shares]
        if max(sizes) - min(sizes) > 1:
            raise NotYet(
                f"{setting} the shares have the sizes {sizes}. They may differ by one at most. "
                "Spread the remainder over the ranks."
            )
    return "Every sample is counted exactly once, and the shares differ by one at most."


def check_start_epoch(answer: Any) -> str:
    dataset: Any = range(12)
    first, second, third = (DistributedSampler[Any](dataset, 2, rank=0) for _ in range(3))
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
            if sampler.epoch != epoch:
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
