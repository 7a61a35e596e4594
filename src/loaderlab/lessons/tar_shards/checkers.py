"""Checkers for lesson 10, Tar shards and random access."""

from contextlib import closing
from typing import Any

from loaderlab.course.checking import NotYet, trying
from loaderlab.lessons.common.results import wrong_form
from loaderlab.lessons.tar_shards.photos import write_tar
from loaderlab.lessons.tar_shards.s3 import local_s3
from loaderlab.lessons.tar_shards.stream_checkers import check_stream_loader, check_write_shards
from loaderlab.lessons.tar_shards.tar_checkers import (
    FILES,
    check_index_tar,
    check_TarSamples,
    temporary_folder,
)

__all__ = [
    "check_TarSamples",
    "check_fetch_member",
    "check_index_tar",
    "check_stream_loader",
    "check_write_shards",
]

_REQUEST = "A request needs `bucket`, `key` and a range of the form `bytes=FIRST-LAST`."


def check_fetch_member(answer: Any) -> str:
    tars = {("shards", "x.tar"): FILES, ("other", "東京/y.tar"): {"d.txt": b"0123456789" * 300}}
    with temporary_folder() as folder, local_s3() as (connect, requests), closing(connect()) as s3:
        for (bucket, key), files in tars.items():
            index = write_tar(folder / bucket, files.items())
            s3.create_bucket(Bucket=bucket)
            s3.put_object(Bucket=bucket, Key=key, Body=(folder / bucket).read_bytes())
            for name in sorted(files, key=lambda name: not files[name]):  # the empty one last
                offset, size = index[name]
                call = f'`fetch_member(s3, "{bucket}", "{key}", {offset}, {size})`'
                empty = "" if size else "No range can describe zero bytes. Is a request needed?"
                requests.clear()
                with trying(call, {Exception: empty or _REQUEST}):
                    got = answer(s3, bucket, key, offset, size)
                _compare_member(got, files[name], call, empty)
                if (sent := sum(r.returned for r in requests if r.status < 300)) > size:
                    hint = empty or "Use `Range` to ask for only the bytes that you need."
                    raise NotYet(
                        f"{call} gave the right bytes, but the server sent {sent:,} bytes for a "
                        f"member of {size:,}. {hint}"
                    )
    return "The right bytes for every member of two tars, and the server sent nothing more."


def _compare_member(got: Any, expected: bytes, call: str, hint: str) -> None:
    if hasattr(got, "read") or (isinstance(got, dict) and "Body" in got):
        raise NotYet(f"{call} did not give bytes. `read()` the reply's body.")
    if not isinstance(got, bytes | bytearray | memoryview):
        raise wrong_form(got, call, "bytes")
    if got == expected:
        return
    if not hint and abs(len(got) - len(expected)) == 1:
        hint = "A range names its first and its last byte, and includes both."
    hint = hint or "A range has the form `bytes=FIRST-LAST`. Both numbers are offsets in the tar."
    raise NotYet(f"{call} gave {len(got):,} bytes that are not the member's. {hint}")
