"""Can this machine run the course? Each row is tried, not assumed."""

import io
import multiprocessing
import os
import platform
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import torch
from PIL import Image
from torch.utils.data import DataLoader

from loaderlab import draw
from loaderlab.course.errors import describe
from loaderlab.lessons.common.images import shapes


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
    reinstall = "Install the course again with `make setup`."
    trials: list[tuple[str, Callable[[], str], str]] = [
        ("Python", lambda: f"{platform.python_version()} on {platform.system()}", reinstall),
        ("PyTorch", _torch, reinstall),
        ("Widgets", lambda: f"ipywidgets {version('ipywidgets')}", reinstall),
        ("Lesson data", _data, "Set `LOADERLAB_CACHE` to a folder that you can write to."),
        ("Worker processes", _workers, "In Docker, add `--shm-size=1g` to `docker run`."),
        ("GPU", _gpu, "Set `CUDA_VISIBLE_DEVICES=` to take the course without it."),
    ]
    rows = []
    for subject, trial, remedy in trials:
        try:
            rows.append(Row(subject, trial()))
        except Exception as error:
            rows.append(Row(subject, describe(error), remedy))
    return Environment(tuple(rows))


def _torch() -> str:
    if torch.__version__ < "2.6":
        raise RuntimeError(f"the lessons need torch 2.6 or later, and this is {torch.__version__}")
    return str(torch.__version__)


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
