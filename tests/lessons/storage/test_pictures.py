import io
import os
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from loaderlab.lessons.storage import (
    PAGE_SIZE,
    CountingFile,
    draw_cache,
    draw_openers,
    draw_parquet_reads,
    draw_private_memory,
    explore_row_groups,
    noise_images,
)
from loaderlab.memory.workers import Reading, Worker, WorkerMemory


@pytest.fixture
def path(tmp_path):
    (tmp_path / "data").write_bytes(bytes(15 * PAGE_SIZE + 1))
    return tmp_path / "data"


def images(count):
    return pa.table({"image": [row.tobytes() for row in noise_images(count, 1000)]})


def test_each_page_is_drawn_in_its_place(path):
    picture = draw_cache("t", path, {"now": {0, 1, 2, 9}}, {"now": {0, 1, 15}})
    assert "4 of 16 pages in RAM\n2 asked for, 2 extra\n#.+.\n" in picture.text
    boxes = re.findall(r"left:(\d+)px;top:(\d+)px;width:(\d+)px", picture.html)
    assert boxes == [("0", "0", "128"), ("128", "16", "64"), ("64", "144", "64")]


def test_a_system_without_readahead_is_named(path):
    assert "no extra pages" in draw_cache("t", path, {"now": {3}}, {"now": {3}}).text
    assert "extra" not in draw_cache("t", path, {"now": {3}}).text


def run(*private, shared=1):
    workers = (Worker(n, (Reading(1, 0, 0), Reading(2, p, shared))) for n, p in enumerate(private))
    return WorkerMemory("fork", tuple(workers))


def test_private_memory_is_each_workers_last_reading():
    text = draw_private_memory({"a": run(2048, 1024), "b": run(512, 512)}).text
    assert re.findall(r"(\w), worker (\d) +#+ (.*)", text) == [
        ("a", "0", "2 KiB"),
        ("a", "1", "1 KiB"),
        ("b", "0", "512 B"),
        ("b", "1", "512 B"),
    ]


@pytest.mark.parametrize(
    ("measured", "says"),
    [
        (run(5), "nobody to share with"),
        (run(5, 5, shared=0), "no shared pages"),
        (WorkerMemory(unavailable="it is hidden."), "it is hidden."),
    ],
)
def test_private_memory_says_what_it_cannot_show(measured, says):
    assert says in draw_private_memory({"a": measured}).text


def test_readers_are_grouped_by_the_file_that_they_read():
    main = os.getpid()
    shared = draw_openers("t", [(2, main), (0, main), (2, main)]).text
    assert "main process\n├─ read by worker 0\n└─ read by worker 2\nThese readers share" in shared
    own = draw_openers("t", [(0, main + 1), (1, main + 2), (None, main)]).text
    assert own.count("opened by a worker") == 2 and "No two readers" in own


@pytest.mark.parametrize("size", [1, 2])
def test_a_batch_is_drawn_like_its_samples(size):
    samples = [(0, os.getpid()), (1, os.getpid())]
    batches = [tuple(torch.tensor([value] * size) for value in sample) for sample in samples]
    assert draw_openers("t", batches).html == draw_openers("t", samples).html


def test_a_few_bytes_of_headers_do_not_change_the_strip():
    def drawn(**options):
        sink = io.BytesIO()
        pq.write_table(images(4000), sink, row_group_size=1000, **options)
        with CountingFile(sink.getvalue()) as file:
            reader = pq.ParquetFile(file)
            file.reads.clear()
            reader.read_row_group(1)
        return file.size, draw_parquet_reads("t", file, reader.metadata).html

    (size, html), (other_size, other_html) = drawn(), drawn(write_statistics=False)
    assert size != other_size and html == other_html


def test_the_strip_shows_the_groups_that_pyarrow_read():
    sink = io.BytesIO()
    pq.write_table(images(400), sink, row_group_size=100)
    with CountingFile(sink.getvalue()) as file:
        reader = pq.ParquetFile(file)
        file.reads.clear()
        for group in (2, 0, 2, 2):
            reader.read_row_group(group)
    picture = draw_parquet_reads("t", file, reader.metadata)
    assert re.search(r"in 4 reads.* 4 row groups .*\n#{16}\.{16}#{16}\.{16}\n", picture.text)
    assert re.findall(r">×(\d)<", picture.html) == ["3"]


def test_the_widget_measures_what_the_lesson_says():
    explorer = explore_row_groups(images(1024))

    def cost(**values):
        for name, value in values.items():
            explorer.controls[name].value = value
        return int(re.search(r"costs ([\d,]+) times", explorer.canvas.value)[1].replace(",", ""))

    assert cost(group_size=4096, batch_size=1) >= 990
    assert cost(group_size=64, batch_size=64) >= 14
    assert cost(order="in order") == 1
    assert cost(order="shuffled", group_size=1) <= 4
