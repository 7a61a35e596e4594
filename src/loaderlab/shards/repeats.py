"""Names that a shard holds more than once.

After 'tar rf', the later member is a correction. After a writer restarts its counter, it is another
sample. The file cannot tell us which was meant, so the user chooses.
"""

import sys
import warnings
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from loaderlab.shards.members import Kind, Members, Numbers, first_equal

Repeats = Literal["warn", "last", "separate"]

MAX_NAMED = 5  # shards in one warning


class Repeated(NamedTuple):
    names: int
    hidden: int  # members that a later one of the same name replaces
    example: str


def count_repeats(members: Members) -> Repeated | None:
    rows = _sample_rows(members)
    firsts = first_equal(members.name_ids(rows))
    again = firsts[firsts != np.arange(len(rows))]
    if not again.size:
        return None
    return Repeated(len(np.unique(again)), len(again), members.name(rows[again[0]]))


def warn_of_repeats(shards: Iterable[tuple[Path, Repeated | None]]) -> None:
    found = [(path, repeated) for path, repeated in dict(shards).items() if repeated]
    if not found:
        return
    sentences = [
        f"{path} repeats {_plural(names, 'name')}, such as {example!r}, "
        f"which hides {_plural(hidden, 'member')}."
        for path, (names, hidden, example) in found[:MAX_NAMED]
    ]
    if others := found[MAX_NAMED:]:
        total = _plural(sum(repeated.hidden for _, repeated in others), "member")
        sentences.append(f"Repeats also hide {total} in {_plural(len(others), 'more shard')}.")
    sentences.append(
        "Only the last member of each name is read, so samples can be lost or mixed. Pass "
        'repeats="separate" to read them as separate samples, or repeats="last" if the later '
        "members are corrections."
    )
    # warnings.warn would show it only once for each line of code, and not for each opening.
    caller = sys._getframe(2)
    place = caller.f_code.co_filename, caller.f_lineno, caller.f_globals.get("__name__", "")
    warnings.warn_explicit(" ".join(sentences), UserWarning, *place)


def keep_last(members: Members) -> Numbers:
    """The last row of each name that can be in a sample, in the order of the names' first rows."""
    rows = np.flatnonzero(members.suffix_ids)
    last = np.full(len(rows), -1)
    np.maximum.at(last, first_equal(members.name_ids(rows)), rows)
    kept: Numbers = last[last >= 0]
    return kept


def split_into_rounds(members: Members) -> tuple[Numbers, "array[int]"]:
    """The rows that can be in a sample, and the row before which each round ends.

    A *run* is neighbouring members with one key. A *round* is as many runs as can follow one
    another without a repeated name. Samples are then formed in each round on its own, so members
    that lie far apart still meet, but never those from both sides of a restart.
    """
    rows = _sample_rows(members)
    names = first_equal(members.name_ids(rows)).data
    keys = members.key_ids[rows].data
    last_run = array("q", [-1]) * len(rows)  # for each name, the last run that had it
    run_starts, run_keys, ends = array("q"), array("q"), array("q")
    opening = 0  # the present round's first run
    for run, (start, end) in enumerate(_runs(keys, names)):
        run_starts.append(start)
        run_keys.append(keys[start])
        earlier = max(last_run[name] for name in names[start:end])
        if earlier >= opening:
            # In 0.jpg 1.jpg 0.txt 1.jpg, the repeat is 1.jpg, but the keys began again at 0.txt.
            restart = run - (earlier - opening)
            began_before = restart > earlier and run_keys[restart:run] == run_keys[opening:earlier]
            opening = restart if began_before else run
            ends.append(int(rows[run_starts[opening] - 1]) + 1)
        for name in names[start:end]:
            last_run[name] = run
    ends.append(len(members))
    return rows, ends


def _runs(keys: memoryview, names: memoryview) -> Iterator[tuple[int, int]]:
    start = 0
    seen: set[int] = set()
    for at, name in enumerate(names):
        if keys[at] != keys[start] or name in seen:
            yield start, at
            start, seen = at, set()
        seen.add(name)
    yield start, len(names)


def _sample_rows(members: Members) -> Numbers:
    """Files and links with a sample's name. A folder that is listed twice hides nothing."""
    chosen = members.suffix_ids != 0
    chosen[[row for row, other in members.others.items() if other is Kind.NO_DATA]] = False
    return np.flatnonzero(chosen)


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
