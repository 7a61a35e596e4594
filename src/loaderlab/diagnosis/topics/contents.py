"""The numbers in a batch: NaN and infinity, images with no contrast, and padding."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from loaderlab.diagnosis.evidence import Evidence, Read
from loaderlab.diagnosis.findings import Finding, listed, place
from loaderlab.diagnosis.looking.objects import ARRAYS
from loaderlab.diagnosis.looking.values import Key, as_array, leaves
from loaderlab.objects import is_a

_FLAT = 0.03  # 1/255, after a normalisation that divides by about 0.2, with room to spare


@dataclass(frozen=True)
class NotFinite:
    field: str
    keys: tuple[Key, ...]
    what: str


@dataclass(frozen=True)
class Contrast:
    """Of one batch of images: the largest distance between two values of a channel."""

    field: str
    span: float


@dataclass(frozen=True)
class Padding:
    positions: int
    padded: int
    in_labels: int  # padded positions that count as targets


def look(batch: Any, keys: tuple[Key, ...], samples: list[Any], closely: bool) -> Iterator[Any]:
    for path, values in _floats(batch):
        total = np.einsum("i->", values.ravel("K"))  # quicker than asking each value
        if not math.isfinite(total) and not (finite := np.isfinite(values)).all():
            what = "NaN" if np.isnan(values).any() else "infinity"
            yield NotFinite(*_holders(path, finite, keys, samples), what)
        elif closely and (channels := _channels(values)) is not None:
            drawn = np.ptp(channels, axis=2).any()  # else they are flat on purpose
            yield from [Contrast(path, float(np.ptp(channels, axis=(1, 2)).max()))] if drawn else []
    found = dict(leaves(batch)) if closely else {}
    if is_a(mask := found.get("['attention_mask']"), ARRAYS):
        padded = torch.as_tensor(mask) == 0
        labels: Any = found.get("['labels']")
        targets = 0
        if is_a(labels, ARRAYS) and labels.shape == padded.shape:
            there = Counter(torch.as_tensor(labels)[padded].tolist())
            there.pop(-100, None)
            # Padding is one value. Varied ones belong to another sequence of the same length.
            if there.total() > 3 and max(there.values()) > 0.8 * there.total():
                targets = there.total()
        if padded.ndim == 2:
            yield Padding(padded.numel(), int(padded.sum()), targets)


def _floats(value: Any) -> Iterator[tuple[str, Any]]:
    for path, leaf in leaves(value):
        if is_a(leaf, torch.Tensor):
            dense = leaf.layout == torch.strided and not leaf.is_nested and not leaf.is_meta
            if dense and leaf.is_floating_point():
                yield path, as_array(leaf)
        elif is_a(leaf, (float, np.floating)) or (
            is_a(leaf, np.ndarray) and leaf.dtype.kind == "f"
        ):
            yield path, np.asarray(leaf)


def _holders(
    path: str, finite: Any, keys: tuple[Key, ...], samples: list[Any]
) -> tuple[str, tuple[Key, ...]]:
    """The field and the samples. A collate function may have sorted the rows, or renamed it."""
    bad = [
        [p for p, values in _floats(sample) if not np.isfinite(values).all()] for sample in samples
    ]
    fields = [field for paths in bad for field in paths]
    if fields and len(samples) == len(keys):
        field = path if path in fields else fields[0]
        return field, tuple(key for key, paths in zip(keys, bad, strict=True) if field in paths)
    if finite.ndim and len(finite) == len(keys):
        return path, tuple(key for key, row in zip(keys, finite, strict=True) if not row.all())
    return path, keys


def _channels(values: Any) -> Any:
    """A batch of images as (channel, image, pixel), or None."""
    if values.ndim == 3:
        values = values[:, None]
    if values.ndim == 4 and values.shape[1] > 4 >= values.shape[3]:
        values = values.transpose(0, 3, 1, 2)
    if values.ndim != 4 or not values.size or values.shape[1] > 4 or min(values.shape[2:]) < 8:
        return None
    step = max(1, min(values.shape[2:]) // 64)
    values = values[:, :, ::step, ::step]
    return values.transpose(1, 0, 2, 3).reshape(values.shape[1], len(values), -1)


def not_finite(evidence: Evidence) -> Iterator[Finding]:
    records, stream = evidence.all(NotFinite), evidence.settings.stream
    read = sum(len(read.keys) for read in evidence.all(Read))
    if evidence.settings.wrapped:
        read = sum(len(one.rows) for one in evidence.passes()[:1])
    blamed: set[Key] = set()
    for field in dict.fromkeys(record.field for record in records):
        own = [record for record in records if record.field == field]
        keys = sorted(
            {k for record in own for k in record.keys}, key=lambda k: (isinstance(k, str), k)
        )
        if blamed.issuperset(keys):  # one bad sample often spoils several fields
            continue
        usual = sum(len(record.keys) for record in own) > read / 2
        blamed.update(() if usual else keys)
        seen = f"It holds {own[0].what}."
        if usual:
            seen += (
                " So do most samples: it may mark missing values, which the loss must leave out."
            )
        elif len(keys) > 1:
            seen += f" Likewise for {listed(keys[1:])}."
        fix = "# Look for a division by zero or a logarithm of zero. For a missing value:\n"
        fix += "value = torch.nan_to_num(value, nan=0.0, posinf=0.0, neginf=0.0)"
        where = place(tuple(keys[:1]), stream, field)
        yield Finding("not-finite", "note" if usual else "fault", where, seen, fix)


def value_range(evidence: Evidence) -> Iterator[Finding]:
    spans: dict[str, float] = {}
    for record in evidence.all(Contrast):
        spans[record.field] = max(record.span, spans.get(record.field, 0))
    for field, span in spans.items():
        if span < _FLAT:
            yield Finding(
                "value-range",
                "note",
                f"batch{field}",
                f"These images are nearly constant: a channel's values lie within {span:.2g} of "
                "each other. Dividing by 255 twice does that.",
                "image = image.float() / 255  # once: ToTensor and ToDtype(scale=True) do it too",
            )


def padding(evidence: Evidence) -> Iterator[Finding]:
    records = evidence.all(Padding)
    positions, padded = sum(r.positions for r in records), sum(r.padded for r in records)
    if (targets := sum(record.in_labels for record in records)) > padded / 2:
        yield Finding(
            "padding-in-labels",
            "risk",
            "batch['labels']",
            f"At {targets / padded:.0%} of the positions where `attention_mask` is 0, the label "
            "is not -100. The loss then rewards the model for predicting padding.",
            'batch["labels"] = batch["labels"].masked_fill(batch["attention_mask"] == 0, -100)',
        )
    if padded > 0.75 * positions:
        yield Finding(
            "mostly-padding",
            "note",
            "batch['attention_mask']",
            f"{padded / positions:.0%} of all positions are padding, and the model computes "
            "on them too.",
            "# Pad each batch to its own longest row, and put rows of like length together:\n"
            "torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)",
        )
