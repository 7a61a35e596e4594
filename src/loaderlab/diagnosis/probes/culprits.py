"""Work out which sample, and which field of it, made a collation fail."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate

from loaderlab.diagnosis.objects import ARRAYS
from loaderlab.diagnosis.values import DEEPEST, leaves, parts
from loaderlab.objects import is_a

Collate = Callable[[Any], Any]
_ABSENT = "is missing"


def outline(value: Any, path: str = "", depth: int = 0) -> dict[str, str]:
    """What collation cares about at each level of a sample.

    >>> outline((torch.zeros(2, 3), None))
    {'': 'is a sequence of 2', '[0]': 'is a tensor of shape (2, 3)', '[1]': 'is None'}
    """
    if is_a(value, ARRAYS):
        kind = "a tensor" if is_a(value, torch.Tensor) else "an array"
        return {path: f"is {kind} of shape {tuple(value.shape)}"}
    if is_a(value, (list, tuple)):
        found = {path: f"is a sequence of {len(value)}"}
    else:
        found = {path: "is None" if value is None else f"has type {type(value).__name__}"}
    for step, part in parts(value) if depth < DEEPEST else ():
        found |= outline(part, path + step, depth + 1)
    return found


def blame(samples: list[Any], collate: Collate, good: list[Any]) -> tuple[int | None, str, str]:
    """The culprit's position in the batch, its field, and what is wrong with it.

    ``good`` holds samples from other batches. They break the tie in a batch of two.
    """
    samples = samples[:256]
    alone = [i for i, sample in enumerate(samples) if not _works(collate, [sample])]
    odd = _odd_fields(samples, good)
    if 0 < len(alone) < len(samples):
        odd = [entry for entry in odd if entry[0] == alone[0]]
    for position, path, detail in odd:
        column = [dict(leaves(sample)).get(path, _ABSENT) for sample in samples]
        clashes = any(value is _ABSENT for value in column) or not _works(default_collate, column)
        if clashes and (len(alone) < len(samples) or any(_works(collate, [s]) for s in good)):
            return position, path, detail
    for position in alone[:1]:
        for path, leaf in leaves(samples[position]):
            if not _works(default_collate, [leaf]):
                return position, path, _unfit(leaf)
        if len(alone) < len(samples):
            return position, "", "cannot be collated even on its own"
    return odd[0] if odd else (None, "", "")


def lost_key(samples: list[Any]) -> tuple[int, str, str] | None:
    """Default collation goes by the first sample's keys, and drops any other without a word."""
    if all(is_a(sample, Mapping) for sample in samples):
        for sample in samples[1:]:
            for key in sample.keys() - samples[0].keys():
                return 0, f"[{key!r}]", f"{_ABSENT}, though other samples in its batch have it"
    return None


def _odd_fields(samples: list[Any], good: Sequence[Any]) -> list[tuple[int, str, str]]:
    outlines = [outline(sample) for sample in (*samples, *good)]
    odd = []
    for path in dict.fromkeys(path for found in outlines for path in found):
        forms = [found.get(path, _ABSENT) for found in outlines]
        votes = Counter(form for form in forms if form != "is None") or Counter(forms)
        usual = votes.most_common(1)[0][0]
        for position, form in enumerate(forms[: len(samples)]):
            if form != usual:
                odd.append((position, path, f"{form}, while the usual one {usual}"))
                break
    return odd


def _unfit(leaf: Any) -> str:
    if is_a(leaf, np.ndarray):
        if any(stride < 0 for stride in leaf.strides):
            return "is an array with a negative stride"
        return f"is an array of dtype {leaf.dtype}"
    if is_a(leaf, torch.Tensor) and leaf.requires_grad:
        return "is a tensor that requires grad"
    return outline(leaf)[""]


def _works(collate: Collate, samples: list[Any]) -> bool:
    try:
        collate(samples)
    except Exception:
        return False
    return True
