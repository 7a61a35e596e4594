"""Can this machine run the course? Each row is tried, not assumed."""

import io
import multiprocessing
import os
import platform
import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from typing import Any

import torch
from PIL import Image
from torch.utils.data import DataLoader

from loaderlab import draw
from loaderlab.course import packages
from loaderlab.course.errors import describe
from loaderlab.lessons.common.images import shapes

MIN_TORCH = (2, 6)  # the first whose DataLoader has `in_order`
REAL_DATA = ("torchvision", "scikit-image", "tokenizers", "datasets")
_REINSTALL = "Install Python 3.11 or later, and then install the course again."


@dataclass(frozen=True)
class Row:
    subject: str
    found: str
    remedy: str | None = None  # set when this stops the course


@dataclass(frozen=True, repr=False)
class Environment(draw.Displayable):
    rows: tuple[Row, ...]

    @property
    def ok(self) -> bool:
        return not any(row.remedy for row in self.rows)

    def picture(self) -> draw.Picture:
        title = "This machine is ready" if self.ok else "This machine needs attention"
        rows = [
            (draw.chip("✗", draw.RED), row.subject, draw.stack(row.found, draw.prose(row.remedy)))
            if row.remedy
            else (draw.chip("✓", draw.GREEN), row.subject, row.found)
            for row in self.rows
        ]
        return draw.picture(title, draw.table(rows))


def check_environment() -> Environment:
    """Try what the lessons rely on. A failure becomes a row with its remedy, not an exception."""
    oldest = ".".join(map(str, MIN_TORCH))
    shared_memory = (
        "Workers send batches through shared memory, and need enough of it. In Docker, add "
        "`--shm-size=1g` to `docker run`."
    )
    trials: list[tuple[str, Callable[[], str], str]] = [
        ("Python", lambda: f"{platform.python_version()} on {platform.system()}", _REINSTALL),
        ("PyTorch", _torch, packages.remedy(f'"torch>={oldest}"')),
        ("Widgets", lambda: f"ipywidgets {version('ipywidgets')}", packages.remedy("ipywidgets")),
        ("Images and text", _real_data, _real_data_remedy()),
        ("Lesson data", _data, "Set the variable `LOADERLAB_CACHE` to a writable folder."),
        ("Worker processes", _workers, shared_memory),
        ("GPU", _gpu, "To hide the GPU, set the variable `CUDA_VISIBLE_DEVICES` to `-1`."),
    ]
    rows = []
    for subject, trial, remedy in trials:
        try:
            rows.append(Row(subject, trial()))
        except Exception as error:
            rows.append(Row(subject, describe(error), remedy))
    return Environment(tuple(rows))


def _torch() -> str:
    # Two numbers only, so that an early build such as 2.6.0a0 counts as 2.6.
    if tuple(map(int, re.findall(r"\d+", torch.__version__)[:2])) < MIN_TORCH:
        raise RuntimeError(f"torch {torch.__version__} is too old for the lessons")
    return str(torch.__version__)


def _real_data() -> str:
    if missing := packages.missing(*REAL_DATA):
        raise ModuleNotFoundError(f"lessons 16 and 17 need {' and '.join(missing)}")
    import_module("torchvision")  # one that was built for another torch fails here
    return ", ".join(f"{package} {version(package)}" for package in REAL_DATA)


def _real_data_remedy() -> str:
    if missing := packages.missing(*REAL_DATA):
        return packages.remedy(*missing)
    return f"First run `pip uninstall torchvision`. {packages.remedy('torchvision')}"


def _data() -> str:
    path, _ = shapes(3)[0]
    Image.open(io.BytesIO(path.read_bytes())).load()
    return "JPEG files can be written and decoded"


def _workers() -> str:
    dataset: Any = range(4)
    [batch] = DataLoader(dataset, batch_size=4, num_workers=1, timeout=120)
    if batch.tolist() != list(dataset):
        raise RuntimeError(f"a worker sent {batch} for the numbers 0 to 3")
    cores = draw.count(os.cpu_count() or 1, "core")
    return f"a worker started by {multiprocessing.get_start_method()} sent its batch; {cores}"


def _gpu() -> str:
    if torch.cuda.is_available():
        return "CUDA is present, so lesson 05 will measure real copies"
    return "no CUDA device, and the course needs none"
