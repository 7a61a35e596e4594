"""Checkers for lesson 00, Start here."""

from typing import Any

import torch
from torch.utils.data import DataLoader

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.results import of_type, shown
from loaderlab.lessons.common.running import epoch_of


def check_first_loader(answer: Any) -> str:
    cases: list[tuple[list[Any], int]] = [([0, 10, 20, 30, 40, 50], 2), ([0, 10, 20, 30, 40], 3)]
    cases += [([7, 3, 7, 7, 0, 3], 4), ([0.5, -1.5, 2.25], 2), ([2**24 + 1, -1], 1)]
    for samples, size in [*cases, ([5, 1], 8), ([*range(40, 0, -1)], 1)]:
        call = f"`first_loader({samples}, {size})`"
        with trying(call):
            loader = of_type(answer(list(samples), size), DataLoader, call, "a `DataLoader`")
        wanted = [samples[start : start + size] for start in range(0, len(samples), size)]
        for epoch in (call, f"A second epoch of {call}"):
            batches = epoch_of(loader, epoch)
            served = [b.tolist() if isinstance(b, torch.Tensor) else b for b in batches]
            if served != wanted:
                hint = _likely_mistake(served, wanted)
                raise NotYet(f"{epoch} served {shown(served)}, not {shown(wanted)}. {hint}")
    return "It serves every sample once and in order, for each list and batch size tried."


def _likely_mistake(served: list[Any], wanted: list[list[int]]) -> str:
    if served == wanted[:-1]:
        return "What happens to the last, shorter batch?"
    if not all(isinstance(batch, list) for batch in served[:1]):
        return "Each batch should be a group of samples."
    if served and len(served[0]) != len(wanted[0]):
        return "Does the loader get `batch_size`?"
    return "Is every sample served once, unchanged, and in the order of the list?"
