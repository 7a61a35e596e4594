"""Checkers for the exercises that read a local tar: its index and its samples."""

import gc
import io
import os
import random
import sys
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from torch.utils.data import DataLoader

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.allocations import allocations
from loaderlab.lessons.common.results import shown, unpack, whole_number, wrong_form
from loaderlab.lessons.common.running import epoch_of
from loaderlab.lessons.tar_shards.photos import write_tar

Index = dict[str, tuple[int, int]]
Sample = dict[str, str | bytes]

BLOCK = tarfile.BLOCKSIZE
FILES = {
    "b.txt": b"bee " * 175,
    "b.cls": b"1",
    "a.txt": b"",
    "a.cls": b"0",
    "c.seg.png": bytes(range(255, -1, -1)) * 2,  # it fills its block, and ends in a zero
    "c.cls": b"2",
}
MAX_READS = 1_000  # far more than the headers of any of our tars need
MAX_BYTES = 2**20  # room for the headers and for a reader's buffers, but not for a large member
LARGE = 4 * MAX_BYTES
# This size needs every digit of its field. Its data is a gap in the file, which takes no space.
# Windows would write the gap out as zeros.
HUGE = LARGE if sys.platform == "win32" else 8**10 + 1


@contextmanager
def temporary_folder() -> Iterator[Path]:
    # On Windows, a file that the answer left open cannot be deleted.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


class _WatchedFile(io.BufferedReader):
    """The file that ``open`` gives. It stops an answer that reads the data, or that never ends."""

    reads = bytes_read = 0

    def read(self, size: int | None = -1, /) -> bytes:
        left = max(os.fstat(self.fileno()).st_size - self.tell(), 0)
        size = left if size is None or size < 0 else min(size, left)
        self.reads += 1
        self.bytes_read += size
        if self.reads > MAX_READS:
            raise NotYet(
                f"`index_tar` was still reading after {MAX_READS:,} reads. Does it `seek` past "
                "each member's data? And when should it stop?"
            )
        if self.bytes_read > MAX_BYTES:
            raise NotYet(
                f"`index_tar` asked for {self.bytes_read:,} bytes, which is much more than the "
                "headers. Can you `seek` past the data?"
            )
        return super().read(size)


def check_index_tar(answer: Any) -> str:
    rng = random.Random(0)
    archives = [{"a.txt": b"x" * 700}, {"a.txt": b"x" * 700, "a.cls": b"1"}, FILES, {}]
    archives.append(
        {"zeros.bin": bytes(2000), "inner.tar": tarfile.TarInfo("x").tobuf(), "z.cls": b"7"}
    )
    archives.append({"./train/0001.jpg": b"x", "n" * 96 + ".txt": b"x" * 513, "a b.idx": b"x"})
    archives.append({"写真/0001.jpg": b"x", "café.txt": b"x"})
    for count in (3, 10, 40):
        archives.append({f"{n}.bin": rng.randbytes(rng.randrange(1500)) for n in range(count)})
    with temporary_folder() as folder:
        for number, files in enumerate(archives):
            index = write_tar(folder / f"{number}.tar", files.items())
            _compare_index(answer, folder / f"{number}.tar", index)
        _compare_index(answer, folder / "huge.tar", _write_huge_tar(folder / "huge.tar"))
    return f"Your index is right for {len(archives) + 1} archives, and it skips the data."


def _write_huge_tar(path: Path) -> Index:
    header, last = tarfile.TarInfo("huge.bin"), tarfile.TarInfo("z.cls")
    header.size, last.size = HUGE, 1
    second = BLOCK + HUGE + -HUGE % BLOCK
    with path.open("wb") as file:
        file.write(header.tobuf(tarfile.USTAR_FORMAT))
        file.seek(second)
        file.write(last.tobuf(tarfile.USTAR_FORMAT) + b"7".ljust(3 * BLOCK, b"\0"))
    return {"huge.bin": (BLOCK, HUGE), "z.cls": (second + BLOCK, 1)}


def _compare_index(answer: Any, path: Path, expected: Index) -> None:
    tried = f"On a tar of {shown(list(expected))}, `index_tar`"
    not_a_header = (
        "Was that block a header? Padding and the end marker are zeros, and the size field is "
        "octal text that ends in a zero byte."
    )
    with _WatchedFile(io.FileIO(path)) as file, trying(tried, {ValueError: not_a_header}):
        got = answer(file)
    if not isinstance(got, Mapping):
        raise wrong_form(got, tried, "a dict")
    for name in (name for name in expected if name in got):
        pair = unpack(got[name], f"For `{name}`, `index_tar`", "offset", "size")
        offset, size = (whole_number(number, f"For `{name}`, `index_tar`") for number in pair)
        if (offset, size) == expected[name]:
            continue
        if (size, offset) == expected[name]:
            hint = "The pair is the offset and then the size."
        elif size != expected[name][1]:
            hint = "The size is in bytes 124 to 135 of the header. In which base is it written?"
        elif offset == expected[name][0] - BLOCK:
            hint = "That is where the header begins. Where does the data begin?"
        else:
            hint = "The data begins one block after its own header begins."
        raise NotYet(f"{tried} gave `{offset, size}` for `{name}`, not `{expected[name]}`. {hint}")
    if list(got) != list(expected):
        if set(got) == set(expected):
            hint = "Keep the order of the archive."
        elif set(got) < set(expected):
            hint = "A member is missing. Do you go to each next header, until a block of zeros?"
        else:
            hint = (
                "A name is the first 100 bytes of a header, as a `str` without the zero bytes at "
                "its end. Data and the end marker are not headers."
            )
        raise NotYet(f"{tried} found the names {shown(list(got))}. {hint}")


def check_TarSamples(answer: Any) -> str:
    rng = random.Random(0)
    archives = [FILES, {"b.txt": b"bee", "a.txt": b"ant", "a.cls": b"0", "b.cls": b"1"}, {}]
    archives.append({"./1.jpg": b"a", "./2.jpg": b"a", "v1.2/1.jpg": b"c", "写真/猫.jpg": b"d"})
    for _ in range(5):
        names = [f"{rng.randrange(15)}{rng.choice(['.jpg', '.cls', '.a.png'])}" for _ in range(20)]
        archives.append({name: rng.randbytes(rng.randrange(1500)) for name in names})
    with temporary_folder() as folder:
        for number, files in enumerate(archives):
            _compare_samples(answer, folder / f"{number}.tar", files)
        _check_when_it_reads(answer, folder / "changing.tar")
        _check_how_much_it_reads(answer, folder / "large.tar")
        _check_that_it_uses_the_index(answer, folder / "no_header.tar")
        _check_in_workers(answer, folder / "shared.tar")
    return "Any sample, in any order, read only when asked for, and right in two workers too."


def _samples(files: Mapping[str, bytes]) -> list[Sample]:
    samples: dict[str, Sample] = {}
    for name, data in files.items():
        dot = name.index(".", name.rfind("/") + 1)
        samples.setdefault(name[:dot], {"__key__": name[:dot]})[name[dot:]] = data
    return list(samples.values())


def _make(answer: Any, path: Path, files: Mapping[str, bytes]) -> Any:
    index = write_tar(path, files.items())
    with trying(f"`TarSamples(path, index)` for the members {shown(list(files))}"):
        return answer(path, index)


def _read(dataset: Any, i: int) -> Mapping[str, Any]:
    with trying(f"`dataset[{i}]`"):
        sample = dataset[i]
    if not isinstance(sample, Mapping):
        raise wrong_form(sample, f"`dataset[{i}]`", "a dict")
    return sample


def _compare_samples(answer: Any, path: Path, files: Mapping[str, bytes]) -> None:
    dataset, expected = _make(answer, path, files), _samples(files)
    tried = f"With the members {shown(list(files))},"
    with trying("`len(dataset)`"):
        length = len(dataset)
    if length != len(expected):
        raise NotYet(
            f"{tried} `len` gave {length}, but they make {len(expected)} samples. A name is cut at "
            "the first dot after its last slash. Members that share a key are one sample, even "
            "when they are far apart."
        )
    order = [*range(length), *reversed(range(length))]
    # All are read before any is compared, as in a batch.
    for i, sample in [(i, _read(dataset, i)) for i in order]:
        _compare_sample(sample, expected[i], f"{tried} `dataset[{i}]`")
    if _is_open(path):
        raise NotYet(
            "The samples are right, but the dataset keeps a file open. Pickle cannot send an open "
            "file to spawned workers, and with `seek`, forked workers would share its position."
        )


def _compare_sample(got: Mapping[str, Any], expected: Sample, call: str) -> None:
    key = got.get("__key__", expected["__key__"])
    if not isinstance(key, str) or key != expected["__key__"]:
        raise NotYet(
            f"{call} has the key {shown(key)}, not {shown(expected['__key__'])}. A name is cut at "
            "the first dot after its last slash, samples keep the order of the archive, and each "
            "has a dict of its own."
        )
    if set(got) != set(expected):
        raise NotYet(
            f"{call} has the entries {shown(list(got))}, not {shown(list(expected))}. "
            "A name is cut at its first dot, and the field keeps that dot."
        )
    for field in (field for field in expected if field != "__key__"):
        if not isinstance(got[field], bytes | bytearray | memoryview):
            raise wrong_form(got[field], f"For `{field}`, the dataset", "bytes")
        if got[field] != expected[field]:
            raise NotYet(
                f"{call} has {len(got[field]):,} bytes for `{field}` that are not the member's "
                f"{len(expected[field]):,}. Seek to the offset, then read exactly `size` bytes."
            )


def _is_open(path: Path) -> bool:
    def listed() -> bool:
        return any(Path(file.path) == path for file in psutil.Process().open_files())

    if listed():
        gc.collect()  # a file that only garbage refers to is not kept by the dataset
        return listed()
    return False


def _check_when_it_reads(answer: Any, path: Path) -> None:
    dataset = _make(answer, path, {"a.txt": b"old"})
    for data, when in ((b"new", "the dataset was made"), (b"two", "that sample was read")):
        write_tar(path, [("a.txt", data)])
        if _read(dataset, 0).get(".txt") != data:
            raise NotYet(
                f"The file was changed after {when}, and `dataset[0]` gave the old bytes. So the "
                "data is kept in memory, where a real dataset would not fit. Read it each time."
            )


def _check_that_it_uses_the_index(answer: Any, path: Path) -> None:
    dataset = _make(answer, path, {"a.txt": b"ant", "b.txt": b"bee"})
    with path.open("r+b") as file:
        file.write(bytes(BLOCK))  # a scan now stops here, and the index is still right
    with suppress(NotYet):
        if _read(dataset, 1).get(".txt") == b"bee":
            return
    raise NotYet(
        "The samples are right, but `dataset[1]` needs the header of sample 0. So each read scans "
        "the tar again. Take the offset and the size from `index`."
    )


def _check_how_much_it_reads(answer: Any, path: Path) -> None:
    files = {"a.bin": bytes(LARGE), "b.cls": b"1", "c.bin": bytes(LARGE), "b.txt": b"2"}
    dataset = _make(answer, path, files)
    with allocations() as allocated:
        _read(dataset, 1)
    if allocated.peak >= LARGE:
        raise NotYet(
            f"To give a sample of two bytes, `dataset[1]` loaded {allocated.peak / 2**20:.0f} MiB. "
            "Read only that sample, and not the rest of the tar."
        )


def _check_in_workers(answer: Any, path: Path) -> None:
    files = {f"{n}.txt": b"%d " % n * 50 for n in range(40)}
    dataset = _make(answer, path, files)
    _read(dataset, 0)  # as anyone does before training
    loader = DataLoader(dataset, batch_size=10, num_workers=2, collate_fn=list)
    served = [sample for batch in epoch_of(loader, "An epoch with two workers") for sample in batch]
    for i, expected in enumerate(_samples(files)):
        _compare_sample(served[i], expected, f"In a worker, `dataset[{i}]`")
