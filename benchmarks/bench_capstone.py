"""The capstone's loader: photos a second after each change, over the naive loader's.

The dataset and the inherited pipeline are imported from lesson 11's own cells, and the repairs are
the ones that it plugs in. An epoch reads 192 real JPEG files of 640 by 480 pixels (96 files, each
listed twice), and ends in the float32 tensor that the network gets. Nothing sleeps, and no decoded
image is cached. The loaders take turns, and each figure is a median of three epochs after a
warm-up, so the start of persistent workers is not counted. The naive loaders have no cost per
epoch, and stop after 64 photos to keep the run short.

"Naive" is the fastest of three: the inherited loader, the repaired but untuned one, and that one
with torch's default number of threads. All others use one thread. Before the timing, every image of
an epoch from the tuned loader is compared with the untuned reader's, under each move that the
augmentation can make. It needs two idle cores.
"""

from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import torch
from PIL import Image
from timing import medians, report
from torch.nn.functional import interpolate

from loaderlab import trace
from loaderlab.course import authoring
from loaderlab.course.importable import import_cell
from loaderlab.course.shipped import shipped_lessons
from loaderlab.lessons.capstone import repairs
from loaderlab.lessons.capstone.photos import originals

SHIFTS = range(-3, 4)
FLOAT32 = "for comparison: full size, but in float32"
TUNED = "+ persistent workers, reseeded: the tuned loader"


def lesson_names() -> dict:
    [lesson] = [path for path in shipped_lessons() if path.stem == "11_capstone"]
    names: dict = {}
    for cell in authoring.read(lesson).cells:
        if cell.source.startswith("%%importable") and not cell.metadata.get("tags"):
            names |= import_cell(cell.source.split("\n", 1)[1], names)
    return names


def distances(loader, read, as_input) -> torch.Tensor:
    """Each served image's mean distance from ``read``'s, in levels of 255, at the best move."""
    traced, photos, found = trace(loader), loader.dataset, []
    levels = torch.tensor(repairs.STD).view(3, 1, 1) * 255
    for images, labels in traced:
        indices = traced.batches[-1].indices
        for image, label, index in zip(as_input(images), labels, indices, strict=True):
            path, wanted = photos.dataset.files[photos.indices[index]]
            trusted = read(path)
            moves = torch.stack(
                [trusted.roll((down, right), (1, 2)) for down in SHIFTS for right in SHIFTS]
            )
            errors = (torch.cat([moves, moves.flip(3)]) - image).abs() * levels
            found.append(errors.mean(dim=(1, 2, 3)).min() if label == wanted else torch.inf)
    return torch.tensor(found)


def read_float32(path) -> torch.Tensor:
    """A less wasteful start than the lesson's: full-size arithmetic, but in torch and float32."""
    pixels = torch.from_numpy(np.array(Image.open(path))).permute(2, 0, 1).contiguous()
    mean, std = (torch.tensor(v).float().view(3, 1, 1) for v in (repairs.MEAN, repairs.STD))
    image = pixels.float().div_(255).sub_(mean).div_(std)
    return interpolate(image[None], (24, 32), mode="bilinear", antialias=True)[0]


if __name__ == "__main__":
    lesson = lesson_names()
    inherited, as_input = lesson["inherited"], lesson["as_input"]
    files, held_out = originals()
    files += [file for index, file in enumerate(files) if index not in held_out]
    repaired = replace(
        inherited,
        read=repairs.read_photo,
        augment=repairs.Jitter,
        split=repairs.split_photos,
        train_loader=repairs.balanced_loader,
    )
    drafted = replace(repaired, read=repairs.read_draft)
    tuned = replace(drafted, train_loader=repairs.tuned_loader)
    two_workers = partial(repairs.balanced_loader, num_workers=2)
    default_threads = torch.get_num_threads()
    torch.set_num_threads(1)

    print("Capstone: distance from the untuned reader's images, in levels of 255")
    loader, _ = tuned.loaders(files, held_out)
    worst = distances(loader, repaired.read, as_input).max().item()
    loader, _ = tuned.loaders(*originals())
    control = distances(loader, inherited.read, as_input).min().item()
    results = [
        report("the tuned loader's worst image", worst, at_most=2),
        report("a control: its best image against the inherited reader", control, at_least=5),
    ]

    served = {}

    def epoch(name, loader, threads):
        torch.set_num_threads(threads)
        batches = islice(loader, 4 if name in naive else None)
        served[name] = sum(len(as_input(images)) for images, _ in batches)

    naive = {
        "inherited": (inherited, 1),
        "repaired": (repaired, 1),
        "repaired, with torch's default threads": (repaired, default_threads),
    }
    steps = {
        FLOAT32: (replace(repaired, read=read_float32), 1),
        "+ shrink first, as uint8": (replace(repaired, read=repairs.read_small), 1),
        "+ decode at 1/8 size": (drafted, 1),
        "+ two workers": (replace(drafted, train_loader=two_workers), 1),
        TUNED: (tuned, 1),
    }
    rivals = {
        name: partial(epoch, name, pipeline.loaders(files, held_out)[0], threads)
        for name, (pipeline, threads) in (naive | steps).items()
    }
    rates = {name: served[name] / seconds for name, seconds in medians(rivals, rounds=3).items()}

    print("Capstone: photos a second")
    for name, rate in rates.items():
        report(name, rate)
    print("Capstone: throughput over the fastest naive loader's")
    baseline = max(rates[name] for name in naive)
    for name in steps:
        target = 6 if name == TUNED else None
        results.append(report(name, rates[name] / baseline, at_least=target))
    report("the tuned loader over the float32 one", rates[TUNED] / rates[FLOAT32])
    raise SystemExit(not all(results))
