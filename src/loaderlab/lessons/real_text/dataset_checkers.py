"""Checkers for the answers that return a dataset of Hugging Face's ``datasets``."""

import tempfile
from collections import Counter
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from loaderlab.course.checking import NotYet, take, trying
from loaderlab.lessons.common.results import of_type, shown, wrong_form
from loaderlab.lessons.real_text.corpus import as_files, documents
from loaderlab.lessons.real_text.tokens import END, cut, tokenizer_for, why_pieces_differ

STREAMED = 120  # documents: enough that two shuffles never agree by chance


def check_cut_documents(answer: Any) -> str:
    from datasets import Dataset

    rows = documents()[:30]
    rows += [rows[0], {"id": 30, "topic": "other", "text": "Un café, s’il vous plaît."}]
    tokenizer = tokenizer_for([row["text"] for row in rows])
    texts = [tokenizer.encode(row["text"]).ids for row in rows]
    columns = "A batched `map` may change the number of rows only if it removes the old columns."
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        dataset = _on_disk(rows, Path(folder, "documents.arrow"))
        # With the last length, the first text fills a piece, and its END starts the next one.
        for max_length in (1000, 16, len(texts[0])):
            call = f"`cut_documents` of {len(rows)} documents, with `max_length={max_length}`,"
            with trying(call, {ValueError: columns}):
                result = answer(dataset, tokenizer, max_length)
            pieces = _pieces(of_type(result, Dataset, call, "a `Dataset` of `datasets`"), call)
            if reason := why_pieces_differ(pieces, texts, max_length):
                raise NotYet(f"{call} gave {len(pieces)} pieces. {reason}")
            if pieces != cut((ids + [END] for ids in texts), max_length):
                raise NotYet(f"{call} gave the right pieces in another order. Keep the order.")
            if not result.cache_files:
                raise NotYet(f"{call} built its result in memory. Let `map` write it to a file.")
    return "No token is lost, only a real ending has `END`, and the result is a file on disk."


def _on_disk(rows: list[dict[str, Any]], path: Path) -> Any:
    import pyarrow as pa
    from datasets import Dataset

    table = pa.Table.from_pylist(rows)
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)
    return Dataset.from_file(str(path))


def _pieces(dataset: Any, call: str) -> list[list[int]]:
    if dataset.column_names != ["input_ids"]:
        raise NotYet(f"{call} gave the columns {shown(dataset.column_names)}. Keep only the ids.")
    pieces: list[Any] = dataset.with_format(None)[:]["input_ids"]
    for piece in pieces:
        if not isinstance(piece, list) or not all(isinstance(token, int) for token in piece):
            raise wrong_form(piece, f"As one row, {call}", "a list of ids: one piece")
    return pieces


def check_epoch_stream(answer: Any) -> str:
    rows = documents()[:STREAMED]
    # `datasets` gives each rank whole files if it can. If not, it takes turns with the documents.
    for count, world_size, epoch in [(4, 2, 0), (2, 3, 1)]:
        files = as_files(rows, count)
        shares = [_served(answer, files, rank, world_size, 0, epoch) for rank in range(world_size)]
        _check_shares(shares, f"With {count} files and {world_size} ranks, in epoch {epoch},")
    files = as_files(rows, 1)
    orders = {key: _served(answer, files, 0, 1, *key) for key in [(0, 0), (0, 1), (1, 0), (0, 2)]}
    _check_shares([orders[0, 0]], "With 1 file and 1 rank,")
    if orders[0, 0] == sorted(orders[0, 0]):
        raise NotYet("The documents of a file come in their stored order. Mix them in a buffer.")
    if _served(answer, files, 0, 1, 0, 0) != orders[0, 0]:
        raise NotYet("Two calls with the same arguments gave two orders. Use `seed`.")
    for first, second in combinations(orders, 2):
        if orders[first] == orders[second]:
            hint = "Each seed needs orders of its own, and `seed + epoch` shares them."
            if first[0] == second[0]:
                hint = "Call `set_epoch` last: each other method returns a new stream, in epoch 0."
            elif first[1] == second[1]:
                hint = "Use `seed`."
            raise NotYet(f"As `(seed, epoch)`, `{first}` and `{second}` gave one order. {hint}")
    return (
        "The ranks serve each document once, and every epoch has a new order that can be repeated."
    )


def _served(
    answer: Any, files: list[str], rank: int, world_size: int, seed: int, epoch: int
) -> list[int]:
    from datasets import IterableDataset

    call = f"`epoch_stream(files, {rank=}, {world_size=}, {seed=}, {epoch=})`"
    few = "There can be fewer files than ranks." * (len(files) < world_size)
    with trying(call, {ValueError: few}):
        stream = answer(list(files), rank, world_size, seed, epoch)
    of_type(stream, IterableDataset, call, "an `IterableDataset` of `datasets`")
    with trying(f"A loop over {call}"):
        served = take(stream, call)
    for row in served:
        is_document = isinstance(row, Mapping) and "text" in row
        if not is_document or not isinstance(row.get("id"), int | np.integer):
            raise wrong_form(row, f"As one sample, {call}", "a document, as it is in the file")
    return [int(row["id"]) for row in served]


def _check_shares(shares: list[list[int]], setting: str) -> None:
    times = Counter(number for share in shares for number in share)
    never, again = STREAMED - len(times), sum(count > 1 for count in times.values())
    if never or again:
        hint = "Split the stream by rank, exactly once."
        if never and again:
            hint = "The ranks divide one order, so they must all shuffle with the same seed."
        raise NotYet(
            f"{setting} {never} of {STREAMED} documents were never served, and {again} were "
            f"served more than once. {hint}"
        )
    if min(sizes := [len(share) for share in shares]) < STREAMED / len(shares) / 2:
        raise NotYet(f"{setting} the ranks got `{sizes}` documents. Each needs its share.")
