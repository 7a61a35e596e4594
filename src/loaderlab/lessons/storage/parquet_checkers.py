"""Checkers for the two exercises of lesson 14 that read Parquet."""

import io
import random
from collections import Counter
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch.utils.data import DataLoader, get_worker_info

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.results import of_type, shown, wrong_form
from loaderlab.lessons.common.running import epoch_of
from loaderlab.lessons.storage.files import CountingFile

# So many groups and rows that no two shuffles are equal by chance.
GROUP_SIZES = [12, 30, 1, 17, *range(9, 28)]
Served = dict[int | None, list[int]]  # the rows that each worker served, in order


def _parquet(table: pa.Table, sizes: list[int]) -> bytes:
    sink = io.BytesIO()
    with pq.ParquetWriter(sink, table.schema) as writer:
        for number, size in enumerate(sizes):
            writer.write_table(table.slice(sum(sizes[:number]), size))
    return sink.getvalue()


def _group_of_each_row(sizes: list[int]) -> list[int]:
    return [group for group, size in enumerate(sizes) for _ in range(size)]


def check_parquet_loader(answer: Any) -> str:
    for sizes, batch_size, workers in [([3, 2], 2, 0), (GROUP_SIZES, 7, 0), (GROUP_SIZES, 16, 2)]:
        rows = [
            {"label": row // 100, "text": ["a cat", "un café"][row % 2], "row": row}
            for row in range(sum(sizes))
        ]
        call = f"With {len(sizes)} row groups, `parquet_loader(path, {batch_size}, {workers})`"
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            path = Path(folder, "rows.parquet")
            path.write_bytes(_parquet(pa.Table.from_pylist(rows), sizes))
            with trying(call):
                loader = of_type(answer(path, batch_size, workers), DataLoader, call, "a loader")
            if loader.num_workers != workers:
                raise NotYet(f"{call} has `num_workers={loader.num_workers}`.")
            loader.collate_fn = _WithWorker(loader.collate_fn)
            epochs = [_served(epoch_of(loader, call), rows, batch_size, call) for _ in range(2)]
        first, second = (_by_group(served, sizes, call) for served in epochs)
        if sizes is not GROUP_SIZES:
            continue
        again = "Workers are new copies in each epoch. Where do your random numbers come from?"
        hint = again if workers else "Shuffle in `__iter__`, and with no fixed seed."
        if list(first) == list(second):
            raise NotYet(f"{call} served the groups in the same order in two epochs. {hint}")
        if first == second:
            raise NotYet(f"{call} served each group's rows in the same order twice. {hint}")
    return "Every row comes once, each group is read by one worker, and each epoch is new."


class _WithWorker:
    """The loader's own collation, and who did it."""

    def __init__(self, collate: Any) -> None:
        self.collate = collate

    def __call__(self, samples: Any) -> tuple[int | None, Any]:
        info = get_worker_info()
        return info.id if info else None, self.collate(samples)


def _served(batches: list[Any], rows: list[dict[str, Any]], batch_size: int, call: str) -> Served:
    served: Served = {}
    for worker, batch in batches:
        numbers = batch.get("row") if isinstance(batch, Mapping) else None
        if not isinstance(numbers, torch.Tensor) or numbers.ndim != 1:
            raise wrong_form(batch, f"{call}, as one batch,", "a collated dict of all the columns")
        if len(numbers) > batch_size:
            raise NotYet(f"{call} served a batch of {len(numbers)} rows.")
        wanted = {key: [rows[row][key] for row in numbers] for key in rows[0]}
        if {key: list(values) for key, values in batch.items()} != wanted:
            raise NotYet(f"{call} served {shown(batch)}. Keep each row's values together.")
        served.setdefault(worker, []).extend(numbers.tolist())
    visits = Counter(row for own in served.values() for row in own)
    if len(visits) < len(rows) or visits.total() > len(rows):
        raise NotYet(
            f"{call} served {visits.total()} rows, {len(visits)} of them different, and the file "
            f"has {len(rows)}. Does each group have exactly one worker, and is any batch dropped?"
        )
    if max(len(batch["row"]) for _, batch in batches) < batch_size:
        raise NotYet(f"{call} served no batch of {batch_size}. Does the loader get `batch_size`?")
    return served


def _by_group(served: Served, sizes: list[int], call: str) -> dict[int, list[int]]:
    """The order of each group's rows, with the groups in the order of worker 0, then worker 1."""
    group_of = _group_of_each_row(sizes)
    runs = [
        (group, list(rows))
        for worker in sorted(served, key=lambda worker: worker or 0)
        for group, rows in groupby(served[worker], key=group_of.__getitem__)
    ]
    if len(runs) > len(sizes):
        raise NotYet(
            f"{call} served the rows of one group at different times, or from different workers. "
            "Share out whole groups, and finish one before you read the next."
        )
    return dict(runs)


def check_fetch_rows(answer: Any) -> str:
    cases = [([4], [1]), ([3, 3], [4]), ([3, 3], [0, 2, 3, 5]), ([3, 3], [5, 0, 4, 0])]
    cases += [([2, 5, 1], [6, 7, 2, 1]), ([2] * 150, [*range(0, 300, 2), *range(1, 300, 2)])]
    rng = random.Random(0)
    for _ in range(15):
        sizes = [rng.randint(1, 6) for _ in range(rng.randint(1, 5))]
        cases.append((sizes, rng.choices(range(sum(sizes)), k=rng.randint(1, 8))))
    for case, (sizes, indices) in enumerate(cases):
        call = f"With row groups of {shown(sizes)} rows and the indices {shown(indices)}, it"
        images = [
            b"image %d of file %d" % (row, case) + bytes(row % 2) for row in range(sum(sizes))
        ]
        table = pa.table({"label": range(len(images)), "image": images, "mask": images[::-1]})
        with CountingFile(_parquet(table, sizes)) as file:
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
        group_of = _group_of_each_row(sizes)
        _judge_reads(file, reader.metadata, {group_of[index] for index in indices}, call)
    return "Each needed column chunk is read once, and nothing else is read."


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
