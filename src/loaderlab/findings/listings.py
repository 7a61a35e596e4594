"""Whether the samples depend on the order in which a file system lists a folder."""

from collections.abc import Iterator
from dataclasses import dataclass

from loaderlab import lesson_links
from loaderlab.draw import count
from loaderlab.findings.finding import SPOILS, Code, Finding, rule
from loaderlab.findings.matching import TELLING, ByFields, steady_fields, variety
from loaderlab.recording.evidence import Evidence
from loaderlab.recording.rows import FILE, STORED, kind_of

LISTING_ORDER = Code("listing-order", lesson_links.SCRIPT, SPOILS)

LISTING_CHECK = "the order of directory listings"
LISTINGS = ("sorted", "shuffled", "sorted again")  # the last is a control


@dataclass(frozen=True)
class Listed:
    folder: str


def _difference(evidence: Evidence, name: str) -> str:
    """How the pass of that name differs from the sorted one."""
    usual, other = evidence.passes("sorted"), evidence.passes(name)
    if len(usual) < 2 or not other or not usual[0].rows or any(one.error for one in usual):
        return ""
    if other[0].error:
        return f"reading raised {other[0].error}"
    rows = [row for one in usual for row in one.rows]
    changed = [row for one in other for row in one.rows]
    steady = steady_fields(evidence, "sorted") & steady_fields(evidence, name)
    # A sample's index changes with the order, and so does an augmentation that is seeded by it.
    counters = {
        f
        for f in rows[0].classes
        if len({r.classes.get(f) for r in usual[0].rows}) == len(usual[0].rows)
        and all(r.classes.get(f) == r.key for r in rows)
    }
    labels = [
        field
        for field in rows[0].classes
        if field in steady - counters and isinstance(rows[0].classes[field], int)
    ]
    for kind in (FILE, "", STORED):
        bulky = [
            f for f in rows[0].prints if f in steady and kind_of(f) == kind and f in rows[0].bulk
        ]
        if not kind and not bulky:
            bulky = [f for f in rows[0].prints if f in steady - counters and not kind_of(f)]
        if bulky and variety(usual[0].rows, ByFields(bulky)) > TELLING:
            break
    else:
        return ""
    identity = ByFields([max(bulky, key=lambda field: variety(usual[0].rows, ByFields([field])))])
    whole = ByFields({*bulky, *labels})
    known, seen = set(map(identity, rows)), set(map(whole, rows))
    if wrong := {
        whole(row) for row in changed if identity(row) in known and whole(row) not in seen
    }:
        return f"{count(len(wrong), 'sample')} got another label, or another partner file"
    fixed = all(one.complete for one in usual + other) and {*map(identity, usual[0].rows)} == {
        *map(identity, usual[1].rows)
    }
    if fixed and (new := set(map(identity, changed)) - known):
        return f"it served {count(len(new), 'other sample')}"
    return ""


def listing_matters(evidence: Evidence) -> bool:
    return bool(_difference(evidence, "shuffled"))


@rule
def listing_order(evidence: Evidence) -> Iterator[Finding]:
    control = evidence.passes("sorted again") and not _difference(evidence, "sorted again")
    if control and (seen := _difference(evidence, "shuffled")):
        yield LISTING_ORDER(
            "risk",
            evidence.all(Listed)[0].folder,
            f"With each folder listed in another order, {seen}. That order differs between file "
            "systems, and between copies of a folder.",
            "# Sort every listing, and pair files by their names:\n"
            "names = sorted(os.listdir(folder))  # likewise for glob, iterdir and walk",
        )
