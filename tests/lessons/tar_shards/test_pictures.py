"""Lesson 10's pictures say what their inputs hold."""

import gzip
import tarfile

import pytest
import torch
from tar_files import pack

from loaderlab.lessons.tar_shards import order_pictures, tar_pictures


def test_a_tar_is_drawn_from_its_bytes(tmp_path):
    raw = pack(tmp_path / "x.tar", {"<b>.txt": b"x" * 700, "e.txt": b""}).read_bytes()
    picture = tar_pictures.draw_tar(raw)
    assert "0 [header] 512 [data: 700]" in picture.text
    assert "[padding: 324]" in picture.text and "1,536 [header]\n" in picture.text
    assert "2,048 [512 zeros]" in picture.text
    assert "&lt;b&gt;.txt" in picture.html and "<b>.txt" not in picture.html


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


def test_labels_can_be_tensors_other_classes_or_none():
    text = order_pictures.draw_class_mix({"run": torch.tensor([0, 0, 1, 2, 7]), "no": []}, 4).text
    assert "run: 0 of 2 batches" in text and "[●2 ■1 ▲1] [(7)1]" in text
    assert "no: 0 of 0 batches" in text and "class 7" in text


def test_batches_are_counted_by_class():
    text = order_pictures.draw_class_mix({"run": [0, 1, 2, 0, 0, 1, 2]}, batch_size=3).text
    assert "1 of 3 batches" in text and "[●1 ■1 ▲1] [●2 ■1] [▲1]" in text
