import errno
import mmap
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from loaderlab.lessons.storage import cached_pages, make_cold, page_cache
from loaderlab.memory.pages import PAGE_SIZE, Unavailable

PAGES = 300
linux = pytest.mark.skipif(sys.platform != "linux", reason="asks the Linux kernel")


@pytest.fixture
def path():
    """A file that was just written, and is not yet on the disk."""
    with TemporaryDirectory(dir="/var/tmp" if os.access("/var/tmp", os.W_OK) else None) as folder:
        path = Path(folder, "data")
        path.write_bytes(os.urandom(PAGES * PAGE_SIZE - 1))
        yield path


@pytest.fixture
def evictable(path):
    """The same file, if the system itself can drop another like it."""
    if sys.platform != "linux":
        pytest.skip("asks the Linux kernel")
    with path.with_name("other").open("w+b") as other:
        other.write(path.read_bytes())
        other.flush()
        os.fsync(other.fileno())
        was_cached = cached_pages(Path(other.name))
        os.posix_fadvise(other.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        if not was_cached or cached_pages(Path(other.name)):
            pytest.skip("this file system cannot drop pages")
    return path


def test_a_new_file_becomes_cold_and_to_look_does_not_warm_it(evictable):
    before = evictable.read_bytes()
    assert cached_pages(evictable) == set(range(PAGES))
    make_cold(evictable)
    assert cached_pages(evictable) == cached_pages(evictable) == set()
    assert evictable.read_bytes() == before


def test_a_read_brings_in_its_own_page(evictable):
    make_cold(evictable)
    with evictable.open("rb", buffering=0) as file:
        os.pread(file.fileno(), 1, 200 * PAGE_SIZE)
    assert 200 in cached_pages(evictable)


def test_a_file_that_is_mapped_gets_advice(evictable):
    with evictable.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        mapped.read()
        with pytest.raises(Unavailable, match="memory map"):
            make_cold(evictable)
    make_cold(evictable)
    assert not cached_pages(evictable)


@linux
@pytest.mark.parametrize(("reported", "reason"), [(range(PAGES), "tmpfs"), ((), "ZFS")])
def test_a_system_whose_answer_never_changes_is_noticed(path, monkeypatch, reported, reason):
    monkeypatch.setattr(page_cache, "cached_pages", lambda _: set(reported))
    with pytest.raises(Unavailable, match=reason):
        make_cold(path)


@linux
def test_a_refused_map_is_explained_and_an_empty_file_has_no_pages(path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENODEV, "No such device")

    monkeypatch.setattr(mmap, "mmap", refuse)
    with pytest.raises(Unavailable, match="No such device"):
        cached_pages(path)
    path.write_bytes(b"")
    assert cached_pages(path) == set()


def test_another_platform_is_named(path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    for experiment in (lambda: make_cold(path), lambda: cached_pages(path)):
        with pytest.raises(Unavailable, match="needs Linux, and this is darwin"):
            experiment()
