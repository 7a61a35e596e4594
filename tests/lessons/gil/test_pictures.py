import sys

import pytest

from loaderlab.lessons.gil import pictures


@pytest.mark.parametrize(("locked", "counts"), [(False, [3, 2, 2, 3]), (True, [3, 3, 3, 3])])
def test_an_update_is_lost_only_when_paused_midway_without_the_lock(locked, counts):
    assert [pictures.race(pause, locked)[-1].count for pause in range(4)] == counts
    assert [f"says {counts[p]}" in pictures.draw_race(p, locked).text for p in range(4)] == [
        True
    ] * 4


def test_the_thread_widget_applies_the_interval_and_puts_it_back():
    usual, seen = sys.getswitchinterval(), []
    explorer = pictures.explore_threads(
        {"look": lambda: seen.append(sys.getswitchinterval())}, "look"
    )
    explorer.controls["switch_ms"].value = 20
    assert seen[-1] == pytest.approx(0.02) and sys.getswitchinterval() == usual
    assert "look in 2 threads" in explorer.canvas.value


def test_the_thread_widget_starts_at_a_workload_that_exists():
    assert "mine in 2 threads" in pictures.explore_threads({"mine": list}, "removed").canvas.value
    assert "mine in 2 threads" in pictures.explore_threads({"mine": list}).canvas.value
    with pytest.raises(ValueError, match="at least one workload"):
        pictures.explore_threads({}, "removed")
