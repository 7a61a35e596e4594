"""Checkers for lesson 11, the capstone.

The lesson runs with any answer that passes. So each checker tests all that a later cell relies on.
"""

from collections import Counter
from typing import Any

import numpy as np
import torch
from torch.utils.data import Subset

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.capstone.loader_checkers import (
    check_balanced_loader,
    check_scoring_loader,
    check_tuned_loader,
    is_unlikely,
)
from loaderlab.lessons.capstone.photos import Files, as_subset
from loaderlab.lessons.capstone.reader_checkers import (
    check_read_draft,
    check_read_photo,
    check_read_small,
)
from loaderlab.lessons.capstone.stand_ins import (
    NO_MOVE,
    SHIFTS,
    Move,
    Transform,
    make_photos,
    move_between,
    move_of_sample,
    note_on_workers,
    numbered_image,
)
from loaderlab.lessons.common.results import shown, unpack, wrong_form

__all__ = [
    "check_Jitter",
    "check_balanced_loader",
    "check_read_draft",
    "check_read_photo",
    "check_read_small",
    "check_scoring_loader",
    "check_split_photos",
    "check_tuned_loader",
]

ALL_MOVES = len(SHIFTS) ** 2 * 2
CALLS = 1600  # a right answer leaves out a move in so many calls once in 100,000 times
FEW_CALLS = 20  # enough to tell two sequences of moves apart


def _part(part: Any, name: str) -> Any:
    """A part of a split, as the pipeline passes it on."""
    photos = part.dataset if type(part) is Subset else part
    if not all(hasattr(photos, attribute) for attribute in ("files", "read", "transform")):
        raise wrong_form(part, f"For {name}, the split", "a `Photos`, or a `Subset` of a `Photos`")
    with trying(f"Listing the indices of the {name} part"):
        return as_subset(part)


def _moves_in(part: Any, name: str, wanted: Files, rule: str) -> set[Move | None]:
    with trying(f"Reading the {name} part"):
        files = [(path, label) for path, label in (part.dataset.files[i] for i in part.indices)]
        samples = [part[position] for position in range(len(part))]
        same_files = Counter(files) == Counter(wanted)
    if not same_files:
        missing = (Counter(wanted) - Counter(files)).total()
        extra = len(files) + missing - len(wanted)
        raise NotYet(f"{rule} Missing from it: {missing}. Extra in it: {extra}.")
    pairs = [unpack(sample, f"Reading the {name} part", "image", "label") for sample in samples]
    moves = {move_of_sample(file, *pair) for file, pair in zip(files, pairs, strict=True)}
    if None in moves:
        raise NotYet(
            f"The {name} part gives other images or labels than `photos` would. Does it use the "
            "`read` of `photos`, and no transform of its own?"
        )
    return moves


def check_split_photos(answer: Any) -> str:
    cases = [((4, 3, 3), [7, 8, 9]), ((10, 8, 7), [3, 0, 20, 11]), ((5, 2, 2), [0])]
    for class_sizes, held_out in cases:
        photos = make_photos(class_sizes, Transform())
        photos.files.append(photos.files[0])  # real lists can name a file twice
        files, attributes, given = list(photos.files), dict(vars(photos)), list(held_out)
        call = f"Splitting {len(files)} photos with `held_out={held_out}`"
        with trying(call):
            result = answer(photos, given)
        first, second = unpack(result, call, "training", "validation")
        training, validation = _part(first, "training"), _part(second, "validation")

        kept = [files[index] for index in held_out]
        rule = f"With `held_out={held_out}`, the second part must hold exactly those photos."
        validation_moves = _moves_in(validation, "validation", kept, rule)
        rule = "Training must hold each photo that is not held out, once, and no other."
        rest = [file for index, file in enumerate(files) if index not in held_out]
        if _moves_in(training, "training", rest, rule) == {NO_MOVE}:
            raise NotYet(
                "The training photos come out without augmentation. How many `Photos` objects "
                "do the two parts use?"
            )
        if validation_moves != {NO_MOVE}:
            raise NotYet("The validation photos are augmented, so the score would vary by chance.")
        if type(training.dataset.transform) is not Transform:
            raise NotYet("Training has a new transform. Its `transform` must be that of `photos`.")
        if vars(photos) != attributes or photos.files != files or given != held_out:
            raise NotYet("`photos` or `held_out` was changed, so a second split would go wrong.")
    praise = "Training is augmented and validation is not, because each has its own dataset."
    return praise + note_on_workers(training)


def _jitter(answer: Any, **arguments: int) -> Any:
    with trying(f"`Jitter({', '.join(f'{name}={value}' for name, value in arguments.items())})`"):
        return answer(**arguments)


def _moves(jitter: Any, calls: int = FEW_CALLS, image: torch.Tensor | None = None) -> list[Move]:
    image = numbered_image(7) if image is None else image
    given, call = image.clone(), f"Calling a `Jitter` on a `{image.dtype}` image"
    with trying(call):
        results = [jitter(given) for _ in range(calls)]
    if not torch.equal(given, image):
        raise NotYet(f"{call} changed that image. The lesson uses it again, so return a new one.")
    moves = []
    for result in results:
        if not isinstance(result, torch.Tensor):
            raise wrong_form(result, call, "a tensor")
        if result.dtype != image.dtype:
            raise NotYet(f"{call} gave `{result.dtype}`. Keep the type of the pixels.")
        if not (move := move_between(image, result)):
            raise NotYet(
                f"{call} gave something other than that image, rolled by up to 3 pixels each way "
                "and perhaps mirrored from left to right."
            )
        moves.append(move)
    return moves


def _check_chances(moves: list[Move]) -> None:
    if len(set(moves)) == 1:
        raise NotYet(f"{CALLS:,} calls made the same move. How often is the generator seeded?")
    if len(set(moves)) < ALL_MOVES:
        raise NotYet(
            f"{CALLS:,} calls made only {len(set(moves))} of the {ALL_MOVES} moves. Each call must "
            "draw two shifts from -3 to 3, and whether to mirror."
        )
    downs, rights, mirrored = map(Counter, zip(*moves, strict=True))
    if is_unlikely(mirrored[True], CALLS, 1 / 2):
        raise NotYet(f"It mirrored {mirrored[True] / CALLS:.0%} of the images, and not half.")
    if any(is_unlikely(n, CALLS, 1 / len(SHIFTS)) for n in [*downs.values(), *rights.values()]):
        raise NotYet("Some shifts came much more often than others. Give each the same chance.")


def check_Jitter(answer: Any) -> str:
    moves = _moves(_jitter(answer, seed=5), CALLS)
    _check_chances(moves)
    for dtype in (torch.float64, torch.float32):
        _moves(_jitter(answer), image=(numbered_image(7).to(dtype) - 10) / 7)

    first, second, other = (_jitter(answer, seed=seed) for seed in (5, 5, 6))
    if not isinstance(rng := getattr(first, "rng", None), np.random.Generator):
        found = "does not exist" if rng is None else f"is {shown(rng)}"
        raise NotYet(f"`self.rng` {found}. Keep a generator from `np.random.default_rng` there.")
    if not _moves(first) == _moves(second) == moves[:FEW_CALLS]:
        raise NotYet("A second `Jitter(seed=5)` made other moves, so no run could be repeated.")
    if _moves(_jitter(answer, seed=0)) != _moves(_jitter(answer, seed=0)):
        raise NotYet("Two of `Jitter(seed=0)` made other moves. 0 is a seed like any other.")
    if _moves(other) == moves[:FEW_CALLS]:
        raise NotYet("`seed=5` and `seed=6` made the same moves. Does the seed reach `self.rng`?")

    first, other = (_jitter(answer, seed=seed) for seed in (5, 6))
    with trying("Putting another generator in `rng`"):
        first.rng, other.rng = np.random.default_rng(9), np.random.default_rng(9)
    if _moves(first) != _moves(other):
        raise NotYet(
            "Two `Jitter`s got equal generators in `rng`, and still made different moves. Each "
            "call must draw all of its numbers from `self.rng`."
        )
    return "Each call makes a new move, and the whole run can be repeated." + note_on_workers(first)
