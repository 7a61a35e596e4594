"""Which bytes of a Parquet file pyarrow reads, drawn from the reads that it really made."""

import io
import random
from collections import Counter
from collections.abc import Sequence
from functools import cache

import pyarrow as pa
import pyarrow.parquet as pq

from loaderlab import draw
from loaderlab.lessons.storage.files import CountingFile, Read

MAX_ROWS = 4096  # in the widget's file, so that it can be written again while a control moves
MAX_LINES = 128  # between row groups; more of them would hide the strip
TEXT_WIDTH = 64
GROUP_SIZES = (1, 4, 16, 64, 256, 1024, 4096)
IN_ORDER, SHUFFLED = "in order", "shuffled"


def draw_parquet_reads(title: str, file: CountingFile, metadata: pq.FileMetaData) -> draw.Picture:
    """The file as a strip of row groups, filled where ``file.reads`` went."""
    return draw.picture(title, *_reads(file.reads, file.size, metadata))


def _reads(reads: Sequence[Read], size: int, metadata: pq.FileMetaData) -> list[draw.Piece | str]:
    groups = metadata.num_row_groups
    starts = [_start(metadata.row_group(n)) for n in range(1, groups)] * (groups <= MAX_LINES)
    times = Counter(reads)
    text, boxes = ["."] * TEXT_WIDTH, []
    for read in sorted(read for read in times if read.size):
        first, last = (at * TEXT_WIDTH // size for at in (read.offset, sum(read) - 1))
        text[first : last + 1] = "#" * (last + 1 - first)
        label = f"×{times[read]}" if times[read] > 1 and read.size > size / 40 else ""
        look = f"width:{read.size / size:.1%};min-width:1px;background-color:{draw.BLUE.css(0.55)}"
        boxes.append(_at(read.offset / size, f"{look};text-align:center;line-height:30px", label))
    lines = (_at(start / size, f"border-left:1px solid {draw.GREY.css()}") for start in starts)
    strip = draw.element(
        *boxes,
        *lines,
        style=f"position:relative;height:30px;border:1px solid {draw.GREY.css()}",
        text="".join(text),
    )
    key = "Filled: read."
    key += " Lines divide the row groups." * bool(starts)
    key += " ×2 means read twice." * any(n > 1 and r.size > size / 40 for r, n in times.items())
    total = draw.size(sum(read.size for read in reads))
    return [
        f"{total} in {draw.count(len(reads), 'read')}, from a file of {draw.size(size)} with "
        f"{draw.count(groups, 'row group')}",
        draw.stack(strip, draw.muted(f"The whole file, from its first byte to its last. {key}")),
    ]


def _start(group: pq.RowGroupMetaData) -> int:
    chunk = group.column(0)
    return int(chunk.dictionary_page_offset or chunk.data_page_offset)


def _at(share: float, style: str, label: str = "") -> draw.Piece:
    return draw.element(label, style=f"position:absolute;left:{share:.1%};top:0;bottom:0;{style}")


def explore_row_groups(table: pa.Table) -> draw.Explorer:
    """Write the table's first rows with several sizes of row group, and read one batch."""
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
                reader.read_row_group(group)
        wanted = table.take(rows).nbytes
        costs = [
            ("the batch itself", wanted),
            ("read for each batch", file.bytes_read),
            ("the footer, read once", reader.metadata.serialized_size),
        ]
        return draw.picture(
            f"This batch costs {file.bytes_read / wanted:,.0f} times its own size",
            *_reads(file.reads, file.size, reader.metadata),
            draw.bars(costs, unit=draw.size, colours=(draw.GREEN, draw.BLUE, draw.ORANGE)),
            note=f"Measured with pyarrow, on the first {draw.count(len(table), 'row')}.",
        )

    return draw.explore(
        frame,
        group_size=draw.Choice(64, GROUP_SIZES, label="row_group_size"),
        batch_size=draw.Slider(32, 1, 128, label="batch_size"),
        order=draw.Choice(SHUFFLED, (SHUFFLED, IN_ORDER), label="order"),
    )
