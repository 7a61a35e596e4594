"""Padded text, by the names that Hugging Face gives its fields."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from loaderlab import lesson_links
from loaderlab.findings.finding import SLOWS, SPOILS, Batch, Code, Finding, look, rule
from loaderlab.recording.evidence import Evidence

PADDING_IN_LABELS = Code("padding-in-labels", lesson_links.SCRIPT, SPOILS)
MOSTLY_PADDING = Code("mostly-padding", lesson_links.COLLATION, SLOWS)

IGNORED = -100  # the label that torch's losses leave out
MIN_PADDED = 4  # labels, to tell that they are one value
ONE_VALUE = 0.8  # of them. Varied ones belong to another sequence of the same length.
MOSTLY = 0.75  # of all positions. Padding each batch to its longest row wastes less.


@dataclass(frozen=True)
class Padding:
    positions: int
    padded: int
    in_labels: int  # padded positions that count as targets


@look
def count_padding(batch: Batch) -> Iterator[Padding]:
    mask, labels = batch.fields.get("['attention_mask']"), batch.fields.get("['labels']")
    if type(mask) is np.ndarray and mask.ndim == 2:
        padded, there = mask == 0, Counter[int]()
        if type(labels) is np.ndarray and labels.shape == padded.shape:
            there.update(labels[padded].tolist())
            del there[IGNORED]
        alike = there.total() >= MIN_PADDED and max(there.values()) > ONE_VALUE * there.total()
        yield Padding(padded.size, int(padded.sum()), there.total() * alike)


@rule
def padding(evidence: Evidence) -> Iterator[Finding]:
    records = evidence.all(Padding)
    positions, padded = sum(r.positions for r in records), sum(r.padded for r in records)
    if (targets := sum(record.in_labels for record in records)) > padded / 2:
        yield PADDING_IN_LABELS(
            "risk",
            "batch['labels']",
            f"At {targets / padded:.0%} of the positions where `attention_mask` is 0, the label "
            "is not -100. Unless the loss masks them, it rewards the model for predicting padding.",
            'batch["labels"] = batch["labels"].masked_fill(batch["attention_mask"] == 0, -100)',
        )
    if padded > MOSTLY * positions:
        yield MOSTLY_PADDING(
            "note",
            "batch['attention_mask']",
            f"{padded / positions:.0%} of all positions are padding, and the model computes "
            "on them too.",
            "# Pad each batch to its own longest row, and put rows of like length together:\n"
            "torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)",
        )
