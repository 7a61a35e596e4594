"""Checkers for lesson 03, collate_fn."""

import copy
import random
from typing import Any

import torch
from torch.utils.data import BatchSampler, DataLoader, default_collate

from loaderlab.course.checking import NotYet, take, trying


def check_collate_photos(answer: Any) -> str:
    even = [["cat", "sofa"], ["dog", "park"]]
    for tags in (even, [["owl"], [], ["fox", "snow", "night"]]):
        samples = [
            {"image": torch.full((1, 2, 2), float(i)), "score": i + 0.5, "tags": list(own)}
            for i, own in enumerate(tags)
        ]
        setting = f"For samples tagged `{tags}`,"
        uneven = "`default_collate` refuses lists of unequal length, so keep the tags from it."
        with trying(f"{setting} collating", {RuntimeError: uneven}):
            given = copy.deepcopy(samples)
            batch = answer(given)
            images, scores, got = batch["image"], batch["score"], list(map(list, batch["tags"]))
        if repr(given) != repr(samples):
            raise NotYet("The samples were changed, and the next epoch needs them. Use copies.")
        wanted = default_collate([(sample["image"], sample["score"]) for sample in samples])
        if got != tags:
            raise NotYet(f"{setting} the batch's tags are `{got}`. Item i must be sample i's.")
        if not (isinstance(images, torch.Tensor) and torch.equal(images, wanted[0])):
            raise NotYet(f"The images should be one tensor of shape `{tuple(wanted[0].shape)}`.")
        if not (isinstance(scores, torch.Tensor) and scores.tolist() == wanted[1].tolist()):
            raise NotYet(f"The scores are `{scores}`, and should be a tensor of one for each.")
        if scores.dtype != torch.float32:
            raise NotYet(f"The scores are `{scores.dtype}`, which a float32 layer refuses.")
    return "Each photo keeps its own tags, however many it has."


def check_pad_batch(answer: Any) -> str:
    for rows in ([[5, 6, 7], [8]], [[4], [1, 2], [3, 9]], [[7, 0], [0, 3, 0]]):
        call = f"`pad_batch` of `{rows}`"
        width = max(map(len, rows))
        with trying(call):
            tokens, mask = answer([torch.tensor(row) for row in rows])
            got, got_mask = tokens.tolist(), mask.tolist()
        if got != [row + [0] * (width - len(row)) for row in rows]:
            raise NotYet(f"{call} gave `{got}`. One row a sample, in order, zeros on the right.")
        if (tokens.dtype, mask.dtype) != (torch.int64, torch.bool):
            raise NotYet(
                f"{call} gave `{tokens.dtype}` and `{mask.dtype}`. An embedding needs the tokens "
                "as int64, and the mask should be bool."
            )
        wanted = [[i < len(row) for i in range(width)] for row in rows]
        if got_mask != wanted:
            hint = "True marks a real token."
            if got_mask == (tokens != 0).tolist():
                hint = "Here 0 is a real token too. Build the mask from the lengths."
            raise NotYet(f"{call} gave the mask `{got_mask}`, not `{wanted}`. {hint}")
    return "The mask comes from the lengths, so it holds whatever the tokens are."


def check_bucket_batches(answer: Any) -> str:
    for count, size, pool in [(400, 8, 10), (203, 5, 8)]:
        torch.manual_seed(0)
        lengths = random.Random(count).sample(range(1, 1000), count)
        call = f"`bucket_batches({count} lengths, {size}, {pool})`"
        with trying(call):
            epochs = [
                [list(map(int, batch)) for batch in take(answer(list(lengths), size, pool), call)]
                for _ in range(2)
            ]
        first = epochs[0]
        served = sorted(index for batch in first for index in batch)
        if served != list(range(count)):
            raise NotYet(
                f"{call} served {len(served)} indices, {len(set(served))} of them different. "
                "Each index, not its length, should come once: the last pool's too."
            )
        if sorted(map(len, first)) != sorted(map(len, BatchSampler(range(count), size, False))):
            raise NotYet(f"{call} should give batches of {size}, with at most one shorter.")
        widths = [max(lengths[index] for index in batch) for batch in first]
        waste = 1 - sum(lengths) / sum(w * len(b) for w, b in zip(widths, first, strict=True))
        if waste > 0.25:
            raise NotYet(f"{call} still pads {waste:.0%}. Is each pool sorted by length?")
        if sorted(map(sorted, first)) == sorted(map(sorted, epochs[1])):
            raise NotYet(
                f"{call} made the same batches twice. Shuffle before cutting the pools, with no "
                "fixed seed, and sort only within a pool."
            )
        rising = sum(a < b for a, b in zip(widths, widths[1:], strict=False)) / (len(widths) - 1)
        if not 0.25 < rising < 0.75:
            raise NotYet(f"{call} serves each pool in order of length. Shuffle the batches too.")
    return "Little padding, every sample once, and new batches in every epoch."


def check_collate_survivors(answer: Any) -> str:
    cases: list[list[Any]] = [
        [(1, "a"), None, (3, "c")],
        [None, None, (5, "e")],
        [0, None, 2],
        [torch.tensor([1, 2]), torch.tensor([3, 4])],
        [None, None],
    ]
    hints: dict[type[BaseException], str] = {
        IndexError: "What is left when every sample is bad?",
        RuntimeError: "Test with `is None`: a tensor has no single truth value.",
    }
    for samples in cases:
        call = f"`collate_survivors({samples})`"
        with trying(call, hints):
            batch, dropped = answer(list(samples))
        good = [sample for sample in samples if sample is not None]
        wanted = default_collate(good) if good else None, len(samples) - len(good)
        if repr((batch, dropped)) != repr(wanted):
            hint = "Only `None` is bad: 0 is a sample." if samples[0] == 0 else ""
            if repr(batch) == repr(wanted[0]):
                hint = "Count the samples that you left out."
            raise NotYet(f"{call} gave `{(batch, dropped)}`, not `{wanted}`. {hint}")
    return "Bad samples are left out and counted, even when none is good."


class _CountedRows(torch.Tensor):
    """A table that counts how often it is indexed."""

    reads = 0

    def __getitem__(self, rows: Any) -> torch.Tensor:
        self.reads += 1
        return self.as_subclass(torch.Tensor)[rows]


def check_fast_loader(answer: Any) -> str:
    for length, size in [(22, 4), (30, 10)]:
        torch.manual_seed(0)
        labels = torch.arange(length)
        table = torch.stack([labels * 10, labels * 10 + 1, labels * 10 + 2], dim=1)
        features = table.as_subclass(_CountedRows)
        setting = f"With {length} rows and `batch_size={size}`,"
        twice = "Your batch is already whole. What does the default `collate_fn` then do to it?"
        with trying(f"{setting} an epoch", {RuntimeError: twice}):
            loader = answer(features, labels, size)
            if not isinstance(loader, DataLoader):
                raise NotYet(f"Return a `DataLoader`; this is a `{type(loader).__name__}`.")
            batches = [(x, y) for x, y in take(loader, "An epoch")]
            served = torch.cat([y for _, y in batches]).tolist()
        if features.reads > len(batches):
            raise NotYet(
                f"{setting} `features` was indexed {features.reads} times for {len(batches)} "
                "batches. A tensor takes a whole list of indices at once."
            )
        paired = all(torch.equal(x, table[y]) for x, y in batches)
        if not paired or sorted(served) != labels.tolist() or len(batches[0][1]) != size:
            raise NotYet(f"{setting} each row should come once, with its label, {size} at a time.")
        if served == labels.tolist():
            raise NotYet(f"{setting} the rows came in their stored order. It should shuffle.")
    return "One indexing operation a batch, and the loader still shuffles."
