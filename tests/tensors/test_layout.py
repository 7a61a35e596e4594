import gc
import re
import tracemalloc
import warnings
import weakref

import numpy as np
import pytest
import torch
from hypothesis import given
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from strided_tensors import strided_tensors

from loaderlab import layout

DTYPES = sorted({d for d in vars(torch).values() if isinstance(d, torch.dtype)}, key=str)


@pytest.fixture
def m():
    return torch.arange(12.0).view(3, 4)


def html(found):
    return found._repr_mimebundle_()["text/html"]


def one_line(found):
    return " ".join(repr(found).split())


def line(found, name):
    return next(text.split()[1:] for text in repr(found).splitlines() if text.startswith(name))


def test_the_whole_picture_of_a_sliced_transpose(m):
    assert repr(layout(a=m.t()[2:], addresses=False)).splitlines()[:-1] == [
        "1 tensor on 1 storage",
        "Storage 0: 48 B",
        "a float32, not contiguous",
        "shape (2, 3)  strides (1, 4)  offset 2",
        "2  6  10",
        "3  7  11",
        "storage  0   1   2   3    4    5    6    7    8    9    10   11",
        "slot     0   1   2   3    4    5    6    7    8    9    10   11",
        "byte     +0  +4  +8  +12  +16  +20  +24  +28  +32  +36  +40  +44",
        "a, read row by row: 16 B forward along a row, then 28 B back to the second row.",
        "  +8 → +24 → +40 | +12 → +28 → +44",
    ]


@given(strided_tensors())
def test_offsets_are_the_distances_that_data_ptr_gives(tensor):
    expected = [tensor[i].data_ptr() - tensor.data_ptr() for i in np.ndindex(*tensor.shape)]
    assert list(layout(tensor).offsets) == expected
    assert list(layout(tensor.numpy()).offsets) == expected


@given(strided_tensors())
def test_each_drawn_cell_has_its_true_value_address_and_its_slots_colour(tensor):
    drawn = html(layout(tensor))
    colour = r"background-color:(rgba[^;]*);[^>]*"
    cells = re.findall(colour + r'title="\[([\d, ]*)\]: [^"]*address (\w+)"><div>(\d+)<', drawn)
    slots = {value: c for c, value in re.findall(colour + r"height:24px[^>]*>(\d+)<", drawn)}
    assert bool(cells) == bool(tensor.numel())
    for fill, index, address, value in cells:
        element = tensor[tuple(map(int, re.findall(r"\d+", index)))]
        assert (int(value), int(address, 16)) == (element.item(), element.data_ptr())
        assert slots[value] == fill


def test_offsets_behave_like_a_list(m):
    offsets = layout(m.t()).offsets
    expected = [0, 16, 32, 4, 20, 36, 8, 24, 40, 12, 28, 44]
    assert offsets == expected and offsets == tuple(expected) and offsets != expected[:-1]
    assert offsets != sorted(expected)
    assert (offsets[-2], offsets[1:7:2], repr(offsets)) == (28, [16, 4, 36], repr(expected))
    with pytest.raises(IndexError):
        offsets[12]
    with pytest.raises(ValueError, match="one tensor"):
        _ = layout(m, m).offsets


def test_negative_strides():
    found = layout(np.arange(6, dtype=np.int32).reshape(2, 3)[::-1, ::-1])
    assert found.offsets == [0, -4, -8, -12, -16, -20]
    assert "strides (-12, -4) B  offset 20 B" in repr(found)
    assert line(found, "storage") == list("012345")


@pytest.mark.parametrize(
    ("tensor", "words"),
    [
        (torch.tensor(7), "one read"),
        (np.array(7), "one read"),
        (torch.empty(0, 3), "no elements"),
        (np.empty((2, 0, 3)), "no elements"),
        (torch.arange(4)[4:], "no elements"),
        (torch.ones(3, 1).expand(3, 4), "expanded"),
        (torch.arange(6).unfold(0, 3, 1), "overlapping"),
        (sliding_window_view(np.arange(1000), 100), "overlapping"),
        (torch.zeros(2, 3, 4, 5).to(memory_format=torch.channels_last), "channels-last"),
        (torch.ones(2, requires_grad=True) * 2, "requires grad"),
        (torch.nn.Parameter(torch.ones(2)), "requires grad"),
        (torch.tensor([1 + 2j]).conj(), "1-2j storage 1+2j"),
        (torch.empty(3, 4, device="meta"), "48 B on meta"),
        (torch.zeros([1] * 60 + [2, 2]), "16 B"),
        (torch.zeros(1).expand([2] * 40), "274,877,906,942 more"),
        (np.ma.masked_array([[1, 2], [3, 4]])[:, 1], "storage 1 2 3 4"),
        (np.array([(1, 2), (3, 4)], dtype="i1,i4")["f1"], "+1 → +6"),
        (np.array(["2020-01-01"], dtype="datetime64[D]"), "datetime64[D]"),
        (np.array(["2020-01-01", "NaT"], dtype="datetime64[D]"), "NaT storage 2020-01-01 NaT"),
        (np.array([5], dtype="timedelta64[s]"), "5 seconds storage 5 seconds"),
        (np.array([2.5], dtype=np.longdouble), "2.5 storage 2.5"),
        (np.array(["ab", "c"]), "'ab'"),
        (np.zeros(3, dtype=[]), "shape (3,)"),
        (np.frombuffer(b"abc", np.uint8)[1:], "storage 97 98 99"),
        (torch.arange(4)[1:3].numpy(), "storage 0 1 2 3"),
        (torch.arange(4)[:0].numpy(), "offset 0 B no elements storage 0 1 2 3 slot"),
        (np.arange(8).reshape(2, 2, 2).swapaxes(0, 1).copy("K")[0], "storage 0 1 2 3 4 5 6 7"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusual_tensors(tensor, words):
    assert words in one_line(layout(tensor))


@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="NumPy 2 added this dtype")
def test_strings_of_any_length():
    assert "'ab'" in one_line(layout(np.array(["ab", "c"], dtype=np.dtypes.StringDType())))


def test_a_strip_of_twelve_floats_fits_on_a_phone(m):
    widths = re.findall(r"min-width:(\d+)px;max-width", html(layout(m.t(), addresses=False)))
    assert widths and max(map(int, widths)) <= 320


@pytest.mark.parametrize("dtype", [d for d in DTYPES if ".q" not in str(d)], ids=str)
def test_every_dtype(dtype):
    with warnings.catch_warnings(action="ignore"):
        found = layout(torch.zeros(2, 2 * dtype.itemsize, dtype=torch.uint8).view(dtype).t())
    assert found.offsets == [n * dtype.itemsize for n in (0, 2, 1, 3)]
    assert len(line(found, "storage")) == 4


@pytest.mark.filterwarnings("ignore")
def test_a_quantized_tensor_shows_numbers_over_integers():
    values = torch.tensor([-1.0, 0.5])
    found = layout(torch.quantize_per_tensor(values, 0.25, 0, torch.qint8))
    assert "-1 0.5 storage -4 2" in one_line(found)
    with pytest.raises(TypeError, match="packs"):
        layout(torch.quantize_per_tensor(values, 0.25, 0, torch.quint4x2))


def test_sharing_is_found_across_libraries_and_dtypes(m):
    found = layout(m=m, copy=m.clone(), bits=m.view(torch.uint8), array=m.numpy()[1:])
    assert list(map(set, found.sharing)) == [{"m", "bits", "array"}, {"copy"}]
    assert "4 tensors on 2 storages" in repr(found)


def test_two_storages_are_joined_by_a_third_that_covers_both():
    whole = np.arange(8)
    left, right = torch.from_numpy(whole[:4]), torch.from_numpy(whole[4:])
    assert layout(left=left, right=right).sharing == [["left"], ["right"]]
    joined = layout(left=left, right=right, whole=whole)
    assert joined.sharing == [["left", "right", "whole"]]
    assert line(joined, "storage") == list("01234567")


def test_arrays_of_separate_tensors_do_not_share():
    arrays = [torch.ones(2).numpy().view(np.uint8) for _ in range(8)]
    assert len(layout(*arrays).sharing) == 8


def test_storages_without_an_address_are_not_confused():
    meta = torch.empty(4, device="meta")
    found = layout(a=meta, b=meta[1:], c=torch.empty_like(meta), d=torch.empty(0), e=torch.empty(0))
    assert found.sharing == [["a", "b"], ["c"], ["d"], ["e"]]


@pytest.mark.parametrize(
    "huge",
    [torch.arange(4.0).expand(250_000_000, 4), np.broadcast_to(np.arange(4.0), (250_000_000, 4))],
    ids=["torch", "numpy"],
)
def test_a_billion_elements_need_no_more_than_twelve(huge, m):
    tracemalloc.start()
    try:
        found = layout(huge)
        drawn = html(found)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 500_000 and len(drawn) < 1.5 * len(html(layout(m)))
    assert (len(found.offsets), found.offsets[-1]) == (10**9, 3 * huge.itemsize)
    assert "1,000,000,000 offsets" in repr(found.offsets)


def test_no_tensor_data_is_copied():
    big = torch.zeros(1000, 1000).t()[::2]
    with torch.profiler.profile(profile_memory=True) as profile:
        html(layout(big))
    assert 0 < max(event.cpu_memory_usage for event in profile.events()) <= 16


def test_it_is_a_snapshot_that_changes_nothing_and_keeps_nothing_alive():
    tensor = torch.arange(6.0).view(2, 3).clone()
    found = layout(tensor)
    before, alive = repr(found), weakref.ref(tensor.untyped_storage())
    assert tensor._version == 0
    tensor.transpose_(0, 1).zero_()
    del tensor
    gc.collect()
    assert repr(found) == before and alive() is None


def test_addresses_can_be_left_out(m):
    assert hex(m.data_ptr()) in repr(layout(m))
    assert html(layout(m, addresses=False)) == html(layout(m.clone(), addresses=False))


def test_names_and_values_stay_text():
    class Broken:
        def __repr__(self):
            raise RuntimeError

    values = np.array(["<i>x</i>", Broken()], dtype=object)
    drawn = html(layout(np.zeros(1, dtype=[("<u>", "i1")]), **{"<script>": values}))
    assert "&lt;script&gt;" in drawn and "&lt;i&gt;" in drawn
    assert not re.search("<(script|i|u)>", drawn)


@pytest.mark.filterwarnings("ignore")
def test_what_cannot_be_drawn_gets_a_clear_error(m):
    freed = m.clone()
    freed.untyped_storage().resize_(0)
    for bad, error, words in [
        ([m.to_sparse()], TypeError, "sparse_coo tensor is not strided"),
        ([m.to_sparse_csr()], TypeError, "sparse_csr tensor is not strided"),
        ([torch.nested.nested_tensor([m, m[1:]])], TypeError, "nested tensor is not strided"),
        ([torch.nn.LazyLinear(2).weight], TypeError, "lazy"),
        ([torch.masked.masked_tensor(m, m > 1)], TypeError, "no storage of its own"),
        ([[m, m]], TypeError, "not list. To draw its items"),
        ([[[1, 2], [3, 4]]], TypeError, "not list. Try torch.tensor"),
        ([freed], ValueError, "needs 48 bytes of storage and has 0"),
        ([], ValueError, "given 0"),
        ([m] * 33, ValueError, "given 33"),
    ]:
        with pytest.raises(error, match=words):
            layout(*bad)
    with pytest.raises(TypeError, match="another name"):
        layout(addresses=m)


def test_an_array_that_reaches_outside_its_storage_is_not_read(m):
    values = np.arange(12, dtype=np.int64)
    moved = m.numpy()
    m.share_memory_()
    too_long, backwards = as_strided(values, (10**9,), (8,)), as_strided(values, (2,), (-8,))
    for array, nbytes in [(too_long, 96), (backwards, 96), (moved, 48)]:
        with pytest.raises(ValueError, match=f"outside its storage of {nbytes} bytes"):
            layout(array)
    assert layout(as_strided(values[:2], (12,), (8,))).offsets[-1] == 88
