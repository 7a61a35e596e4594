"""The answers to the capstone's exercises, so that its later cells can run without yours.

Try the exercises of lesson 11 before you read on.
"""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import interpolate
from torch.utils.data import DataLoader, Subset, WeightedRandomSampler, get_worker_info

WIDTH, HEIGHT = 32, 24
MEAN, STD = np.array([0.307, 0.306, 0.313]), np.array([0.221, 0.221, 0.217])


def scoring_loader(validation: Any) -> DataLoader[Any]:
    return DataLoader(validation, batch_size=100)


def balanced_loader(training: Any, **options: Any) -> DataLoader[Any]:
    # The sampler's position i is the subset's position i, so the labels must be in that order.
    labels = torch.tensor([training.dataset.files[index][1] for index in training.indices])
    weights = 1 / labels.bincount()[labels]
    sampler = WeightedRandomSampler(weights.tolist(), len(training))
    return DataLoader(training, batch_size=16, sampler=sampler, **options)


def read_photo(path: Path) -> torch.Tensor:
    """Right, and as slow as the inherited reader."""
    pixels = (np.array(Image.open(path)) / 255 - MEAN) / STD
    image = torch.from_numpy(pixels).permute(2, 0, 1)
    small: torch.Tensor = interpolate(image[None], (HEIGHT, WIDTH), mode="bilinear", antialias=True)
    return small[0]


def split_photos(photos: Any, held_out: Sequence[int]) -> tuple[Subset[Any], Subset[Any]]:
    rest = [index for index in torch.randperm(len(photos)).tolist() if index not in held_out]
    plain = copy.copy(photos)  # shallow: the list of files is shared, and the attributes are not
    plain.transform = None
    return Subset(photos, rest), Subset(plain, held_out)


class Jitter:
    def __init__(self, seed: int = 0) -> None:
        self.rng = np.random.default_rng(seed)

    def __call__(self, image: torch.Tensor) -> torch.Tensor:
        down, right = self.rng.integers(-3, 4, size=2).tolist()
        image = image.roll((down, right), dims=(1, 2))
        return image.flip(2) if self.rng.random() < 0.5 else image


def read_small(path: Path) -> torch.Tensor:
    with Image.open(path) as photo:
        return _shrink(photo)


def read_draft(path: Path) -> torch.Tensor:
    with Image.open(path) as photo:
        photo.draft("RGB", (WIDTH, HEIGHT))
        return _shrink(photo)


def _shrink(photo: Image.Image) -> torch.Tensor:
    small = photo.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR)
    return torch.from_numpy(np.array(small)).permute(2, 0, 1)


def tuned_loader(training: Any) -> DataLoader[Any]:
    return balanced_loader(training, num_workers=2, persistent_workers=True, worker_init_fn=_reseed)


def _reseed(worker_id: int) -> None:
    info: Any = get_worker_info()
    info.dataset.dataset.transform.rng = np.random.default_rng(info.seed)
