"""Checkers for lesson 14, Where the data lives."""

import multiprocessing
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from loaderlab import draw
from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.allocations import allocations
from loaderlab.lessons.common.results import of_type, shown
from loaderlab.lessons.common.running import sent_to_a_worker
from loaderlab.lessons.storage.handles import in_a_fork, open_new_file, opened_here, own_handle
from loaderlab.lessons.storage.parquet_checkers import check_fetch_rows, check_parquet_loader

__all__ = ["check_NpyRows", "check_PerProcess", "check_fetch_rows", "check_parquet_loader"]

MAX_PICKLE = 10_000  # bytes, as the task of `NpyRows` says
CAN_FORK = "fork" in multiprocessing.get_all_start_methods()


def check_NpyRows(answer: Any) -> str:
    rng = np.random.default_rng(0)
    arrays: list[Any] = [
        np.arange(15).reshape(5, 3),
        rng.random((1, 4), dtype=np.float32),
        rng.integers(256, size=(7, 2, 3), dtype=np.uint8),
        np.arange(12.0).reshape(3, 4).T,  # `np.save` stores this one column by column
        np.arange(2**20, dtype=np.int32).reshape(-1, 64),  # large enough to notice a whole copy
    ]
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for number, array in enumerate(arrays):
            path = Path(folder, f"{number}.npy")
            np.save(path, array)
            _try_npy_rows(answer, path, array)
    return "Each worker reads only the rows that it needs, under every start method."


def _try_npy_rows(answer: Any, path: Path, array: Any) -> None:
    about = f"For an array of shape `{array.shape}`,"
    with _without_loading(array, "the dataset"):
        with trying("`NpyRows(path)`"):
            dataset = answer(path)
        _compare_rows(dataset, array, about)
    sent_to_a_worker(dataset)
    _compare_rows(dataset, array, f"{about} after the dataset was pickled,")
    with trying("Pickling it a second time"):
        size = len(pickle.dumps(dataset))
    if size > MAX_PICKLE:
        raise NotYet(
            f"After a few reads, the dataset's pickle has {size:,} bytes. Is the map still on "
            "`self` when the dataset is pickled?"
        )
    with _without_loading(array, "the copy in a spawned worker"):
        _compare_rows(sent_to_a_worker(dataset), array, f"{about} in a spawned worker,")


@contextmanager
def _without_loading(array: Any, who: str) -> Iterator[None]:
    """Give feedback if the block allocates much of a large array. NumPy's arrays are traced."""
    with allocations() as allocated:
        yield
    if array.nbytes > 100 * MAX_PICKLE and allocated.peak > array.nbytes / 2:
        raise NotYet(
            f"To serve a few rows of a file of {draw.size(array.nbytes)}, {who} allocated "
            f"{draw.size(allocated.peak)}. Map the file, and copy only the row."
        )


def _compare_rows(dataset: Any, array: Any, about: str) -> None:
    with trying(f"{about} `len(dataset)`"):
        length = len(dataset)
    if length != len(array):
        raise NotYet(f"{about} `len(dataset)` gave {length:,}. It has {len(array):,} rows.")
    for index in dict.fromkeys((0, len(array) - 1, len(array) // 2)):
        call = f"{about} `dataset[{index}]`"
        with trying(call):
            row = of_type(dataset[index], np.ndarray, call, "a NumPy array")
        if row.dtype != array.dtype or not np.array_equal(row, array[index]):
            raise NotYet(f"{call} gave {shown(row)}, and that row is {shown(array[index])}.")
        if not row.flags.writeable:
            raise NotYet(f"{call} is read-only: it is still a view of the map. Copy it.")
        row += 1
        with trying(call):
            unchanged = np.array_equal(dataset[index], array[index])
        if not unchanged:
            raise NotYet(f"{call} was changed in place, and the next read gave the changed values.")


def check_PerProcess(answer: Any) -> str:
    with TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        folder, second = Path(temporary, "first"), Path(temporary, "second")
        folder.mkdir()
        second.mkdir()
        with trying("`PerProcess(opener)`"):
            holder, other = (answer(partial(open_new_file, where)) for where in (folder, second))
        if opened_here(folder):
            raise NotYet("`PerProcess(opener)` called `opener`. Wait for the first `get()`.")
        _try_elsewhere(holder, folder, "Before any `get()` in the main process")
        handle = own_handle(holder, folder, "In the main process")
        own_handle(other, second, "With a second `PerProcess`")
        _try_elsewhere(holder, folder, "After a `get()` in the main process")
        if own_handle(holder, folder, "Back in the main process") is not handle:
            raise NotYet(
                "After it was pickled, the original opened a second handle. `__getstate__` must "
                "change a copy of the attributes, and not the object itself."
            )
    if not CAN_FORK:
        return "A pickled copy opens its own handle once. This system has no forked workers to try."
    return "Each process opens its own handle once, under every start method."


def _try_elsewhere(holder: Any, folder: Path, when: str) -> None:
    if CAN_FORK and (feedback := in_a_fork(holder, folder, f"{when}, in a forked process")):
        raise NotYet(feedback)
    own_handle(sent_to_a_worker(holder), folder, f"{when}, in a pickled copy")
