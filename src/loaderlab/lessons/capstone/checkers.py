"""Checkers for lesson 11, the capstone."""

import random
import tempfile
import tracemalloc
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from PIL import Image, ImageFile
from torch.utils.data import DataLoader, Subset

from loaderlab.course.checking import NotYet, take, trying
from loaderlab.lessons.capstone import repairs
from loaderlab.lessons.common.images import shapes
from loaderlab.lessons.common.pretend_worker import as_worker, sent_to_a_worker

_MEAN, _STD = (torch.from_numpy(v).view(3, 1, 1) for v in (repairs.MEAN, repairs.STD))


class _Photos:
    """Shaped like the lesson's dataset. A file is a number, and so is its image."""

    def __init__(self, sizes: tuple[int, ...], transform: Any = None) -> None:
        labels = [label for label, size in enumerate(sizes) for _ in range(size)]
        self.files, self.transform, self.reads = list(enumerate(labels)), transform, 0

    def read(self, number: int) -> torch.Tensor:
        self.reads += 1
        return torch.tensor(number)

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        number, label = self.files[index]
        image = self.read(number)
        return (self.transform(image) if self.transform else image), label


def _training(photos: Any) -> Subset[Any]:
    return Subset(photos, random.Random(0).sample(range(len(photos)), len(photos) * 3 // 4))


def _loader(answer: Any, dataset: Any) -> DataLoader[Any]:
    with trying(f"Making a loader for {len(dataset)} photos"):
        loader = answer(dataset)
    if not isinstance(loader, DataLoader):
        raise NotYet(f"Return a `DataLoader`. This returned a `{type(loader).__name__}`.")
    return loader


def _epoch(loader: DataLoader[Any]) -> list[int]:
    with trying("Looping over the loader"):
        return [number for images, _ in take(loader, "The loader") for number in images.tolist()]


def check_scoring_loader(answer: Any) -> str:
    for size in (150, 151, 7):
        served = _epoch(_loader(answer, _Photos((size,))))
        if len(set(served)) < len(served):
            raise NotYet(f"Of {size} photos, some were served twice, and would count double.")
        if len(served) < size:
            hint = "A batch size that happens to divide 150 only hides the cause. " * (size != 150)
            raise NotYet(
                f"Of {size} photos it served {len(served)}. {hint}What becomes of a short batch?"
            )
    return "Every photo is scored once, however many there are."


def check_balanced_loader(answer: Any) -> str:
    torch.manual_seed(0)
    for sizes in [(340, 40, 20), (30, 370)]:
        photos = _Photos(sizes)
        training = _training(photos)
        loader = _loader(answer, training)
        if photos.reads >= len(training):
            raise NotYet("It decoded every photo to learn its label. The labels are in `files`.")
        epochs = [_epoch(loader) for _ in range(6)]
        served = sum(epochs, [])
        if not set(served) <= set(training.indices):
            raise NotYet("It served photos from outside `training`. Those are for validation.")
        if len(epochs[0]) != len(training):
            raise NotYet(f"An epoch had {len(epochs[0])} draws. Keep it at {len(training)}.")
        if len(set(served)) <= len(sizes):
            raise NotYet(f"Only {len(set(served))} photos were drawn. Each photo needs a weight.")
        if len(set(epochs[0])) == len(training):
            raise NotYet(
                "Every photo came exactly once, and rare ones must come again and again. That "
                "takes weights, drawn with replacement."
            )
        drawn = Counter(photos.files[number][1] for number in served)
        shares = [drawn[label] / len(served) for label in range(len(sizes))]
        if max(abs(share - 1 / len(sizes)) for share in shares) > 0.06:
            raise NotYet(
                f"The classes got {', '.join(f'{share:.0%}' for share in shares)} of the draws. "
                "Does weight `i` belong to the photo that `training[i]` returns?"
            )
    return "Each weight sits on its own photo, so the classes come equally often."


def _image(answer: Any, path: Path) -> torch.Tensor:
    with trying("Reading a photo"):
        image = answer(path)
    if not isinstance(image, torch.Tensor):
        raise NotYet(f"Return a tensor. This returned a `{type(image).__name__}`.")
    if image.shape != (3, 24, 32):
        raise NotYet(
            f"The shape is `{tuple(image.shape)}`, and the model takes `(3, 24, 32)`. torch lists "
            "channels, height, width. Pillow's sizes are width, height."
        )
    return image


def _compare(levels: torch.Tensor, path: Path) -> None:
    """Raise unless ``levels``, from 0 to 255, show the photo at ``path``."""
    with Image.open(path) as photo:
        small = photo.resize((32, 24), Image.Resampling.BILINEAR)
        mistakes = {
            "Rows and columns have changed places.": photo.transpose(Image.Transpose.TRANSPOSE),
            "One pixel in many was kept, grain and all. Use a filter that averages.": photo.resize(
                (32, 24), Image.Resampling.NEAREST
            ),
        }

    def distance(image: Image.Image) -> float:
        pixels = np.array(image.resize((32, 24), Image.Resampling.BILINEAR))
        return float((levels.double() - torch.from_numpy(pixels).permute(2, 0, 1)).abs().mean())

    if not distance(small) < 4:
        hint = next(
            (text for text, image in mistakes.items() if distance(image) < 4),
            "Is each value still with its own pixel and channel, and on the right scale?",
        )
        raise NotYet(f"A value is off by {distance(small):.0f} of 255 on average. {hint}")


def _photos() -> list[Path]:
    return [path for size in [(640, 480), (90, 120)] for path, _ in shapes(3, size, seed=11)[1:]]


def check_read_photo(answer: Any) -> str:
    for path in _photos():
        image = _image(answer, path)
        if image.min() >= 0:
            raise NotYet("No value is negative. Keep the normalising with `MEAN` and `STD`.")
        _compare((image * _STD + _MEAN) * 255, path)
    return "Red is red again, and each pixel is where the camera saw it."


def check_split_photos(answer: Any) -> str:
    for size, held_out in [(10, [7, 8, 9]), (25, [3, 0, 20, 11])]:
        photos = _Photos((size,), transform=lambda image: image + 1000)
        with trying(f"Splitting {size} photos with `held_out={held_out}`, and reading both parts"):
            training, validation = (
                [int(part[index][0]) for index in range(len(part))]
                for part in answer(photos, list(held_out))
            )
        if sorted(number % 1000 for number in validation) != sorted(held_out):
            raise NotYet(f"The second part must hold exactly the photos {held_out}.")
        if sorted(number % 1000 for number in training + validation) != list(range(size)):
            raise NotYet("Training must hold each photo that is not held out, and no other.")
        if min(training) < 1000:
            raise NotYet(
                "The training photos come out without augmentation. How many `Photos` objects "
                "are there behind the two parts?"
            )
        if max(validation) >= 1000:
            raise NotYet("The validation photos are augmented, so the score would vary by chance.")
        if photos.transform is None:
            raise NotYet("The caller's `photos` lost its transform, so a second split would fail.")
    return "Training is augmented and validation is not, because each has its own dataset."


def _moves(make: Callable[[], Any]) -> list[tuple[int, int, bool]]:
    """How 200 calls moved an image whose values show their position: down, right, mirrored."""
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    image = torch.arange(3 * 24 * 32.0).view(3, 24, 32)
    known = {}
    for down in range(-3, 4):
        for right in range(-3, 4):
            moved = image.roll((down, right), dims=(1, 2))
            known[moved.numpy().tobytes()] = down, right, False
            known[moved.flip(2).numpy().tobytes()] = down, right, True
    with trying("Making `Jitter(seed=5)` and calling it on an image"):
        jitter = make()
        results = [jitter(image.clone()).numpy().tobytes() for _ in range(200)]
    if not set(results) <= set(known):
        raise NotYet("A result was not the image rolled by up to 3 pixels and perhaps mirrored.")
    return [known[result] for result in results]


def check_Jitter(answer: Any) -> str:
    moves = _moves(lambda: answer(seed=5))
    if len(set(moves)) == 1:
        raise NotYet("200 calls made the same move. How often is the generator seeded?")
    if len(set(moves)) < 60:
        raise NotYet(f"200 calls made only {len(set(moves))} of the 98 moves. Draw all three anew.")
    if moves != _moves(lambda: answer(seed=5)):
        raise NotYet("A second `Jitter(seed=5)` made other moves, so no run could be repeated.")
    return "Each call is new, and the run as a whole can be repeated."


def _check_bytes(answer: Any, paths: list[Path]) -> None:
    for path in paths:
        image = _image(answer, path)
        if image.dtype != torch.uint8:
            raise NotYet(f"It returned `{image.dtype}`. Leave the pixels as `torch.uint8`.")
        _compare(image, path)


def check_read_small(answer: Any) -> str:
    paths = _photos()
    _check_bytes(answer, paths)
    # tracemalloc sees NumPy's memory and not Pillow's, which is just the difference that we want.
    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        before, _ = tracemalloc.get_traced_memory()
        _image(answer, paths[0])
        peak = tracemalloc.get_traced_memory()[1] - before
    finally:
        if not was_tracing:
            tracemalloc.stop()
    if peak >= 640 * 480 * 3:
        raise NotYet(
            "The result is right, but a full-size array was made. Let Pillow shrink first."
        )
    return "The same picture, and nothing large ever leaves Pillow."


def check_read_draft(answer: Any) -> str:
    paths = _photos()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with Image.open(paths[-1]) as photo:
            photo.save(Path(folder, "photo.png"))
        _check_bytes(answer, [*paths, Path(folder, "photo.png")])
    load, widths = ImageFile.ImageFile.load, [0]

    def spy(image: ImageFile.ImageFile) -> Any:
        widths.append(image.width)
        return load(image)

    with mock.patch.object(ImageFile.ImageFile, "load", spy):
        _image(answer, paths[0])
    width = max(widths)
    if width > 160:
        raise NotYet(
            f"The result is right, but the JPEG was decoded {width} pixels wide. Ask for a small "
            "draft before anything touches the pixels."
        )
    return f"The decoder made an image {width} pixels wide, where the file holds 640."


class _Noise:
    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)

    def __call__(self, image: torch.Tensor) -> float:
        return float(self.rng.random())


def _draws(loader: DataLoader[Any], base_seed: int) -> list[float]:
    draws = []
    for number in range(2):
        with as_worker(loader.dataset, number, 2, base_seed) as own:
            if loader.worker_init_fn:
                sent_to_a_worker(loader.worker_init_fn)(number)
            draws.append(own[0][0])
    return draws


def check_tuned_loader(answer: Any) -> str:
    loader = _loader(answer, _training(_Photos((340, 40, 20), _Noise())))
    if loader.num_workers < 2 or not loader.persistent_workers:
        raise NotYet("Keep the speed: two workers or more, which stay from epoch to epoch.")
    if not isinstance(loader.sampler, torch.utils.data.WeightedRandomSampler):
        raise NotYet("The balancing is gone. `repairs.balanced_loader` passes your options on.")
    hints: dict[type[BaseException], str] = {AttributeError: "A worker's dataset is a `Subset`."}
    with trying("Starting two workers, and reading a photo in each", hints):
        first, again, other = (_draws(loader, 2**62 + n) for n in (0, 0, 999))
    if first[0] == first[1]:
        raise NotYet("Both workers drew the same numbers. Which object holds the generator?")
    if first != again:
        raise NotYet("The same base seed gave other numbers, so no run could be repeated.")
    if set(first) & set(other):
        raise NotYet("A run with another seed drew the same numbers. Use the worker's seed.")
    return "Fast, balanced, and each worker has its own random numbers. Case closed."
