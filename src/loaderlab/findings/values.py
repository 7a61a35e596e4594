"""NaN and infinity. Every batch is searched for them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from loaderlab import lesson_links
from loaderlab.findings.finding import SPOILS, Code, Finding, listed, place, rule
from loaderlab.inspecting.values import Key
from loaderlab.recording.evidence import Evidence
from loaderlab.recording.fields import Fields

NOT_FINITE = Code("not-finite", lesson_links.SCRIPT, SPOILS)

MAX_NAMED = 64  # samples of one batch


@dataclass(frozen=True)
class NotFinite:
    field: str
    keys: tuple[Key, ...]
    what: str
    samples: int


@dataclass(frozen=True)
class Searched:
    """So many more samples were collated, and searched."""

    samples: int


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
        yield NotFinite(path, holders[:MAX_NAMED], what, len(holders))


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
    records, stream = evidence.all(NotFinite), evidence.settings.stream
    read = sum(one.samples for one in evidence.all(Searched))
    blamed: set[Key] = set()
    for field in dict.fromkeys(record.field for record in records):
        own = [record for record in records if record.field == field]
        keys = sorted(
            {k for record in own for k in record.keys}, key=lambda k: (isinstance(k, str), k)
        )
        if blamed.issuperset(keys):  # one bad sample often spoils several fields
            continue
        usual = sum(record.samples for record in own) > read / 2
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
        yield NOT_FINITE("note" if usual else "fault", where, seen, fix)
