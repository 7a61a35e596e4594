"""The stages that a loader takes one epoch through."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import torch
from torch.utils.data import BatchSampler, DataLoader, IterableDataset

from loaderlab import draw
from loaderlab.lessons.common.values import ARRAYS, MAX_BOXES, box_label, boxes

MAX_PRINTED = 100  # characters of a batch that is shown as Python prints it
MAX_IN_SAMPLE = 12  # boxes for one sample, since a row holds many samples


def draw_pipeline(loader: DataLoader[Any]) -> draw.Picture:
    """Take one epoch of a small loader through its stages, one stage in each row."""
    if not isinstance(loader, DataLoader):
        raise TypeError(f"draw_pipeline needs a DataLoader; got {type(loader).__name__}.")
    # A real epoch first draws its base seed. Do the same, so that a shuffle is the loader's own.
    torch.empty((), dtype=torch.int64).random_(generator=loader.generator)
    dataset: Any = loader.dataset
    is_stream, is_batched = isinstance(dataset, IterableDataset), loader.batch_sampler is not None
    rows, groups, is_cut = _stream_stages(loader) if is_stream else _index_stages(loader)
    samples, batches = [], []
    for group in groups:
        if is_stream:
            fetched, picture = group, boxes(group)
        elif not is_batched:
            fetched = dataset[group]
            picture = _keyed_box(group, fetched)
        elif getattr(dataset, "__getitems__", None):
            fetched = dataset.__getitems__(group)
            picture = boxes(fetched)
        else:
            fetched = [dataset[key] for key in group]
            picture = draw.group(*map(_keyed_box, group, fetched))
        samples.append(picture)
        batch = loader.collate_fn(fetched)
        printed = " ".join(repr(batch).split())
        is_short = len(printed) <= MAX_PRINTED and " at 0x" not in printed
        batches.append(draw.chip(printed) if is_short else boxes(batch))
    if not is_stream:
        rows.append(_stage("dataset", dataset, "an index becomes a sample", samples))
    elif is_batched:
        rows.append(_stage("loader", loader, "groups the samples", samples))
    job = "a list becomes a batch" if is_batched else "converts one sample"
    rows.append(_stage("collate_fn", loader.collate_fn, job, batches))
    notes = ["Only the start of the epoch is drawn."] * is_cut
    notes += ["This was run without the loader's workers."] * bool(loader.num_workers)
    return draw.picture("One epoch, from top to bottom", draw.table(rows), note=" ".join(notes))


_Stages = tuple[list[list[draw.Piece]], list[Any], bool]  # rows, groups, and whether more follow


def _stream_stages(loader: DataLoader[Any]) -> _Stages:
    stream: Any = loader.dataset
    samples, groups, is_cut = _first_groups(stream, loader.batch_size, loader.drop_last)
    return [_stage("dataset", stream, "yields the samples", map(boxes, samples))], groups, is_cut


def _index_stages(loader: DataLoader[Any]) -> _Stages:
    batcher: Any = loader.batch_sampler
    if batcher is None or type(batcher) is BatchSampler:
        sampler = loader.sampler if batcher is None else batcher.sampler
        size, drop_last = getattr(batcher, "batch_size", None), getattr(batcher, "drop_last", False)
        keys, groups, is_cut = _first_groups(sampler, size, drop_last)
        rows = [_stage("sampler", sampler, "picks the order", map(_keyed_box, keys, keys))]
    else:  # we cannot see where another kind of batch sampler gets its indices
        # Each group is read twice, and later. An iterator would be empty, and a list refilled.
        kept = (list(keys) if isinstance(keys, Iterator | list) else keys for keys in batcher)
        _, groups, is_cut = _first_groups(kept, None, False)
        rows = []
    if batcher is not None:
        frames = (draw.group(*map(_keyed_box, keys, keys)) for keys in groups)
        rows.append(_stage("batch sampler", batcher, "groups the indices", frames))
    return rows, groups, is_cut


def _first_groups(
    source: Iterable[Any], size: int | None, drop_last: bool
) -> tuple[list[Any], list[Any], bool]:
    """The first items of ``source``, the whole batches that they make, and whether more follow."""
    limit = max(MAX_BOXES // size, 1) * size if size else MAX_BOXES
    items: Any = list(islice(source, limit + 1))
    items, is_cut = items[:limit], len(items) > limit
    return items, list(BatchSampler(items, size, drop_last)) if size else items, is_cut


def _keyed_box(key: Any, value: Any) -> draw.Piece:
    """A single value has the colour of its index."""
    value = value.tolist() if isinstance(value, ARRAYS) and not value.ndim else value
    if isinstance(key, int) and isinstance(value, int | float | str):
        return draw.chip(box_label(value), draw.tone(key))
    return boxes(value, MAX_IN_SAMPLE)


def _stage(name: str, owner: object, job: str, items: Iterable[draw.Piece]) -> list[draw.Piece]:
    who = getattr(owner, "__name__", type(owner).__name__)
    heading = draw.stack(draw.bold(name), draw.muted(f"{who}: {job}"), gap=0)
    return [heading, draw.row(*(list(items) or [draw.muted("nothing")]))]
