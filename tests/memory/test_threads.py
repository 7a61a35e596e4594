import itertools
import threading
import time

import pytest

from loaderlab import memory
from loaderlab.memory.threads import Call, ThreadTimeline


def test_each_item_is_done_once_by_threads_that_overlap():
    together, done = threading.Barrier(3, timeout=30), []

    def work(item):
        together.wait()
        done.append(item)

    found = memory.thread_timeline(work, "abcdef", threads=3)
    assert sorted(done) == list("abcdef")
    assert [(call.thread, call.item) for call in found.calls] == [(i % 3, i) for i in range(6)]
    assert all(0 <= call.cpu <= call.end - call.start for call in found.calls)


def test_waiting_is_not_counted_as_computing():
    found = memory.thread_timeline(time.sleep, [0.1, 0.1])
    assert found.seconds >= 0.09 and found.cores_busy < 0.5


def test_the_picture_shows_who_computed_when():
    calls = (Call(0, 0, 0, 0.004, cpu=0.004), Call(1, 1, 0, 0.008, cpu=0.004))
    picture = ThreadTimeline("<work>", 2, calls).picture()
    assert "1.0 cores busy" in picture.text and "<work>" not in picture.html
    assert f"|{'#' * 32}{' ' * 32}|" in picture.text
    assert f"|{'.' * 32}{'#' * 32}|" in picture.text


def test_long_calls_that_took_turns_are_not_drawn_as_computing_together():
    calls = (Call(0, 0, 0, 2, cpu=1), Call(1, 1, 0, 2, cpu=1))
    assert ThreadTimeline("work", 2, calls).picture().text.count(f"|{'~' * 64}|") == 2


def test_a_call_with_no_wait_is_not_joined_to_one_that_took_turns():
    calls = (Call(0, 0, 0, 1, cpu=0.5), Call(0, 1, 1, 2, cpu=1))
    assert f"|{'~' * 32}{'#' * 32}|" in ThreadTimeline("work", 1, calls).picture().text


def test_many_calls_and_idle_threads_draw():
    assert len(memory.thread_timeline(abs, range(50_000)).picture().html) < 1_000_000
    assert "thread 3" in repr(memory.thread_timeline(abs, [1], threads=4))


def test_an_error_passes_through_and_no_thread_is_left():
    before = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        memory.thread_timeline(lambda n: 1 / n, [1, 0, 2, 3])
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((5, [1]), TypeError, "function of one item"),
        ((abs, []), ValueError, "from 1 to 100,000"),
        ((abs, itertools.count()), ValueError, "from 1 to 100,000"),
        ((abs, [1], 0), ValueError, "threads must"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        memory.thread_timeline(*arguments)
