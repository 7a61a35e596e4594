"""The contract with torch's private names, and that the hooks leave nothing behind."""

import ctypes
import multiprocessing
import signal
import subprocess
import sys

import pytest
from planted import Costly
from threads import our_threads
from torch.utils.data import DataLoader, dataloader
from torch.utils.data._utils import fetch, worker
from toy_datasets import FailsAtFive, Stream, forked

from loaderlab import trace
from loaderlab.observing import hooks


def state():
    hooked = [getattr(getattr(module, kind), name) for module, kind, name, _ in hooks._HOOKS]
    ours = our_threads()
    return [*hooked, dataloader.warnings], sys.getswitchinterval(), ours


def test_torch_has_every_private_name_that_we_use():
    state()
    loader = DataLoader(range(4), num_workers=1, persistent_workers=True)
    iterator = iter(loader)
    for name in (*hooks._SETTINGS, *hooks._TASKS, "_dataset", "_in_order"):
        assert hasattr(iterator, name), name
    assert loader._iterator is iterator
    assert set(iterator._task_info) == {0, 1}
    assert "fetch" in worker._worker_loop.__code__.co_names
    assert {"dataset", "collate_fn"} <= set(vars(fetch._MapDatasetFetcher([], True, len, False)))
    assert "dataset_iter" in vars(fetch._IterableDatasetFetcher(Stream(1), True, len, False))


@pytest.mark.parametrize("ending", ["the end", "break", "an error"])
def test_hooks_exist_only_while_an_epoch_runs(ending):
    before = state()
    traced = trace(DataLoader(FailsAtFive(9) if ending == "an error" else range(9)))
    assert state() == before
    try:
        for _ in traced:
            assert state()[0] != before[0] and sys.getswitchinterval() == before[1]
            if ending == "break":
                break
    except LookupError:
        assert ending == "an error" and state() == before
    assert state() == before


def test_a_missing_class_leaves_waits_and_steps_and_is_named(monkeypatch):
    renamed = [*hooks._HOOKS, (dataloader, "_Renamed", "fetch", None)]
    monkeypatch.setattr(hooks, "_HOOKS", renamed)
    traced = trace(DataLoader(range(3), num_workers=1))
    assert [int(batch) for batch in traced] == [0, 1, 2]
    assert [record.fetch for record in traced.batches] == [None] * 3
    assert "has no `_Renamed.fetch`" in str(traced.summary())


@pytest.mark.parametrize("names", ["_SETTINGS", "_TASKS"])
def test_a_missing_attribute_leaves_waits_and_steps_and_is_named(names, monkeypatch):
    monkeypatch.setattr(hooks, names, (*getattr(hooks, names), "_renamed"))
    traced = trace(DataLoader(range(3), num_workers=1))
    assert [int(batch) for batch in traced] == [0, 1, 2]
    assert "has no `_renamed`" in str(traced.summary())


def test_persistent_workers_serve_the_plain_loader_before_between_and_after():
    loader = DataLoader(range(12), batch_size=2, num_workers=2, persistent_workers=True)
    plain = [batch.tolist() for batch in loader]
    workers, traced = set(multiprocessing.active_children()), trace(loader)
    next(iter(traced))  # the orders that it leaves behind are marked
    assert [batch.tolist() for batch in loader] == plain
    assert [batch.tolist() for batch in traced] == plain
    assert [list(record.indices) for record in traced.batches] == plain[:1] + plain
    assert set(multiprocessing.active_children()) == workers


class LoadsForItself(Costly):
    def __getitem__(self, index):
        return sum(int(batch) for batch in DataLoader(range(index + 1)))


@pytest.mark.parametrize("workers", [0, 2])
def test_other_loaders_are_left_out(workers):
    loader = DataLoader(LoadsForItself(4), **forked(workers))
    traced, other = trace(loader), trace(DataLoader(range(3)))
    for _ in traced:
        assert len(list(loader)) == 4 and len(list(other)) == 3
    assert [record.indices for record in traced.batches] == [(0,), (1,), (2,), (3,)]
    assert traced._trace_log.totals.taken == 4 and len(other.batches) == 12


def test_a_trace_inside_a_trace_lets_both_see():
    inner = trace(DataLoader(range(4), num_workers=1))
    outer = trace(2 * batch for batch in inner)
    assert [int(batch) for batch in outer] == [0, 2, 4, 6]
    assert [r.worker for r in inner.batches] == [r.worker for r in outer.batches][:4] == [0] * 4


def test_a_hook_that_someone_put_over_ours_stays_and_works(monkeypatch):
    kind, calls = fetch._MapDatasetFetcher, []
    monkeypatch.setattr(kind, "fetch", kind.fetch)  # so that it is restored at the end
    monkeypatch.setattr(hooks, "_installed", {})
    traced = trace(DataLoader(range(2)))
    for _ in traced:
        if not calls:
            ours = kind.fetch
            kind.fetch = theirs = lambda *given, ours=ours: calls.append(1) or ours(*given)
            calls.append(0)
    assert kind.fetch is theirs
    assert [int(batch) for batch in traced] == [0, 1] and calls == [0, 1, 1, 1]
    assert all(record.fetch for record in traced.batches)


class SleepsInC(Costly):
    def __getitem__(self, index):
        return ctypes.CDLL(None).usleep(20_000)  # -1 if a signal cut it short


@pytest.mark.skipif(sys.platform == "win32", reason="needs usleep and an alarm")
def test_the_users_alarm_and_sleeps_in_c_are_untouched():
    signal.setitimer(signal.ITIMER_REAL, 1000)
    try:
        handler = signal.getsignal(signal.SIGALRM)
        assert [int(batch) for batch in trace(DataLoader(SleepsInC(3)))] == [0, 0, 0]
        assert signal.getitimer(signal.ITIMER_REAL)[0] > 900
        assert signal.getsignal(signal.SIGALRM) is handler
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def test_a_program_can_end_in_the_middle_of_an_epoch():
    program = (
        "from torch.utils.data import DataLoader; from loaderlab import trace\n"
        "kept = [iter(trace(DataLoader(range(99), num_workers=n))) for n in (0, 1)]\n"
        "print(*(int(next(batches)) for batches in kept))"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert (result.returncode, result.stdout.split(), result.stderr) == (0, [b"0", b"0"], b"")
