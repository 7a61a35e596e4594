"""What reads and copies cost: measured times, counted requests, and a model at full scale."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING

from loaderlab import draw

if TYPE_CHECKING:
    from loaderlab.lessons.tar_shards.s3 import Request

WRITES_A_SECOND = 3_500  # what AWS documents for one prefix of a bucket
PART_BYTES = 8 * 2**20  # boto3's managed transfers cut larger objects into parts of this size
_COLOURS = (draw.ORANGE, draw.BLUE)  # loose files, tar


def draw_first_reads(runs: Mapping[str, Sequence[float]]) -> draw.Picture:
    """Each run is the seconds that its reads took, in order."""
    times = runs.values()
    rows = [
        ("First image", *(draw.duration(run[0]) if run else "none" for run in times)),
        ("Each later one", *(_time_range(run[1:]) for run in times)),
        ("All of them", *(draw.duration(sum(run)) for run in times)),
    ]
    return draw.picture(
        "Reading and decoding images, measured on this machine",
        draw.table(rows, header=("", *runs)),
        note="A file that was used recently comes from memory, and not from the disk.",
    )


def _time_range(times: Sequence[float]) -> str:
    return f"{draw.duration(min(times))} to {draw.duration(max(times))}" if times else "none"


def draw_costs(title: str, seconds: Mapping[str, float]) -> draw.Picture:
    bars = draw.bars(seconds.items(), unit=draw.duration)
    return draw.picture(title, bars, note="Measured on this machine.")


def draw_requests(runs: Mapping[str, Sequence["Request"]]) -> draw.Picture:
    """A mark for every request of each run."""
    rows = []
    for i, (name, requests) in enumerate(runs.items()):
        style = f"width:5px;height:16px;background-color:{_COLOURS[i % 2].css(0.8)}"
        marks = [
            draw.element(style=style, hover=f"{r.method} {r.path}", text="|") for r in requests
        ]
        methods = Counter(request.method for request in requests)
        counts = " and ".join(f"{count:,} {method}" for method, count in methods.items())
        heading = f"{name}: {draw.count(len(requests), 'request')}, {counts}".removesuffix(", ")
        rows.append(draw.stack(heading, draw.row(*marks, gap=2)))
    return draw.picture(
        "Requests that reached the server",
        *rows,
        note="Each mark is a request. Point at it to see its path.",
    )


@dataclass(frozen=True)
class CopyModel:
    objects: int
    requests: int
    seconds: float
    limit: str


def model_copy(
    objects: int, object_bytes: float, *, latency: float, at_once: int, bytes_a_second: float
) -> CopyModel:
    """A copy takes as long as the slowest of three limits.

    >>> model_copy(1000, 10, latency=0.5, at_once=10, bytes_a_second=1e9)
    CopyModel(objects=1000, requests=1000, seconds=50.0, limit='waiting for replies')
    """
    # A transfer in parts needs a request to begin it and another to complete it.
    each = 1 if object_bytes < PART_BYTES else ceil(object_bytes / PART_BYTES) + 2
    requests = objects * each
    limits = {
        "waiting for replies": requests * latency / min(at_once, requests),
        "the request rate": requests / WRITES_A_SECOND,
        "the network's speed": objects * object_bytes / bytes_a_second,
    }
    limit = max(limits, key=limits.__getitem__)
    return CopyModel(objects, requests, limits[limit], limit)


def draw_scale(
    millions: int, file_kb: int, shard_mb: int, latency_ms: int, at_once: int, gbits: int
) -> draw.Picture:
    files, file_bytes = millions * 10**6, file_kb * 1000
    packed = files * (512 + ceil(file_bytes / 512) * 512)
    shards = ceil(packed / (shard_mb * 10**6))
    loose, tars = (
        model_copy(
            n, size, latency=latency_ms / 1000, at_once=at_once, bytes_a_second=gbits * 125e6
        )
        for n, size in ((files, file_bytes), (shards, packed / shards))
    )
    measures = [
        ("Inodes, or objects in the bucket", loose.objects, tars.objects, "{:,.0f}".format),
        ("Requests to copy them", loose.requests, tars.requests, "{:,.0f}".format),
        ("Time to copy them", loose.seconds, tars.seconds, _long_duration),
    ]
    return draw.picture(
        f"{files:,} files of {file_kb:,} kB: {files * file_bytes / 1e12:,g} TB",
        *(
            draw.stack(name, draw.bars([("loose", a), ("shards", b)], unit=unit, colours=_COLOURS))
            for name, a, b, unit in measures
        ),
        f"Loose files are limited by {loose.limit}, and shards by {tars.limit}.",
        note=f"Assumes one prefix at {WRITES_A_SECOND:,} writes a second, large objects sent in "
        "parts of 8 MiB, and no listing or retries. The slowest limit decides the time.",
        model=True,
    )


def explore_scale() -> draw.Explorer:
    return draw.explore(
        draw_scale,
        millions=draw.Slider(300, 1, 900, label="million files"),
        file_kb=draw.Choice(170, (1, 5, 20, 170, 1000, 5000), "kB a file"),
        shard_mb=draw.Choice(1000, (10, 100, 1000, 5000), "MB a shard"),
        latency_ms=draw.Slider(100, 5, 300, 5, label="ms a request"),
        at_once=draw.Choice(64, (1, 10, 64, 256, 1024, 4096), "requests at once"),
        gbits=draw.Choice(10, (1, 10, 25, 100), "Gbit/s"),
    )


def _long_duration(seconds: float) -> str:
    """
    >>> _long_duration(90), _long_duration(5400), _long_duration(864_000)
    ('90 s', '90.0 minutes', '10.0 days')
    """
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f} {unit}"
    return draw.duration(seconds)
