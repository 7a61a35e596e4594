"""A watch keeps nothing alive that the program has freed, and is in nobody's way."""

import gc
import sys
import threading
import weakref

import numpy as np
import pytest
from diagnosis_cases import Flow, Made
from diagnosis_cases.state import Stored, table
from threads import our_threads
from torch.utils.data import DataLoader, default_collate

from loaderlab import trace, watch
from loaderlab.watching.following.examiner import Examiner


class Trainer:
    def __init__(self):
        self.loader = DataLoader(Made(int), 4, collate_fn=self.collate)

    def collate(self, samples):
        return default_collate(samples)


def test_a_trainer_that_its_own_loader_holds_is_freed():
    with watch():
        gone = weakref.ref(trainer := Trainer())
        list(trainer.loader)
        del trainer
        gc.collect()
        assert gone() is None


def test_a_table_that_the_dataset_drops_between_epochs_is_freed():
    data = Stored(table(), np.copy)
    with watch():
        list(loader := DataLoader(data, 4))
        gone, data.rows = weakref.ref(data.rows), None
        assert gone() is None and loader.dataset is data


def test_a_shard_that_a_stream_has_dropped_is_freed():
    shards = []

    def read():
        for _ in range(3):
            shards.append(weakref.ref(shard := table(64)))
            for i in range(64):
                yield shard[i].copy()

    with watch():
        alive = [shards[0]() is not None for _ in DataLoader(Flow(read), 8)]
    assert alive == [True] * 8 + [False] * 16


def test_a_stream_keeps_what_locals_gave_it():
    def read(task="count"):
        fields = locals()
        for _ in range(40):
            yield "{task}".format(**fields)

    with watch():
        assert len(list(DataLoader(Flow(read), 4))) == 10


def test_a_program_may_wait_for_all_its_threads():
    before = threading.enumerate()
    with watch():
        list(DataLoader(Made(int), 4))
        assert our_threads() and set(threading.enumerate()) <= set(before)


def test_a_collector_that_another_thread_has_paused_is_left_to_it(monkeypatch):
    monkeypatch.setattr(gc, "isenabled", lambda: False)  # and that thread starts it again at once
    Examiner().guarded(int)
    monkeypatch.undo()
    assert gc.isenabled()


def test_a_traced_generator_is_true():
    class Wrapper:
        def __iter__(self):
            yield from DataLoader(range(4))

    assert iter(trace(Wrapper()))


@pytest.mark.parametrize(("status", "ending"), [(0, "well"), (None, "well"), (1, "with an error")])
def test_leaving_a_block_through_exit(status, ending):
    with pytest.raises(SystemExit), watch() as run:
        list(DataLoader(range(8)))
        sys.exit(status)
    assert f"It ended {ending}." in str(run)
