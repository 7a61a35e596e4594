"""Names that a shard holds more than once.

After 'tar rf', the later member is a correction. After a writer restarts its counter, it is another
sample. The file cannot tell us which was meant, so the user chooses.
"""

from array import array
from collections.abc import Iterator
from typing import Literal

import numpy as np

from loaderlab.shards.members import Members, Numbers, first_equal

Repeats = Literal["last", "separate", "warn"] | None


def repeated_names(members: Members) -> str:
    """What to tell the user, worded to follow the shard's path. Empty if no name is repeated."""
    rows, firsts = _sample_rows(members)
    again = rows[firsts != np.arange(len(rows))]
    if not again.size:
        return ""
    return (
        f"repeats the name {members.name(again[0])!r}, of the key {members.key(again[0])!r} "
        f'(repeats in all: {len(again):,}). Pass repeats="separate" if the later members are other '
        'samples, or repeats="last" if they are corrections.'
    )


def keep_last(members: Members) -> Numbers:
    """The last row of each name that can be in a sample, in the order of the names' first rows."""
    rows, firsts = _sample_rows(members)
    last = np.full(len(rows), -1)
    np.maximum.at(last, firsts, rows)
    kept: Numbers = last[last >= 0]
    return kept


def split_into_rounds(members: Members) -> tuple[Numbers, "array[int]"]:
    """The rows that can be in a sample, and the row before which each round ends.

    A *run* is neighbouring members with one key. A *round* is as many runs as can follow one
    another without a repeated name. Samples are then formed in each round on its own, so members
    that lie far apart still meet, but never those from both sides of a restart.
    """
    rows, firsts = _sample_rows(members)
    names, keys = firsts.data, members.key_ids[rows].data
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


def _sample_rows(members: Members) -> tuple[Numbers, Numbers]:
    """Files and links with a sample's name, and where among them each name first occurs."""
    rows = members.file_rows()  # a folder that is listed twice hides nothing
    rows = rows[members.suffix_ids[rows] != 0]
    names = members.key_ids[rows] * len(members.suffixes) + members.suffix_ids[rows]
    return rows, first_equal(names)
