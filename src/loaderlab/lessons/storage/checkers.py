"""Checkers for lesson 14, Where the data lives."""

import io
import pickle
import random
import tracemalloc
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from loaderlab import draw
from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.results import of_type, shown, whole_number, wrong_form
from loaderlab.lessons.common.running import sent_to_a_worker
from loaderlab.lessons.storage.files import CountingFile
from loaderlab.lessons.storage.handles import Handle, Opener, in_another_process
from loaderlab.memory.pages import PAGE_SIZE

MAX_PICKLE = 10_000  # bytes, as the task of `NpyRows` says


def check_pages_of_samples(answer: Any) -> str:
    cases = [([0], 10, 0, 100), ([9000], 10, 0, 100)]
    cases += [([1, 2, 35], 10, 0, 100), ([0], 100, 0, 100), ([1], 60, 0, 100)]
    cases += [([0], 10, 100, 100), ([1], 350, 0, 100), ([], 10, 150, 100), ([3], 1024, 128, 4096)]
    rng = random.Random(0)
    for _ in range(100):
        indices = rng.choices(range(30), k=rng.randint(1, 4))
        cases.append((indices, rng.randint(1, 20), rng.randint(0, 20), rng.randint(1, 9)))
    for indices, size, header, page_size in cases:
        call = f"`pages_of_samples({indices}, {size}, {header}, {page_size})`"
        places = [header + index * size + byte for index in indices for byte in range(size)]
        wanted = {place // page_size for place in places}
        with trying(call):
            result = answer(list(indices), size, header, page_size)
        if not isinstance(result, set | frozenset):
            raise wrong_form(result, call, "a set of page numbers")
        got = {whole_number(page, f"One page of {call}") for page in result}
        if got != wanted:
            hint = "A sample's last byte is `size - 1` bytes after its first."
            if header and got == {(place - header) // page_size for place in places}:
                hint = "The header moves every sample."
            elif any(got) and got == {place // PAGE_SIZE for place in places}:
                hint = "Do you use the argument `page_size`, or the notebook's `PAGE_SIZE`?"
            elif got < wanted:
                hint = "A sample needs every page from its first byte to its last."
            raise NotYet(f"{call} gave {shown(sorted(got))}, not {shown(sorted(wanted))}. {hint}")
    return "These are the pages that a cold read must fetch, before any readahead."


def check_NpyRows(answer: Any) -> str:
    rng = np.random.default_rng(0)
    arrays: list[Any] = [
        np.arange(15).reshape(5, 3),
        rng.random((1, 4), dtype=np.float32),
        rng.integers(256, size=(7, 2, 3), dtype=np.uint8),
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
    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    tracemalloc.reset_peak()
    before = tracemalloc.get_traced_memory()[0]
    try:
        yield
        peak = tracemalloc.get_traced_memory()[1] - before
    finally:
        if not was_tracing:
            tracemalloc.stop()
    if array.nbytes > 100 * MAX_PICKLE and peak > array.nbytes / 2:
        raise NotYet(
            f"To serve a few rows of a file of {draw.size(array.nbytes)}, {who} allocated "
            f"{draw.size(peak)}. Map the file, and copy only the row."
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


def check_fetch_rows(answer: Any) -> str:
    cases = [([4], [1]), ([3, 3], [4]), ([3, 3], [0, 2, 3, 5]), ([3, 3], [5, 0, 4, 0])]
    cases += [([2, 5, 1], [6, 7, 2, 1]), ([3, 3], [])]
    rng = random.Random(0)
    for _ in range(15):
        sizes = [rng.randint(1, 6) for _ in range(rng.randint(1, 5))]
        cases.append((sizes, rng.choices(range(sum(sizes)), k=rng.randint(1, 8))))
    for case, (sizes, indices) in enumerate(cases):
        call = f"With row groups of {sizes} rows, `fetch_rows(reader, {indices})`"
        images = [f"image {row} of file {case}".encode() for row in range(sum(sizes))]
        with CountingFile(_parquet(images, sizes)) as file:
            reader = pq.ParquetFile(file, pre_buffer=False)  # or it may join neighbouring reads
            file.reads.clear()
            with trying(call):
                result = answer(reader, list(indices))
        got = of_type(result, list, call, "a list")
        for item in got:
            if not isinstance(item, bytes):
                raise NotYet(f"{call} gave an item of type `{type(item).__name__}`, not `bytes`.")
        wanted = [images[index] for index in indices]
        if got != wanted:
            hint = "Which group holds the row, and how many rows come before that group?"
            if set(got) == set(wanted):
                hint = "Keep the order of `indices`, and its repeats."
            raise NotYet(f"{call} gave {shown(got)}, not {shown(wanted)}. {hint}")
        group_of = [group for group, size in enumerate(sizes) for _ in range(size)]
        _judge_reads(file, reader.metadata, {group_of[index] for index in indices}, call)
    return "Each needed column chunk is read once, and nothing else is read."


def _parquet(images: list[bytes], sizes: list[int]) -> bytes:
    table = pa.table({"label": range(len(images)), "image": images, "mask": images[::-1]})
    sink = io.BytesIO()
    with pq.ParquetWriter(sink, table.schema) as writer:
        for number, size in enumerate(sizes):
            writer.write_table(table.slice(sum(sizes[:number]), size))
    return sink.getvalue()


def _judge_reads(file: CountingFile, metadata: Any, needed: set[int], call: str) -> None:
    times = Counter(read.offset for read in file.reads)
    for group in range(metadata.num_row_groups):
        for chunk in map(metadata.row_group(group).column, range(metadata.num_columns)):
            reads = times[chunk.dictionary_page_offset or chunk.data_page_offset]
            if reads and group not in needed:
                raise NotYet(f"{call} read row group {group}, which has none of these rows.")
            if reads and chunk.path_in_schema != "image":
                raise NotYet(f"{call} also read the column `{chunk.path_in_schema}`.")
            if reads > 1:
                raise NotYet(
                    f"{call} made {reads} reads of row group {group}. Keep a group until the "
                    "whole batch is done."
                )


def check_PerProcess(answer: Any) -> str:
    opener, second = Opener("a"), Opener("b")
    with trying("`PerProcess(opener)`"):
        holder, other = answer(opener), answer(second)
    if opener.calls:
        raise NotYet("`PerProcess(opener)` called `opener`. Wait for the first `get()`.")
    _try_elsewhere(holder, "Before any `get()` in the main process")
    handle = _own_handle(holder, "In the main process")
    if _own_handle(other, "With a second `PerProcess`").name != second.name:
        raise NotYet("Two `PerProcess` objects gave the same handle. Keep it on `self`.")
    _try_elsewhere(holder, "After a `get()` in the main process")
    if _own_handle(holder, "Back in the main process") is not handle:
        raise NotYet(
            "After it was pickled, the original opened a second handle. `__getstate__` must "
            "change a copy of the attributes, and not the object itself."
        )
    return "Each process opens its own handle once, under every start method."


def _try_elsewhere(holder: Any, when: str) -> None:
    in_another_process(lambda: _own_handle(holder, f"{when}, in a forked worker"))
    _own_handle(sent_to_a_worker(holder), f"{when}, in a pickled copy")


def _own_handle(holder: Any, where: str) -> Handle:
    call = f"{where}, `get()`"
    with trying(call):
        first, again = holder.get(), holder.get()
    if first is None:
        raise NotYet(
            f"{call} gave `None`. Does `get` return the handle? And if you leave the handle out "
            "of a pickle, leave out its process id too."
        )
    handle: Handle = of_type(first, Handle, call, "what `opener()` returns")
    if not handle.is_from_this_process():
        raise NotYet(f"{call} gave the main process's handle. Which process opened it?")
    if again is not first:
        raise NotYet(f"{call} did not give the same handle twice. Open only one in each process.")
    return handle
