"""Checkers for lesson 03, collate_fn. Those that draw whole epochs are in epoch_checkers.py."""

import copy
import random
from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.collation.epoch_checkers import check_bucket_batches, check_fast_loader
from loaderlab.lessons.common.results import of_type, shown, unpack, whole_number, wrong_form

__all__ = [
    "check_bucket_batches",
    "check_collate_photos",
    "check_collate_survivors",
    "check_fast_loader",
    "check_pad_batch",
]

RANDOM_CASES = 20  # after the simple ones, whose feedback is easier to read


def _same(got: Any, wanted: Any) -> bool:
    """Whether two trees are equal, dtypes included. A tuple may stand for a list."""
    if isinstance(wanted, torch.Tensor):
        return isinstance(got, torch.Tensor) and got.dtype == wanted.dtype and got.equal(wanted)
    if isinstance(wanted, Mapping):
        same_keys = isinstance(got, Mapping) and got.keys() == wanted.keys()
        return same_keys and all(_same(got[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list | tuple):
        same_length = isinstance(got, list | tuple) and len(got) == len(wanted)
        return same_length and all(map(_same, got, wanted))
    return isinstance(got, type(wanted)) and bool(got == wanted)


def check_collate_photos(answer: Any) -> str:
    rng, words = random.Random(0), ["owl", "fox", "snow", "night", "café", "눈"]
    cases: list[list[list[str]]] = [
        [["cat", "sofa"], ["dog", "park"]],
        [["owl"], [], ["snow", "fox"]],
        [["owl"]],
        [[], []],
    ]
    for _ in range(RANDOM_CASES):
        cases.append([rng.choices(words, k=rng.randint(0, 5)) for _ in range(rng.randint(1, 5))])
    uneven = "`default_collate` refuses lists of unequal length, so do not give it the tags."
    for tags, number in zip(cases, cycle([float, float, np.float64, int, np.float32])):
        shape = rng.choice([(3, 4, 4), (1, 2, 5)])
        samples = [
            {"image": torch.rand(shape), "score": number(rng.randint(-9, 40) / 4), "tags": own}
            for own in tags
        ]
        call = f"`collate_photos` of photos with the tags `{tags}`"
        given = copy.deepcopy(samples)
        with trying(call, {RuntimeError: uneven} if len(set(map(len, tags))) > 1 else {}):
            batch = answer(list(given))
        if not _same(given, samples):
            raise NotYet("The samples were changed, and the next epoch needs them. Use copies.")
        if not isinstance(batch, Mapping):
            raise wrong_form(batch, call, "a dict")
        if missing := [key for key in samples[0] if key not in batch]:
            raise NotYet(f"{call} gave a dict without the key `{missing[0]!r}`.")
        if not _same(batch["tags"], tags):
            raise NotYet(
                f"{call} gave the tags {shown(batch['tags'])}. Item i must be sample i's list."
            )
        _check_images_and_scores(batch, samples, call)
    return "Each photo keeps its own tags, however many it has."


def _check_images_and_scores(batch: Mapping[str, Any], samples: list[Any], call: str) -> None:
    wanted = default_collate([(sample["image"], sample["score"]) for sample in samples])
    images = of_type(batch["image"], torch.Tensor, f"For `'image'`, {call}", "one tensor")
    if images.shape != wanted[0].shape:
        raise NotYet(
            f"{call} gave images of shape `{tuple(images.shape)}`, not "
            f"`{tuple(wanted[0].shape)}`. Stacking adds a new first dimension."
        )
    if not _same(images, wanted[0]):
        raise NotYet(f"{call} changed the images' values, dtype or order. Only stack them.")
    scores = of_type(batch["score"], torch.Tensor, f"For `'score'`, {call}", "one tensor")
    if scores.tolist() != wanted[1].tolist():
        raise NotYet(
            f"{call} gave the scores {shown(scores.tolist())}, not `{wanted[1].tolist()}`."
        )
    if scores.dtype != torch.float32:
        raise NotYet(
            f"Scores of type `{type(samples[0]['score']).__name__}` became `{scores.dtype}`, "
            "which a float32 layer refuses."
        )


def check_pad_batch(answer: Any) -> str:
    rng = random.Random(0)
    cases = [[[5, 6, 7], [8]], [[4], [1, 2], [3, 9]], [[7, 0], [0, 3, 0]], [[0], [0]], [[1, 2]]]
    for _ in range(RANDOM_CASES):
        sizes = [rng.randint(1, 9) for _ in range(rng.randint(1, 5))]
        cases.append(
            [rng.choices([0, 0, 1, 2, -1, -100, 50_000, 2**40 + 1], k=size) for size in sizes]
        )
    for rows in cases:
        call = f"`pad_batch` of `{rows}`"
        with trying(call):
            result = answer([torch.tensor(row) for row in rows])
        tokens, mask = (
            of_type(item, torch.Tensor, f"As one of its two results, {call}", "a tensor")
            for item in unpack(result, call, "tokens", "mask")
        )
        if tokens.dtype == torch.bool:
            raise NotYet(f"{call} gave a bool tensor first. The order is `(tokens, mask)`.")
        width = max(map(len, rows))
        if tokens.tolist() != [row + [0] * (width - len(row)) for row in rows]:
            raise NotYet(
                f"{call} gave {shown(tokens.tolist())}. Give each sample one row, in order, with "
                f"zeros on the right up to the longest length, which is {width}."
            )
        if (tokens.dtype, mask.dtype) != (torch.int64, torch.bool):
            raise NotYet(
                f"{call} gave `{tokens.dtype}` and `{mask.dtype}`. The tokens should stay int64, "
                "and the mask should be bool."
            )
        wanted = [[i < len(row) for i in range(width)] for row in rows]
        if mask.tolist() != wanted:
            hint = "True marks a real token, and the mask has the shape of the tokens."
            if mask.equal(tokens != 0):
                hint = "Here 0 is a real token too. Build the mask from the lengths."
            raise NotYet(
                f"{call} gave the mask {shown(mask.tolist())}, not {shown(wanted)}. {hint}"
            )
    return "The mask comes from the lengths, so it is right for any tokens."


def check_collate_survivors(answer: Any) -> str:
    rng = random.Random(0)
    cases: list[list[Any]] = [
        [1, None, 3],
        [None, None, 5],
        [0, None, 2],
        [4, 5],
        [None, None],
        [None],
        [(1, "a"), None, (3, "c")],
        [torch.tensor([1, 2]), None, torch.tensor([3, 4])],
        [np.array([1, 2]), None, np.array([3, 4])],
    ]
    for _ in range(RANDOM_CASES):
        size = rng.randint(1, 6)
        cases.append([rng.choice([None, {"x": rng.randint(0, 3) / 2}]) for _ in range(size)])
    no_truth = "Test with `is None`: a tensor or an array is not simply true or false."
    for samples in cases:
        call = f"`collate_survivors({samples})`"
        good = [sample for sample in samples if sample is not None]
        hints: dict[type[BaseException], str] = {}
        if not good:
            hints = {Exception: "What is left when every sample is bad?"}
        elif isinstance(good[0], torch.Tensor | np.ndarray):
            hints = {RuntimeError: no_truth, ValueError: no_truth}
        elif isinstance(good[0], tuple | dict):
            hints = {Exception: "A sample may have several parts. `default_collate` merges those."}
        with trying(call, hints):
            result = answer(copy.deepcopy(samples))
        wanted = default_collate(good) if good else None, len(samples) - len(good)
        if _same(result, wanted[0]):
            raise NotYet(
                f"{call} gave only the batch, {shown(result)}. Return the count too: "
                "`(batch, dropped)`."
            )
        if _same(result, wanted[::-1]):
            raise NotYet(f"{call} gave the count first. The order is `(batch, dropped)`.")
        batch, dropped = unpack(result, call, "batch", "dropped")
        if not _same(batch, wanted[0]):
            hint = "Give the good samples, in their order, to `default_collate`."
            if samples is cases[2]:
                hint = "Only `None` is bad: 0 is a sample."
            elif not good:
                hint = "The training loop looks for `None` when no sample is left."
            raise NotYet(f"{call} gave the batch {shown(batch)}, not {shown(wanted[0])}. {hint}")
        if whole_number(dropped, f"As `dropped`, {call}") != wanted[1]:
            raise NotYet(
                f"{call} gave the count {shown(dropped)}, not `{wanted[1]}`. Count the samples "
                "that you left out of this batch."
            )
    return "Bad samples are left out and counted, even when none is good."
