"""NaN and infinity. Every batch is searched for them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from loaderlab import lesson_links
from loaderlab.findings.finding import SPOILS, Code, Finding, Level, listed, place, rule
from loaderlab.inspecting.values import Key
from loaderlab.recording.evidence import Evidence
from loaderlab.recording.fields import Fields

NOT_FINITE = Code("not-finite", lesson_links.SCRIPT, SPOILS)

MOST = 0.5  # of the samples
SEVERAL, RARE = 3, 0.01  # samples, and their share. Fewer are an accident, and mark no gap.
OFTEN = 0.15  # the share for infinity, and for a field that is NaN all over
MAX_NAMED = 64  # samples of one batch


@dataclass(frozen=True)
class NotFinite:
    field: str
    keys: tuple[Key, ...]
    what: str
    samples: int
    gaps: bool = False  # it is NaN, and each of those samples has numbers beside it


@dataclass(frozen=True)
class Searched:
    """So many more samples were collated, and searched."""

    samples: int


@dataclass(frozen=True)
class SteppedOn:
    """An optimizer has stepped since a batch had NaN or infinity in this field."""

    field: str
    spoiled: bool  # the weights have them too


def search(batch: Fields, keys: tuple[Key, ...], samples: list[Any]) -> Iterator[NotFinite]:
    for path, values in _not_finite(batch):
        what = "NaN" if np.isnan(values).any() else "infinity"
        # A collate function may have sorted the rows, or renamed the field.
        bad = [[p for p, _ in _not_finite(Fields.of(sample))] for sample in samples]
        fields, holders = [field for paths in bad for field in paths], keys
        if fields and len(samples) == len(keys):
            path = path if path in fields else fields[0]
            holders = tuple(key for key, paths in zip(keys, bad, strict=True) if path in paths)
        elif values.ndim and len(values) == len(keys):
            holders = tuple(
                k for k, row in zip(keys, values, strict=True) if not np.isfinite(row).all()
            )
        rows = values if values.ndim and len(values) == len(keys) else values[None]
        gaps = not np.isinf(values).any() and all(np.isfinite(row).any() for row in rows)
        yield NotFinite(path, holders[:MAX_NAMED], what, len(holders), gaps)


def _not_finite(fields: Fields) -> Iterator[tuple[str, Any]]:
    for path, leaf in fields.items():
        if type(leaf) is not float and (type(leaf) is not np.ndarray or leaf.dtype.kind != "f"):
            continue
        values = np.asarray(leaf)
        total = np.einsum("i->", values.ravel("K"))  # quicker than asking each value
        if not math.isfinite(total) and not np.isfinite(values).all():
            yield path, values


@rule
def not_finite(evidence: Evidence) -> Iterator[Finding]:
    records, settings = evidence.all(NotFinite), evidence.settings
    read = sum(one.samples for one in evidence.all(Searched))
    blamed: set[Key] = set()
    for field in dict.fromkeys(record.field for record in records):
        own = [record for record in records if record.field == field]
        keys = sorted(
            {k for record in own for k in record.keys}, key=lambda k: (isinstance(k, str), k)
        )
        if blamed.issuperset(keys):  # one bad sample often spoils several fields
            continue
        share = sum(record.samples for record in own) / max(1, read)
        stepped = [one.spoiled for one in evidence.all(SteppedOn) if one.field == field]
        gaps, seen = all(record.gaps for record in own), f"It holds {own[0].what}."
        if share > MOST:
            seen += " So do most samples"
        else:
            blamed.update(keys)
            seen += f" Likewise for {listed(keys[1:])}." * bool(keys[1:])
        level: Level = "fault"
        if any(stepped):
            seen = f"{seen.rstrip('.')}. In training, the weights were no longer finite after it."
        elif share > MOST:
            only_here = settings.watched and settings.role == "validation" and not stepped
            level = "risk" if only_here and gaps else "note"
            seen += ": it may mark missing values, which the loss must leave out."
        elif stepped or (len(keys) >= SEVERAL and share > (RARE if gaps else OFTEN)):
            level = "risk"
            seen += " The model's weights stayed finite in the next steps." * bool(stepped)
            seen += " Is it a mask or a missing value, which your step deals with?"
        fix = "# Look for a division by zero or a logarithm of zero. For a missing input:\n"
        fix += "value = torch.nan_to_num(value, nan=0.0, posinf=0.0, neginf=0.0)\n"
        fix += "# A mask needs no change. Leave missing targets out of the loss, with isfinite()."
        yield NOT_FINITE(level, place(tuple(keys[:1]), settings.stream, field), seen, fix)
