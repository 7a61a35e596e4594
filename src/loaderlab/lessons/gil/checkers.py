"""Checkers for lesson 09, The GIL and worker processes."""

import gc
import io
import sys
import tempfile
import threading
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import DataLoader

from loaderlab.course.checking import NotYet, trying

_PATIENCE = 10  # seconds


def _in_threads(*jobs: Callable[[], Any]) -> list[Any]:
    """Run the jobs at once. Daemon threads, so that a learner's deadlock cannot hang the kernel."""

    def run(job: Callable[[], Any], future: Future[Any]) -> None:
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)

    futures: list[Future[Any]] = [Future() for _ in jobs]
    for job, future in zip(jobs, futures, strict=True):
        threading.Thread(target=run, args=(job, future), daemon=True).start()
    if wait(futures, timeout=_PATIENCE).not_done:
        raise NotYet(f"A thread was still waiting after {_PATIENCE} s. Is a lock never released?")
    return [future.result() for future in futures]


class _SlowToSeek(io.FileIO):
    """Gives other threads their turn between a seek and a read, so a race shows every time."""

    def seek(self, offset: int, whence: int = 0, /) -> int:
        position = super().seek(offset, whence)
        time.sleep(0.005)
        return position


def check_RecordReader(answer: Any) -> str:
    records = [b"rec%d" % i for i in range(8)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "records")
        path.write_bytes(b"".join(records))
        with _SlowToSeek(path) as file:
            with trying("Reading record 2 of a file of 4-byte records"):
                reader = answer(file, 4)
                [alone] = _in_threads(partial(reader.read, 2))
            if alone != records[2]:
                raise NotYet(
                    f"Even with one thread, `read(2)` gave `{alone!r}`, not `{records[2]!r}`. "
                    "Where does record 2 start, and how long is it?"
                )
            for order in [(5, 0, 7, 2, 6, 1, 4, 3), (7, 6, 5, 4, 3, 2, 1, 0)] * 2:
                with trying("Reading from eight threads at once"):
                    got = _in_threads(*(partial(reader.read, i) for i in order))
                for i, record in zip(order, got, strict=True):
                    if record != records[i]:
                        raise NotYet(
                            f"With eight threads, `read({i})` gave `{record!r}`: another thread "
                            "moved the file's position. Do all threads hold the same lock, from "
                            "the seek to the end of the read?"
                        )
    return "Eight threads shared one file, and each got the record that it asked for."


class _Watched:
    """A dataset that notes how many fetches overlap, and makes early indices finish last."""

    def __init__(self, expected: int) -> None:
        self.active = self.most = 0
        self.expected = expected
        self.changed = threading.Condition()
        self.patience = 1.0

    def __getitem__(self, index: int) -> str:
        with self.changed:
            self.active += 1
            self.most = max(self.most, self.active)
            self.changed.notify_all()
            if not self.changed.wait_for(lambda: self.most >= self.expected, self.patience):
                self.patience = 0
        time.sleep(0.05 if index == 9 else 0.005)
        with self.changed:
            self.active -= 1
        return f"sample {index}"


def check_fetch_in_threads(answer: Any) -> str:
    for indices, threads in [([9, 2, 7, 2, 0, 5], 3), ([9, 4, 1, 3], 2), ([], 2)]:
        dataset = _Watched(threads)
        call = f"`fetch_in_threads(dataset, {indices}, {threads})`"
        with trying(call):
            got = answer(dataset, list(indices), threads)
        expected = [f"sample {i}" for i in indices]
        if not isinstance(got, list):
            raise NotYet(f"{call} gave a `{type(got).__name__}`. Return a list of samples.")
        if got != expected:
            hint = (
                "Threads finish in any order, but the batch must follow the indices."
                if sorted(map(str, got)) == sorted(expected)
                else "There should be one sample for each index."
            )
            raise NotYet(f"{call} gave `{got}`. {hint}")
        if indices and dataset.most != threads:
            hint = (
                "Hand out all the work before you wait for any result."
                if dataset.most < threads
                else "Use no more threads than you were given."
            )
            raise NotYet(f"{call} had at most {dataset.most} of its fetches going at once. {hint}")
    return "The fetches overlap, within the limit, and the samples come back in order."


def check_EpochSamples(answer: Any) -> str:
    with trying("Making `EpochSamples(3)` and reading it without workers"):
        dataset, other = answer(3), answer(3)
        other.set_epoch(9)
        plain = [dataset[i] for i in range(len(dataset))]
    if plain != [(0, 0), (0, 1), (0, 2)] or not all(type(epoch) is int for epoch, _ in plain):
        raise NotYet(
            f"A new dataset gave `{plain}`, not `[(0, 0), (0, 1), (0, 2)]`. Each dataset has its "
            "own epoch, and returns it as a plain `int`."
        )
    # Fork is the strict test, because spawn would put any tensor in shared memory by itself.
    loader = DataLoader(
        dataset,
        batch_size=None,
        num_workers=1,
        persistent_workers=True,
        timeout=60,
        multiprocessing_context="fork" if sys.platform == "linux" else "spawn",
    )
    for epoch in (0, 1, 5):
        with trying(f"Epoch {epoch} with a persistent worker"):
            dataset.set_epoch(epoch)
            seen = [sample[0] for sample in loader]
        if seen != [epoch] * 3:
            del loader
            raise NotYet(
                f"After `set_epoch({epoch})` the worker still saw epoch {seen[0]}. Is the value "
                "in shared memory, and does `set_epoch` write into it, rather than rebind the name?"
            )
    return "A worker that was started once saw each new epoch, through shared memory."


def _objects_behind(root: object) -> int:
    """How many Python objects with counts of their own ``root`` holds, up to a thousand or so."""
    seen: dict[int, object] = {}
    waiting = [root]
    while waiting and len(seen) <= 1000:
        thing = waiting.pop()
        if id(thing) in seen or callable(thing) or isinstance(thing, type(sys)):
            continue
        seen[id(thing)] = thing
        waiting += gc.get_referents(thing)
        if isinstance(thing, np.ndarray) and thing.dtype == object:
            waiting += thing.ravel().tolist()  # NumPy hides these from the collector
    return len(seen)


def check_PackedRecords(answer: Any) -> str:
    records = [
        {"path": f"café/{i}.jpg", "boxes": [[i, 0.5]] * (i % 4), "note": None} for i in range(2000)
    ]
    with trying("Packing 2,000 records"):
        packed = answer(records)
        length = len(packed)
    if length != len(records):
        raise NotYet(f"2,000 records were packed, and `len` gave {length:,}. Count the records.")
    for i in (0, 1, 7, 1999):
        with trying(f"Reading record {i}", {ValueError: "Do your offsets count bytes?"}):
            got = packed[i]
        if got != records[i]:
            raise NotYet(f"Record {i} came back as `{got!r:.200}`, not `{records[i]}`.")
    with trying("Reading past the end"), suppress(IndexError):
        packed[2000]
        raise NotYet("Record 2000 of 2,000 raised no `IndexError`, so a `for` loop would not end.")
    if _objects_behind(packed) > 500:
        raise NotYet(
            "The records are right, but your class still holds a Python object for each of them. "
            "Look for a list or an object array: of records, of encoded pieces, or of offsets."
        )
    if _bytes_to_read(packed) > 50_000:
        raise NotYet("Reading one record unpacks them all. Use offsets to cut out only that one.")
    return "2,000 records in a handful of objects: there is no count left for a worker to write."


def _bytes_to_read(packed: Any) -> int:
    """The most memory that reading one record takes. The least of three: threads allocate too."""
    peaks = []
    for _ in range(3):
        tracemalloc.start()
        try:
            packed[7]
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    return min(peaks)
