"""``range-differs``, on the records that its own look makes of plain batches."""

import pytest
import torch

from loaderlab.findings.judge import examine
from loaderlab.findings.ranges import range_differs
from loaderlab.recording.evidence import Evidence, Settings
from loaderlab.recording.fields import Fields


def photos(number):
    """Each has a brightness and a contrast of its own."""
    mean, contrast = (
        0.45 + 0.13 * torch.randn(16, 1, 1, 1),
        0.2 * (0.3 * torch.randn(16, 1, 1, 1)).exp(),
    )
    return (mean + contrast * torch.randn(16, 3, 24, 24)).clamp(0, 1)


def table(number):
    return torch.randn(16, 5) * torch.tensor([1, 10, 3, 0.1, 20]) + torch.tensor([5, 60, 0, 1, 200])


def normalised(x):
    return (x - 0.45) / 0.225


def standardised(x):
    return (x - x.mean(0)) / x.std(0)


def erased(x):
    return x.index_fill(3, torch.arange(10), 0)


def jittered(x):
    return (x * torch.empty(16, 1, 1, 1).uniform_(0.4, 1.6)).clamp(0, 1)


def same(x):
    return x


def differs(make, in_training, in_validation, form=same):
    sides = []
    for split, transform in enumerate((in_training, in_validation)):
        batches = (Fields.of((form(transform(make(n + 99 * split))), [7] * 16)) for n in range(24))
        records = [r for n, b in enumerate(batches, 1) for r in examine(b, tuple(range(16)), [], n)]
        sides.append([Evidence(Settings(), records)])
    return [(finding.level, finding.where) for finding in range_differs(*sides)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("make", "in_training", "in_validation"),
    [
        (photos, normalised, same),
        (photos, same, normalised),
        (photos, lambda x: normalised(jittered(erased(x))), same),
        (photos, same, lambda x: x * 255),
        (photos, same, lambda x: (x * 255).byte()),
        (photos, lambda x: x * 2 - 1, lambda x: x * 255),
        (photos, lambda x: x * 255 - 115, lambda x: x * 255),
        (photos, lambda x: normalised(x).half(), same),
        (photos, lambda x: jittered(x) * 2 - 1, same),
        (photos, normalised, lambda x: x * 2 - 1),
        (photos, normalised, lambda x: normalised(x * 255)),
        (table, standardised, same),
    ],
)
def test_validation_is_scaled_otherwise(make, in_training, in_validation, seed):
    torch.manual_seed(seed)
    assert differs(make, in_training, in_validation) == [("risk", "batch[0]")]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("make", "in_training", "in_validation"),
    [
        (photos, jittered, same),
        (photos, lambda x: normalised(erased(jittered(x))), normalised),
        (photos, lambda x: x + 0.2 * torch.randn_like(x), same),
        (photos, lambda x: (x + x.roll(1, 0)) / 2, same),  # MixUp
        (
            photos,
            lambda x: (x - 0.45) * torch.empty(16, 1, 1, 1).uniform_(0.1, 4),
            lambda x: x - 0.45,
        ),
        (photos, same, torch.zeros_like),
        (photos, lambda x: normalised(erased(0.9 + x / 10)), lambda x: normalised(0.9 + x / 10)),
        (photos, lambda x: erased(x * 40 - 100), lambda x: x * 40 - 100),  # SpecAugment, in dB
        (photos, lambda x: (x > 0.45).float(), lambda x: (x > 0.9).float()),  # masks
        (lambda n: photos(n) + (n - 12) / 7 - 11 * (n > 98), same, same),  # a trend
        (table, standardised, standardised),
        (lambda n: torch.arange(64.0).view(16, 4) + 64 * n, same, same),  # later times
        (lambda n: torch.randint(50 + 100 * n, (16, 9)), same, same),  # tokens
    ],
)
def test_augmentation_is_no_other_range(make, in_training, in_validation, seed):
    torch.manual_seed(seed)
    assert differs(make, in_training, in_validation) == []


@pytest.mark.parametrize(
    ("form", "where"),
    [
        (lambda x: tuple(one[:, i:] for i, one in enumerate(x[:, :, :20])), "batch[0][i]"),
        (lambda x: [{"image": one[:, i:]} for i, one in enumerate(x)], "batch[0][i]['image']"),
        (lambda x: torch.cat([one.reshape(-1, 3)[i:] for i, one in enumerate(x)]), "batch[0]"),
    ],
)
def test_samples_of_many_sizes_in_a_list_or_end_to_end(form, where):
    torch.manual_seed(0)
    assert differs(photos, same, lambda x: x * 255, form) == [("risk", where)]
    assert differs(photos, jittered, same, form) == []


@pytest.mark.parametrize(("shape", "size"), [((128,), 128), ((128, 2), 128), ((128, 2), 0)])
def test_a_large_batch_of_single_values_has_no_range_and_nor_has_an_empty_one(shape, size):
    assert examine(Fields.of(torch.rand(shape)), tuple(range(size)), [], 1) == []
