"""A sample explains a missing dot, and is a dict in every other way."""

import io
import pickle

import pytest
import torch
from tar_files import pack
from torch.utils.data import default_collate

from loaderlab import TarDataset

PLAIN = {"__key__": "a", ".txt": b"cat"}


@pytest.fixture
def sample(tar):
    return TarDataset(pack(tar, {"a.txt": b"cat"}))[0]


@pytest.mark.parametrize("field", ["txt", "TXT", ".TXT"])
def test_the_error_suggests_the_field(sample, field):
    for each in (sample, pickle.loads(pickle.dumps(sample))):
        with pytest.raises(KeyError, match=r"Did you mean '\.txt'"):
            each[field]
        assert each == PLAIN and repr(each) == repr(PLAIN)
        assert field not in each and each.get(field) is None


@pytest.mark.parametrize("field", ["jpg", ".jpg", 0])
def test_any_other_missing_field_is_the_usual_error(sample, field):
    with pytest.raises(KeyError) as error:
        sample[field]
    assert error.value.args == (field,)


def test_a_batch_is_a_plain_dict(sample):
    batch = default_collate([sample, sample])
    assert type(batch) is dict and batch == default_collate([PLAIN, PLAIN])


def test_torch_loads_a_saved_sample(sample):
    torch.save(sample, file := io.BytesIO())
    assert torch.load(io.BytesIO(file.getvalue()), weights_only=True) == PLAIN
