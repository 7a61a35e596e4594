import gc
import multiprocessing

import pytest

from loaderlab import resources
from loaderlab.tuning import sameness, search, trials


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    """Real trials are few and short. Which of them wins is for ``test_search.py`` to say."""
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("needs fork: with another start method, these tests would take minutes")
    monkeypatch.setattr(trials, "MAX_EPOCHS", 2)
    monkeypatch.setattr(trials, "MAX_BATCHES", 50)
    monkeypatch.setattr(sameness, "MAX_LISTED", 50)
    monkeypatch.setattr(sameness, "MAX_STREAM", 500)
    monkeypatch.setattr(search, "REPEATS", 1)
    monkeypatch.setattr(resources, "cores", lambda: 1)
    before = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method("fork", force=True)
    gc.freeze()  # tune looks through the collector's objects. Spare it those of the other tests.
    yield
    gc.unfreeze()
    multiprocessing.set_start_method(before, force=True)
