"""Checkers for lesson 01, Dataset and DataLoader."""

import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset

from loaderlab.course.checking import NotYet, take, trying


def check_Windows(answer: Any) -> str:
    for length, width in [(6, 3), (9, 1), (4, 3), (2, 3)]:
        series = torch.arange(length) * 10
        name = f"`Windows({series.tolist()}, {width})`"
        wanted = [(series[i : i + width].tolist(), 10 * (i + width)) for i in range(length - width)]
        with trying(f"The length of {name}", {ValueError: "Can a length be negative?"}):
            dataset = answer(series, width)
            if len(dataset) != len(wanted):
                raise NotYet(
                    f"{name} has length {len(dataset)}, but {len(wanted)} windows fit. "
                    "Every window needs one more value after it, as its target."
                )
        for i, pair in enumerate(wanted):
            with trying(f"Item {i} of {name}"):
                window, target = dataset[i]
                got: Any = torch.as_tensor(window).tolist(), torch.as_tensor(target).tolist()
            if not isinstance(window, torch.Tensor):
                raise NotYet(f"The window is a `{type(window).__name__}`. Keep it a tensor.")
            if got != pair:
                raise NotYet(
                    f"Item {i} of {name} is `{got}`, and should be `{pair}`. "
                    "The target is the single value just past the window."
                )
        with trying(f"A `for` loop over {name}", {Exception: "Which exception ends such a loop?"}):
            looped = take(dataset, f"A `for` loop over {name}", 100)
        if len(looped) != len(wanted):
            raise NotYet(f"A `for` loop over {name} gave {len(looped)} items, not {len(wanted)}.")
    return "Every window has its target, and both a loader and a `for` loop know where to stop."


def check_Readings(answer: Any) -> str:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for text in ("20.5\n21.0\n19.5\n", "1.5\n\n-2.0\n\n"):
            path = Path(folder, f"{len(text)}.log")
            path.write_text(text, encoding="utf-8")
            wanted = [float(line) for line in text.split()]
            hints: dict[type[BaseException], str] = {ValueError: "Are blank lines skipped?"}
            with trying(f"Reading a file that holds `{text!r}`", hints):
                dataset = answer(path)
                if not isinstance(dataset, IterableDataset):
                    raise NotYet("A loader would index this object. Subclass `IterableDataset`.")
                first = take(dataset, "The first epoch")
            if first != wanted:
                raise NotYet(f"For `{text!r}` it gave `{first}`, not the floats `{wanted}`.")
            with path.open("a", encoding="utf-8") as log:
                log.write("7.0\n")
            with trying("A second epoch", {ValueError: "When is the file opened?"}):
                second = take(dataset, "The second epoch")
            if second != [*wanted, 7.0]:
                raise NotYet(
                    f"The first epoch was right. Then the line `7.0` was added, and the second "
                    f"gave `{second}`. Is the file opened once, or once an epoch?"
                )
    return "Each epoch reads the file afresh, one line at a time."


def check_stream_batches(answer: Any) -> str:
    for length, size, drop_last in [(6, 3, False), (7, 3, False), (7, 3, True), (6, 2, True)]:
        call = f"`stream_batches(a stream of 0 to {length - 1}, {size}, drop_last={drop_last})`"
        dataset: Any = range(length)
        wanted = [batch.tolist() for batch in DataLoader(dataset, size, drop_last=drop_last)]
        with trying(call, {TypeError: "A stream has no length and cannot be indexed."}):
            batches = take(answer((i for i in dataset), size, drop_last), call)
            if not all(isinstance(batch, torch.Tensor) for batch in batches):
                raise NotYet(f"{call} gave `{batches}`. Pass each list to `default_collate`.")
        got = [batch.tolist() for batch in batches]
        if got != wanted:
            hint = "Start a new list after each batch."
            if got[: length // size] == wanted[: length // size]:
                hint = "What should happen to the last, shorter batch?"
            raise NotYet(f"{call} gave `{got}`, and torch gives `{wanted}`. {hint}")
    with trying("`stream_batches(range(5), 2, False)`"):
        if len(list(islice(answer(range(5), 2, False), 4))) != 3:
            raise NotYet(
                "`stream_batches(range(5), 2, False)` should give three batches. Does it start a "
                "new pass over the source for each one?"
            )
    read = []

    def long_stream() -> Iterator[int]:
        for i in range(1000):
            read.append(i)
            yield i

    with trying("Taking one batch from a long stream"):
        next(iter(answer(long_stream(), 4, False)))
    if len(read) > 5:
        raise NotYet(
            f"For its first batch of 4 it read {len(read):,} samples. A stream may never end: "
            "yield each batch as soon as it is full."
        )
    return "It matches torch, and reads no further ahead than it must."


def check_training_loader(answer: Any) -> str:
    for length, size in [(23, 5), (40, 8)]:
        torch.manual_seed(0)
        labels = torch.arange(length)
        features = torch.stack([labels * 10.0, labels * 10.0 + 1], dim=1)
        setting = f"With {length} samples and `batch_size={size}`,"
        with trying(f"{setting} three epochs"):
            loader = answer(features.clone(), labels.clone(), size)
            if not isinstance(loader, DataLoader):
                raise NotYet(f"Return a `DataLoader`; this is a `{type(loader).__name__}`.")
            epochs = [[(x, y) for x, y in take(loader, "An epoch")] for _ in range(3)]
            shape = tuple(epochs[0][0][0].shape)
        if shape != (size, 2):
            raise NotYet(
                f"{setting} the first batch of features has shape `{shape}`, not `{(size, 2)}`. "
                "Who is doing the batching?"
            )
        for epoch in epochs:
            if not all(torch.equal(x, features[y]) for x, y in epoch):
                raise NotYet(f"{setting} features came with the wrong labels. Shuffled apart?")
            served = sorted(torch.cat([y for _, y in epoch]).tolist())
            if served != labels.tolist():
                raise NotYet(
                    f"{setting} an epoch served {len(served)} samples, {len(set(served))} of them "
                    "different. Each should come exactly once, the last few too."
                )
        groups = [{frozenset(y.tolist()) for _, y in epoch} for epoch in epochs]
        if groups[0] == groups[1] == groups[2]:
            raise NotYet(
                f"{setting} every epoch has the same batches. Does the shuffle happen once, or "
                "once an epoch?"
            )
    return "Every sample comes once an epoch, with its own label and in new company."
