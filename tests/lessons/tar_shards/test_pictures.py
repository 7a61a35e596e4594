"""Lesson 10's pictures say what their inputs hold."""

import pytest
from tar_files import pack

from loaderlab.lessons.tar_shards import cost_pictures, order_pictures, tar_pictures
from loaderlab.lessons.tar_shards.s3 import Request


def test_a_tar_is_drawn_from_its_bytes(tmp_path):
    raw = pack(tmp_path / "x.tar", {"<b>.txt": b"x" * 700, "e.txt": b""}).read_bytes()
    picture = tar_pictures.draw_tar(raw)
    assert "0 [header] 512 [data: 700]" in picture.text
    assert "[padding: 324]" in picture.text and "1,536 [header]\n" in picture.text
    assert "2,048 [512 zeros]" in picture.text
    assert "&lt;b&gt;.txt" in picture.html and "<b>.txt" not in picture.html
    assert f"{700:011o}" in tar_pictures.draw_header(raw[:512]).text
    with pytest.raises(ValueError, match="512 bytes"):
        tar_pictures.draw_header(raw)


def test_a_long_tar_is_cut_short(tmp_path):
    raw = pack(tmp_path / "x.tar", {f"{n}.txt": b"x" * 9000 for n in range(50)}).read_bytes()
    assert "38 more members" in tar_pictures.draw_tar(raw).text


def test_batches_are_counted_by_class():
    text = order_pictures.draw_class_mix({"run": [0, 1, 2, 0, 0, 1, 2]}, batch_size=3).text
    assert "1 of 3 batches" in text and "[●1 ■1 ▲1] [●2 ■1] [▲1]" in text


def test_visits_splits_and_requests():
    text = order_pictures.draw_shard_visits({"run": [(4, True), (4, False), (5, True)]}).text
    assert "2 openings in 3 reads\n4 (4) 5" in text
    text = order_pictures.draw_split("Split", {"a": {2: 5, 0: 5}, "b": {}}).text
    assert "10 samples  0 2" in text and "idle" in text
    requests = [Request(method, "/x", "", 200, 0) for method in ("GET", "PUT", "PUT")]
    assert "3 requests, 1 GET and 2 PUT" in cost_pictures.draw_requests({"run": requests}).text


def test_each_limit_of_the_model_can_be_the_tightest():
    def copy(size, at_once):
        model = cost_pictures.model_copy(
            7000, size, latency=0.1, at_once=at_once, bytes_a_second=1e9
        )
        return model.requests, model.seconds, model.limit

    assert copy(10, 7) == (7000, 100, "waiting for replies")
    assert copy(10, 7000) == (7000, 2, "the request rate")
    assert copy(10**9, 7000) == (7000 * 122, 7000, "bandwidth")


def test_the_model_says_that_it_is_one_and_follows_its_controls():
    explorer = cost_pictures.explore_scale()
    explorer.controls["millions"].value = 7
    assert "A model, not a measurement" in explorer.canvas.value
    assert "7,000,000 files" in explorer.canvas.value
