"""A sample has one fingerprint, however it reaches the recorder."""

import numpy as np
import pytest
import torch
from torch.utils.data import ConcatDataset, Subset, TensorDataset, default_collate

from loaderlab.recording.fields import Fields
from loaderlab.recording.fingerprints import fingerprint, number_in
from loaderlab.recording.marking import Marker
from loaderlab.recording.rows import SLOT

SAMPLES = {
    "small": lambda i: (torch.rand(5), i - 2),
    "odd bytes": lambda i: (np.full((3, 7), i, np.uint8), np.int16(-i), i % 2 == 0),
    "large and permuted": lambda i: torch.rand(64, 64, 3).permute(2, 0, 1),
    "half": lambda i: {"x": torch.rand(9).bfloat16(), "y": i / 2, "z": torch.tensor([i])},
    "blank or not": lambda i: torch.rand(99) * (i % 2),
    "texts": lambda i: (f"name {i}", "a sentence that is long enough", b"%d" % i),
    "a length": lambda i: {"x": torch.rand(6), "n": 6},
    "lists": lambda i: {"tokens": [i, 1, 2, 3], "pair": (i, 0.5)},
}


@pytest.mark.parametrize("name", SAMPLES)
def test_marking_the_batch_equals_marking_each_sample(name):
    torch.manual_seed(0)
    samples = list(map(SAMPLES[name], range(4)))
    each = Marker(None).table((), samples).rows()
    assert Marker(None).table((), samples, Fields.of(default_collate(samples))).rows() == each
    assert len({tuple(row.prints.values()) for row in each}) > 2 and each[0].prints


@pytest.mark.parametrize("number", [0, 1, -1, 2**59, -(2**59)])
def test_a_whole_number_can_be_read_back(number):
    assert number_in(fingerprint(number)) == number


def test_a_sign_a_shape_and_a_place_all_count():
    values = np.arange(1.0, 9.0)
    others = values, -values, values.reshape(2, 4), values[::-1], np.append(values, 0)
    assert len(set(map(fingerprint, others))) == len(others)


def test_a_sample_has_one_slot_through_any_wrappers():
    first, second = TensorDataset(torch.rand(6, 3)), TensorDataset(torch.rand(6, 3))

    def slots(dataset, keys):
        table = (marker := Marker(dataset)).table(keys, [dataset[key] for key in keys])
        marker.add_slots(table, id)
        return list(table.columns[SLOT])

    mixed = Subset(
        ConcatDataset([first, Subset(second, torch.tensor([4, 2]))]), np.array([7, 1, 6])
    )
    [one], [four, two] = slots(first, [1]), slots(second, [4, 2])
    assert slots(mixed, [0, 1, 2]) == [two, one, four] and slots(second, [1]) != [one]


def test_every_byte_of_a_large_image_counts_and_so_does_the_place_of_a_spot():
    image = np.random.default_rng(0).integers(0, 256, (3, 128, 128), dtype=np.uint8)
    others = [image, image[::-1], image[:, ::-1], image[..., ::-1], np.roll(image, 1, 1)]
    for place in range(0, image.size, 997):
        others.append(image.copy())
        others[-1].flat[place] ^= 128
    for place in range(0, image.size, 4072):
        others.append(np.zeros_like(image))
        others[-1].flat[place] = 1
    assert len(set(map(fingerprint, others))) == len(others)
