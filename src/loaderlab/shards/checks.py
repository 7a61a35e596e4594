"""Check a dataset's shards against one another, and against the counts that were listed."""

import warnings
from bisect import bisect_right
from collections import Counter
from itertools import chain, combinations, groupby

import numpy as np

from loaderlab.shards.shard import Shard
from loaderlab.text import printable

MAX_SHOWN = 6  # fields in one message


def refuse_split_samples(shards: list[Shard], starts: list[int]) -> None:
    """A key that two shards hold with no field in common is probably one sample, cut in two."""
    shared = [set(shard.index.shared_fields) for shard in shards if len(shard.index)]
    if len(shared) < 2 or set.intersection(*shared):
        return  # the usual case, which costs nothing: some field is in every sample
    keys = chain.from_iterable(shard.index.each_key() for shard in shards)
    hashes = np.fromiter(map(hash, keys), np.int64, starts[-1])
    for _, alike in groupby(np.argsort(hashes, kind="stable").data, hashes.item):
        if len(positions := list(alike)) > 1:
            _compare_fields(shards, starts, positions)


def _compare_fields(shards: list[Shard], starts: list[int], positions: list[int]) -> None:
    holders: dict[tuple[str, frozenset[str]], Shard] = {}
    for position in positions:
        number = bisect_right(starts, position) - 1
        holders.setdefault(shards[number].index.describe(position - starts[number]), shards[number])
    for (key, fields), (other_key, other_fields) in combinations(holders, 2):
        if key == other_key and fields.isdisjoint(other_fields):
            one, other = holders[key, fields], holders[key, other_fields]
            raise ValueError(
                f"{one.name} has {key + min(fields)!r} and {other.name} has "
                f"{key + min(other_fields)!r}, so the sample {key!r} may be split over two shards. "
                'Pack its files in one shard, or pass repeats="separate" if these are two samples.'
            )


def check_counts(shards: list[Shard], claims: list[int | None]) -> None:
    """Refuse a shard that has lost samples. Any other difference loses nothing, and is told."""
    differences = []
    for shard, claimed in zip(shards, claims, strict=True):
        if claimed is not None and claimed != (found := len(shard.index)):
            text = f"'nsamples' counts {claimed:,} samples in {shard.name}, but it holds {found:,}"
            if claimed > max(found, shard.index.runs):
                raise ValueError(f"{text}. Copy the shard again, or correct 'nsamples'.")
            differences.append(f"{text}, and all are read. It has grown, or wids groups otherwise.")
    if differences:
        warnings.warn(differences[0], stacklevel=3)


def warn_of_unequal_fields(shards: list[Shard]) -> None:
    counts: Counter[tuple[str, ...]] = Counter()
    examples: dict[tuple[str, ...], str] = {}
    for shard in shards:
        for fields, samples, key in shard.index.field_sets:
            counts[tuple(fields)] += samples
            listing = ", ".join(fields[:MAX_SHOWN]) + ", ..." * (len(fields) > MAX_SHOWN)
            examples.setdefault(tuple(fields), f"{key!r} in {shard.path.name} has {listing}")
    if len(counts) > 1:
        usual, odd = (printable(examples[fields]) for fields, _ in counts.most_common(2))
        warnings.warn(
            f"Samples have different fields: {odd}, but {usual}. Look for a missing file, or for "
            "a dot in a base name, which group_by can keep in the key.",
            stacklevel=3,
        )
