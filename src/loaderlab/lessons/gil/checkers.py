"""Checkers for lesson 09, The GIL and worker processes."""

import copy
import io
import random
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.results import of_type, shown, whole_number, wrong_form
from loaderlab.lessons.common.running import epoch_of
from loaderlab.lessons.gil.costs import count_calls, count_objects, peak_bytes

DEADLOCK_SECONDS = 10  # a right answer needs a small part of one second
START_SECONDS = 2  # for all threads to start, even on a busy machine
PAUSE_SECONDS = 0.003  # long enough for another thread to run
MAX_OBJECTS = 500  # behind 2,000 records: room for any design that has no object for each record
# What one read may cost for each *other* record. Summing an array of lengths takes 8 bytes for
# each, and decoding a record takes more than this.
MAX_BYTES_A_RECORD = 12
MAX_CALLS_A_RECORD = 0.5


def _in_threads(*jobs: Callable[[], Any]) -> list[Any]:
    """Run the jobs at once. Daemon threads, so that a learner's deadlock cannot hang the kernel."""
    together = threading.Barrier(len(jobs))

    def run(job: Callable[[], Any], future: Future[Any]) -> None:
        try:
            together.wait()
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)

    futures: list[Future[Any]] = [Future() for _ in jobs]
    for job, future in zip(jobs, futures, strict=True):
        threading.Thread(target=run, args=(job, future), daemon=True).start()
    if wait(futures, timeout=DEADLOCK_SECONDS).not_done:
        raise NotYet(f"A thread still waited after {DEADLOCK_SECONDS} s. Is a lock never released?")
    return [future.result() for future in futures]


class SlowFile(io.BufferedReader):
    """Lets other threads run after a seek and before a read, so that a race shows every time."""

    def seek(self, offset: int, whence: int = 0, /) -> int:
        position = super().seek(offset, whence)
        time.sleep(PAUSE_SECONDS)
        return position

    def read(self, size: int | None = -1, /) -> bytes:
        time.sleep(PAUSE_SECONDS)
        return super().read(size)


def check_RecordReader(answer: Any) -> str:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for number, pattern in enumerate((b"rec%d", b" row %d\r\n\0")):
            records, path = [pattern % i for i in range(8)], Path(folder, str(number))
            path.write_bytes(b"".join(records))
            with SlowFile(io.FileIO(path)) as file:
                _check_reader(answer, file, records)
    return "Eight threads shared one file, and each got the record that it asked for."


def _check_reader(answer: Any, file: SlowFile, records: list[bytes]) -> None:
    size = len(records[0])
    with trying(f"`RecordReader(file, {size})`"):
        reader = answer(file, size)

    def read(index: int) -> bytes:
        record = reader.read(index)
        if not isinstance(record, bytes | bytearray | memoryview):
            raise wrong_form(record, f"`read({index})`", "the record's bytes")
        return bytes(record)

    for i in (2, 0, 7, 7):
        with trying(f"`read({i})` on a file of {size}-byte records"):
            [got] = _in_threads(partial(read, i))
        if got != records[i]:
            raise NotYet(
                f"Even with one thread, `read({i})` gave {shown(got)}, not {shown(records[i])}. "
                f"With `size={size}`, where does record {i} start, and how long is it?"
            )
    for order in [(5, 0, 7, 2, 6, 1, 4, 3), (7, 6, 5, 4, 3, 2, 1, 0)]:
        with trying("Reading from eight threads at once"):
            results = _in_threads(*(partial(read, i) for i in order))
        for i, got in zip(order, results, strict=True):
            if got != records[i]:
                raise NotYet(
                    f"With eight threads, `read({i})` gave {shown(got)}, not {shown(records[i])}. "
                    "Do all threads hold the same lock, from the seek to the end of the read?"
                )


class SlowDataset:
    """Counts the fetches that overlap. Index 9 is the slowest, so it finishes after later ones."""

    def __init__(self, expected: int) -> None:
        self.active = self.peak = 0
        self.expected = expected
        self.changed = threading.Condition()

    def __len__(self) -> int:
        return 10

    def __getitem__(self, index: int) -> str:
        index = range(len(self))[index]
        with self.changed:
            self.active += 1
            self.peak = max(self.peak, self.active)
            self.changed.notify_all()
            if not self.changed.wait_for(lambda: self.peak >= self.expected, START_SECONDS):
                self.expected = 0  # no more threads are coming
        time.sleep(0.05 if index == 9 else 0.015)
        with self.changed:
            self.active -= 1
        return f"sample {index}"


def check_fetch_in_threads(answer: Any) -> str:
    cases = [([9, 4, 1, 3], 2), ([9, 2, 7, 2, 0, 5], 3), ([9, 1, 8], 1), ([9, 6], 4)]
    for indices, threads in [*cases, ([*range(9, -1, -1)], 5)]:
        at_once = min(threads, len(indices))
        dataset = SlowDataset(at_once)
        call = f"`fetch_in_threads(dataset, {indices}, {threads})`"
        with trying(call):
            [got] = _in_threads(partial(answer, dataset, list(indices), threads))
        if not isinstance(got, list | tuple) or not all(isinstance(item, str) for item in got):
            raise wrong_form(got, call, "a list of the samples")
        wanted = [f"sample {i}" for i in indices]
        if list(got) != wanted:
            hint = "There should be one sample for each index."
            if sorted(got) == sorted(wanted):
                hint = "Threads finish in any order, but the batch must follow the indices."
            raise NotYet(f"{call} gave {shown(got)}. {hint}")
        if dataset.peak != at_once:
            hint = "Use no more threads than you were given."
            if dataset.peak < at_once:
                hint = f"Give work to all {threads} threads before you wait for any result."
            raise NotYet(f"{call} fetched {dataset.peak} at a time. {hint}")
    with trying(call := "`fetch_in_threads` with an index that raises"), suppress(IndexError):
        [got] = _in_threads(partial(answer, ["a", "b"], [0, 5, 1], 2))
        raise NotYet(f"{call} gave {shown(got)}. The error must reach the caller, as in a loop.")
    return "The fetches overlap, within the limit, and the samples come back in order."


class Files:
    """The bytes of some files. A path of None stands for a bug in the dataset."""

    def __init__(self, paths: list[Any]) -> None:
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> bytes:
        return Path(self.paths[index]).read_bytes()


def check_SkipsBadFiles(answer: Any) -> str:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        samples = [None, b"a", b"", None, None, b"a", b"b", b"c", None]
        paths = [Path(folder, str(index)) for index in range(len(samples))]
        for path, sample in zip(paths, samples, strict=True):
            if sample is not None:
                path.write_bytes(sample)
        paths[4].mkdir()  # so that reading it raises another kind of OSError
        _check_one_failure(answer, Path(folder, "late"))
        _check_other_errors(answer)
        # Spawn puts any tensor in shared memory by itself, and fork shares what NumPy has mapped.
        forked = [(2, "fork")] * (sys.platform == "linux")
        for workers, method in [(0, None), *forked, (1, "spawn")]:
            with trying("`SkipsBadFiles(dataset)`"):
                wrapped = answer(Files(paths))
            _compare_failed(wrapped, [], "Before any read")
            _check_skipping(wrapped, samples, workers, method)
    return "The main process learns of every bad file, through memory that the workers share."


def _check_one_failure(answer: Any, path: Path) -> None:
    with trying("Reading a file before it exists, and again afterwards"):
        (wrapped := answer(Files([path])))[0]
        path.write_bytes(b"a")
        wrapped[0]
    _compare_failed(wrapped, [0], "After one file had failed once, and was then read")


def _check_other_errors(answer: Any) -> None:
    with trying("Reading a sample whose code has a bug"), suppress(TypeError):
        answer(Files([None]))[0]
        raise NotYet("A `TypeError` did not pass through. A bug is not a bad file.")


def _check_skipping(
    wrapped: Any, samples: list[bytes | None], workers: int, method: str | None
) -> None:
    loader = DataLoader(
        wrapped, 2, collate_fn=list, num_workers=workers, multiprocessing_context=method
    )
    for _ in range(1 if workers else 2):
        epoch = f"An epoch with `num_workers={workers}`" + f" under {method}" * bool(method)
        served = [sample for batch in epoch_of(loader, epoch) for sample in batch]
        if served != samples:
            raise NotYet(f"{epoch} served {shown(served)}, not {shown(samples)}.")
        bad = [index for index, sample in enumerate(samples) if sample is None]
        _compare_failed(wrapped, bad, f"After a{epoch[1:]}", workers)


def _compare_failed(wrapped: Any, wanted: list[int], when: str, workers: int = 0) -> None:
    call = f"{when}, `failed()`"
    with trying(call):
        result = of_type(wrapped.failed(), list, call, "a list of indices")
    if (got := [whole_number(index, f"{call}, as an index,") for index in result]) != wanted:
        hint = "Each dataset keeps its own record. An index stays in it, and is listed once."
        if workers:
            hint = "Each worker writes to its own copy, unless the memory is shared."
        raise NotYet(f"{call} gave {shown(got)}, not `{wanted}`. {hint}")


def _records(count: int) -> list[dict[str, Any]]:
    rng = random.Random(0)
    return [
        {
            "path": f"{rng.choice(['cat', 'café', 'sea lion, 海獅'])}/{i // 2}.jpg",
            "boxes": [[rng.randrange(80), rng.randrange(100) / 100] for _ in range((i + 1) % 4)],
        }
        for i in range(count)
    ]


def check_PackedRecords(answer: Any) -> str:
    few, many = _records(40), _records(2000)
    small, large = _pack(answer, few), _pack(answer, many)
    for i in range(len(few)):
        _check_record(small, few, i)
    _check_record(large, many, len(many) - 1)
    with trying("Reading index 40 of 40 records"), suppress(IndexError):
        small[len(few)]
        raise NotYet("Index 40 of 40 records raised no `IndexError`. A `for` loop would not end.")

    # A decoder's own buffers cost the same for any number of records, so compare the two sizes.
    reads = [lambda: small[len(few) - 1], lambda: large[len(many) - 1]]
    for cost, allowed in [(peak_bytes, MAX_BYTES_A_RECORD), (count_calls, MAX_CALLS_A_RECORD)]:
        with trying("Reading the last record again"):
            with_few, with_many = map(cost, reads)
        if with_many - with_few > allowed * (len(many) - len(few)):
            raise NotYet(
                "One read costs far more with 2,000 records than with 40, so it seems that it "
                "unpacks them all. Use offsets to cut out only the record that is asked for."
            )

    for i in range(len(many)):  # before counting, so that a cache has filled
        _check_record(large, many, i)
    if count_objects(large, limit=MAX_OBJECTS) == MAX_OBJECTS:
        raise NotYet(
            "The records are right, but your class still holds a Python object for each of them. "
            "Look for a list, a dict or an object array: of records, of pieces, or of offsets."
        )
    return "2,000 records are in a few objects, so a worker has almost no counts to write."


def _pack(answer: Any, records: list[dict[str, Any]]) -> Any:
    given = copy.deepcopy(records)
    with trying(f"Packing {len(records):,} records and calling `len`"):
        packed = answer(given)
        length = len(packed)
    if length != len(records):
        raise NotYet(f"`len` gave {length:,} for {len(records):,} records. Count the records.")
    return packed


def _check_record(packed: Any, records: list[dict[str, Any]], i: int) -> None:
    with trying(f"Reading record {i}", {ValueError: "Do your offsets count bytes?"}):
        got = packed[i]
    with suppress(ValueError, RuntimeError):  # `==` on an array or a tensor gives no single answer
        if isinstance(got, dict) and got == records[i]:
            return
    raise NotYet(
        f"Record {i} came back as {shown(got)}, not {shown(records[i])}. They must be equal: "
        "a dict with a string and lists, and every number exactly as it was."
    )
