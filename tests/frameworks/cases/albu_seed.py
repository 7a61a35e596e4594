"""albumentations 2.0.8, whose Compose keeps generators of its own. All images are equal here,
so distinct outputs count distinct augmentations.

healthy: worker_init_fn calls set_random_seed. No finding.
broken: Compose(seed=137) under forked workers, which repeat each other's augmentations in every
    epoch. Right result: one rng finding, whose fix is Compose.set_random_seed.
unseeded: Compose() with no seed, as most code has it. Same fault if its outputs repeat.
"""

import os

os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
import albumentations as A
import numpy as np
from albumentations.pytorch import ToTensorV2
from torch.utils.data import DataLoader, Dataset, get_worker_info


class Images(Dataset):
    def __init__(self, seed):
        self.images = (
            np.random.default_rng(0).integers(0, 256, (1, 96, 96, 3), dtype=np.uint8).repeat(64, 0)
        )
        self.transform = A.Compose(
            [
                A.RandomCrop(64, 64),
                A.HorizontalFlip(),
                A.RandomBrightnessContrast(p=1),
                A.Normalize(),
                ToTensorV2(),
            ],
            seed=seed,
        )

    def __len__(self):
        return len(self.images)

    def __getitem__(self, i):
        return self.transform(image=self.images[i])["image"], i


def reseed(_):
    info = get_worker_info()
    info.dataset.transform.set_random_seed(info.seed % 2**32)


def healthy():
    return DataLoader(Images(137), batch_size=8, shuffle=True, num_workers=2, worker_init_fn=reseed)


def broken():
    return DataLoader(Images(137), batch_size=8, shuffle=True, num_workers=2)


def unseeded():
    return DataLoader(Images(None), batch_size=8, shuffle=True, num_workers=2)
