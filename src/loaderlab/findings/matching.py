"""Tell whether two passes served the same samples, although augmentation changes their bytes.

Samples are compared field by field. A field counts only if it stays the same from one read to the
next, and differs from sample to sample: a label or a mask proves nothing.
"""

from collections.abc import Callable, Collection, Hashable

from loaderlab.recording.evidence import Evidence
from loaderlab.recording.fingerprints import differences
from loaderlab.recording.passes import Pass
from loaderlab.recording.rows import FILE, STORED, Row, kind_of

Signature = Callable[[Row], Hashable]
ALL_FIELDS, ALL_KINDS = 64, 16  # samples show which fields there are, and which of them are rich
NEARLY_ALL = 0.9  # real data holds a few equal samples
TELLING = 0.5  # of the samples have a value of their own, in a field that is more than a label
MIN_VARIETY = 0.2  # of a rich field, which cannot be equal by chance


def steady_fields(evidence: Evidence, name: str = "served") -> set[str]:
    """The fields that augmentation leaves alone, as far as two epochs can tell."""
    rows = [
        row
        for one in evidence.passes(name) + evidence.passes("listed")
        for row in one.rows[:ALL_FIELDS]
    ]
    found = {field for row in rows for field in row.prints}
    spread = [one for one in evidence.passes("spread") if one.rows]
    passes = spread if len(spread) == 2 else evidence.passes(name)
    if len(passes) < 2:
        return found
    first, second = passes[0].rows, passes[1].rows
    earlier = {row.key: row for row in first if row.key is not None}
    if pairs := [(earlier[row.key], row) for row in second if row.key in earlier]:
        return found - {f for a, b in pairs for f in differences(a.prints, b.prints)}
    recur = {}
    for field in found:
        one, other = ({row.prints.get(field) for row in rows} for rows in (first, second))
        if len(one) > len(first) / 2:
            recur[field] = len(one & other) / max(1, min(len(one), len(other)))
    best = max(recur.values(), default=0)
    if best > NEARLY_ALL and passes[0].complete and passes[1].complete:
        best = 1
    return found - {field for field, share in recur.items() if share < best * NEARLY_ALL}


def steady_on(*sides: list[Evidence], as_read: bool = False) -> set[str]:
    """The steady fields of all. One epoch cannot show which are augmented, and those would hide
    what is equal. Then the arrays in which the sides have nothing in common are left out."""
    everyone = [evidence for side in sides for evidence in side]
    names = ("read" if as_read and one.passes("read") else "served" for one in everyone)
    steady = set.intersection(*map(steady_fields, everyone, names))
    if all(e.passes()[1:] or e.passes("spread")[1:] for e in everyone if e.draws):
        return steady
    rows = [[row for e in side for one in e.all(Pass) for row in one.rows] for side in sides]
    first, *others = ({pair for row in side for pair in row.prints.items()} for side in rows)
    common = {field for field, _ in first & set().union(*others)}
    return steady - {f for row in rows[0] for f in row.bulk if not kind_of(f) and f not in common}


class ByFields:
    """A signature that is made of some fields of a sample."""

    def __init__(self, names: Collection[str]) -> None:
        self.names = sorted(names)

    def __call__(self, row: Row) -> Hashable:
        return tuple(map(row.prints.get, self.names))

    def is_rich(self, row: Row) -> bool:
        return any(map(row.bulk.get, self.names))


def variety(rows: list[Row], signature: Signature) -> float:
    """1 if every sample has a value of its own, and near 0 if all have the same."""
    samples = len({row.key for row in rows}) if rows[0].key is not None else len(rows)
    return (len(set(map(signature, rows))) - 1) / max(1, samples - 1)


def signatures(sides: list[list[Row]], steady: set[str]) -> dict[str, ByFields]:
    """Ways to know a sample again, the surest first: by its content, its files, what is stored."""
    if not all(sides):
        return {}
    common = [
        field
        for field in sorted(steady)
        if all(field in side[0].prints and field in side[-1].prints for side in sides)
    ]
    found = {}
    for kind in ("", FILE, STORED):
        bulky = [
            f
            for f in common
            if kind_of(f) == kind and any(f in row.bulk for row in sides[0][:ALL_KINDS])
        ]
        signature = ByFields(bulky)
        rich = any(map(signature.is_rich, sides[0][:ALL_KINDS]))
        varied = [variety(side, signature) for side in sides if len(side) > 1]
        if bulky and min(varied, default=1) >= (MIN_VARIETY if rich else NEARLY_ALL):
            found[kind or "content"] = signature
    if not found:  # then an id or a name must do
        signature = ByFields([field for field in common if not kind_of(field)])
        if min(variety(side, signature) for side in sides) >= NEARLY_ALL:
            found["name"] = signature
    return found


def own_signature(evidence: Evidence, name: str) -> Signature | None:
    """For comparing passes of one loader, where a key always means the same sample."""
    rows = [row for one in evidence.passes(name)[:1] for row in one.rows]
    if rows and all(row.key is not None for row in rows):
        return lambda row: row.key
    return next(iter(signatures([rows], steady_fields(evidence, name)).values()), None)


def same_order(one: Pass, other: Pass) -> bool:
    """By the keys, or else by any field that tells the samples apart."""
    count = min(len(one.rows), len(other.rows))
    first, second = one.rows[:count], other.rows[:count]
    if count and first[0].key is not None:
        return [row.key for row in first] == [row.key for row in second]
    fields = (ByFields([field]) for row in first[:1] for field in row.prints)
    return any(
        variety(first, f) > TELLING and list(map(f, first)) == list(map(f, second)) for f in fields
    )
