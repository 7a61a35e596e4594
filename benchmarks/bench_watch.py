"""What `watch` costs: the time of two short epochs, over that of the same epochs unwatched.

Each watched run is a new watch, so it pays what a long run pays only at its start: the
samples are marked, and the draws are watched. The report is made after the clock has stopped.

On a shared machine, two plain epochs in a row differ by a tenth, which is more than the target
allows. So a watched and a plain run race in two processes, which get the whole machine in turns
of 0.1 s. The watch's own clock runs on while it is stopped, so the work that it does by the clock
is counted twice. The ratio is the median of six races, of which each side starts three.
This needs Linux or macOS.

JPEG: 1,024 files of 500 by 375 pixels are decoded, cropped, resized to 224 by 224, flipped and
normalised as floats. Two convolutions train on them.
MNIST-sized: 10,000 images of 28 by 28 go through PIL, as in torchvision's MNIST, and are
normalised. One hidden layer trains on them.
In memory: 20,000 rows of a tensor, and an empty step.

Bounds: a million batches, with the size of the watch's folder and of the process as they go.
"""

import multiprocessing
import os
import random
import signal
import statistics
import sys
import tempfile
from collections import Counter
from contextlib import nullcontext
from itertools import islice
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

RACES, SLICE = 6, 0.1


class Photos:
    def __init__(self, folder: Path, count: int = 1024) -> None:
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


class Digits:
    def __init__(self) -> None:
        self.pixels = torch.randint(256, (10_000, 28, 28), dtype=torch.uint8)
        self.pixels *= torch.rand(10_000, 28, 28) < 0.2  # most of a digit's picture is black
        self.labels = torch.arange(10_000) % 10

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int):
        image = Image.fromarray(self.pixels[index].numpy())
        pixels = torch.from_numpy(np.array(image)).view(1, 28, 28).float().div(255)
        return pixels.sub(0.13).div(0.31), int(self.labels[index])


def epoch(loader, model) -> None:
    optimizer = model and torch.optim.SGD(model.parameters(), 1e-3)
    for x, y in loader:
        if model:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()


def contender(loader, model, watched: bool, pipe) -> None:
    os.setsid()  # so that one signal reaches its workers too
    epoch(islice(loader, 4), model)  # a forked process first copies the pages that it writes
    with watch() if watched else nullcontext() as run:
        pipe.send("ready")
        pipe.recv()
        epoch(loader, model), epoch(loader, model)
        pipe.send("done")
        pipe.recv()
    assert run is None or run.report.ok, run


def race(loader, model, *watched: bool) -> float:
    """The seconds of one run over those of another, each counted only while it may run."""
    context, pipes, seconds = multiprocessing.get_context("fork"), {}, Counter()
    try:
        for flag in watched:
            ours, theirs = context.Pipe()
            process = context.Process(target=contender, args=(loader, model, flag, theirs))
            process.start()
            ours.recv()
            pipes[process] = ours
            os.killpg(process.pid, signal.SIGSTOP)
            ours.send("go")
        while running := [process for process, pipe in pipes.items() if not pipe.poll()]:
            for process in running:
                began = perf_counter()
                os.killpg(process.pid, signal.SIGCONT)
                pipes[process].poll(SLICE)
                os.killpg(process.pid, signal.SIGSTOP)
                seconds[process] += perf_counter() - began
    finally:
        for process, pipe in pipes.items():
            os.killpg(process.pid, signal.SIGCONT)
            pipe.send("leave")
            process.join()
    first, second = pipes
    assert first.exitcode == second.exitcode == 0
    return seconds[first] / seconds[second]


def compare(name, dataset, model, workers, target) -> bool:
    loader = DataLoader(
        dataset, 32 if isinstance(dataset, Photos) else 64, shuffle=True, num_workers=workers
    )
    epoch(loader, model)
    ratios = []
    for _ in range(RACES // 2):
        ratios += [race(loader, model, True, False), 1 / race(loader, model, False, True)]
    met = report(f"watch: {name}, {workers} workers", statistics.median(ratios), at_most=target)
    report("    the worst race", max(ratios))
    report("    the control: a plain run over a plain one", race(loader, model, False, False))
    return met


def bounds() -> bool:
    def sizes():
        [folder] = Path(tempfile.gettempdir()).glob("loaderlab-watch-*")
        disk = sum(path.stat().st_size for path in folder.glob("*.*") if path.suffix != ".draft")
        return disk / 1e6, psutil.Process().memory_info().rss / 1e6

    times = []
    with watch():
        for step, _ in enumerate(DataLoader(range(1_000_000)), start=1):
            if step % 100_000 == 0:
                times.append(perf_counter())
            if step == 100_000:
                early = sizes()
        late = sizes()
    slower = (times[-1] - times[-2]) / (times[1] - times[0])
    flat = report("a million batches: the last tenth's time over the second's", slower, at_most=1.2)
    report("    the folder, in MB", late[0])
    met = report("    over the folder after 100,000", late[0] / early[0], at_most=1.5) and flat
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
        network = nn.Sequential(*body, *head)
        met = [compare("JPEG", photos, network, workers, 1.03) for workers in (0, 2)]
        small = nn.Sequential(nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))
        met.append(compare("MNIST-sized", Digits(), small, 0, 1.1))
        met.append(compare("rows in memory", rows, None, 0, 2))
        return all([*met, bounds()])


if __name__ == "__main__":
    sys.exit(not main())
