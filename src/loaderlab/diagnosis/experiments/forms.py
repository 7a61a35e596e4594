"""Look at a collated batch: its types, its lists, its storage, and what pinning would reach."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import PackedSequence

from loaderlab.draw import size
from loaderlab.findings.batches import Field
from loaderlab.inspecting.pickling import obstacles
from loaderlab.inspecting.reach import SCALARS
from loaderlab.inspecting.values import DEEPEST, explain, leaves, nodes, parts
from loaderlab.objects import is_a
from loaderlab.observing import rehearsal
from loaderlab.observing.plain import ARRAYS

OVERSIZED = (8, 2**14), (4, 2**20)  # times as large, and bytes. Less adds little to a journey.


def tensors(batch: Any) -> list[tuple[str, torch.Tensor]]:
    found = ((path, leaf) for path, leaf in leaves(batch) if is_a(leaf, torch.Tensor))
    return [(path, t) for path, t in found if t.layout == torch.strided and not t.is_nested]


def doubles(batch: Any) -> Iterator[Field]:
    for path, tensor in tensors(batch):
        if tensor.dtype == torch.float64:
            yield Field("float64", path)


def unsendable(batch: Any) -> Iterator[Field]:
    for obstacle in obstacles({"": batch}, starting=False):
        yield Field("unsendable", obstacle.path, obstacle.error)


def oversized(batch: Any, by_handle: Callable[[torch.Tensor], bool]) -> Iterator[Field]:
    """Tensors that use little of their storage, unless it is in shared memory for good."""
    used: Counter[int] = Counter()
    for _, tensor in tensors(batch):
        used[tensor.untyped_storage().data_ptr()] += tensor.nbytes
    for path, tensor in tensors(batch):
        storage = tensor.untyped_storage()
        if by_handle(tensor):
            continue
        whole, needed = storage.nbytes(), used[storage.data_ptr()]
        if any(whole >= max(times * needed, least) for times, least in OVERSIZED):
            yield Field("oversized", path, f"{size(needed)} of values on {size(whole)} of storage")
            return


def transposed(samples: list[Any], batch: Any, path: str = "", depth: int = 0) -> Iterator[Field]:
    """Lists of plain values whose positions became the batch's outer dimension.

    >>> from torch.utils.data import default_collate
    >>> samples = [{"tags": ["a", "b"]}, {"tags": ["c", "d"]}]
    >>> [field.path for field in transposed(samples, default_collate(samples))]
    ["['tags']"]
    """
    if not samples:
        return
    if _is_plain_list(samples[0], shortest=2 if path else 3):
        if is_a(batch, list) and len(batch) == len(samples[0]) and _is_column(samples, batch):
            detail = f"{len(samples)} lists of {len(batch)} became {len(batch)} of {len(samples)}"
            yield Field("transposed", path, detail)
    elif depth < DEEPEST:
        inside, rows = dict(parts(batch)), [dict(parts(sample)) for sample in samples]
        for step in rows[0]:
            if step in inside and all(step in row for row in rows):
                column = [row[step] for row in rows]
                yield from transposed(column, inside[step], path + step, depth + 1)


def _is_plain_list(value: Any, shortest: int) -> bool:
    """A list of tensors is usually meant as separate fields, such as two views of an image."""
    if not is_a(value, list) or len(value) < shortest or len({type(v) for v in value}) > 1:
        return False
    return all(is_a(leaf, SCALARS) for _, leaf in leaves(value[0]))


def _is_column(samples: list[Any], batch: list[Any]) -> bool:
    with suppress(Exception):
        column = [leaves(sample[0])[0][1] for sample in samples]
        first = batch[0]
        while not is_a(first, torch.Tensor) and not is_a(parts(first)[0][1], SCALARS):
            first = parts(first)[0][1]
        if is_a(first, torch.Tensor):
            rows_kept = len(batch) == len(samples) and _listed(batch) == _listed(samples)
            return not rows_kept and first.tolist() == column
        return _listed(batch) != _listed(samples) and list(first) == column
    return False


def _listed(rows: list[Any]) -> list[Any]:
    return [row.tolist() if is_a(row, ARRAYS) else list(row) for row in rows]


def unpinned(batch: Any) -> Iterator[Field]:
    """Run torch's own pinning step with a stand-in for the copy, which needs no accelerator."""
    pinned = [leaf for _, one, _ in nodes(batch) if is_a(one, PackedSequence) for leaf in one[1:]]

    def pin(tensor: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        pinned.append(tensor.detach())
        return pinned[-1]  # type: ignore[no-any-return]

    held = tensors(batch)
    setattr(torch.Tensor, "pin_memory", pin)  # noqa: B010
    try:
        result = rehearsal.pin(batch)
    except Exception as error:
        if "accelerator" not in str(error) and "CUDA" not in str(error):
            yield Field("unpinned", "", f"makes the pinning step raise {explain(error)}")
        return
    finally:
        delattr(torch.Tensor, "pin_memory")  # the inherited method shows again
    reached = {id(tensor) for tensor in pinned}
    missed = [path for path, tensor in tensors(result) if id(tensor) not in reached]
    if held and not tensors(result):
        yield Field("unpinned", "", "loses its tensors: a `pin_memory()` method returns nothing")
    elif missed:
        detail = f"keeps {len(missed)} of its {len(held)} tensors out of the pinning step's reach"
        yield Field("unpinned", missed[0], detail)
    elif not held:
        for path, leaf in leaves(batch):
            if is_a(leaf, np.ndarray) and leaf.dtype.kind in "fiub":
                yield Field("unpinned", path, "holds NumPy arrays, and only tensors are pinned")
                return
