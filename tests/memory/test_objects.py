import collections
import ctypes
import datetime
import mmap
import os
import struct
import sys
import sysconfig
import time

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from loaderlab import memory
from loaderlab.memory import raw

pytestmark = pytest.mark.skipif(bool(raw.unknown_layout()), reason="needs a known layout")


def test_the_header_holds_the_count_and_the_type():
    thing = []
    found = memory.object_bytes(thing)
    assert found.references == 1
    assert found["ob_type"].data == struct.pack("P", id(list))
    holders = [thing] * 3
    found = memory.object_bytes(holders[0])
    assert found.references == 4


def test_none_is_immortal_from_3_12():
    assert (memory.object_bytes(None).references is None) == (sys.version_info >= (3, 12))


@given(st.integers(-(2**700), 2**700))
def test_the_digits_add_up_to_the_integer(value):
    found = memory.object_bytes(value)
    digits = [raw.number(f.data, 0) for f in found.fields if f.role == "value"]
    assert sum(digit << 30 * i for i, digit in enumerate(digits)) == abs(value)
    assert ("sign: -" in found.fields[2].meaning) == (value < 0)


@given(st.text(max_size=12))
def test_the_data_of_a_string_is_its_characters(text):
    data = memory.object_bytes(text)["data"].data
    width = len(data) // (len(text) + 1)
    codes = [raw.number(data, at, width) for at in range(0, len(data), width)]
    assert codes == [*map(ord, text), 0]


def subclass_of(value):
    return type("Sub", (type(value),), {})(value)


def slim_subclass_of(value):
    return type("Slim", (type(value),), {"__slots__": ()})(value)


WHOLE = st.one_of(  # all their bytes lie in one piece
    st.integers(-(2**2000), 2**2000),
    st.floats(),
    st.binary(max_size=200),
    st.lists(st.integers(), max_size=30).map(tuple),
)
IN_PARTS = st.one_of(
    st.text(max_size=200),
    st.lists(st.none(), max_size=50),
    st.sets(st.integers(), max_size=50),
    st.dictionaries(st.integers(), st.none(), max_size=50),
    st.binary().map(bytearray),
    st.lists(st.none()).map(collections.deque),
)


def assert_end_to_end(found):
    ends = [field.offset + len(field.data) for field in found.fields]
    assert [field.offset for field in found.fields] == [0, *ends[:-1]]
    assert ends[-1] == min(found.size, 128)


@given(WHOLE, st.sampled_from([lambda value: value, subclass_of, slim_subclass_of]))
def test_the_size_is_what_sizeof_reports(value, make):
    thing = make(value)
    found, plain = memory.object_bytes(thing), memory.object_bytes(value)
    assert (found.size, found.separate) == (thing.__sizeof__(), 0)
    assert_end_to_end(found)
    for field in plain.fields[2:]:
        if field.role in ("value", "pointer") and field.offset + len(field.data) < 128:
            assert found[field.name].data == field.data


@given(IN_PARTS, st.sampled_from([lambda value: value, slim_subclass_of]))
def test_the_struct_and_its_buffers_add_up_to_what_sizeof_reports(value, make):
    thing = make(value)
    found = memory.object_bytes(thing)
    assert found.size + found.separate == thing.__sizeof__()
    assert ("at other addresses" in repr(found)) == bool(found.separate)
    assert_end_to_end(found)


@given(st.text(min_size=1, max_size=12))
def test_a_subclass_of_str_points_to_its_characters(text):
    thing = subclass_of(text)
    found = memory.object_bytes(thing)
    data = raw.peek(raw.number(found["data"].data, 0), found.separate)
    assert data == memory.object_bytes(text)["data"].data


@pytest.mark.parametrize(
    "thing",
    [
        collections.namedtuple("Point", "x y z")(1, 2, 3),
        torch.Size([1, 2, 3]),
        time.gmtime(0),
        memoryview(b"abc"),
        (letter for letter in "abc"),
        subclass_of.__code__,
        torch.ones(3),
    ],
    ids=lambda thing: type(thing).__name__,
)
def test_other_types_have_the_size_that_they_report(thing):
    assert memory.object_bytes(thing).size == thing.__sizeof__()


def test_arrays_and_tensors_say_where_their_values_are():
    array = np.ones(1000)
    found = memory.object_bytes(array)
    assert raw.number(found["word 2"].data, 0) == array.ctypes.data
    assert "array's values" in found["word 2"].meaning and found.separate >= array.nbytes
    assert memory.object_bytes(array[:5]).separate < 100
    assert memory.object_bytes(np.float64(2)).separate == 0
    text = repr(memory.object_bytes(torch.ones(1000)))
    assert "the C++ tensor" in text and "The values are not here" in text


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="these are immortal from 3.12")
@pytest.mark.parametrize("constant", [201, "~", b"~", ()])
def test_a_built_in_constant_has_its_real_number_of_references(constant):
    before = memory.object_bytes(constant).references
    holders = [constant] * 1000
    found = memory.object_bytes(constant)
    assert before < 1_000_000 and abs(found.references - before - len(holders)) < 100
    assert "999,999,999 that Python added" in found["ob_refcnt"].meaning


def test_bytes_tuples_and_slots():
    class Point:
        __slots__ = ("x",)

    point = Point()
    point.x = 2.5
    assert memory.object_bytes(b"abc")["ob_sval"].data == b"abc\0"
    assert memory.object_bytes((1, point))["ob_item[1]"].data == struct.pack("P", id(point))
    assert memory.object_bytes(point)["word 2"].meaning == "→ 2.5"


def test_a_large_object_is_cut_short():
    found = memory.object_bytes(bytes(10_000_000))
    assert sum(len(field.data) for field in found.fields) == 128
    assert "9,999,905 bytes are not shown" in repr(found)


def test_objects_that_lie_or_raise_are_read_all_the_same():
    class Liar(type):
        __basicsize__ = 2**40

    class Hostile(metaclass=Liar):
        def __sizeof__(self):
            return 2**40

        def __repr__(self):
            raise RuntimeError

        def __getattribute__(self, name):
            raise RuntimeError

    found = memory.object_bytes(Hostile())
    assert found.label == "Hostile" and found.size <= 32


@pytest.mark.parametrize(
    "thing",
    [object(), int, {}, {1}, len, sys, 1j, True, datetime.time(), range(3), 10**5000],
    ids=lambda thing: type(thing).__name__,
)
def test_the_fields_of_any_object_lie_end_to_end(thing):
    assert_end_to_end(memory.object_bytes(thing))


def test_reprs_are_escaped():
    html = memory.object_bytes(("<script>",)).picture().html
    assert "&lt;script&gt;" in html and "<script>" not in html


@pytest.mark.skipif(os.name == "nt", reason="needs mmap protections")
def test_peek_survives_memory_that_cannot_be_read():
    pages = mmap.mmap(-1, 2 * mmap.PAGESIZE)
    pages[:] = b"x" * len(pages)
    start = ctypes.addressof(ctypes.c_char.from_buffer(pages))
    second = start + mmap.PAGESIZE
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(second), mmap.PAGESIZE, 0) == 0
    assert raw.peek(start, mmap.PAGESIZE) == b"x" * mmap.PAGESIZE
    assert [raw.peek(at, 16) for at in (second - 8, second, 0, -1, 2**70)] == [None] * 5


@pytest.mark.parametrize(
    ("owner", "name", "value", "reason"),
    [
        (sys, "version_info", (3, 99, 0), "3.11 to 3.14"),
        (sys.implementation, "name", "pypy", "pypy"),
        (sysconfig, "get_config_var", lambda name: 1, "free-threaded"),
        (sys, "byteorder", "big", "little-endian"),
    ],
)
def test_an_unknown_build_is_explained_and_never_read(monkeypatch, owner, name, value, reason):
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, value)
        patch.delattr(os, "pipe")
        results = [
            memory.object_bytes(1.5),
            memory.list_capacity([]),
            memory.list_growth([]),
            memory.arena_map([1.5]),
            memory.pool_blocks(1.5),
        ]
    assert all(reason in found.unavailable and reason in repr(found) for found in results)
