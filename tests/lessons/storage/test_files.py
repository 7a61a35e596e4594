import io
import os

import pytest

from loaderlab.lessons.storage import CountingFile


def test_every_way_to_read_is_counted_once(tmp_path):
    (tmp_path / "data").write_bytes(bytes(range(100)))
    with CountingFile(tmp_path / "data") as file:
        assert (file.size, file.tell(), file.read(3)) == (100, 0, b"\0\1\2")
        file.seek(-10, os.SEEK_END)
        assert file.readinto(bytearray(4)) == 4
        assert file.read() == bytes(range(94, 100))
    assert (file.reads, file.bytes_read, file.closed) == ([(0, 3), (90, 4), (94, 6)], 13, True)


def test_a_buffer_above_it_shows_in_the_count():
    file = CountingFile(bytes(100))
    assert io.BufferedReader(file, 64).read(1) == b"\0"
    assert file.bytes_read == 64


def test_a_missing_file_raises_the_usual_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        CountingFile(tmp_path / "missing")
