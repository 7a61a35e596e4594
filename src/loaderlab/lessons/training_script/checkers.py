"""Checkers for lesson 15, Your own training script."""

import copy
import operator
import random
from itertools import product
from numbers import Real
from typing import Any

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.utils.data import DataLoader, Subset

from loaderlab.course.checking import NotYet, take, trying
from loaderlab.lessons.common.results import of_type, shown, unpack, wrong_form
from loaderlab.lessons.common.running import epoch_of, in_a_second_run

IGNORED = -100
FLIPS = 400  # a fair coin is further than a tenth from one half in 1 of 20,000 such trials


def check_split_by_group(answer: Any) -> str:
    rng = random.Random(0)
    cases: list[tuple[list[Any], int]] = [(list("aabbcc"), 1), (list("abcabca"), 2)]
    cases.append((["José", "Jos", "José", "민준", "Jos", "Ana"], 3))
    for size in range(2, 14):
        names = rng.sample(range(100), size)
        groups = rng.sample(names, counts=[rng.randint(2, 4) for _ in names], k=2 * size)
        cases.append((groups, rng.randint(1, max(len(set(groups)) - 1, 1))))
    for groups, held_out in cases:
        if held_out < len(set(groups)):
            _split(answer, groups, held_out, seed=0)

    videos = [f"video {number % 30}" for number in range(60)]
    splits = [_split(answer, videos, 10, seed) for seed in (0, 1, 2)]
    if splits != [_split(answer, videos, 10, seed) for seed in (0, 1, 2)]:
        raise NotYet("Two calls with the same seed gave different splits. Is `seed` used?")
    if len(set(splits)) < len(splits):
        raise NotYet("Two different seeds chose the same 10 of 30 groups. Is `seed` used?")

    def in_the_next_run(*arguments: Any) -> Any:
        return in_a_second_run("`split_by_group`", answer, *arguments)

    if _split(in_the_next_run, videos, 10, 0) != splits[0]:
        raise NotYet(
            "A second run of Python gave another split for the same seed. For text, `hash` and "
            "the order of a `set` change each time that Python starts."
        )
    return "No group is in both parts, and every run gets the same split."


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


def check_mean_mask_loss(answer: Any) -> str:
    layers = nn.Conv2d(3, 4, 1), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(), nn.Conv2d(4, 1, 1)
    model = nn.Sequential(*layers)
    images = torch.rand(7, 3, 4, 4) * torch.arange(1, 29, 4).view(7, 1, 1, 1)  # unequal losses
    masks = (torch.rand(7, 1, 4, 4) < 0.3).float()
    for batch_size, training in product((7, 3, 1, 10), (True, False)):
        _check_loss(answer, copy.deepcopy(model).train(training), images, masks, batch_size)
    return "The score now depends only on the model and the data, and training can go on."


def _check_loss(
    answer: Any, model: nn.Module, images: torch.Tensor, masks: torch.Tensor, batch_size: int
) -> None:
    before, outputs = copy.deepcopy(model), []
    model.register_forward_hook(lambda _model, _inputs, output: outputs.append(output))
    dataset: Any = list(zip(images.clone(), masks.clone(), strict=True))
    call = f"For {len(images)} samples in batches of {batch_size}, `mean_mask_loss`"
    with trying(call):
        result = answer(model, Subset(dataset, range(len(images))), batch_size)
    if isinstance(result, torch.Tensor) and result.numel() == 1:
        result = result.item()
    if not isinstance(result, Real):
        raise wrong_form(result, call, "a number")
    if not all(map(torch.equal, model.state_dict().values(), before.state_dict().values())):
        raise NotYet(f"{call} changed the model. In which mode does BatchNorm stop learning?")
    if any(part.training != before.training for part in model.modules()):
        mode = "training" if before.training else "evaluation"
        raise NotYet(f"{call} got a model in {mode} mode, and did not leave it in that mode.")
    if any(output.requires_grad for output in outputs):
        raise NotYet(f"{call} recorded gradients, which costs memory. `eval()` does not stop that.")
    if max(map(len, outputs), default=0) != min(batch_size, len(images)):
        raise NotYet(f"{call} did not give the model batches of that size.")
    wanted = binary_cross_entropy_with_logits(before.eval()(images), masks).item()
    if not abs(float(result) - wanted) <= 1e-4 * wanted:
        hint = "Every sample must count equally, also those of a short last batch."
        raise NotYet(f"{call} gave {float(result):.4f}, and the mean is {wanted:.4f}. {hint}")


def check_pair_by_name(answer: Any) -> str:
    rng = random.Random(0)
    for stems in (
        ["1", "2"],
        ["1", "10", "2"],
        ["a_1", "a", "b.2", "ping", "mask", "café", "a-1", "face_mask_1"],
        [],
        ["7"],
    ):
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


def check_next_token_loader(answer: Any) -> str:
    cases: list[tuple[list[list[int]], int, int]] = [
        ([[5, 6, 7, 8]], 1, 0),
        ([[5, 6, 7, 8], [3, 4]], 2, 0),
        ([[5, 6, 2], [7, 2], [7, 2], [4, 2, 0, 9, 2], [8, 8, 2]], 3, 2),  # 2 also ends a text
    ]
    for rows, batch_size, pad_id in cases:
        call = f"For the texts `{rows}`, batches of {batch_size} and `pad_id={pad_id}`, your loader"
        texts = [torch.tensor(row) for row in rows]
        with trying(call):
            result = answer(texts, batch_size, pad_id)
            answer(list(texts), batch_size, pad_id + 1)  # as for validation: the first must stay
        batches = epoch_of(of_type(result, DataLoader, call, "a `DataLoader`"), call)
        if [text.tolist() for text in texts] != rows:
            raise NotYet(f"{call} changed the texts. The next epoch needs them as they were.")
        parts = [rows[start : start + batch_size] for start in range(0, len(rows), batch_size)]
        if len(batches) != len(parts):
            raise NotYet(f"{call} gave {len(batches)} batches, and not {len(parts)}.")
        for batch, part in zip(batches, parts, strict=True):
            _compare_tokens(unpack(batch, call, "inputs", "labels"), part, pad_id, call)
    return "Each label is the next token, and the loss counts no padding."


def _compare_tokens(batch: tuple[Any, ...], rows: list[list[int]], pad_id: int, call: str) -> None:
    inputs, labels = (of_type(part, torch.Tensor, call, "two tensors") for part in batch)
    if {inputs.dtype, labels.dtype} != {torch.int64}:
        raise NotYet(f"{call} gave `{inputs.dtype}` and `{labels.dtype}`. Keep `torch.int64`.")
    longest = max(map(len, rows))
    wanted = [row[:-1] + [pad_id] * (longest - len(row)) for row in rows]
    if inputs.tolist() != wanted:
        hint = "Take each text's last token off first, and then pad with `pad_id`."
        raise NotYet(f"{call} gave the inputs `{inputs.tolist()}`, not `{wanted}`. {hint}")
    wanted = [row[1:] + [IGNORED] * (longest - len(row)) for row in rows]
    if labels.tolist() != wanted:
        hint = f"A label is the token after its input, and {IGNORED} at padding."
        if (labels == IGNORED).sum() > sum(row.count(IGNORED) for row in wanted):
            hint = "A real token was left out. Its id does not tell you whether it is padding."
        raise NotYet(f"{call} gave the labels `{labels.tolist()}`. {hint}")


def check_flip_together(answer: Any) -> str:
    call, flipped = "`flip_together(image, mask)`", []
    samples = [
        (torch.rand(3, *size), torch.rand(1, *size).argsort().remainder(2).to(dtype))
        for size, dtype in [((2, 4), torch.float32), ((6, 6), torch.int64), ((5, 8), torch.bool)]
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
            if got.dtype != wanted.dtype:
                raise NotYet(
                    f"The {name} went in as `{wanted.dtype}`, and came out as `{got.dtype}`."
                )
            return is_flipped
    raise NotYet(
        f"For the {name} of shape `{tuple(original.shape)}`, `flip_together` gave one of shape "
        f"`{tuple(got.shape)}` that is neither the same nor flipped from left to right."
    )
