"""Tell whether the names in a shard show which files belong together.

A key ends at the first dot, so 'a.left.jpg' and 'a.right.jpg' are one sample. But so would be
'cat.0.jpg' and 'cat.1.jpg'. What lies between the first and the last dot is a *label* here.
A label that names a field is a word, and other samples have it too. One that names a sample is a
number, a date or a hash, or occurs only here and there.

Each doubt is a sentence that follows the shard's path. It is saved with the index.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from typing import Literal, NamedTuple

GroupBy = Literal["first-dot", "last-dot", "file"] | int | None

# Samples usually far outnumber their fields. This still allows one sample with four views.
MAX_LABELS_A_SAMPLE = 4
MIN_SHARE = 0.1  # of the samples. A label that fewer have is more likely part of a base name
MAX_SKIPPED = 5  # files with no extension that are taken for a README, a LICENSE and the like
MAX_COMPARED = 8  # the commonest sets of fields, which are compared in pairs

# These name a field even where only one sample has them.
_FIELD_WORDS = {"left", "right", "front", "back", "rgb", "depth", "mask", "seg", "input", "target"}
# 'left', 'depth_map', 'cam0' and 'seg.nii', but not '0', 'img0001' or ' smith'.
_WORD = r"[^\W\d](?:[^\W\d]|-)*+\d{0,2}+[^\W\d]*+"
_is_words = re.compile(rf"{_WORD}(?:\.{_WORD})*").fullmatch


class FieldSet(NamedTuple):
    """A set of fields, how many samples have exactly these, and the first one's key."""

    fields: list[str]
    samples: int
    example: str


def later_dots(group_by: GroupBy) -> int:
    """How many dots a key keeps. -1 stands for all but the last."""
    if group_by in (None, "first-dot"):
        return 0
    if group_by in ("last-dot", "file"):
        return -1
    if type(group_by) is int and group_by > 0:
        return group_by - 1
    raise ValueError(
        "group_by must be 'first-dot', 'last-dot', 'file' or the number of a dot, "
        f"not {group_by!r}."
    )


def dotted_base_names(sets: list[FieldSet]) -> Iterator[str]:
    """Samples whose labels may be the rest of their files' base names."""
    holders: Counter[str] = Counter()  # for each label, the samples that have it
    total = labelled = 0
    for fields, samples, _ in sets:
        labels = {_split(field)[0] for field in fields} - {""}
        holders.update(dict.fromkeys(labels, samples))
        total, labelled = total + samples, labelled + samples * bool(labels)
    for fields, _, key in sets:
        by_label = {_split(field)[0]: key + field for field in fields}
        if len(by_label) > 1 and not _are_fields(fields, holders, total, labelled):
            one, other, *_ = by_label.values()
            yield (
                f"has {one!r} and {other!r}, which may be two samples with a dot in their base "
                f'names, or fields of the one sample {key!r}. Pass group_by="last-dot" to end '
                'each key at the last dot, group_by="first-dot" to end it at the first, or '
                'group_by="file" for a sample from each file.'
            )


def chance_pairs(sets: list[FieldSet]) -> Iterator[str]:
    """Samples that look like two with one key, as 'cat.jpg' and 'cat.png' among single photos."""
    by_fields = {frozenset(each.fields): each for each in sets}
    for one, other in combinations(sets[:MAX_COMPARED], 2):
        both = by_fields.get(frozenset(one.fields) | frozenset(other.fields))
        if both and set(one.fields).isdisjoint(other.fields) and both.samples < other.samples:
            key = both.example
            yield (
                f"has {key + one.fields[0]!r} and {key + other.fields[0]!r}, but more often has "
                f"each of these fields without the other. So two samples may share the key "
                f'{key!r}. Pass group_by="file" for a sample from each file, or '
                'group_by="first-dot" if they belong together.'
            )


def skipped_data(skipped: list[str], samples: int) -> Iterator[str]:
    """So many files with no extension that they are probably the data."""
    if len(skipped) > MAX_SKIPPED and len(skipped) >= samples:
        yield (
            f"has {len(skipped):,} files with no extension, such as {skipped[0]!r}, which would "
            'be in no sample. Give them an extension, or pass group_by="first-dot" to skip them.'
        )


def _are_fields(fields: list[str], holders: Counter[str], total: int, labelled: int) -> bool:
    """Whether one sample's labels are clearly the names of fields."""
    pairs = [_split(field) for field in fields]
    labels = {label for label, _ in pairs if label}
    others = {label for label in labels if not _is_words(label)}
    usual = {label for label in labels if holders[label] >= max(2, MIN_SHARE * total)}
    usual |= labels & _FIELD_WORDS
    if len(labels) > MAX_LABELS_A_SAMPLE * labelled:
        return False
    # A file of its own kind with no label, as 'a.json' beside 'a.0.jpg', shows that 'a' is a key.
    if {kind for label, kind in pairs if not label} - {kind for label, kind in pairs if label}:
        are_views = (bool(usual) or total == 1) and all(map(str.isdecimal, others - usual))
        return are_views or not others
    numbered = sum(any(map(str.isdecimal, label)) for label in labels)
    return not others and usual == labels and numbered <= labelled


def _split(field: str) -> tuple[str, str]:
    """A field's label and its extension. A number is no extension.

    >>> _split(".jpg"), _split(".v2.001.png"), _split(".0001")
    (('', 'jpg'), ('v2.001', 'png'), ('0001', ''))
    """
    label, _, extension = field[1:].rpartition(".")
    return (field[1:], "") if extension.isdecimal() else (label, extension)
