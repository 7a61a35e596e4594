"""Which bytes of a Parquet file pyarrow reads, drawn from the reads that it really made.

Each version of pyarrow writes slightly different headers. Sizes and places are rounded, so that
the pictures are the same with all of them.
"""

import io
import math
import random
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from loaderlab import draw
from loaderlab.lessons.storage.files import CountingFile, Read

MAX_ROWS = 4096  # in the widget's file, so that it can be written again while a control moves
MAX_LINES = 128  # between row groups; more of them would hide the strip
TEXT_WIDTH = 64
GROUP_SIZES = (1, 4, 16, 64, 256, 1024, 4096)
IN_ORDER, SHUFFLED = "in order", "shuffled"


def read_strip(reads: Sequence[Read], metadata: pq.FileMetaData) -> list[draw.Piece | str]:
    """The file as a strip of row groups, filled where the reads went."""
    groups = _groups(metadata)
    text, boxes = ["."] * TEXT_WIDTH, []
    for read in sorted(read for read in reads if read.size and groups):
        left, right = (_place(at, groups) for at in (read.offset, read.offset + read.size))
        if left == 1:  # the footer
            continue
        first = int(left * TEXT_WIDTH)
        end = max(first + 1, math.ceil(right * TEXT_WIDTH))
        text[first:end] = "#" * (end - first)
        look = f"width:{right - left:.1%};min-width:1px;background-color:{draw.BLUE.css(0.55)}"
        boxes.append(_at(left, look))
    divided = groups[1:] if len(groups) <= MAX_LINES else []
    line = f"border-left:1px solid {draw.GREY.css()}"
    strip = draw.element(
        *boxes,
        *(_at(_place(group.offset, groups), line) for group in divided),
        style=f"position:relative;height:30px;border:1px solid {draw.GREY.css()}",
        text="".join(text),
    )
    key = "Filled: read."
    key += " Lines divide the row groups." * bool(divided)
    total = _rounded(sum(read.size for read in reads))
    return [
        f"{draw.size(total)} in {draw.count(len(reads), 'read')}, from a file of "
        f"{draw.count(len(groups), 'row group')}",
        draw.stack(strip, draw.muted(f"The whole file, without its footer. {key}")),
    ]


class _Group(NamedTuple):
    offset: int
    size: int
    first_row: int
    rows: int


def _groups(metadata: pq.FileMetaData) -> list[_Group]:
    groups, first_row = [], 0
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        chunks = [group.column(n) for n in range(group.num_columns)]
        offset = chunks[0].dictionary_page_offset or chunks[0].data_page_offset
        size = sum(chunk.total_compressed_size for chunk in chunks)
        if group.num_rows:
            groups.append(_Group(offset, size, first_row, group.num_rows))
        first_row += group.num_rows
    return groups


def _place(offset: int, groups: Sequence[_Group]) -> float:
    """Where a byte lies on the strip, from 0 to 1, to a tenth of its row group."""
    group = groups[max(0, bisect_right(groups, offset, key=lambda group: group.offset) - 1)]
    inside = round(min(1, max(0, (offset - group.offset) / group.size)), 1)
    return (group.first_row + inside * group.rows) / (groups[-1].first_row + groups[-1].rows)


def _rounded(size: int) -> int:
    """``size`` to two digits of the unit that it is shown in.

    >>> draw.size(_rounded(142 * 1024)), draw.size(_rounded(4_500_000))
    ('140 KiB', '4.3 MiB')
    """
    unit: int = 1024 ** (max(0, size.bit_length() - 1) // 10)
    return round(float(f"{size / unit:.2g}") * unit)


def _at(share: float, style: str) -> draw.Piece:
    return draw.element(style=f"position:absolute;left:{share:.1%};top:0;bottom:0;{style}")


def explore_row_groups(table: pa.Table) -> draw.Explorer:
    """Write the table's first rows with several sizes of row group, and read a batch of images."""
    table = table.slice(0, MAX_ROWS)

    @cache
    def written(group_size: int) -> bytes:
        sink = io.BytesIO()
        pq.write_table(table, sink, row_group_size=group_size)
        return sink.getvalue()

    def frame(group_size: int, batch_size: int, order: str) -> draw.Picture:
        rows = list(range(len(table)))
        if order == SHUFFLED:
            random.Random(0).shuffle(rows)
        rows = rows[:batch_size]
        with CountingFile(written(group_size)) as file:
            reader = pq.ParquetFile(file)
            file.reads.clear()
            for group in sorted({row // group_size for row in rows}):
                reader.read_row_group(group, columns=["image"])
        wanted = table["image"].take(rows).nbytes
        costs = [
            ("the batch itself", _rounded(wanted)),
            ("read for each batch", _rounded(file.bytes_read)),
            ("the footer, read once", _rounded(reader.metadata.serialized_size)),
        ]
        return draw.picture(
            f"This batch costs {file.bytes_read / wanted:,.0f} times its own size",
            *read_strip(file.reads, reader.metadata),
            draw.bars(costs, unit=draw.size, colours=(draw.GREEN, draw.BLUE, draw.ORANGE)),
            note=f"Measured with pyarrow, on the first {draw.count(len(table), 'row')}.",
        )

    return draw.explore(
        frame,
        group_size=draw.Choice(64, GROUP_SIZES, label="row_group_size"),
        batch_size=draw.Slider(32, 1, 128, label="batch_size"),
        order=draw.Choice(SHUFFLED, (SHUFFLED, IN_ORDER), label="order"),
    )
