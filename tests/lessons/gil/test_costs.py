import sys
import tracemalloc

import numpy as np
import pytest

from loaderlab.lessons.gil.costs import count_calls, count_objects, peak_bytes

NAMES = [f"name {i}" for i in range(100)]


def closure(names):
    return lambda i: names[i]


@pytest.mark.parametrize(
    "holder",
    [
        {"names": NAMES},
        np.array(NAMES, dtype=object),
        np.array([(name, 0) for name in NAMES], dtype=[("name", object), ("label", int)]),
        closure(NAMES),
    ],
)
def test_objects_are_found_wherever_they_are_held(holder):
    assert count_objects(holder, limit=1000) > len(NAMES)


@pytest.mark.parametrize("holder", [np.array(NAMES), [7] * 100, [np], closure, [dict]])
def test_buffers_shared_objects_and_code_count_for_little(holder):
    assert count_objects(holder, limit=1000) < 5


def test_measuring_leaves_tracing_and_profiling_as_they_were():
    before = tracemalloc.is_tracing(), sys.getprofile()
    assert peak_bytes(lambda: bytes(1_000_000)) > 900_000
    assert count_calls(lambda: [len(name) for name in NAMES]) >= len(NAMES)
    assert (tracemalloc.is_tracing(), sys.getprofile()) == before
