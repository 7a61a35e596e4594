"""Checkers for lesson 10, Tar shards and random access."""

import random
from collections.abc import Iterable
from itertools import groupby
from math import factorial
from typing import Any

from loaderlab.course.checking import NotYet, take, trying
from loaderlab.lessons.common.results import shown, whole_number, wrong_form
from loaderlab.lessons.tar_shards.s3 import local_s3
from loaderlab.lessons.tar_shards.tar_checkers import (
    FILES,
    check_index_tar,
    check_next_header,
    check_TarSamples,
    pack,
)

__all__ = [
    "check_TarSamples",
    "check_chunked_order",
    "check_fetch_member",
    "check_index_tar",
    "check_next_header",
]

# A fair shuffle of three items misses one of its six orders in this many tries once in 10**15.
_SEEDS = 200
_REQUEST = "A request needs `bucket`, `key` and a range of the form `bytes=FIRST-LAST`."


def check_chunked_order(answer: Any) -> str:
    rng = random.Random(0)
    sizes = [(12, 4), (14, 4), (7, 10), (5, 1), (1, 1), (0, 5)]
    sizes += [(rng.randint(1, 300), rng.randint(1, 40)) for _ in range(20)]
    for count, chunk in sizes:
        _chunked(answer, count, chunk, seed=0)
    _check_both_shuffles(answer)
    for seed in (0, 1, 12345):
        first, again, other = (_chunked(answer, 200, 20, s) for s in (seed, seed, seed + 1))
        if first != again or first == other:
            found = "two different orders" if first != again else "the order of the next seed"
            raise NotYet(
                f"`chunked_order(200, 20, {seed})` gave {found}. The same seed should give the "
                "same order, and another seed another order. Does all your shuffling use a "
                "generator that is made from `seed`?"
            )
    _check_every_order_is_possible(answer)
    return "Every index comes once, chunk by chunk. Both levels are shuffled, and a seed repeats."


def _chunked(answer: Any, count: int, chunk: int, seed: int) -> list[list[int]]:
    """The answer's order, cut into its chunks."""
    call = f"`chunked_order({count}, {chunk}, {seed})`"
    with trying(call):
        result = answer(count, chunk, seed)
        if not isinstance(result, Iterable):
            raise wrong_form(result, call, "a list of indices")
        items = take(result, call)
    try:
        order = [whole_number(item, call) for item in items]
    except NotYet:
        raise wrong_form(items, call, "one flat list of integers") from None
    if sorted(order) != list(range(count)):
        hint = " Where does a last, shorter chunk stop?" if count % chunk else ""
        raise NotYet(
            f"{call} gave {shown(order)}. Each index in `range({count})` should come once.{hint}"
        )
    chunks = [list(run) for _, run in groupby(order, lambda i: i // chunk)]
    if len(chunks) != (expected := len(range(0, count, chunk))):
        raise NotYet(
            f"{call} gave {shown(order)}. That enters a chunk {len(chunks)} times, and there are "
            f"only {expected}. Finish one chunk before you begin the next."
        )
    return chunks


def _check_both_shuffles(answer: Any) -> None:
    chunks, tried = _chunked(answer, 200, 20, seed=0), "In `chunked_order(200, 20, 0)`,"
    if all(inside == sorted(inside) for inside in chunks):
        raise NotYet(f"{tried} the inside of each chunk is still in order.")
    if len({tuple(i % 20 for i in inside) for inside in chunks}) == 1:
        raise NotYet(
            f"{tried} every chunk is shuffled in the same way. Make the generator only once, and "
            "use it again for each chunk."
        )
    if chunks == sorted(chunks):
        raise NotYet(
            f"{tried} the chunks still come in stored order, so every epoch would begin with the "
            "same chunk."
        )


def _check_every_order_is_possible(answer: Any) -> None:
    epochs = [_chunked(answer, 8, 3, seed) for seed in range(_SEEDS)]
    parts = {"the three chunks": {tuple(inside[0] // 3 for inside in epoch) for epoch in epochs}}
    for n in range(3):
        parts[f"the indices of chunk {n}"] = {tuple(sorted(epoch)[n]) for epoch in epochs}
    for name, orders in parts.items():
        if len(orders) < (possible := factorial(len(min(orders)))):
            raise NotYet(
                f"With {_SEEDS} seeds, `chunked_order(8, 3, seed)` put {name} in only "
                f"{len(orders)} of their {possible} possible orders. Is everything shuffled by "
                "the seed, including the last, shorter chunk?"
            )


def check_fetch_member(answer: Any) -> str:
    tars = {("shards", "x.tar"): FILES, ("other", "train/y.tar"): {"d.txt": b"0123456789" * 300}}
    with local_s3() as (s3, requests):
        for (bucket, key), files in tars.items():
            raw, index = pack(files)
            s3.create_bucket(Bucket=bucket)
            s3.put_object(Bucket=bucket, Key=key, Body=raw)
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
