"""Checkers for lesson 01, Dataset and DataLoader."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset

from loaderlab import draw
from loaderlab.course.checking import NotYet, take, trying
from loaderlab.lessons.common.results import of_type, shown, unpack, wrong_form
from loaderlab.lessons.common.running import epoch_of

ENDLESS = 10_000  # samples of a stream that stands for one with no end


def check_Windows(answer: Any) -> str:
    cases = [(torch.arange(length) * 10, width) for length, width in [(6, 3), (9, 1), (2, 3)]]
    cases += [(torch.tensor([5, 5, 0, 5, 5, 0]), 2), (1_700_000_001 + torch.arange(3), 1)]
    cases += [(torch.tensor([0.1, -0.2, 0.3], dtype=torch.float64), 2)]
    cases += [(torch.randperm(n) / 2, width) for n, width in product(range(9), range(1, 6))]
    for series, width in cases:
        values = series.tolist()
        name = f"`Windows(torch.tensor({values}), {width})`"
        wanted = [(values[i : i + width], values[i + width]) for i in range(len(values) - width)]
        with trying(name):
            dataset = answer(series.clone(), width)
        with trying(f"The length of {name}", {ValueError: "Can a length be negative?"}):
            length = len(dataset)
        if length != len(wanted):
            raise NotYet(
                f"{name} has length {length}, but there is room for "
                f"{draw.count(len(wanted), 'sample')}. Every window needs one more value after "
                "it, as its target."
            )
        for i in reversed(range(length)):  # not from the start, as in a shuffled epoch
            with trying(f"Item {i} of {name}"):
                item = dataset[i]
            _compare_window(item, wanted[i], f"Item {i} of {name}")
        loop = f"A `for` loop over {name}"
        with trying(loop, {Exception: "Which exception ends such a loop?"}):
            looped = list(islice(dataset, length + 1))
        if len(looped) > length:
            raise NotYet(f"{loop} went on after its last sample. Which exception ends such a loop?")
        if len(looped) < length:
            raise NotYet(f"{loop} gave only {len(looped)} of its {length} samples.")
    return "Every window has its target, and both a loader and a `for` loop know where to stop."


def _compare_window(item: Any, wanted: tuple[list[float], float], what: str) -> None:
    window, target = unpack(item, what, "window", "target")
    of_type(window, torch.Tensor, what, "a window that is a tensor")
    got = _plain(window), _plain(target)
    if got[0] != wanted[0]:
        hint = "Where does the window start, and how many values does it hold?"
    elif got[1] != wanted[1]:
        hint = "The target is the single value just past the window, unchanged."
    else:
        return
    raise NotYet(f"{what} holds {shown(got)}, and should hold `{wanted}`. {hint}")


def _plain(value: Any) -> Any:
    """Lists and Python's numbers in place of tensors, arrays and tuples."""
    if isinstance(value, torch.Tensor | np.ndarray | np.generic):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def check_Readings(answer: Any) -> str:
    texts = ["20.5\n21.0\n19.5\n", "1.5\n\n-2.0\n\n", "0\n3\n  \n3\n1e-3\n", "4.5\n", ""]
    texts += ["2.5\r\n\r\n2.5\r\n", "\ufeff1.5\r\n2\r\n"]
    hints: dict[type[BaseException], str] = {
        ValueError: "Are blank lines and a byte order mark skipped? Is the file still open?",
        TypeError: "Does `__iter__` `yield` the numbers? It must give an iterator, not a list.",
    }
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for number, text in enumerate(texts):
            path = Path(folder, f"{number}.log")
            path.write_bytes(text.encode())
            with trying(f"`Readings(path)` for a file that holds `{text!r}`"):
                dataset = answer(path)
            if not isinstance(dataset, IterableDataset):
                raise NotYet("A loader would index this object. Subclass `IterableDataset`.")
            what = f"An epoch over a file that holds `{text!r}`"
            with trying(what, hints):
                first = take(dataset, what)
            wanted = [float(line) for line in text.lstrip("\ufeff").split()]
            if not all(isinstance(value, float | np.floating) for value in first):
                raise wrong_form(first, what, "each number as a `float`")
            if first != wanted:
                raise NotYet(f"{what} gave {shown(first)}, not `{wanted}`. Yield every number.")
            for change, added, now in [
                ("the line `7.0` was added", "7.0\n", [*wanted, 7.0]),
                ("`8.5` was added, with no line break after it", "8.5", [*wanted, 7.0, 8.5]),
            ]:
                with path.open("a", encoding="utf-8") as log:
                    log.write(added)
                with trying("A later epoch", {ValueError: "When is the file opened?"}):
                    later = _plain(take(dataset, "A later epoch"))
                if later != now:
                    hint = "Is the file opened once, or once in each epoch?"
                    if len(later) == len(now):
                        hint = "Is the whole line read?"
                    raise NotYet(
                        f"The first epoch gave `{wanted}`, which is right. Later, {change}. The "
                        f"next epoch gave {shown(later)}, not `{now}`. {hint}"
                    )
        _replace_the_file(dataset, path)
    return "Each epoch reads the file again, and so it sees the new lines."


def _replace_the_file(dataset: Any, path: Path) -> None:
    what = "An epoch after the log was replaced by a new file of the same name"
    try:
        path.unlink()
    except PermissionError:  # on Windows
        raise NotYet("The log is still open between epochs. Open the file in each epoch.") from None
    path.write_bytes(b"9.5\n")
    with trying(what):
        served = _plain(take(dataset, what))
    if served != [9.5]:
        raise NotYet(f"{what} gave {shown(served)}, not `[9.5]`. Open the file in each epoch.")


class Stream(IterableDataset[Any]):
    """It has no length and no indices, and each loop over it starts at its first sample."""

    def __init__(self, samples: Iterable[Any]) -> None:
        self._samples = samples

    def __iter__(self) -> Iterator[Any]:
        return iter(self._samples)


def check_stream_batches(answer: Any) -> str:
    cases = [(6, 3, False), (7, 3, False), (7, 3, True)]
    for length, size, drop_last in [*cases, *product(range(9), range(1, 6), (False, True))]:
        numbers = list(range(length))
        _compare_batches(answer, numbers, (n for n in numbers), size, drop_last)
    equal = [0, 0, 7, 0, 7]
    _compare_batches(answer, equal, iter(equal), 2, False)
    pairs = [(torch.tensor([n, -n]), n) for n in range(5)]
    _compare_batches(answer, pairs, (pair for pair in pairs), 2, False)

    words, call = ["a", "", "été", "a", "b"], "`stream_batches(samples, 2, False)`, with text,"
    with trying(call):
        batches = _plain(take(answer(iter(words), 2, False), call, 100))
    if batches != [words[:2], words[2:4], words[4:]]:
        raise NotYet(f"{call} gave {shown(batches)}. Does a later batch change an earlier one?")

    call = "`stream_batches(samples, 2, False)`, with an `IterableDataset` of 0 to 4,"
    with trying(call, {TypeError: "A stream is an iterable, but it may not be an iterator."}):
        batches = list(islice(answer(Stream(range(5)), 2, False), 4))
    if _plain(batches) != [[0, 1], [2, 3], [4]]:
        raise NotYet(
            f"{call} began with {shown(_plain(batches))}. Does it start a new pass over the "
            "source for each batch?"
        )
    unread = iter(range(ENDLESS))
    with trying("Taking three batches from a very long stream"):
        list(islice(answer((n for n in unread), 4, False), 3))
    if next(unread, None) is None:
        raise NotYet(
            f"For three batches of 4, it read all {ENDLESS:,} samples. A stream may never end, "
            "so yield each batch when it is full."
        )
    return "It gives the same batches as torch, and it does not wait for the stream to end."


def _compare_batches(
    answer: Any, samples: list[Any], source: Iterator[Any], size: int, drop_last: bool
) -> None:
    call = f"For a stream of {shown(samples)}, `stream_batches(samples, {size}, {drop_last})`"
    wanted = list(DataLoader(Stream(samples), size, drop_last=drop_last))
    has_pairs = any(isinstance(sample, tuple) for sample in samples)
    hint = "A stream has no length and cannot be indexed. Does your function `yield` its batches?"
    hints: dict[type[BaseException], str]
    hints = {TypeError: hint, IndexError: "Is an empty list collated?"}
    if has_pairs:  # streams of numbers have passed by now, so the merging is at fault
        hints = {Exception: "A sample may be a pair. `default_collate` can merge those too."}
    with trying(call, hints):
        batches = take(answer(source, size, drop_last), call, 100)
    for batch in batches:
        fields = batch if has_pairs and isinstance(batch, list | tuple) else [batch]
        if not all(isinstance(field, torch.Tensor) for field in fields):
            raise NotYet(f"{call} gave {shown(batches)}. Pass each list to `default_collate`.")
    got, wanted, full = _plain(batches), _plain(wanted), len(samples) // size
    if got != wanted:
        hint = "Each batch holds the next `batch_size` samples, merged by `default_collate`."
        if got[:full] == wanted[:full]:
            hint = "What should happen to the last, shorter batch?"
        raise NotYet(f"{call} gave {shown(got)}, and torch gives {shown(wanted)}. {hint}")


def check_training_loader(answer: Any) -> str:
    for length, size in [(23, 5), (40, 8), (3, 8), (7, 1), (101, 16), (25, 4)]:
        features = torch.arange(length * 2.0).view(length, 2)
        labels = torch.randperm(length) / 2 if size % 2 else torch.arange(length) * 3 // length
        setting = f"With {length} samples and `batch_size={size}`,"
        with trying(f"{setting} `training_loader`"):
            loader = answer(features.clone(), labels.clone(), size)
        of_type(loader, DataLoader, f"{setting} `training_loader`", "a `DataLoader`")
        epochs = [_rows_served(loader, features, labels, size, setting) for _ in range(4)]
        # With fewer batches than this, two epochs could be equal by chance.
        if size > 1 and length > 4 * size:
            groups = [frozenset(map(frozenset, epoch)) for epoch in epochs]
            if len(set(groups)) < len(groups):
                raise NotYet(
                    f"{setting} two epochs have the same batches. Are the rows shuffled in every "
                    "epoch, before they are grouped?"
                )
    return "Every sample comes once in each epoch, with its own label, and the batches change."


def _rows_served(
    loader: Any, features: torch.Tensor, labels: torch.Tensor, size: int, setting: str
) -> list[list[int]]:
    """The row numbers in each batch of one epoch, if that epoch is right."""
    batches = epoch_of(loader, f"{setting} an epoch")
    row_of = {tuple(row): number for number, row in enumerate(features.tolist())}
    epoch, what = [], f"{setting} a batch"
    for batch in batches:
        pair = unpack(batch, what, "features", "labels")
        x, y = (of_type(half, torch.Tensor, what, "two tensors") for half in pair)
        if x.ndim != 2 or y.shape != x.shape[:1]:
            raise NotYet(
                f"{what} has the shapes `{tuple(x.shape)}` and `{tuple(y.shape)}`. A full one "
                f"should have `{(size, 2)}` and `{(size,)}`. Who is doing the batching?"
            )
        if not all(tuple(row) in row_of for row in x.tolist()):
            raise NotYet(f"{what} holds {shown(x.tolist())}. Serve the features unchanged.")
        rows = [row_of[tuple(row)] for row in x.tolist()]
        if y.tolist() != labels[rows].tolist():
            raise NotYet(
                f"{setting} rows {rows} came with the wrong labels: {y.tolist()}, not "
                f"{labels[rows].tolist()}. Were features and labels shuffled separately?"
            )
        epoch.append(rows)
    served = [row for rows in epoch for row in rows]
    if sorted(served) != list(range(len(labels))):
        raise NotYet(
            f"{setting} an epoch served {len(served)} samples, and {len(set(served))} of them "
            "were different. Each should come exactly once, the last few too."
        )
    sizes, wanted = [len(rows) for rows in epoch], [len(part) for part in labels.split(size)]
    if sorted(sizes) != sorted(wanted):
        raise NotYet(
            f"{setting} the batches have the sizes {shown(sizes)}, not `{wanted}`. Does the "
            "loader get `batch_size`?"
        )
    return epoch
