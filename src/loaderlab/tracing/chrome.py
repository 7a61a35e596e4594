"""Write records in the Trace Event Format, which Perfetto and chrome://tracing read."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from loaderlab.files import atomic_write
from loaderlab.tracing.records import BatchRecord, Interval

Event = dict[str, Any]


def save(records: Sequence[BatchRecord], path: Path) -> None:
    """Events are written one by one, and an earlier file is replaced only by a complete one."""
    if path.is_dir():
        raise IsADirectoryError(f"Cannot save the trace as {path}: that is a folder.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save the trace: there is no folder {path.parent}.")
    with atomic_write(path) as file:
        file.write(b'{"otherData": {"loaderlab_format": 1}, "traceEvents": [')
        for i, event in enumerate(_events(records)):
            file.write((b",\n" if i else b"\n") + json.dumps({"pid": 1} | event).encode())
        file.write(b"\n]}\n")


def _events(records: Sequence[BatchRecord]) -> Iterator[Event]:
    yield {"ph": "M", "name": "process_name", "args": {"name": "DataLoader"}}
    for worker in sorted({None, *(record.worker for record in records)}, key=_track):
        name = "loop" if worker is None else f"worker {worker}"
        yield {"ph": "M", "name": "thread_name", "tid": _track(worker), "args": {"name": name}}
    for serial, record in enumerate(records):
        yield from _batch_events(record, serial)


def _batch_events(record: BatchRecord, serial: int) -> Iterator[Event]:
    batch = {"epoch": record.epoch, "batch": record.number}
    indices = record.indices and [i if type(i) in (int, str) else repr(i) for i in record.indices]
    for name, interval, worker, details in (
        ("start-up", record.opening, None, batch),
        ("start-up", record.startup, record.worker, batch),
        ("wait", record.wait, None, batch),
        ("fetch", record.fetch, record.worker, batch | {"indices": indices}),
        ("collate", record.collate, record.worker, batch),
        ("step", record.step, None, batch),
    ):
        if interval:
            yield _slice(name, interval, worker, details)
    if record.fetch and record.sample_seconds:
        start = record.fetch.start
        for i, seconds in enumerate(record.sample_seconds):
            end = min(start + seconds, record.fetch.end)
            index = {"index": indices[i]} if indices else {}
            yield _slice("sample", Interval(start, end), record.worker, index)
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
    return 1 if worker is None else worker + 2
