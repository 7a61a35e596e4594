"""Checkers for lesson 15, Your own training script."""

import operator
import random
from itertools import product
from typing import Any

import torch

from loaderlab.course.checking import NotYet, take, trying
from loaderlab.lessons.common.results import of_type, shown, unpack, whole_number, wrong_form

IGNORED = -100
FLIPS = 400  # a fair coin is further than a tenth from one half in 1 of 20,000 such trials


def check_threads_per_worker(answer: Any) -> str:
    cases = [(16, 1, 4), (64, 4, 4), *product((1, 2, 7, 12, 96), (1, 2, 3, 8), (1, 2, 5))]
    for cores, ranks, workers in cases:
        call = f"`threads_per_worker({cores}, {ranks}, {workers})`"
        with trying(call):
            result = answer(cores, ranks, workers)
        got = whole_number(result, call)
        if got < 1:
            raise NotYet(f"{call} gave {got}. A worker needs at least one thread.")
        if got > 1 and (total := got * ranks * workers) > cores:
            hint = ""
            if got * workers <= cores:
                hint = " Each rank has its own workers."
            elif (got - 1) * ranks * workers < cores:
                hint = " Does your code round up?"
            raise NotYet(f"{call} gave {got}. That makes {total} threads on {cores} cores.{hint}")
        if (got + 1) * ranks * workers <= cores:
            raise NotYet(f"{call} gave {got}, and there are cores for {got + 1} threads each.")
    return "The workers of all ranks now share the cores."


def check_split_by_group(answer: Any) -> str:
    rng = random.Random(0)
    cases: list[tuple[list[Any], int]] = [(list("aabbcc"), 1), (list("abcabca"), 2), ([7, 7], 0)]
    for size in range(2, 14):
        names = rng.sample(range(100), size)
        groups = rng.sample(names, counts=[rng.randint(1, 3) + 1 for _ in names], k=2 * size)
        cases.append((groups, rng.randint(1, len(set(groups)))))
    for groups, held_out in cases:
        _split(answer, groups, held_out, seed=0)

    videos = [f"video {number % 30}" for number in range(60)]
    splits = [_split(answer, videos, 10, seed) for seed in (0, 1, 2)]
    if splits != [_split(answer, videos, 10, seed) for seed in (0, 1, 2)]:
        raise NotYet("Two calls with the same seed gave different splits. Is `seed` used?")
    if len(set(splits)) < len(splits):
        raise NotYet("Two different seeds chose the same 10 of 30 groups. Is `seed` used?")

    # Text has other hashes in each Python, and a set has its order from them. So do these names.
    in_two_pythons = [[_Name(name, python) for name in videos] for python in (1, 2)]
    if len({_split(answer, names, 10, 0) for names in in_two_pythons}) > 1:
        raise NotYet(
            "The split depends on the order of a `set`. For text, that order changes each time "
            "that Python starts, so the next run, or another rank, would get another split."
        )
    return "No group is in both parts, and every run gets the same split."


class _Name(str):
    python: int

    def __new__(cls, text: str, python: int = 0) -> "_Name":
        name = super().__new__(cls, text)
        name.python = python
        return name

    def __hash__(self) -> int:
        return random.Random(f"{self.python} {self}").getrandbits(60)


def _split(answer: Any, groups: list[Any], held_out: int, seed: int) -> frozenset[int]:
    """The validation indices, if the split is a right one."""
    call = f"`split_by_group(groups, {held_out}, {seed})`, for the groups {shown(groups)},"
    with trying(call):
        parts = unpack(answer(list(groups), held_out, seed), call, "training", "validation")
    try:
        training, validation = ([*map(operator.index, take(part, call))] for part in parts)
    except TypeError:
        raise wrong_form(parts, call, "two lists of indices") from None
    if sorted(training + validation) != list(range(len(groups))):
        raise NotYet(f"{call} gave {shown(parts)}. Each index must be in exactly one part.")
    held = {groups[index] for index in validation}
    if both := held & {groups[index] for index in training}:
        raise NotYet(f"{call} put samples of the group {shown(min(both))} in both parts.")
    if len(held) != held_out:
        hint = ""
        if len(set(groups) - held) == held_out:
            hint = " Does training come first in your result?"
        if 0 < len(held) < held_out:
            hint += " Can your code choose one group twice?"
        raise NotYet(f"{call} gave validation {len(held)} of the groups, and not {held_out}.{hint}")
    return frozenset(validation)


def check_pair_by_name(answer: Any) -> str:
    rng = random.Random(0)
    for stems in (["1", "2"], ["1", "10", "2"], ["a_1", "a", "b.2", "ping", "mask"], [], ["7"]):
        wanted = [(f"{stem}.png", f"{stem}_mask.png") for stem in stems]
        wanted.sort()
        for spare in ([], [], ["0_mask.png"], ["0_mask.png", "notes.txt"]):
            photos = rng.sample([photo for photo, _ in wanted], len(wanted))
            masks = rng.sample([mask for _, mask in wanted] + spare, len(wanted) + len(spare))
            call = f"`pair_by_name({photos}, {masks})`"
            with trying(call):
                got = _pairs(answer(list(photos), list(masks)), call)
            if sorted(got) != wanted:
                raise NotYet(f"{call} gave `{got}`. Each photo needs the mask with its own name.")
            if got != wanted:
                raise NotYet(f"{call} gave `{got}`. Sort the pairs by the photo's name.")
    for lacking, masks in (("25", ["13", "47"]), ("47", ["13", "25", "99"]), ("13", ["25", "47"])):
        _misses(answer, f"{lacking}.png", [f"{stem}_mask.png" for stem in masks])
    return "The names decide the pairs, and a missing mask cannot go unnoticed."


def _pairs(result: Any, call: str) -> list[tuple[str, ...]]:
    pairs = [unpack(pair, call, "photo", "mask") for pair in of_type(result, list, call, "a list")]
    return [tuple(of_type(name, str, call, "file names") for name in pair) for pair in pairs]


def _misses(answer: Any, photo: str, masks: list[str]) -> None:
    photos = ["13.png", "25.png", "47.png"]
    call = f"`pair_by_name({photos}, {masks})`"
    with trying(call, {Exception: "The task asks for a `ValueError`."}):
        try:
            answer(photos, masks)
        except ValueError as error:
            if photo not in str(error):
                raise NotYet(f"{call} raised an error that does not name `{photo}`.") from None
            return
    raise NotYet(f"{call} raised no error, and `{photo}` has no mask.")


def check_labels_for_loss(answer: Any) -> str:
    cases = [(torch.tensor([[5, 6, 0]]), torch.tensor([[1, 1, 0]]))]
    cases.append((torch.tensor([[5, 0, 0]]), torch.tensor([[1, 1, 0]])))
    for rows, length in product((1, 2, 4), (1, 3, 6)):
        mask = (torch.arange(length) < torch.randint(1, length + 1, (rows, 1))).long()
        for side, padding in ((mask, 0), (mask.flip(1), 2)):
            cases.append((torch.randint(4, side.shape).masked_fill(side == 0, padding), side))
    for ids, mask in cases:
        call = f"`labels_for_loss`, for the ids `{ids.tolist()}` and the mask `{mask.tolist()}`,"
        given = ids.clone(), mask.clone()
        with trying(call):
            result = answer(*given)
        got = of_type(result, torch.Tensor, call, "a tensor")
        if not (torch.equal(given[0], ids) and torch.equal(given[1], mask)):
            raise NotYet(f"{call} changed its arguments. The model still needs them as they were.")
        wanted = ids.masked_fill(mask == 0, IGNORED)
        if got.tolist() != wanted.tolist():
            hint = f"Padding must become {IGNORED}, and every other id must stay."
            if got.shape == ids.shape and (got[mask == 1] == IGNORED).any():
                hint = "A real token was left out. Only the mask says what is padding."
            raise NotYet(f"{call} gave `{got.tolist()}`. {hint}")
        if got.dtype != ids.dtype:
            raise NotYet(f"{call} gave `{got.dtype}`. The loss needs labels of `{ids.dtype}`.")
    return "The loss now counts every real token, and no padding."


def check_flip_together(answer: Any) -> str:
    call, flipped = "`flip_together(image, mask)`", []
    samples = [
        (torch.rand(3, *size), torch.rand(1, *size).argsort().remainder(2).float())
        for size in ((2, 4), (6, 6), (5, 8))
    ]
    for _, marks in samples:
        marks[..., 0, 0], marks[..., 0, -1] = 1, 0  # so that a flip shows
    for trial in range(FLIPS):
        sample = samples[trial % len(samples)]
        given = [tensor.clone() for tensor in sample]
        with trying(call):
            result = unpack(answer(*given), call, "image", "mask")
        if not all(map(torch.equal, given, sample)):
            raise NotYet(f"{call} changed the tensors that it was given.")
        image, mask = map(_is_flipped, result, sample, ("image", "mask"))
        if image != mask:
            raise NotYet(
                f"{call} flipped the {'image' if image else 'mask'} alone. How many random "
                "numbers does one call draw?"
            )
        flipped.append(image)
    if not 0.4 <= sum(flipped) / FLIPS <= 0.6:
        raise NotYet(f"{call} flipped {sum(flipped)} of {FLIPS} samples. It should be about half.")
    if all(map(operator.ne, flipped, flipped[1:])):
        raise NotYet(f"{call} flips every second sample. Each call must choose at random.")
    return "One random choice now moves both, so the mask stays on its object."


def _is_flipped(result: Any, original: torch.Tensor, name: str) -> bool:
    got = of_type(result, torch.Tensor, f"`flip_together`, as the {name},", "a tensor")
    for is_flipped, wanted in ((False, original), (True, original.flip(-1))):
        if got.tolist() == wanted.tolist():
            return is_flipped
    raise NotYet(
        f"For the {name} of shape `{tuple(original.shape)}`, `flip_together` gave one of shape "
        f"`{tuple(got.shape)}` that is neither the same nor flipped from left to right."
    )
