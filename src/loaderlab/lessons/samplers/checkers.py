"""Checkers for lesson 02, Samplers."""

from typing import Any

import torch
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler

from loaderlab.course.checking import NotYet, take, trying


def check_split_loaders(answer: Any) -> str:
    for length, held_out in [(20, [15, 3, 8, 9]), (31, [0, 30, 12, 7, 21])]:
        torch.manual_seed(0)
        setting = f"With {length} samples and `held_out={held_out}`,"
        exclusive = "A sampler replaces `shuffle`, so give one or the other."
        with trying(f"{setting} two epochs", {ValueError: exclusive}):
            training, validation = (
                [[int(x) // 10 for batch in take(loader, "An epoch") for x in batch] for _ in "12"]
                for loader in answer([10 * i for i in range(length)], list(held_out), 4)
            )
        if leaked := sorted(set(training[0]) & set(held_out)):
            raise NotYet(
                f"{setting} training served {leaked} as well. Those are held out. (`RandomSampler` "
                "looks only at the length of a list. Which sampler uses its contents?)"
            )
        if sorted(training[0] + held_out) != list(range(length)):
            raise NotYet(f"{setting} training served {sorted(training[0])}: each other one, once?")
        if training[0] == training[1]:
            raise NotYet(f"{setting} training has the same order twice. Which sampler reshuffles?")
        for served in validation:
            if served != held_out:
                hint = "Keep the order given, in every epoch."
                if served == list(range(len(held_out))):
                    hint = "`SequentialSampler` looks only at the length of what it is given."
                raise NotYet(f"{setting} validation served {served}. {hint}")
    return "The two never overlap, and only training is shuffled."


def check_ShuffledChunks(answer: Any) -> str:
    for length, size in [(9, 3), (10, 3), (2, 5), (41, 4)]:
        torch.manual_seed(0)
        name = f"`ShuffledChunks({length}, {size})`"
        with trying(name):
            sampler = answer(length, size)
            epochs = [[list(map(int, chunk)) for chunk in take(sampler, name)] for _ in range(3)]
            promised = len(sampler)
        wanted = list(BatchSampler(range(length), size, drop_last=False))
        for number, epoch in enumerate(epochs):
            if number and not epoch:
                raise NotYet(f"{name} is empty in its second epoch. Does `__iter__` start afresh?")
            served = [index for chunk in epoch for index in chunk]
            if missing := sorted(set(range(length)) - set(served)):
                raise NotYet(
                    f"{name} yielded {length - len(missing)} of the {length} indices; {missing} "
                    "never came. What happens to the last, shorter batch?"
                )
            if max(served) >= length:
                raise NotYet(f"{name} yielded index {max(served)}. Where must the last chunk stop?")
            if sorted(epoch) != wanted:
                raise NotYet(f"{name} yielded {epoch}. Each chunk should be a run of neighbours.")
        if promised != len(wanted):
            raise NotYet(f"{name} yields {len(wanted)} batches, but its `len` says {promised}.")
    if epochs[0] == epochs[1] == epochs[2]:
        raise NotYet(f"{name} had the same order in three epochs. When is the order drawn?")
    return "No index is lost, the length is honest, and every epoch has its own order."


def check_balancing_weights(answer: Any) -> str:
    for values in ([0, 0, 0, 1], [2, 0, 1, 1, 2, 2, 2], [5, 0, 0, 5, 5, 3]):
        labels = torch.tensor(values)
        call = f"`balancing_weights(torch.tensor({values}))`"
        with trying(call, {IndexError: "A class number may be missing from the labels."}):
            weights = torch.as_tensor(answer(labels.clone()), dtype=torch.float64)
        if weights.shape != labels.shape:
            raise NotYet(
                f"{call} gave {weights.numel()} weights for {len(values)} samples. The sampler "
                "wants one for each sample, not for each class."
            )
        shares = {c: float(weights[labels == c].sum() / weights.sum()) for c in sorted(set(values))}
        if not all(abs(share * len(shares) - 1) < 1e-4 for share in shares.values()):
            told = ", ".join(f"{share:.0%} for class {c}" for c, share in shares.items())
            raise NotYet(f"With {call} the draws would be {told}. Should rare ones weigh more?")
        if any(len(weights[labels == c].unique()) > 1 or weights.min() < 0 for c in shares):
            raise NotYet(f"{call} gave {weights.tolist()}. A class shares one positive weight.")
    return "Every class gets an equal share of the draws."


def check_evaluation_share(answer: Any) -> str:
    for length, ranks in [(6, 2), (10, 3), (2, 4), (101, 8)]:
        setting = f"With {length} samples and {ranks} ranks,"
        with trying(f"`evaluation_share({length}, rank, {ranks})`"):
            shares = [take(answer(length, rank, ranks), "A share") for rank in range(ranks)]
            served = sorted(int(index) for share in shares for index in share)
        if twice := sorted({index for index in served if served.count(index) > 1}):
            raise NotYet(f"{setting} {twice[:10]} would be counted twice. Shares may be unequal.")
        if served != list(range(length)):
            odd = sorted(set(served) ^ set(range(length)))
            raise NotYet(f"{setting} {odd[:10]} are missing or out of range. Who takes the rest?")
        sizes = [len(share) for share in shares]
        if max(sizes) - min(sizes) > 1:
            raise NotYet(f"{setting} the shares have sizes {sizes}. Spread the remainder out.")
    return "Every sample is counted exactly once, and no rank has more than one extra."


def check_start_epoch(answer: Any) -> str:
    dataset: Any = range(12)
    for where in ("sampler", "batch_sampler"):
        sampler = DistributedSampler[Any](dataset, num_replicas=2, rank=0)
        loader = DataLoader(dataset, batch_size=2, sampler=sampler)
        if where == "batch_sampler":
            loader = DataLoader(dataset, batch_sampler=BatchSampler(sampler, 2, drop_last=False))
        for epoch in (3, 1):
            with trying(f"A loader that was given a `{where}`", {AttributeError: _LOOK_INSIDE}):
                answer(loader, epoch)
            if sampler.epoch != epoch:
                raise NotYet(
                    f"On a loader that was given a `{where}`, `start_epoch(loader, {epoch})` left "
                    f"the `DistributedSampler` at epoch {sampler.epoch}. {_LOOK_INSIDE}"
                )
    for plain in (DataLoader(dataset, shuffle=True), DataLoader(dataset, batch_sampler=[[0, 1]])):
        with trying("A loader with no `DistributedSampler`", {AttributeError: "Ask first."}):
            answer(plain, 1)
    return "It finds the sampler that is really in use, and leaves other loaders alone."


_LOOK_INSIDE = "With a `batch_sampler`, `loader.sampler` is not the sampler in use."
