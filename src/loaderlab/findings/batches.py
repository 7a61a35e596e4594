"""The form of a collated batch: its types, its lists, its storage, and what pinning reaches."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from loaderlab import lesson_links
from loaderlab.findings.finding import SLOWS, SPOILS, STOPS, Code, Finding, rule
from loaderlab.recording.evidence import Evidence

BATCH_NOT_SENDABLE = Code("batch-not-sendable", lesson_links.WORKERS, STOPS)
LISTS_TRANSPOSED = Code("lists-transposed", lesson_links.COLLATION, SPOILS)
OVERSIZED_STORAGE = Code("oversized-storage", lesson_links.STRIDES, SLOWS)
BATCH_NOT_PINNABLE = Code("batch-not-pinnable", lesson_links.PINNING, SLOWS)
FLOAT64_BATCH = Code("float64-batch", lesson_links.COLLATION, SLOWS)


@dataclass(frozen=True)
class Field:
    """Something about one field of a batch."""

    trait: Literal["float64", "transposed", "oversized", "unpinned", "unsendable"]
    path: str
    detail: str = ""


def _fields(evidence: Evidence, trait: str) -> list[Field]:
    found = (field for field in evidence.all(Field) if field.trait == trait)
    return sorted(found, key=lambda field: (len(field.path), field.path, field.detail))


@rule
def not_sendable(evidence: Evidence) -> Iterator[Finding]:
    for field in _fields(evidence, "unsendable")[:1]:
        yield BATCH_NOT_SENDABLE(
            "fault",
            f"batch{field.path}",
            f"It cannot cross from the worker: {field.detail}. Pickling fails on a background "
            "thread, so the loop waits for a batch that never comes.",
            "# Put plain data in the batch:\n"
            "list(generator), dict(mapping), tensor.detach(), file.read()",
        )


@rule
def transposed(evidence: Evidence) -> Iterator[Finding]:
    for field in _fields(evidence, "transposed"):
        yield LISTS_TRANSPOSED(
            "risk",
            f"batch{field.path}",
            "Collation treats each position of a list as a field of its own, so "
            f"`batch{field.path}[0]` holds every sample's first item, not the first sample.",
            "# Return numbers as a tensor, or keep the lists whole in a collate_fn:\n"
            f"batch{field.path} = [sample{field.path} for sample in samples]",
        )


@rule
def oversized(evidence: Evidence) -> Iterator[Finding]:
    for field in _fields(evidence, "oversized")[:1]:
        yield OVERSIZED_STORAGE(
            "risk",
            f"batch{field.path}",
            f"It is a view with {field.detail}. A tensor leaves its worker with its whole storage.",
            "view = view.clone()  # in __getitem__; contiguous() may return the same view",
        )


@rule
def not_pinnable(evidence: Evidence) -> Iterator[Finding]:
    for field in _fields(evidence, "unpinned")[:1]:
        yield BATCH_NOT_PINNABLE(
            "risk",
            f"batch{field.path}",
            f"The batch {field.detail}. Pinning enters mappings and sequences, and calls "
            "`pin_memory()` on anything that has it.",
            "# Return a dict or a NamedTuple of tensors, or add to the batch's class:\n"
            "def pin_memory(self):\n"
            "    for name, value in vars(self).items():\n"
            "        if torch.is_tensor(value):\n"
            "            setattr(self, name, value.pin_memory())\n"
            "    return self",
        )


@rule
def float64(evidence: Evidence) -> Iterator[Finding]:
    paths = list(dict.fromkeys(f"batch{field.path}" for field in _fields(evidence, "float64")))
    if paths:
        yield FLOAT64_BATCH(
            "note",
            ", ".join(paths[:4]),
            "This arrives as float64, as Python floats and NumPy's defaults do. It takes twice the "
            "memory, and a float32 model rejects it.",
            "value = np.asarray(value, dtype=np.float32)  # in __getitem__, unless you need it",
        )
