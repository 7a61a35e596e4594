"""Write records in the Trace Event Format, which Perfetto and chrome://tracing read."""

import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from loaderlab.files import atomic_write
from loaderlab.text import printable
from loaderlab.tracing.records import WRAPPER, BatchRecord, Interval, builder_of, lane_title

Event = dict[str, Any]
Loader = tuple[str, Sequence[BatchRecord], Sequence[BatchRecord]]  # name, served and inner batches

WRAPPER_TRACK = 10_000  # above every worker's


def save(loader: Loader, path: Path) -> None:
    """Events are written one by one, and an earlier file is replaced only by a complete one."""
    if path.is_dir():
        raise IsADirectoryError(f"Cannot save the trace as {printable(path)}: that is a folder.")
    if not path.parent.is_dir():
        raise FileNotFoundError(
            f"Cannot save the trace: there is no folder {printable(path.parent)}."
        )
    with atomic_write(path.resolve()) as file:  # so that a link stays a link
        write([loader], file)


def write(loaders: Sequence[Loader], file: BinaryIO) -> None:
    file.write(b'{"otherData": {"loaderlab_format": 1}, "traceEvents": [')
    serials = itertools.count()
    events = (
        {"pid": pid} | event
        for pid, loader in enumerate(loaders, start=1)
        for event in _events(loader, serials)
    )
    for i, event in enumerate(events):
        file.write((b",\n" if i else b"\n") + json.dumps(event).encode())
    file.write(b"\n]}\n")


def _events(loader: Loader, serials: Iterator[int]) -> Iterator[Event]:
    title, records, inner = loader
    yield {"ph": "M", "name": "process_name", "args": {"name": title}}
    batches = [*((record, True) for record in records), *((record, False) for record in inner)]
    for lane in sorted({None, *(builder_of(*batch) for batch in batches)}, key=_track):
        name = {"name": lane_title(lane)}
        yield {"ph": "M", "name": "thread_name", "tid": _track(lane), "args": name}
    for record, served in batches:
        yield from _batch_events(record, served, next(serials))


def _batch_events(record: BatchRecord, served: bool, serial: int) -> Iterator[Event]:
    batch = {"epoch": record.epoch, "batch" if served else "inner_batch": record.number}
    indices = record.indices and [i if type(i) in (int, str) else repr(i) for i in record.indices]
    builder = builder_of(record, served)
    for name, interval, lane, details in (
        ("start-up", served and record.opening, None, batch),
        ("start-up", record.startup, builder, batch),
        ("wait", served and record.wait, None, batch),
        ("fetch", record.fetch, builder, batch | {"indices": indices}),
        ("collate", record.collate, builder, batch),
        ("step", served and record.step, None, batch),
    ):
        if interval:
            yield _slice(name, interval, lane, details)
    if record.fetch and record.sample_seconds:
        start = record.fetch.start
        for i, seconds in enumerate(record.sample_seconds):
            end = min(start + seconds, record.fetch.end)
            index = {"index": indices[i]} if indices else {}
            yield _slice("sample", Interval(start, end), builder, index)
            start = end
    if ready := record.ready:
        # Slices on one track must nest. These overlap freely, so they are asynchronous events.
        common = {"name": "ready", "cat": "ready", "id": serial, "tid": _track(record.worker)}
        yield common | {"ph": "b", "ts": _nanoseconds(ready.start) / 1000, "args": batch}
        yield common | {"ph": "e", "ts": _nanoseconds(ready.end) / 1000}


def _slice(name: str, interval: Interval, worker: int | None, details: Event) -> Event:
    start, end = _nanoseconds(interval.start), _nanoseconds(interval.end)
    times = {"ts": start / 1000, "dur": (end - start) / 1000}
    return {"ph": "X", "name": name, "tid": _track(worker), **times, "args": details}


def _nanoseconds(seconds: float) -> int:
    """Rounding the ends, not the length, keeps neighbouring slices from overlapping."""
    return round(seconds * 1e9)


def _track(worker: int | None) -> int:
    return 1 if worker is None else WRAPPER_TRACK if worker == WRAPPER else worker + 2
