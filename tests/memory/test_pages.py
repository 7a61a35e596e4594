import ctypes
import sys

import pytest
import torch

from loaderlab.lessons.common.unavailable import where_possible
from loaderlab.memory.pages import PAGE_SIZE, Buffer, Unavailable

linux = pytest.mark.skipif(sys.platform != "linux", reason="asks the Linux kernel")


@linux
def test_a_page_is_resident_from_its_first_write_until_evicted():
    with Buffer(3 * PAGE_SIZE + 1) as buffer:
        buffer.memory[PAGE_SIZE] = 1
        assert buffer.resident() == (False, True, False, False)
        buffer.write_every_page()
        assert buffer.resident() == (True,) * 4
        assert buffer.evict() and buffer.resident() == (False,) * 4


@linux
def test_locked_pages_stay_until_the_block_ends():
    with Buffer(PAGE_SIZE) as buffer:
        assert ctypes.CDLL(None).mlock(ctypes.c_void_p(buffer.address), PAGE_SIZE) == 0
        assert (buffer.evict(), buffer.resident()) == (False, (True,))
    assert buffer.evict()


@linux
@pytest.mark.parametrize("nbytes", [1, PAGE_SIZE - 1, PAGE_SIZE + 1, 2.5 * PAGE_SIZE, 2**20])
def test_every_size_is_whole_pages(nbytes):
    with Buffer(nbytes) as buffer:
        assert (buffer.pages - 1) * PAGE_SIZE < nbytes <= buffer.pages * PAGE_SIZE
        assert buffer.resident() == (False,) * buffer.pages
        buffer.write_every_page()
        assert buffer.resident() == (True,) * buffer.pages
        assert ctypes.string_at(buffer.address, 1) == b"\1"


@linux
def test_a_tensor_over_a_buffer_can_be_read_after_the_block():
    with Buffer(3) as buffer:
        buffer.write_every_page()
        tensor = torch.frombuffer(buffer.memory, dtype=torch.uint8)
    del buffer
    assert tensor.tolist() == [1, 0, 0]


def test_another_platform_gets_a_reason_and_the_lesson_goes_on(monkeypatch, capsys):
    import IPython.display  # noqa: F401  (before the platform is disguised)

    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(Unavailable, match="this is darwin"):
        Buffer(1)
    with where_possible():
        Buffer(1)
    assert "Not possible on this machine" in capsys.readouterr().out


@pytest.mark.parametrize("nbytes", [0, 2**40])
def test_sizes_out_of_range_are_refused(nbytes):
    with pytest.raises(ValueError, match="A Buffer holds"):
        Buffer(nbytes)
