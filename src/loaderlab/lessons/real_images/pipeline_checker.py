"""The checker of ``image_loaders``. It judges only the batches, and ends by training on them."""

import random
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.results import of_type, shown, unpack
from loaderlab.lessons.common.running import epoch_of, sent_to_a_worker
from loaderlab.lessons.real_images.pipeline_folders import CLASSES, COUNTS, copy_folders, photos_of

NAMES = ("training", "validation")
SIZE, BATCH_SIZE = 32, 8  # the training photos fill whole batches, and the validation photos do not
EPOCHS, PASSES = 4, 5  # the model goes through the same few epochs several times
MIN_LIKENESS = 0.9  # a correlation. Another filter gives more, and another part of the photo less
# In standard deviations. Statistics of whole photos, of centres and of crops differ by less.
MAX_STATS_ERROR = 0.2
MAX_TRAINING_SHIFT = 1.0  # the same, after augmentation, which may change the colours
MAX_READER_ERROR = 0.15  # the same, between two right readers, which may round differently
MIN_DIM_SPREAD = 0.5  # right statistics give about 1, and those of other photos about 0.25
MIN_ACCURACY = 0.6  # guessing the largest class gives less than 0.45
READING = {
    "phone.jpg": "Its EXIF tag says that it must be turned.",
    "scan.png": "It has 16 bits, which must be scaled to 8.",
    "cutout.png": "What is transparent must become white.",
}
HINTS: dict[type[BaseException], str] = {
    OSError: "Some files cannot be decoded. Leave them out when you list the folder.",
    RuntimeError: "Does every photo become RGB, and get the same height and width?",
    TypeError: "A batch needs tensors, and `Normalize` needs floats.",
}


class Epoch(NamedTuple):
    images: torch.Tensor
    labels: torch.Tensor


def check_image_loaders(answer: Any) -> str:
    with tempfile.TemporaryDirectory() as folder:
        copy_folders(root := Path(folder))
        training, validation = _loaders(answer, root / "messy")
        epochs = [_epoch(training, "training") for _ in range(EPOCHS)]
        scored = _epoch(validation, "validation")
        # First, because a dropped last batch can hide a wrong number of training photos.
        _check_count(scored, "validation", COUNTS["val"].total())
        _check_training(epochs)
        _check_validation(scored, _epoch(validation, "validation"), root / "tidy")
        _check_training_scale(epochs)
        _check_near_copies(answer, root, epochs[0])
        _check_other_photos(answer, root / "dim")
        for loader in (training, validation):
            sent_to_a_worker((loader.dataset, loader.collate_fn))
    accuracy = _accuracy(epochs, scored)
    if accuracy < MIN_ACCURACY:
        raise NotYet(
            f"A small model trained on your batches gets only {accuracy:.0%} of the validation "
            "photos right. Look at a training batch. Does each photo have its own label, and can "
            "you still recognise it after the augmentation?"
        )
    return (
        f"A small model trained on your batches gets {accuracy:.0%} of the validation photos right."
    )


def _loaders(answer: Any, root: Path, size: int = SIZE, batch_size: int = BATCH_SIZE) -> list[Any]:
    """Always from the same seeds, so that two folders can be compared."""
    random.seed(0)
    np.random.seed(0)
    torch.default_generator.manual_seed(0)
    call = f"`image_loaders(root, {size}, {batch_size})`"
    with trying(call, HINTS):
        result = answer(root, size, batch_size)
    pair = unpack(result, call, *NAMES)
    return [of_type(loader, DataLoader, call, "two `DataLoader`s") for loader in pair]


def _epoch(loader: Any, name: str, size: int = SIZE, batch_size: int = BATCH_SIZE) -> Epoch:
    """All the images and labels of an epoch whose batches have the right form."""
    call = f"With `size={size}` and `batch_size={batch_size}`, the {name} loader"
    batches = [unpack(b, call, "images", "labels") for b in epoch_of(loader, call, HINTS)]
    for images, labels in batches:
        for part in (images, labels):
            of_type(part, torch.Tensor, call, "a batch of two tensors")
        if images.shape[1:] != (3, size, size) or images.dtype != torch.float32:
            raise NotYet(
                f"{call} gave `{images.dtype}` images of shape `{tuple(images.shape)}`. They "
                f"should be `torch.float32` and `(n, 3, {size}, {size})`."
            )
        if labels.shape != images.shape[:1] or labels.dtype != torch.int64:
            raise NotYet(f"{call} should give one int64 label for each image.")
        if not images.isfinite().all():
            raise NotYet(f"{call} gave values that are infinite or NaN. Is a deviation 0?")
    sizes = [len(labels) for _, labels in batches]
    if not sizes or set(sizes[:-1]) != {batch_size} or sizes[-1] > batch_size:
        raise NotYet(f"{call} gave batches of {shown(sizes)}. Only the last one may be smaller.")
    parts = zip(*batches, strict=True)
    return Epoch(*(torch.cat(part).detach().as_subclass(torch.Tensor) for part in parts))


def _check_count(epoch: Epoch, name: str, wanted: int) -> None:
    if len(epoch.labels) != wanted:
        advice = (
            "A truncated file does not count. If you have set Pillow's `LOAD_TRUNCATED_IMAGES`, "
            "set it back to `False`."
            if len(epoch.labels) > wanted
            else "Grey, CMYK and PNG files count too. And is a short last batch dropped?"
        )
        raise NotYet(
            f"A {name} epoch has {len(epoch.labels)} photos, and its folder has {wanted} that "
            f"can be decoded. {advice}"
        )


def _fingerprints(epoch: Epoch) -> Counter[bytes]:
    return Counter(image.numpy().tobytes() for image in epoch.images)


def _check_training(epochs: list[Epoch]) -> None:
    wanted = [COUNTS["train"][name] for name in CLASSES]
    for epoch in epochs:
        _check_count(epoch, "training", sum(wanted))
        found = [int((epoch.labels == label).sum()) for label in range(len(CLASSES))]
        if found != wanted:
            raise NotYet(
                f"A training epoch has {shown(found)} photos with the labels 0 to 3. The folders "
                f"{shown(CLASSES)} have {shown(wanted)}. Serve each once, and sort the names."
            )
    if torch.equal(epochs[0].labels, epochs[1].labels):
        raise NotYet("Two training epochs came in the same order. Shuffle in every epoch.")
    if all(_fingerprints(epoch) == _fingerprints(epochs[0]) for epoch in epochs):
        raise NotYet(
            "Every training epoch has exactly the same images, so nothing augments them. Do the "
            "two splits share one transform, or are the augmented images stored?"
        )


def _centres(paths: list[Path]) -> torch.Tensor:
    """What validation should see of these photos, before normalising."""
    from torchvision.transforms.v2 import functional

    centres = []
    for path in paths:
        with Image.open(path) as photo:
            centre = functional.center_crop(functional.resize(photo, [SIZE]), [SIZE])
            centres.append(functional.pil_to_tensor(centre) / 255)
    return torch.stack(centres)


def _check_validation(epoch: Epoch, again: Epoch, tidy: Path) -> None:
    paths = photos_of(tidy, "val")
    if _fingerprints(epoch) != _fingerprints(again):
        raise NotYet("Two validation epochs have different images. Nothing there may be random.")
    centres = _centres(paths)
    likeness, rows = (_pattern(centres) @ _pattern(epoch.images).T).max(1)
    missing = [path for path, like in zip(paths, likeness, strict=True) if like < MIN_LIKENESS]
    if any(path.name not in READING for path in missing):
        raise NotYet(
            f"{len(missing)} of the {len(paths)} validation photos are not in the batches as the "
            "task describes them: the shorter side resized to `size`, and the centre cut out."
        )
    if missing:
        raise NotYet(" ".join(f"`{p.name}` is read wrongly. {READING[p.name]}" for p in missing))
    for path, label in zip(paths, epoch.labels[rows].tolist(), strict=True):
        if label != CLASSES.index(name := path.parent.name):
            raise NotYet(
                f"In validation, `{name}` has the label {label}, and in training it has "
                f"{CLASSES.index(name)}. The validation folder lacks a class."
            )
    _check_statistics(epoch.images[rows], centres, _centres(photos_of(tidy, "train")))


def _pattern(images: torch.Tensor) -> torch.Tensor:
    """Rows whose products are correlations, which normalising does not change."""
    channels = nn.functional.avg_pool2d(images, 2).flatten(2)
    channels = nn.functional.normalize(channels - channels.mean(2, keepdim=True), dim=2)
    return channels.flatten(1) / 3**0.5


def _stats(images: torch.Tensor) -> torch.Tensor:
    return torch.stack([images.mean((0, 2, 3)), images.std((0, 2, 3))])


def _check_statistics(served: torch.Tensor, centres: torch.Tensor, training: torch.Tensor) -> None:
    """served = (centres - mean) / std, so the two together tell which statistics were used."""
    (served_mean, served_std), own, wanted = _stats(served), _stats(centres), _stats(training)
    std = own[1] / served_std
    used = torch.stack([own[0] - served_mean * std, std])

    def are(stats: torch.Tensor) -> bool:
        return bool(((used - stats).abs() / stats[1]).max() < MAX_STATS_ERROR)

    if are(wanted):
        return
    advice = "Compute them for each channel, from `root / 'train'`, on the scale of the images."
    if are(torch.tensor([[0.0] * 3, [1.0] * 3])):
        advice = "So they are not normalised at all."
    elif are(own):
        advice = "It looks as if validation uses its own statistics."
    (mean, deviation), (right_mean, right_deviation) = map(_rounded, (used, wanted))
    raise NotYet(
        f"The validation photos were normalised with the mean {mean} and the deviation "
        f"{deviation}. The training photos have {right_mean} and {right_deviation}. {advice}"
    )


def _rounded(stats: torch.Tensor) -> list[str]:
    return [shown([round(value, 2) + 0.0 for value in row]) for row in stats.tolist()]


def _check_training_scale(epochs: list[Epoch]) -> None:
    stats = _stats(torch.cat([epoch.images for epoch in epochs]))
    if max(stats[0].abs().max(), stats[1].log().abs().max()) > MAX_TRAINING_SHIFT:
        mean, deviation = _rounded(stats)
        raise NotYet(
            f"The training batches have the mean {mean} and the deviation {deviation}, which "
            "should be near 0 and 1. Does training end with the same `Normalize` as validation?"
        )


def _check_near_copies(answer: Any, root: Path, first: Epoch) -> None:
    """Augmentation hides how a training photo was read. But the same seed repeats it."""

    def difference(name: str) -> float:
        images = _epoch(_loaders(answer, root / name)[0], "training").images
        if images.shape != first.images.shape:
            return float("inf")
        return float((images - first.images).abs().mean((1, 2, 3)).max())

    if difference("messy") > 0:
        return  # the answer has a generator that our seeds do not reach
    if difference("tidy") > MAX_READER_ERROR:
        raise NotYet(
            "Validation reads the odd files rightly, but training does not: its batches change "
            "when we save those files again as a viewer shows them. Use one reader for both."
        )
    if difference("white_val") > MAX_READER_ERROR:
        raise NotYet(
            "The training batches change when we replace the validation photos. Compute the "
            "statistics from the training photos alone."
        )


def _check_other_photos(answer: Any, dim: Path, size: int = 20, batch_size: int = 5) -> None:
    """Nothing may be fixed in the code: not the sizes, and not the statistics."""
    for name, loader in zip(NAMES, _loaders(answer, dim, size, batch_size), strict=True):
        spread = float(_epoch(loader, name, size, batch_size).images.std())
        if spread < MIN_DIM_SPREAD:
            raise NotYet(
                f"For a folder of much darker photos, the {name} batches have the deviation "
                f"{spread:.2f}, which should be near 1. Measure the statistics in each call."
            )


@torch.enable_grad()
def _accuracy(epochs: list[Epoch], scored: Epoch) -> float:
    model = nn.Sequential(
        nn.Conv2d(3, 16, 4, stride=4),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(16, len(CLASSES)),
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for images, labels in epochs * PASSES:
        for x, y in zip(images.split(BATCH_SIZE), labels.split(BATCH_SIZE), strict=True):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()
    return float((model(scored.images).argmax(1) == scored.labels).float().mean())
