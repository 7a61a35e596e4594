"""What `watch` costs: the time of a training epoch, over that of the same epoch unwatched.

Each watched run is a new watch, so it pays what a real run pays only in its first epoch: all
samples are marked, and the draws are watched. The report is made after the clock has stopped.
A watched epoch is compared with the plain ones before and after it, and the ratio is the median.

JPEG: 2,048 files of 500 by 375 pixels are decoded, cropped, resized to 224 by 224, flipped and
normalised as floats. Two convolutions train on them, or a network so small that the epoch is
nearly the loader alone. In memory: 20,000 rows of a tensor, and one linear layer.

Bounds: a million batches, with the size of the watch's folder and of the process as they go.
"""

import random
import statistics
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import psutil
import torch
from PIL import Image
from timing import report
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from loaderlab import watch

TURNS = 11


class Photos:
    def __init__(self, folder: Path, count: int = 2048) -> None:
        self.files = [(str(folder / f"{i}.jpg"), i % 10) for i in range(count)]
        for i, (path, _) in enumerate(self.files):
            coarse = np.random.default_rng(i).integers(0, 256, (75, 100, 3), dtype=np.uint8)
            Image.fromarray(coarse).resize((500, 375), Image.BICUBIC).save(path, quality=90)

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int):
        path, label = self.files[index]
        left, top = random.randrange(200), random.randrange(75)
        with Image.open(path) as image:
            image = image.crop((left, top, left + 300, top + 300))
        image = image.resize((224, 224), Image.BILINEAR)
        if random.random() < 0.5:
            image = image.transpose(Image.FLIP_LEFT_RIGHT)
        pixels = torch.from_numpy(np.array(image)).permute(2, 0, 1).contiguous()
        return pixels.float().div_(255).sub_(0.45).div_(0.22), label


def epoch(loader, model) -> float:
    optimizer, began = torch.optim.SGD(model.parameters(), 1e-3), perf_counter()
    for x, y in loader:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
    return perf_counter() - began


def compare(name, dataset, model, workers, target) -> bool:
    loader = DataLoader(dataset, 32, shuffle=True, num_workers=workers)
    ratios, noise = [], []
    epoch(loader, model)
    after = epoch(loader, model)
    for _ in range(TURNS):
        before = after
        with watch() as run:
            watched = epoch(loader, model)
        assert run.report.ok, run
        after = epoch(loader, model)
        ratios.append(2 * watched / (before + after))
        noise.append(abs(after / before - 1))
    met = report(f"watch: {name}, {workers} workers", statistics.median(ratios), at_most=target)
    report("    the usual difference between two plain epochs", statistics.median(noise))
    return met


def bounds() -> bool:
    def sizes():
        [folder] = Path(tempfile.gettempdir()).glob("loaderlab-watch-*")
        disk = sum(path.stat().st_size for path in folder.glob("*.*") if path.suffix != ".draft")
        return disk / 1e6, psutil.Process().memory_info().rss / 1e6

    with watch():
        for step, _ in enumerate(DataLoader(range(1_000_000)), start=1):
            if step == 100_000:
                early = sizes()
        late = sizes()
    report("a million batches: the folder, in MB", late[0])
    met = report("    over the folder after 100,000", late[0] / early[0], at_most=1.5)
    return (
        report("    the process over that after 100,000", late[1] / early[1], at_most=1.05) and met
    )


def main() -> bool:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        tempfile.tempdir = folder
        photos, rows = (
            Photos(Path(folder)),
            TensorDataset(torch.randn(20_000, 32), torch.arange(20_000) % 10),
        )
        head = nn.ReLU(), nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(128, 10)
        body = nn.Conv2d(3, 16, 7, stride=4), nn.ReLU(), nn.Conv2d(16, 32, 3, stride=2)
        small, tiny = nn.Sequential(*body, *head), nn.Sequential(nn.Conv2d(3, 32, 1, 16), *head)
        met = [compare("JPEG, two layers", photos, small, workers, 1.05) for workers in (0, 2)]
        compare("JPEG, almost no network", photos, tiny, 0, None)
        compare("rows in memory", rows, nn.Linear(32, 10), 0, None)
        return all([*met, bounds()])


if __name__ == "__main__":
    sys.exit(not main())
