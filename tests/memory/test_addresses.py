import ctypes
import mmap
import re
import sys

import psutil
import pytest

from loaderlab import memory

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@on_linux
def test_objects_and_code_fall_in_their_regions():
    found = memory.address_map(
        {"list": [], "None": None, "5": 5, "eval": ctypes.pythonapi._PyEval_EvalFrameDefault}
    )
    assert (found["list"].kind, found["list"].permissions) == ("anonymous", "rw-p")
    assert (found["eval"].kind, found["eval"].permissions) == ("code", "r-xp")
    assert found["None"].kind == found["5"].kind == "data"
    assert found["None"].file == found["eval"].file != ""
    assert found["5"].address == id(5)


@on_linux
def test_raw_addresses_are_looked_up_and_never_read():
    shared = mmap.mmap(-1, 4096)
    array = (ctypes.c_char * 8).from_buffer(shared)
    found = memory.address_map(addresses={"five": 5, "null": ctypes.c_void_p(), "array": array})
    assert [place.kind for place in found.places] == ["unmapped", "unmapped", "shared"]
    assert "five, null" in repr(found)


@on_linux
@pytest.mark.parametrize(
    "make",
    [
        lambda: ctypes.create_string_buffer(8),
        lambda: ctypes.pointer(ctypes.c_int()),
        lambda: ctypes.c_char_p(b"text"),
        lambda: ctypes.CFUNCTYPE(None)(print),
    ],
)
def test_a_ctypes_object_gives_its_address_and_is_not_kept_alive(make):
    value = make()
    before = sys.getrefcount(value)
    found = memory.address_map(addresses={"value": value})
    assert sys.getrefcount(value) == before
    assert found["value"].address == ctypes.cast(value, ctypes.c_void_p).value


@on_linux
def test_a_region_includes_its_start_and_not_its_end():
    stack = next(region for region in memory.address_map().regions if region.kind == "stack")
    found = memory.address_map(addresses={"start": stack.start, "end": stack.end})
    assert found["start"].kind == "stack" != found["end"].kind


@on_linux
def test_labels_are_escaped_and_folders_left_out():
    found = memory.address_map({"<script>": None})
    html = found.picture().html
    assert "&lt;script&gt;" in html and "<script>" not in html
    assert found["<script>"].region.path not in html


@on_linux
def test_each_label_is_drawn_under_the_region_that_holds_it():
    found = memory.address_map({"a list": [], "None": None}, addresses={"nowhere": 5})
    text = found.picture().text
    for place in found.places[:2]:
        assert re.search(rf"{place.region.start:#014x} .*\n  holds: {place.label}\n", text)
    assert "unmapped (in no region)\nholds: nowhere" in text


@pytest.mark.parametrize(
    ("objects", "addresses", "error", "message"),
    [
        ([1], None, TypeError, "keyed by label"),
        ({1: 1}, None, TypeError, "keyed by label"),
        (None, {"x": "0x10"}, TypeError, "'x' is a str"),
        (None, {"x": -1}, ValueError, "between 0 and"),
        ({"x": 1}, {"x": 1}, ValueError, "both"),
    ],
)
def test_bad_input_is_named(objects, addresses, error, message):
    with pytest.raises(error, match=message):
        memory.address_map(objects, addresses=addresses)


def test_another_platform_gets_an_explanation(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    found = memory.address_map({"x": []})
    assert found.places == () and "Linux" in repr(found)


@on_linux
def test_a_hidden_map_gets_an_explanation(monkeypatch):
    def refuse(*_, **__):
        raise psutil.AccessDenied

    monkeypatch.setattr(psutil.Process, "memory_maps", refuse)
    assert "AccessDenied" in memory.address_map().unavailable
