"""Lesson 10's pictures say what their inputs hold."""

import gzip
import tarfile

import pytest
import torch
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


def test_a_tar_that_is_empty_cut_short_or_compressed(tmp_path):
    assert "0 [512 zeros] 512 [512 zeros]" in tar_pictures.draw_tar(bytes(1024)).text
    raw = pack(tmp_path / "x.tar", {"a.txt": b"x" * 700}).read_bytes()
    assert "missing" in tar_pictures.draw_tar(raw[:1536]).text
    assert "more bytes" in tar_pictures.draw_tar(raw + raw).text
    with pytest.raises(ValueError, match="uncompressed tar"):
        tar_pictures.draw_tar(gzip.compress(raw))


def test_a_long_name_shows_its_extra_header_blocks():
    raw = tarfile.TarInfo("n" * 200).tobuf(tarfile.GNU_FORMAT) + bytes(1024)
    assert "[header: 3 blocks]" in tar_pictures.draw_tar(raw).text


@pytest.mark.parametrize("block", [bytes(512), b"x" * 512])
def test_a_block_that_is_no_header_gets_no_fields(block):
    text = tar_pictures.draw_header(block).text
    assert "not a header" in text and "octal" not in text


def test_labels_can_be_tensors_other_classes_or_none():
    text = order_pictures.draw_class_mix({"run": torch.tensor([0, 0, 1, 2, 7]), "no": []}, 4).text
    assert "run: 0 of 2 batches" in text and "[●2 ■1 ▲1] [(7)1]" in text
    assert "no: 0 of 0 batches" in text and "class 7" in text


def test_the_buffer_slider_fits_a_tiny_dataset():
    explorer = order_pictures.explore_buffer(lambda size: [0, 1, 2], samples=3)
    assert "Buffer of 3 samples" in explorer.canvas.value


def test_runs_with_one_read_or_none():
    text = cost_pictures.draw_first_reads({"one": [0.5], "zero": []}).text
    assert text.count("500 ms") == 2 and text.count("none") == 3
    assert "run: 0 requests\n" in cost_pictures.draw_requests({"run": []}).text
    assert "and 40 more" in order_pictures.draw_shard_visits({"run": [(1, False)] * 100}).text


def test_batches_are_counted_by_class():
    text = order_pictures.draw_class_mix({"run": [0, 1, 2, 0, 0, 1, 2]}, batch_size=3).text
    assert "1 of 3 batches" in text and "[●1 ■1 ▲1] [●2 ■1] [▲1]" in text


def test_visits_splits_and_requests():
    text = order_pictures.draw_shard_visits({"run": [(4, True), (4, False), (5, True)]}).text
    assert "2 openings in 3 reads\n4 (4) 5" in text
    text = order_pictures.draw_split("Split", {"a": {2: 5, 0: 5}, "b": {}}).text
    assert "10 samples  0 2" in text and "none" in text
    requests = [Request(method, "/x", "", 200, 0) for method in ("GET", "PUT", "PUT")]
    assert "3 requests, 1 GET and 2 PUT" in cost_pictures.draw_requests({"run": requests}).text


def test_each_limit_of_the_model_can_be_the_slowest():
    def copy(size, at_once):
        model = cost_pictures.model_copy(
            7000, size, latency=0.1, at_once=at_once, bytes_a_second=1e9
        )
        return model.requests, model.seconds, model.limit

    assert copy(10, 7) == (7000, 100, "waiting for replies")
    assert copy(10, 7000) == (7000, 2, "the request rate")
    assert copy(10**9, 7000) == (7000 * 122, 7000, "the network's speed")


def test_the_model_says_that_it_is_one_and_follows_its_controls():
    explorer = cost_pictures.explore_scale()
    explorer.controls["millions"].value = 7
    assert "A model, not a measurement" in explorer.canvas.value
    assert "7,000,000 files" in explorer.canvas.value
