import sys
from pathlib import Path

import pytest

from loaderlab.files import atomic_write, cache_folder


def test_the_old_file_stays_until_the_new_one_is_whole(tmp_path):
    path = tmp_path / ("n" * 250)  # the draft's name must fit too
    path.write_bytes(b"old")
    with atomic_write(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
    assert path.read_bytes() == b"new" and list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
def test_the_mode_stays_and_the_draft_is_no_more_open_than_the_file(tmp_path):
    path = tmp_path / "file"
    path.touch(0o600)
    with atomic_write(path):
        assert [one.stat().st_mode & 0o777 for one in tmp_path.iterdir()] == [0o600] * 2
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_failed_write_changes_nothing_and_leaves_nothing(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]


def test_the_cache_folder_can_be_named(monkeypatch):
    monkeypatch.setenv("LOADERLAB_CACHE", "here")
    assert cache_folder() == Path.cwd() / "here"
    monkeypatch.setenv("LOADERLAB_CACHE", "")
    assert "loaderlab" in cache_folder().parts
