"""Checkers for the exercises that write shards, and that stream them through a loader."""

import copy
import os
import tarfile
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import DataLoader

from loaderlab.course.checking import NotYet, take, trying
from loaderlab.lessons.common.results import of_type, shown, wrong_form
from loaderlab.lessons.common.running import epoch_of
from loaderlab.lessons.tar_shards.photos import write_tar
from loaderlab.lessons.tar_shards.tar_checkers import temporary_folder

SHARDS, PER_SHARD = 80, 10
# The correlation of the shards' places in two epochs. Two fair shuffles pass it once in a million
# tries. One order behind a buffer, even a buffer larger than the dataset, stays above it.
MAX_LIKENESS = 0.68
MAX_TOGETHER = 0.2  # of neighbours from one shard; a buffer of 100 leaves about 0.05
# Of 200 neighbours in a fair shuffle, half are in rising order, give or take 2%.
MIN_RISING, MAX_RISING = 0.35, 0.65


def check_write_shards(answer: Any) -> str:
    for count, per_shard in [(6, 3), (7, 3), (2, 5), (200, 25)]:
        samples = [_sample(number, count) for number in range(count)]
        given, call = (
            copy.deepcopy(samples),
            f"`write_shards` of {count} samples, {per_shard} each,",
        )
        with temporary_folder() as folder:
            with trying(call):
                result = answer(given, folder, per_shard)
                listed = isinstance(result, Iterable) and not isinstance(result, str)
                paths = take(result, call) if listed else []
            if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
                raise wrong_form(paths or result, call, "a list of the shards' paths")
            shards = [_streamed(Path(path), folder, call) for path in paths]
        _compare_shards(shards, samples, per_shard, call)
        if given != samples:
            raise NotYet(f"{call} changed `samples` itself. Work on a copy.")
    place = {sample["__key__"]: number for number, sample in enumerate(samples)}
    _require_shuffled([[place[sample["__key__"]] for sample in shard] for shard in shards], call)
    return "WebDataset finds every sample once, with all its fields, and every shard is well mixed."


def _sample(number: int, count: int) -> dict[str, Any]:
    """Sorted by class. Some hold equal bytes, and some have a further sensor."""
    key = f"{number:04d}" if number % 4 else f"東京-{number:04d}"
    sample = {"__key__": key, ".jpg": b"photo %d" % (number // 2)}
    sample[".cls"] = b"%d" % (3 * number // count)
    return sample | ({".lidar.bin": bytes(number)} if number % 3 == 0 else {})


def _streamed(path: Path, folder: Path, call: str) -> list[dict[str, Any]]:
    """The samples that WebDataset finds in a shard, with the dots of their fields put back."""
    import webdataset as wds

    if not (path.is_file() and path.suffix == ".tar" and folder in path.resolve().parents):
        raise NotYet(f"{call} gave the path of `{path.name}`, which is no `.tar` file in `folder`.")
    hints: dict[type[BaseException], str] = {tarfile.ReadError: "Is it a whole, uncompressed tar?"}
    with trying(f"Reading `{path.name}`", hints), path.open("rb") as file:
        tarfile.TarFile(fileobj=file).getmembers()
        file.seek(0)
        members = wds.tariterators.tar_file_expander([{"url": path.name, "stream": file}])
        return [
            {"__key__": sample["__key__"]}
            | {f".{field}": data for field, data in sample.items() if not field.startswith("__")}
            for sample in wds.tariterators.group_by_keys(members)
        ]


def _compare_shards(
    shards: list[list[dict[str, Any]]], samples: list[dict[str, Any]], per_shard: int, call: str
) -> None:
    expected = {sample["__key__"]: sample for sample in samples}
    found = [sample for shard in shards for sample in shard]
    for sample in found:
        if sample != expected.get(sample["__key__"]):
            raise NotYet(
                f"After {call} WebDataset found {shown(sample)}, which is none of them. A member's "
                "name is the key and then the field. Members of a sample must be neighbours."
            )
    if (keys := Counter(sample["__key__"] for sample in found)) != Counter(list(expected)):
        raise NotYet(
            f"After {call} WebDataset found {len(found)} samples with {len(keys)} different keys. "
            "Each must come once. Does each shard have its own name? Is the last one written?"
        )
    sizes = [min(per_shard, len(samples) - start) for start in range(0, len(samples), per_shard)]
    if sorted(map(len, shards)) != sorted(sizes):
        raise NotYet(f"{call} wrote shards of {shown([*map(len, shards)])} samples, not `{sizes}`.")


def _require_shuffled(shards: list[list[int]], call: str) -> None:
    total = sum(map(len, shards))
    if any(max(shard) - min(shard) < total / 3 for shard in shards):
        raise NotYet(
            f"{call} filled a shard from one part of the sorted list, so it lacks a class. "
            "Shuffle all the samples before you divide them."
        )
    gaps = Counter(b - a for shard in shards for a, b in pairwise(sorted(shard)))
    if max(gaps.values()) > gaps.total() / 2:  # in a fair shuffle, one in eight at most
        raise NotYet(f"{call} dealt the samples in turn. Which shard gets a sample must be random.")
    rising = np.mean([a < b for shard in shards for a, b in pairwise(shard)])
    if not MIN_RISING < rising < MAX_RISING:
        raise NotYet(f"{call} left the inside of the shards in order. The order must be random.")


def check_stream_loader(answer: Any) -> str:
    with temporary_folder() as folder:
        paths = [folder / f"{shard}.tar" for shard in range(SHARDS)]
        for shard, path in enumerate(paths):
            keys = range(shard * PER_SHARD, (shard + 1) * PER_SHARD)
            write_tar(path, [(f"{key}.cls", b"%d" % (3 * shard // SHARDS)) for key in keys])
        for batch_size, workers in [(12, 0), (9, 1), (7, 2)]:
            call = f"`stream_loader(urls, {batch_size}, {workers})`"
            with trying(call):
                result = answer([f"file:{path}" for path in paths], batch_size, workers)
            loader = of_type(result, DataLoader, call, "a `DataLoader`")
            if loader.num_workers != workers:
                raise NotYet(f"{call} gave a loader with {loader.num_workers} workers.")
            first, second = (_places(loader, batch_size, call) for _ in range(2))
            if np.corrcoef(first, second)[0, 1] > MAX_LIKENESS:
                hint = "Where is the count of epochs kept, and does that copy live on?"
                raise NotYet(
                    f"{call} read the shards in the same order in two epochs. "
                    + (hint if workers else "What changes the seed between epochs?")
                )
    return "Every sample once, in mixed batches, and the shards in a new order in each epoch."


def _places(loader: DataLoader[Any], batch_size: int, call: str) -> Any:
    """Run an epoch. For each shard, the mean place at which its samples were served."""
    batches = [_keys(batch, call) for batch in epoch_of(loader, f"An epoch of {call}")]
    keys, total = [key for batch in batches for key in batch], SHARDS * PER_SHARD
    if sorted(keys) != list(range(total)):
        raise NotYet(
            f"An epoch of {call} served {len(keys):,} samples, {len(set(keys)):,} of them "
            f"different. The shards hold {total}, and each must come once."
        )
    uneven = [len(batch) for batch in batches if len(batch) != batch_size]
    if len(uneven) > max(loader.num_workers, 1) or max(uneven, default=0) > batch_size:
        raise NotYet(f"{call} served batches of {uneven[0]} samples. Use `batch_size`.")
    together = np.mean([a // PER_SHARD == b // PER_SHARD for a, b in pairwise(keys)])
    if together > MAX_TOGETHER:
        raise NotYet(
            f"In an epoch of {call}, {together:.0%} of the samples follow one from the same shard. "
            "What mixes the samples of several shards, and how many does it hold?"
        )
    return np.argsort(keys).reshape(SHARDS, PER_SHARD).mean(axis=1)


def _keys(batch: Any, call: str) -> list[int]:
    keys = batch.get("__key__") if isinstance(batch, Mapping) else None
    if not isinstance(keys, list | tuple | np.ndarray) or not all(str(k).isdigit() for k in keys):
        raise wrong_form(batch, f"A step of {call}", 'a batch: a dict with a list as `"__key__"`')
    return [int(key) for key in keys]
