"""Values in the wrong range: images with no contrast, and validation that is scaled otherwise."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from loaderlab import lesson_links
from loaderlab.findings.finding import SPOILS, Batch, Code, Finding, look, rule, rule_on_splits
from loaderlab.recording.evidence import Evidence
from loaderlab.recording.fields import in_any_sample

VALUE_RANGE = Code("value-range", lesson_links.SCRIPT, SPOILS)
RANGE_DIFFERS = Code("range-differs", lesson_links.SCRIPT, SPOILS)

FLAT = 0.03  # 1/255, after a normalisation that divides by about 0.2, with room to spare
MAX_CHANNELS, MIN_SIDE = 4, 8  # of what we take for an image
MAX_FIELDS, MAX_ROWS, MAX_VALUES = 8, 16, 512  # are measured: of a batch, a field and a sample
MIN_VALUES = 3  # of a sample. Fewer may be an id or a time, which rightly differ between splits.
MIN_LOOSE = 64  # of an array without a row for each sample. Fewer may be a few boxes.
MIN_ROWS = 16  # of each split
RARE = 0.02  # of the training samples, at each end. Validation may begin with one odd class.
UNSCALED = 50  # times as large a range. Forgetting to divide by 255 leaves black where it was.
WIDER = 1.6  # times. Two usual normalisations differ by 2.2, and a crop takes some of that back.
CONVENTIONS = (0, 1), (-1, 1), (0, 255)  # the ranges that pixels are scaled to
NEAR = 0.1  # of a range. The extremes of some samples come that close to its ends.
DRIFT = 4  # standard deviations between samples' means. More is a trend, which goes on in time.
CENTRED = 0.5  # standard deviations from 0, in a split whose mean has been taken away
SHIFTED = 1.25  # standard deviations. Taking the mean from a photo moves it by about 1.7.
# Places in a sample: evenly spread, and in step with no row or channel of an image.
_GOLDEN = np.arange(MAX_VALUES) * (5**0.5 - 1) / 2 % 1


@dataclass(frozen=True)
class Spread:
    """Of some samples in one batch: each one's mean and standard deviation."""

    field: str
    means: tuple[float, ...]
    deviations: tuple[float, ...]
    low: float
    high: float
    weight: int = 1  # the batches that it stands for
    flat: float | None = None  # for images without contrast: the span of a channel's values


@look
def spreads(batch: Batch) -> Iterator[Spread]:
    for path, values in islice(_samples(batch), MAX_FIELDS):
        rows = values[:MAX_ROWS].reshape(min(len(values), MAX_ROWS), -1)
        some = (rows if rows.shape[1] <= MAX_VALUES else _some(rows)).astype(np.float64)
        if (some := some[np.isfinite(some).all(1)]).size:
            lows, highs = some.min(1), some.max(1)
            flat = _span(values) if (highs - lows).max() < 1 else None
            with np.errstate(all="ignore"):
                each = tuple(some.mean(1).tolist()), tuple(some.std(1).tolist())
            yield Spread(path, *each, float(lows.min()), float(highs.max()), batch.weight, flat)


def _samples(batch: Batch) -> Iterator[tuple[str, Any]]:
    """Each field of floats or bytes, with a row for each sample. Tokens have no range."""
    lists, outer = defaultdict(list), {path.partition("]")[0] for path in batch.fields}
    is_a_list = batch.size > 2 and outer == {f"[{i}" for i in range(batch.size)}  # of its samples
    for path, values in batch.fields.items():
        if type(values) is not np.ndarray or (values.dtype.kind != "f" and values.dtype != "u1"):
            continue
        if values.shape[:1] == (batch.size,):
            if values.size >= MIN_VALUES * batch.size > 0:
                yield path, values
        elif values.size >= MIN_LOOSE and batch.size:
            alike = "[i]" + path.partition("]")[2] if is_a_list else in_any_sample(path)
            lists[alike].append((path, values))
    for path, found in lists.items():
        if len(found) == batch.size:  # samples of many sizes stay in a list
            yield path, np.concatenate([_some(one.reshape(1, -1)) for _, one in found[:MAX_ROWS]])
            continue
        for path, values in found:  # or they are joined end to end, as graphs are
            if each := len(values) // batch.size:
                yield path, values[: each * batch.size].reshape(batch.size, -1)


def _some(rows: Any) -> Any:
    return rows[:, (_GOLDEN * rows.shape[1]).astype(int)]


def _span(images: Any) -> float | None:
    """The largest distance between two values of a channel, for images without contrast."""
    images = images[:, None] if images.ndim == 3 else images
    if images.ndim == 4 and images.shape[1] > MAX_CHANNELS >= images.shape[3]:
        images = images.transpose(0, 3, 1, 2)
    if images.ndim != 4 or images.shape[1] > MAX_CHANNELS or min(images.shape[2:]) < MIN_SIDE:
        return None
    if images.dtype.kind != "f" or not np.ptp(images[0, 0]) < FLAT:
        return None
    span = float(np.ptp(images, axis=(0, 2, 3)).max())
    return span if span < FLAT and np.ptp(images, axis=(2, 3)).any() else None  # else on purpose


def _by_field(each_rank: list[Evidence]) -> dict[str, list[Spread]]:
    found = defaultdict(list)
    for spread in (spread for evidence in each_rank for spread in evidence.all(Spread)):
        found[spread.field].append(spread)
    return found


@rule
def value_range(evidence: Evidence) -> Iterator[Finding]:
    for field, found in _by_field([evidence]).items():
        spans = [spread.flat for spread in found if spread.flat is not None]
        if len(spans) == len(found):
            yield VALUE_RANGE(
                "note",
                f"batch{field}",
                f"These images are nearly constant: a channel's values lie within {max(spans):.2g} "
                "of each other. Dividing by 255 twice does that.",
                "image = image.float() / 255  # once: ToTensor and ToDtype(scale=True) do it too",
            )


class _Usual(NamedTuple):
    """Nearly all samples lie from ``low`` to ``high``."""

    low: float
    middle: float
    high: float

    @classmethod
    def of(cls, found: list[Spread], name: str) -> "_Usual":
        values = np.concatenate([np.repeat(getattr(one, name), one.weight) for one in found])
        return cls(*np.quantile(values, [RARE, 0.5, 1 - RARE]).tolist())

    def excludes(self, other: "_Usual") -> bool:
        return not self.low <= other.middle <= self.high


class _Split:
    def __init__(self, found: list[Spread]) -> None:
        self.mean, self.width = _Usual.of(found, "means"), _Usual.of(found, "deviations")
        self.ends = min(one.low for one in found), max(one.high for one in found)
        self.near = NEAR * (self.ends[1] - self.ends[0])
        fitting = (one for one in CONVENTIONS if np.allclose(self.ends, one, 0, self.near))
        self.convention = next(fitting, None)

    def __str__(self) -> str:
        return (
            f"from {self.ends[0]:.3g} to {self.ends[1]:.3g} (a usual sample has mean "
            f"{self.mean.middle:.3g} and deviation {self.width.middle:.3g})"
        )


def _differ(training: _Split, held: _Split) -> bool:
    """Augmentation widens what training sees. The usual validation sample still lies within it."""
    if training.convention and held.convention:
        return training.convention != held.convention
    narrow, wide = sorted((training, held), key=lambda split: split.width.middle)
    near, ends = min(training.near, held.near), zip(training.ends, held.ends, strict=True)
    # A fill or a crop leaves one end where it was. Scaling moves both, unless one is 0.
    stays = any(abs(a - b) <= near < abs(a) for a, b in ends) and wide.near < UNSCALED * narrow.near
    if stays or not narrow.width.middle:
        return False
    if wide.width.middle >= WIDER * narrow.width.middle:
        return bool(narrow.convention) or training.width.excludes(held.width)
    unit, means = wide.width.middle, (training.mean.middle, held.mean.middle)
    steady = training.mean.high - training.mean.low < DRIFT * unit
    shifted = abs(means[0] - means[1]) >= SHIFTED * unit and training.mean.excludes(held.mean)
    return steady and shifted and min(map(abs, means)) < CENTRED * unit


@rule_on_splits
def range_differs(training: list[Evidence], validation: list[Evidence]) -> Iterator[Finding]:
    trained = _by_field(training)
    for field, held in _by_field(validation).items():
        sides = trained[field], held
        if min(sum(len(spread.means) for spread in side) for side in sides) < MIN_ROWS:
            continue
        if _differ(ours := _Split(sides[0]), theirs := _Split(sides[1])):
            yield RANGE_DIFFERS(
                "risk",
                f"batch{field}",
                f"Its values run {ours} in training, and {theirs} in validation. Are both scaled "
                "and normalised in the same way?",
                "# End both pipelines with the same steps, and with the training split's numbers:\n"
                "finish = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(mean, std)]\n"
                "# For a table or a series: values = (values - mean) / std",
            )
