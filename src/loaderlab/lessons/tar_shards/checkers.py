"""Checkers for lesson 10, Tar shards and random access."""

import io
import tarfile
import tempfile
from itertools import groupby
from pathlib import Path
from typing import Any

from loaderlab.course.checking import NotYet, take, trying

_FILES = {
    "b.txt": b"bee " * 175,
    "b.cls": b"1",
    "a.txt": b"",
    "a.cls": b"0",
    "c.seg.png": bytes(range(256)) * 2,
    "c.cls": b"2",
}


def _pack(files: dict[str, bytes]) -> tuple[bytes, dict[str, tuple[int, int]]]:
    """A tar of ``files``, and its index according to ``tarfile``."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.USTAR_FORMAT) as tar:
        for name, data in files.items():
            header = tarfile.TarInfo(name)
            header.size = len(data)
            tar.addfile(header, io.BytesIO(data))
    archive.seek(0)
    with tarfile.open(fileobj=archive) as tar:
        return archive.getvalue(), {
            member.name: (member.offset_data, member.size) for member in tar
        }


def _short(value: object) -> str:
    text = repr(value).replace("`", "'")
    return f"`{text}`" if len(text) <= 90 else f"`{text[:87]}...`"


def check_next_header(answer: Any) -> str:
    for offset, size in [(0, 700), (1536, 1), (0, 512), (1024, 0), (4096, 513), (512, 10**6)]:
        call = f"`next_header({offset}, {size})`"
        with trying(call):
            got = answer(offset, size)
        _, index = _pack({"this": bytes(size), "next": b""})
        expected = offset + index["next"][0] - 512
        if got == expected and not isinstance(got, float):
            continue
        if got is None:
            hint = "Does your function `return` its result?"
        elif isinstance(got, float):
            hint = "An offset is an `int`, and `/` always gives a `float`."
        elif size % 512 == 0 and got == expected + 512:
            hint = "Does data that fills its last block exactly need any padding?"
        elif got % 512:
            hint = "Every header begins at a multiple of 512. What follows the data?"
        elif offset and got == expected - offset:
            hint = "Where does this member itself begin?"
        else:
            hint = "Count the header's own block, and a last block that is only partly full."
        raise NotYet(f"{call} gave {_short(got)}, but `tarfile` puts it at {expected}. {hint}")
    return "You agree with `tarfile` on six members, an empty one and an exact fit among them."


class _Watched(io.BytesIO):
    """Counts what is read, and ends a walk that goes round in circles."""

    reads = bytes_read = 0

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        self.reads += 1
        self.bytes_read += len(data)
        if self.reads > 10_000:
            raise NotYet("`index_tar` was still reading after 10,000 reads. When should it stop?")
        return data


def check_index_tar(answer: Any) -> str:
    hints: dict[type[BaseException], str] = {
        ValueError: "Was that block a header? Padding and the end marker are zeros, and the size "
        "field is octal text that ends in a zero byte."
    }
    for files in ({"a.txt": b"x" * 700}, _FILES, {}, {"big.bin": b"x" * 10**6, "z.cls": b"7"}):
        raw, expected = _pack(files)
        file, tried = _Watched(raw), f"On a tar of {_short(list(files))}, `index_tar`"
        with trying(tried, hints):
            got = answer(file)
        if not isinstance(got, dict):
            raise NotYet(f"{tried} gave {_short(got)}. It should return a dict.")
        if list(got) != list(expected):
            raise NotYet(
                f"{tried} found the names {_short(list(got))}. Each member should appear once, "
                "as a `str` without the zero bytes that fill up its field."
            )
        for name, (offset, size) in expected.items():
            if tuple(got[name]) != (offset, size):
                hint = "The pair is the offset and then the size. In which base is a size written?"
                if tuple(got[name]) == (offset - 512, size):
                    hint = "That is where the header begins. Where does the data begin?"
                raise NotYet(
                    f"{tried} gave {_short(got[name])} for `{name}`, not `{offset, size}`. {hint}"
                )
        if file.bytes_read > 100_000:
            raise NotYet(
                f"{tried} is right, but it read {file.bytes_read:,} bytes to find two headers. "
                "Can you `seek` past the data?"
            )
    return "Your index equals `tarfile`'s on four archives, and it hops over the data."


def check_TarSamples(answer: Any) -> str:
    raw, index = _pack(_FILES)
    expected = [
        {"__key__": "b", ".txt": _FILES["b.txt"], ".cls": b"1"},
        {"__key__": "a", ".txt": b"", ".cls": b"0"},
        {"__key__": "c", ".seg.png": _FILES["c.seg.png"], ".cls": b"2"},
    ]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, "shard.tar")
        path.write_bytes(raw)
        with trying(f"Making a `TarSamples` of {_short(list(index))} and asking its length"):
            dataset = answer(path, index)
            length = len(dataset)
        if length != len(expected):
            raise NotYet(
                f"The members {_short(list(index))} make 3 samples, but `len` gave {length}. "
                "Members that share a key are one sample."
            )
        for i in (2, 0, 1, 0):
            with trying(f"`dataset[{i}]`"):
                _compare_sample(dataset[i], expected[i], i)
        if any(isinstance(value, io.IOBase) for value in vars(dataset).values()):
            raise NotYet(
                "The samples are right, but the dataset keeps a file open. Pickle could not "
                "send it to spawned workers, and with `seek`, forked ones would share its position."
            )
        path.write_bytes(raw.replace(b"bee ", b"wasp"))
        if dataset[0][".txt"] != b"wasp" * 175:
            raise NotYet(
                "The file was changed and `dataset[0]` stayed the same, so the data is being kept "
                "in memory. A real dataset would not fit. When should the reading happen?"
            )
    return "Any sample, in any order, read only when asked for, and safe to hand to workers."


def _compare_sample(got: Any, expected: dict[str, Any], i: int) -> None:
    if not isinstance(got, dict):
        raise NotYet(f"`dataset[{i}]` gave {_short(got)}. It should be a dict.")
    if set(got) != set(expected) and got.get("__key__") in (None, expected["__key__"], "c.seg"):
        raise NotYet(
            f"`dataset[{i}]` has the entries {_short(list(got))}, not {_short(list(expected))}. "
            "A name is cut at its first dot, and the field keeps that dot."
        )
    for field, value in expected.items():
        if got[field] != value:
            hint = "Seek to the offset, then read exactly `size` bytes."
            if field == "__key__":
                hint = "Samples keep the order of the archive."
            raise NotYet(
                f"`dataset[{i}][{field!r}]` is {_short(got[field])}, not {_short(value)}. {hint}"
            )


def check_chunked_order(answer: Any) -> str:
    for count, chunk in [(200, 20), (205, 20), (7, 10), (0, 5)]:
        call = f"`chunked_order({count}, {chunk}, seed=0)`"
        with trying(call):
            order = take(answer(count, chunk, seed=0), call)
        if sorted(order) != list(range(count)):
            raise NotYet(
                f"{call} gave {len(order)} indices, {len(set(order))} of them different. Each of "
                f"the {count} should come once. What happens to a last, shorter chunk?"
            )
        visits, chunks = len(list(groupby(i // chunk for i in order))), -(-count // chunk)
        if visits != chunks:
            raise NotYet(
                f"{call} entered a chunk {visits} times, and there are only {chunks}. "
                "Finish one chunk before you begin the next."
            )
    with trying("`chunked_order(200, 20, seed)` with the seeds 0, 0 and 1"):
        first, again, other = (list(answer(200, 20, seed=seed)) for seed in (0, 0, 1))
    insides = [tuple(i % 20 for i in first[at : at + 20]) for at in range(0, 200, 20)]
    if all(list(inside) == sorted(inside) for inside in insides):
        raise NotYet(
            "With 200 indices in chunks of 20, the inside of each chunk is still in order."
        )
    if len(set(insides)) == 1:
        raise NotYet("Every chunk was shuffled in the same way. Make the generator only once.")
    if [i // 20 for i in first[::20]] == list(range(10)):
        raise NotYet(
            "With 200 indices in chunks of 20, the chunks themselves still come in stored order, "
            "so every epoch would begin with the same samples."
        )
    if first != again or first == other:
        raise NotYet(
            "The same seed should give the same order, and another seed another. "
            "Does all your shuffling use a generator made from `seed`?"
        )
    return "Every index once, one chunk at a time, shuffled at both levels and repeatable."


def check_fetch_member(answer: Any) -> str:
    from loaderlab.lessons.tar_shards.s3 import (
        local_s3,  # other lessons' checks should not pay for its imports
    )

    raw, index = _pack(_FILES)
    with local_s3() as (s3, requests):
        s3.create_bucket(Bucket="shards")
        s3.put_object(Bucket="shards", Key="x.tar", Body=raw)
        for name in sorted(index, key=lambda name: -index[name][1]):
            offset, size = index[name]
            call = f'`fetch_member(s3, "shards", "x.tar", {offset}, {size})`'
            empty = "" if size else "No range can describe zero bytes. Is a request needed at all?"
            requests.clear()
            with trying(call, {Exception: empty}):
                got = answer(s3, "shards", "x.tar", offset, size)
            if not isinstance(got, bytes):
                raise NotYet(f"{call} gave a `{type(got).__name__}`. `read()` the reply's body.")
            if got != _FILES[name]:
                hint = empty or "A range names its first and its last byte, and includes both."
                raise NotYet(f"{call} gave {len(got):,} bytes that are not the member's. {hint}")
            if (sent := sum(request.returned for request in requests)) > size:
                raise NotYet(
                    f"{call} is right, but the server sent {sent:,} bytes for a member of {size}. "
                    "Let the server do the cutting."
                )
    return "The right bytes for six members, and the server sent not one byte more."
