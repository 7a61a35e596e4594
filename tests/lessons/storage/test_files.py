import io
import os

import pytest

from loaderlab.course.checking import NotYet
from loaderlab.lessons.storage import CountingFile, noise_images
from loaderlab.lessons.storage.handles import Handle, in_another_process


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


@pytest.mark.parametrize(("count", "size"), [(0, 100), (5, 11), (10**6 + 1, 12), (10**5, 10**5)])
def test_images_that_cannot_be_made_are_refused(count, size):
    with pytest.raises(ValueError, match="noise_images makes"):
        noise_images(count, size)


@pytest.mark.parametrize("can_fork", [True, False])
def test_feedback_comes_back_from_another_process(monkeypatch, can_fork):
    if not can_fork:
        monkeypatch.setattr("multiprocessing.get_all_start_methods", lambda: ["spawn"])
    inherited = Handle("a")

    def trial():
        raise NotYet(f"{inherited.is_from_this_process()} {Handle('b').is_from_this_process()}")

    with pytest.raises(NotYet, match="^False True$"):
        in_another_process(trial)
    assert inherited.is_from_this_process()
