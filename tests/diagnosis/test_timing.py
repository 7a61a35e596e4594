"""A read's time leaves out the wait for a core, but only the wait during that read."""

import pytest

from loaderlab.diagnosis.experiments import reader


@pytest.mark.parametrize(("waited", "counted"), [(0, 3), (2, 1)])
def test_an_earlier_wait_for_a_core_does_not_shorten_a_read(monkeypatch, waited, counted):
    class Clock:
        now, queued = 0, 50
        perf_counter = staticmethod(lambda: Clock.now)
        thread_time = staticmethod(lambda: 0)

    def read():
        Clock.now += 3
        Clock.queued += waited

    monkeypatch.setattr(reader, "time", Clock)
    monkeypatch.setattr(reader, "seconds_queued", lambda: Clock.queued)
    assert reader._timed(read) == (None, counted)
