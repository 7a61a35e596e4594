import io
import random
import re
from mmap import PAGESIZE

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from loaderlab import draw
from loaderlab.lessons.storage import CountingFile, draw_cache, explore_row_groups
from loaderlab.lessons.storage.parquet_pictures import read_strip


@pytest.fixture
def path(tmp_path):
    (tmp_path / "data").write_bytes(bytes(15 * PAGESIZE + 1))
    return tmp_path / "data"


def images(count):
    return pa.table({"image": [random.Random(n).randbytes(1000) for n in range(count)]})


def test_each_page_is_drawn_in_its_place(path):
    picture = draw_cache("t", path, {"now": {0, 1, 2, 9}}, {"now": {0, 1, 15}})
    assert "4 of 16 pages in RAM\n2 asked for, 2 extra\n#.+.\n" in picture.text
    boxes = re.findall(r"left:(\d+)px;top:(\d+)px;width:(\d+)px", picture.html)
    assert boxes == [("0", "0", "128"), ("128", "16", "64"), ("64", "144", "64")]


def test_a_system_without_readahead_is_named(path):
    assert "no extra pages" in draw_cache("t", path, {"now": {3}}, {"now": {3}}).text
    assert "extra" not in draw_cache("t", path, {"now": {3}}).text


def test_a_few_bytes_of_headers_do_not_change_the_strip():
    def drawn(**options):
        sink = io.BytesIO()
        pq.write_table(images(4000), sink, row_group_size=1000, **options)
        with CountingFile(sink.getvalue()) as file:
            reader = pq.ParquetFile(file)
            file.reads.clear()
            reader.read_row_group(1)
        return file.size, draw.stack(*read_strip(file.reads, reader.metadata)).html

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
    picture = draw.stack(*read_strip(file.reads, reader.metadata))
    assert re.search(r"in 4 reads.* 4 row groups\n#{16}\.{16}#{16}\.{16}\n", picture.text)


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
