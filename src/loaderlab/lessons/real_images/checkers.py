"""Checkers for lesson 16, Real images. The two long ones have modules of their own."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.overrides import TorchFunctionMode
from torch.utils.data import DataLoader

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.results import of_type, shown, unpack, whole_number
from loaderlab.lessons.real_images.pipeline_checker import check_image_loaders
from loaderlab.lessons.real_images.scene_checker import check_crop_scene

__all__ = [
    "check_KnownClasses",
    "check_channel_stats",
    "check_crop_scene",
    "check_flip_each",
    "check_image_loaders",
]

MAX_STATS_ERROR = 0.0004  # more than rounding gives, and less than dividing by 256 does
SHADES = {"cat": 10, "dog": 20, "fox": 30, "Zebra": 40, ".ipynb_checkpoints": 50}


def check_KnownClasses(answer: Any) -> str:
    for classes, present in [
        (["cat", "dog"], ["cat", "dog"]),
        (["cat", "dog", "fox"], ["dog", "fox"]),
        (["fox", "Zebra", "cat", "dog"], ["cat", "fox", "Zebra"]),
        (["cat", "dog"], [".ipynb_checkpoints", "cat", "dog"]),
    ]:
        with tempfile.TemporaryDirectory() as root:
            _write_classes(Path(root), present)
            _check_labels(answer, Path(root), classes, present)
    with tempfile.TemporaryDirectory() as root:
        _write_classes(Path(root), ["cat", "dog", "fox"])
        setting = "With `classes=['cat', 'dog']` and a subfolder `fox`, `KnownClasses`"
        with trying(setting):
            try:
                answer(Path(root), ["cat", "dog"])
            except ValueError as error:
                if "fox" not in str(error):
                    raise NotYet(f"{setting} raised an error that does not name `fox`.") from None
            else:
                raise NotYet(f"{setting} raised no `ValueError`. Nobody would miss the foxes.")
    return "A class has the same id in every split, and an unknown class cannot hide."


def _write_classes(root: Path, names: list[str]) -> None:
    """Two images for each class. Their shade tells which class that is."""
    (root / "README.txt").write_text("Not a class.", encoding="utf-8")
    for name in names:
        (root / name).mkdir()
        for number in range(2):
            Image.new("RGB", (4, 4), (SHADES[name], number, 0)).save(root / name / f"{number}.png")


def _check_labels(answer: Any, root: Path, classes: list[str], present: list[str]) -> None:
    setting = f"With `classes={classes}`, the subfolders `{present}` and a `README.txt`,"
    hints: dict[type[BaseException], str] = {
        FileNotFoundError: "`ImageFolder` refuses a class with no file, unless you allow that.",
        AttributeError: "`ImageFolder.__init__` calls `find_classes`. Is all that it needs set?",
        ValueError: "Only a subfolder can be a class, and not if its name starts with a dot.",
    }
    with trying(f"{setting} `KnownClasses`", hints):
        dataset = answer(root, list(classes), transform=np.array)
        samples = [dataset[index] for index in range(len(dataset))]
        names, targets = list(dataset.classes), list(dataset.targets)
        fewer = len(answer(root, list(classes), is_valid_file=lambda path: path.endswith("0.png")))
    served, owners = [], {shade: name for name, shade in SHADES.items()}
    for sample in samples:
        image, label = unpack(sample, f"{setting} the dataset", "image", "label")
        if not isinstance(image, np.ndarray) or image.shape != (4, 4, 3):
            raise NotYet(f"{setting} `transform` was not applied. Pass the options on.")
        name = owners.get(int(image[0, 0, 0]), "?")
        served.append((name, int(image[0, 0, 1])))
        if name in classes and whole_number(label, "As a label, it") != classes.index(name):
            raise NotYet(
                f"{setting} a photo in `{name}` got the label {shown(label)}. Its position in "
                f"`classes` is {classes.index(name)}."
            )
    wanted = [(name, number) for name in present if name in classes for number in range(2)]
    if sorted(served) != sorted(wanted):
        raise NotYet(
            f"{setting} the dataset has photos from {shown([name for name, _ in served])}. It "
            "should have the two photos of each class's subfolder, and no others."
        )
    if names != classes:
        raise NotYet(f"{setting} `dataset.classes` is {shown(names)}. It should equal `classes`.")
    if targets != [label for _, label in samples]:
        raise NotYet(f"{setting} `dataset.targets` is {shown(targets)}, and the labels differ.")
    if fewer != len(samples) // 2:
        raise NotYet(f"{setting} `is_valid_file` had no effect. Pass all the options on.")


class _Calls(TorchFunctionMode):
    """Counts the calls of torch's functions, and the numbers in the largest result."""

    def __init__(self) -> None:
        super().__init__()
        self.count = self.largest = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self.count += 1
        if isinstance(result, torch.Tensor):
            self.largest = max(self.largest, result.numel())
        return result


def check_flip_each(answer: Any) -> str:
    _flips(answer, 1)
    _, few_calls = _flips(answer, 8)
    (first, many_calls), (second, _) = _flips(answer, 600), _flips(answer, 600)
    share = float(first.float().mean())
    if not 0.4 < share < 0.6:  # five standard deviations
        raise NotYet(
            f"Of 600 images, `flip_each` flipped {share:.0%}. Each needs a random number of its "
            "own, and a chance of one half."
        )
    if torch.equal(first, second):
        raise NotYet("Two calls flipped the same images. Draw new random numbers in each call.")
    if len({int(_flips(answer, 4)[0].sum()) for _ in range(100)}) < 3:
        raise NotYet("Every call flips about the same number of images. Let each choose by itself.")
    if many_calls > few_calls + 100:
        raise NotYet(
            f"The flips are right, but 600 images took {many_calls:,} calls of torch, and 8 took "
            f"{few_calls}. Handle the whole batch at once, with no loop."
        )
    return "Each image makes its own choice, in a few calls for the whole batch."


def _flips(answer: Any, count: int) -> tuple[torch.Tensor, int]:
    """Which images of a batch were flipped, and how many calls of torch that took."""
    images = torch.randint(256, (count, 3, 4, 6), dtype=torch.uint8)
    given, call = images.clone(), f"For a batch of shape `{tuple(images.shape)}`, `flip_each`"
    with _Calls() as calls, trying(call):
        result = answer(given)
    result = of_type(result, torch.Tensor, call, "a tensor")
    if not torch.equal(given, images):
        raise NotYet(f"{call} changed its argument. Return a new tensor.")
    same = "Keep the shape, and the type `torch.uint8`."
    if (result.shape, result.dtype) != (images.shape, images.dtype):
        raise NotYet(f"{call} gave `{result.dtype}` of shape `{tuple(result.shape)}`. " + same)
    kept, flipped = ((result == other).flatten(1).all(1) for other in (images, images.flip(-1)))
    if not (kept | flipped).all():
        raise NotYet(
            f"{call} gave an image that is neither the original nor its mirror image. Left to "
            "right is the last dimension, and each image is flipped as a whole."
        )
    return flipped, calls.count


def check_channel_stats(answer: Any) -> str:
    for setting, shapes, advice in [
        ("one batch", [(8, 16, 16)], "Take each channel alone, on the scale from 0 to 1."),
        (
            "a dark batch and a light one",
            [(8, 16, 16), (8, 16, 16)],
            "The spread between the batches counts too, so their deviations cannot be averaged.",
        ),
        (
            "batches of unequal shapes",
            [(8, 16, 16), (8, 24, 10), (3, 12, 12)],
            "Every pixel counts once, so a small batch has less weight than a large one.",
        ),
    ]:
        batches = [_batch(shape, 60 * number) for number, shape in enumerate(shapes)]
        pixels = torch.cat([x.transpose(0, 1).flatten(1) for x, _ in batches], 1).double() / 255
        stored: Any = batches  # a list is a dataset too
        call = f"For {setting}, `channel_stats`"
        with _Calls() as calls, trying(call):
            result = answer(DataLoader(stored, batch_size=None))
        wanted = {"mean": pixels.mean(1), "std": pixels.std(1)}
        for name, value in zip(wanted, unpack(result, call, *wanted), strict=True):
            value = of_type(value, torch.Tensor, f"As `{name}`, {call}", "a tensor")
            if value.shape != (3,):
                raise NotYet(f"{call} gave a `{name}` of shape `{tuple(value.shape)}`, not `(3,)`.")
            if not ((value - wanted[name]).abs() < MAX_STATS_ERROR).all():
                if name == "std" and len(batches) == 1:
                    advice = "It is the square root of the variance. Square floats, not `uint8`."
                raise NotYet(
                    f"{call} gave the `{name}` {_rounded(value)}, and it is "
                    f"{_rounded(wanted[name])}. {advice}"
                )
        if len(batches) > 1 and calls.largest > max(x.numel() for x, _ in batches):
            raise NotYet(f"{call} is right, but it joins the batches. Keep only sums.")
    return "Every pixel counts once, and only one batch is in memory at a time."


def _batch(shape: tuple[int, int, int], darkest: int) -> tuple[torch.Tensor, torch.Tensor]:
    count, height, width = shape
    channels = [
        torch.randint(darkest, darkest + spread, (count, height, width), dtype=torch.uint8)
        for spread in (130, 80, 40)
    ]
    return torch.stack(channels, 1), torch.zeros(count, dtype=torch.int64)


def _rounded(values: torch.Tensor) -> str:
    return shown([round(value, 4) for value in values.tolist()])
