import re

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from strided_tensors import strided_tensors
from torch.overrides import TorchFunctionMode

from loaderlab import explain_view


@pytest.fixture
def a():
    return torch.arange(12.0).view(3, 4).t()


@st.composite
def tensors_and_shapes(draw):
    tensor = draw(strided_tensors())
    left, shape = tensor.numel(), []
    if left == 0:
        shape = [0, *draw(st.lists(st.integers(0, 3), max_size=3))]
        shape = draw(st.sampled_from([shape, list(tensor.shape)]))
    while left > 1:
        shape.append(draw(st.sampled_from([n for n in range(2, left + 1) if left % n == 0])))
        left //= shape[-1]
    for _ in range(draw(st.integers(0, 2))):
        shape.insert(draw(st.integers(0, len(shape))), 1)
    if shape and shape.count(0) < 2 and draw(st.booleans()):
        shape[shape.index(0) if 0 in shape else draw(st.integers(0, len(shape) - 1))] = -1
    return tensor, tuple(shape)


@settings(max_examples=1000)
@given(tensors_and_shapes())
def test_it_agrees_with_torch(case):
    tensor, shape = case
    found, reshaped = explain_view(tensor, shape), tensor.reshape(shape)
    try:
        expected = tensor.view(shape).stride()
    except RuntimeError as error:
        assert "view size is not compatible" in str(error)
        expected = None
    assert (found.strides, found.shape) == (expected, reshaped.shape)
    assert found.is_view == (reshaped.untyped_storage() is tensor.untyped_storage())
    assert found.bytes_copied == (0 if found.is_view else reshaped.untyped_storage().nbytes())
    assert found.reason in repr(found)


@settings(max_examples=300)
@given(strided_tensors())
def test_the_stride_that_it_asks_for_lets_those_dimensions_merge(tensor):
    found = explain_view(tensor, -1)
    if found.is_view:
        return
    outer, inner, needed = map(
        int, re.search(r"Dimensions (\d+) and (\d+) .* need stride (\d+)", found.reason).groups()
    )
    sizes = tensor.size(outer), tensor.size(inner)
    assert min(sizes) > 1 and set(tensor.shape[outer + 1 : inner]) <= {1}
    torch.empty_strided(sizes, (needed, tensor.stride(inner))).view(-1)
    with pytest.raises(RuntimeError):
        torch.empty_strided(sizes, (tensor.stride(outer), tensor.stride(inner))).view(-1)


@given(st.lists(st.integers(0, 3), max_size=3), st.lists(st.integers(-2, 4), max_size=3))
def test_it_refuses_the_shapes_that_torch_refuses(old, new):
    tensor = torch.zeros(old)
    try:
        expected = tensor.reshape(new).shape
    except RuntimeError:
        with pytest.raises(ValueError, match="Shape"):
            explain_view(tensor, new)
    else:
        assert explain_view(tensor, new).shape == expected


def test_a_copy_is_explained_in_full(a):
    assert explain_view(a, (3, 2, 2)).reason == (
        "Dimensions 0 and 1 cannot merge: dimension 0 would need stride 12 (size 3 × stride 4 of "
        "dimension 1), and it has stride 1. So view fails, and reshape copies 48 bytes: a write "
        "to its result does not change the original."
    )


def test_a_view_says_whether_anything_merges(a):
    assert "No dimensions have to merge" in explain_view(a, (2, 2, 3)).reason
    assert "Wherever two dimensions have to merge" in explain_view(a.t(), (2, 6)).reason
    assert "changes the original" in explain_view(a, (2, 2, 3)).reason


def test_it_reads_only_metadata(a):
    called = set()

    class Spy(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            called.add(function.__name__)
            return function(*args, **(kwargs or {}))

    with Spy():
        explain_view(a, 12), explain_view(a, (2, 2, 3))
    assert called == {"__get__", "stride", "numel", "element_size"}


def test_a_huge_copy_is_counted_and_not_made():
    huge = torch.arange(4.0).expand(10**12, 4)
    assert explain_view(huge, -1).bytes_copied == 16 * 10**12


@pytest.mark.parametrize(
    "shape", [12, [12], torch.Size([12]), np.array([12]), np.int64(12), torch.tensor(12)]
)
def test_a_shape_may_be_written_in_any_usual_way(a, shape):
    assert explain_view(a, shape).shape == (12,)


def test_bad_input_is_named(a):
    for shape in [(3.0, 4), "12", None, torch.int32]:
        with pytest.raises(TypeError, match="whole numbers"):
            explain_view(a, shape)
    with pytest.raises(TypeError, match="from_numpy"):
        explain_view(a.numpy(), 12)
    with pytest.raises(TypeError, match="not strided"):
        explain_view(a.to_sparse(), 12)


def test_the_shape_may_be_separate_sizes_as_in_view(a):
    assert explain_view(a, 2, -1, 3).strides == a.view(2, -1, 3).stride()
    with pytest.raises(TypeError, match="A shape is whole numbers"):
        explain_view(a, (2, 2), 3)
