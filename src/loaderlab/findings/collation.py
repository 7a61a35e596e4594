"""Work out which sample, and which field of it, made a collation fail."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import default_collate

from loaderlab import lesson_links
from loaderlab.findings.failures import grouped, leave_out
from loaderlab.findings.finding import STOPS, Code, Finding, listed, place, rule
from loaderlab.inspecting.values import DEEPEST, Key, leaves, nodes, parts
from loaderlab.objects import is_a
from loaderlab.observing.plain import ARRAYS
from loaderlab.recording.evidence import Evidence, Raised

COLLATE_FAILS = Code("collate-fails", lesson_links.COLLATION, STOPS)

Collate = Callable[[Any], Any]
MAX_BLAMED = 256  # samples of a batch, which are each collated alone
_FIXES = {
    "spare": "# Leave it out of each sample, or remove its column from the dataset:\ndel sample",
    "stride": "# In __getitem__, after flipping:\narray = np.ascontiguousarray(array)",
    "grad": "# In __getitem__:\ntensor = tensor.detach()",
    "missing": "# Give every sample the same fields, in __getitem__:\n"
    "sample = {**defaults, **sample}",
    "shape": "# Give every sample one shape in __getitem__ (resize it, or convert it to RGB),\n"
    "# or pad the field in a collate_fn:\n"
    "torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True)",
    "type": "# Return tensors, arrays, numbers or strings, of one type in each field.\n"
    "# For a library's class, such as a graph, use that library's DataLoader or collate_fn.\n"
    "# Or keep the samples as they are:\nDataLoader(dataset, collate_fn=list, ...)",
}


class Form(NamedTuple):
    """What is said of a field, and what that asks for if it is at fault."""

    words: str
    cause: str = "type"


_MISSING, _NONE = Form("is missing", "missing"), Form("is None", "none")
_SPARE = Form(
    "is a field that the collate function cannot take: without it, the batch is made", "spare"
)


def outline(value: Any) -> dict[str, Form]:
    """What collation cares about at each level of a sample.

    >>> [form.words for form in outline((torch.zeros(2, 3), None)).values()]
    ['is a sequence of 2', 'is a tensor of shape (2, 3)', 'is None']
    """
    return {path: _form(part) for path, part, _ in nodes(value)}


def _form(value: Any) -> Form:
    if is_a(value, ARRAYS):
        kind = "a tensor" if is_a(value, torch.Tensor) else "an array"
        return Form(f"is {kind} of shape {tuple(value.shape)}", "shape")
    if is_a(value, (list, tuple)):
        return Form(f"is a sequence of {len(value)}", "shape")
    return _NONE if value is None else Form(f"has type {type(value).__name__}")


def blame(
    samples: list[Any], keys: tuple[Key, ...], error: str, collate: Collate, good: list[Any]
) -> Iterator[Raised]:
    """``good`` holds samples from other batches. They break the tie in a batch of two."""
    position, field, form = _culprit(samples[:MAX_BLAMED], collate, good)
    blamed = [keys if position is None or len(samples) != len(keys) else (keys[position],)]
    if form.cause == "none" and len(samples) == len(keys):  # the fix needs them all
        rows = zip(keys, map(dict, map(leaves, samples)), strict=True)
        blamed = [(key,) for key, row in rows if row.get(field, 0) is None]
    yield from (Raised("collate", own, error, field, *form) for own in blamed)


def _culprit(samples: list[Any], collate: Collate, good: list[Any]) -> tuple[int | None, str, Form]:
    """Its position in the batch, its field, and what is wrong with it."""
    alone = [i for i, sample in enumerate(samples) if not _works(collate, [sample])]
    if len(alone) == len(samples) and samples and all(is_a(s, Mapping) for s in samples):
        for name in () if collate is default_collate else samples[0]:
            if _works(collate, [{k: v for k, v in s.items() if k != name} for s in samples]):
                return 0, f"[{name!r}]", _SPARE
    odd = _odd_fields(samples, good)
    if 0 < len(alone) < len(samples):
        odd = [entry for entry in odd if entry[0] == alone[0]]
    for position, path, form in odd:
        column = [dict(leaves(sample)).get(path, _MISSING) for sample in samples]
        clashes = any(value is _MISSING for value in column) or not _works(default_collate, column)
        if clashes and (len(alone) < len(samples) or any(_works(collate, [s]) for s in good)):
            return position, path, form
    for position in alone[:1]:
        for path, leaf in _collated_parts(samples[position]):
            if not _works(default_collate, [leaf]):
                return position, path, _unfit(leaf)
        if len(alone) < len(samples):
            return position, "", Form("cannot be collated even on its own")
    return odd[0] if odd else (None, "", Form(""))


def _collated_parts(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Default collation enters mappings and sequences, and takes any other object whole."""
    inside = parts(value) if is_a(value, (Mapping, Sequence)) and depth < DEEPEST else []
    if not inside:
        yield path, value
    for step, part in inside:
        yield from _collated_parts(part, path + step, depth + 1)


def lost_key(samples: list[Any], keys: tuple[Key, ...]) -> Iterator[Raised]:
    """Default collation goes by the first sample's keys, and drops any other without a word."""
    if all(is_a(sample, Mapping) for sample in samples):
        for name in [name for one in samples[1:] for name in one.keys() - samples[0].keys()][:1]:
            detail = "is missing, though other samples in its batch have it"
            yield Raised("collate", keys[:1], "", f"[{name!r}]", detail, "missing")


def _odd_fields(samples: list[Any], good: Sequence[Any]) -> list[tuple[int, str, Form]]:
    outlines = [outline(sample) for sample in (*samples, *good)]
    odd = []
    for path in dict.fromkeys(path for found in outlines for path in found):
        forms = [found.get(path, _MISSING) for found in outlines]
        votes = Counter(form for form in forms if form != _NONE) or Counter(forms)
        usual = votes.most_common(1)[0][0]
        for position, form in enumerate(forms[: len(samples)]):
            if form != usual:
                cause = usual.cause if usual == _MISSING and form != _NONE else form.cause
                words = f"{form.words}, while the usual one {usual.words}"
                odd.append((position, path, Form(words, cause)))
                break
    return odd


def _unfit(leaf: Any) -> Form:
    if is_a(leaf, np.ndarray):
        if any(stride < 0 for stride in leaf.strides):
            return Form("is an array with a negative stride", "stride")
        return Form(f"is an array of dtype {leaf.dtype}")
    if is_a(leaf, torch.Tensor) and leaf.requires_grad:
        return Form("is a tensor that requires grad", "grad")
    return _form(leaf)


def _works(collate: Collate, samples: list[Any]) -> bool:
    try:
        collate(samples)
    except Exception:
        return False
    return True


@rule
def collate_fails(evidence: Evidence) -> Iterator[Finding]:
    for raised, keys in grouped(evidence, "collate"):
        if not keys:
            seen = f"It gave a batch with no samples, and collating that raised {raised.error}."
            yield COLLATE_FAILS("fault", "batch_sampler", seen, "if batch:\n    yield batch")
            continue
        sentences = [f"It {raised.detail}."] if raised.detail else []
        if raised.error:
            sentences.append(f"Collating its batch raised {raised.error.rstrip('.')}.")
        else:
            sentences.append("Collation drops the field without an error.")
        if len(raised.keys) < len(keys) and raised.cause != "spare":
            sentences.append(f"Likewise for {listed(keys[1:])}.")
        where = place(raised.keys, evidence.settings.stream, raised.field)
        fix = _FIXES.get(raised.cause) or leave_out(keys, evidence)
        fix += raised.field * (raised.cause == "spare")
        yield COLLATE_FAILS("fault", where, " ".join(sentences), fix)
