"""What a report says first, how short it is, and that its times are the program's."""

import itertools
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise

import pytest
import torch
from diagnosis_cases import Made
from torch.utils.data import DataLoader, Subset
from watched import fit, new_optimizer, watched

from loaderlab import watch
from loaderlab.diagnosis import Finding, Report
from loaderlab.recording.marking import Marker
from loaderlab.tracing.advice import Tip
from loaderlab.tracing.log import Log, Totals
from loaderlab.watching.following import pulse
from loaderlab.watching.following.ledger import Ledger, Process, Shapes
from loaderlab.watching.reporting import last_seen, pace
from loaderlab.watching.reporting.opening import Loop, opening

FAULT = Finding("not-finite", "fault", "dataset[2]", "", "", "")
RISK = Finding("validation-random", "risk", "dataset", "", "", "")
NOTE = Finding("straggler", "note", "dataset[2]", "", "", "")
KEEPS_UP = Loop("loader 1", "training", [Totals(batches=50, wait=1, step=99)], Tip("It keeps up."))
STARVED = KEEPS_UP._replace(each=[Totals(batches=50, wait=6, step=4)], tip=Tip("Workers.", lost=6))
VALIDATION = STARVED._replace(loader="loader 2", role="validation")


def opens(*loops, ending="well", hang=0, findings=(), blind=False):
    run = sum(loop.whole for loop in loops)
    return opening(ending, hang, Report(findings, (), 8, 8, 1, blind), list(loops), run)


def test_a_healthy_run_opens_with_four_answers():
    assert opens(KEEPS_UP, findings=(NOTE,)) == {
        "Run": "It ended well.",
        "Data": "No fault found. 1 note: `straggler`.",
        "Speed": "The training loop waited for loader 1 for 1% of the run (1 s).",
        "Next": "This run shows nothing to change.",
    }


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, "Workers."),
        ({"ending": "signal"}, "Workers."),
        ({"blind": True}, "Read below what was not checked"),
        ({"findings": (RISK,)}, "Check whether `validation-random`"),
        ({"findings": (FAULT, RISK)}, "Mend `not-finite`"),
        ({"findings": (FAULT,), "ending": "error"}, "Read the error"),
        ({"findings": (RISK,), "ending": "signal", "hang": 30}, "See below where it stood"),
    ],
)
def test_the_one_thing_to_do_next(given, expected):
    assert opens(STARVED, **given)["Next"].startswith(expected)


def test_a_wait_that_is_all_start_up_asks_for_a_longer_run():
    starting = KEEPS_UP._replace(each=[Totals(batches=50, startup=4, step=6)])
    assert opens(starting)["Next"].endswith("watch a longer run.")


def test_epochs_of_very_few_batches_get_no_share():
    short = KEEPS_UP._replace(each=[Totals(epochs=3, batches=6, wait=1)])
    assert opens(short)["Speed"] == "The training loop waited for loader 1 for 1 s."


def test_a_frameworks_copy_of_a_loader_is_named_by_the_line_of_the_original():
    library = {"DataLoader": DataLoader}
    source = "def prepare(loader): return DataLoader(loader.dataset, 8)"
    exec(compile(source, "/site-packages/framework.py", "exec"), library)
    with watch() as run:
        original, line = DataLoader(Made(vector), 4), sys._getframe().f_lineno
        list(library["prepare"](original))
    assert f"at test_report.py:{line}:" in str(run)


def test_what_was_not_seen_is_not_called_right():
    assert opens(KEEPS_UP, blind=True)["Data"] == "Inconclusive: not all of it was seen."


def test_a_hang_opens_with_the_hang():
    first, *_ = opens(STARVED, ending="signal", hang=30).values()
    assert first.startswith("It may have hung: no batch came for 30 s")


@pytest.mark.parametrize(("seconds", "expected"), [(3, 0), (30, 30)])
def test_a_slow_step_is_no_hang(seconds, expected, monkeypatch, tmp_path):
    found = pulse.Doing("step", 0, 0, 50), pulse.Standstill(None, "", None, seconds)
    monkeypatch.setattr(pulse, "read", lambda _: found)
    assert last_seen.stood_still(tmp_path, on_rank(0, batches=50, step=100)) == expected


def test_validation_counts_by_what_it_costs_the_run():
    assert opens(KEEPS_UP, VALIDATION) == opens(KEEPS_UP)
    short = KEEPS_UP._replace(each=[Totals(batches=50, step=9)])
    assert opens(short, VALIDATION)["Speed"].startswith("The validation loop waited for loader 2")


def test_of_two_loaders_that_lose_alike_the_longer_wait_is_named():
    training = STARVED._replace(each=[Totals(batches=50, wait=9, step=4)], tip=Tip("", lost=5))
    assert opens(training, VALIDATION)["Speed"].startswith("The training loop waited")


def test_waits_that_only_together_are_worth_advice_are_added_up():
    loops = [
        loop._replace(each=[Totals(batches=50, wait=wait, step=43)], tip=Tip("Try.", lost=wait))
        for loop, wait in ((STARVED, 9), (VALIDATION, 5))
    ]
    assert opens(*loops)["Speed"].endswith("all loaders took 14% of the run.")


def test_an_error_before_any_loader_is_said_first():
    with pytest.raises(KeyError), watch() as run:
        raise KeyError
    assert str(run).index("It ended with an error.") < str(run).index("nothing to report")


def on_rank(rank, **totals):
    ledger = Ledger(Process(1, 0, rank, 2), 0, None, Log(1))
    ledger.log.totals = Totals(**totals)
    return ledger


@pytest.mark.parametrize(("batches", "expected"), [(2, None), (20, 1)])
def test_no_rank_is_named_from_a_handful_of_batches(batches, expected):
    ledgers = [on_rank(rank, batches=batches, wait=1 + rank, step=1) for rank in (0, 1)]
    assert (pace.slowest(ledgers) or [None])[0] == expected


def vector(i):
    return torch.randn(16, generator=torch.Generator().manual_seed(i))


@pytest.mark.parametrize("read", [0, 0.01])
def test_five_folds_fit_in_fifteen_lines(read, clock):
    data, built = Made(lambda i: time.sleep(read) or vector(i), 40), sys._getframe().f_lineno + 4
    with watch() as run:
        for fold in range(5):
            rest = [i for i in range(40) if i % 5 != fold]
            training = DataLoader(Subset(data, rest), 4, shuffle=True)
            validation = DataLoader(Subset(data, range(fold, 40, 5)), 4)
            optimizer = new_optimizer()
            optimizer.register_step_pre_hook(lambda *_: time.sleep(0.02))
            fit(training, validation, optimizer=optimizer)
    text = str(run)
    assert len(text.splitlines()) <= 15 and "No fault found" in text, text
    assert f"Loaders 1, 3, 5, 7, 9 (training) at test_report.py:{built}:" in text
    assert f"Loaders 2, 4, 6, 8, 10 (validation) at test_report.py:{built + 1}:" in text
    assert ("time.sleep(read)" in text) == ("num_workers" in text) == bool(read)


def test_the_verbose_report_opens_alike_and_validation_has_its_own_words(clock):
    with watch(verbose=True) as run:
        fit(DataLoader(Made(vector), 4, True), DataLoader(Made(lambda i: vector(99 + i)), 4))
    whole, run.verbose = str(run), False
    assert whole.splitlines()[:5] == str(run).splitlines()[:5] and "Not checked" in whole
    assert re.findall(r"\w+ step", whole) == ["training step", "validation step"]


def test_after_a_crash_the_last_batch_stands_beside_the_usual_ones():
    with pytest.raises(ZeroDivisionError), watch() as run:
        for batch in DataLoader(Made(lambda i: {"x": vector(i)}, 13), 4):
            print(1 / (len(batch["x"]) - 1))
    assert run.as_dict()["loaders"][0]["last_seen"][1:] == [
        "That batch held 1 sample: `batch['x']` (1, 16).",
        "The 3 before it held 4 samples: `batch['x']` (4, 16).",
        "If the step needs a full batch, `drop_last=True` leaves out a short one.",
    ]
    assert "It ended with an error" in str(run) and "That batch held 1 sample" in str(run)


def test_shapes_that_vary_are_shown_as_ranges():
    assert last_seen.last_batch([Shapes(8, (("", (8, length)),)) for length in (30, 20, 900)]) == [
        "That batch held 8 samples: `batch` (8, 900).",
        "The 2 before it held 8 samples: `batch` (8, 20 to 30).",
    ]


def test_any_few_batches_can_be_described():
    kinds = [Shapes(size, (("", (size, length)),)) for size in (0, 4, 16) for length in (3, 90)]
    for count in range(1, 5):
        for *batches, untrained in itertools.product(*[kinds] * count, range(5)):
            lines = last_seen.last_batch(batches, untrained)
            assert ("before it held" in lines[-1]) == (count > 1)


def test_the_step_before_a_break_counts(clock):
    optimizer = new_optimizer()
    optimizer.register_step_pre_hook(lambda *_: time.sleep(0.5))
    run = watched(fit, DataLoader(Made(vector), 4), steps=1, optimizer=optimizer)
    assert run.as_dict()["loaders"][0]["seconds"]["step"] == pytest.approx(1, abs=0.01)


def test_our_own_work_is_not_the_loops_wait(clock, monkeypatch):
    monkeypatch.setattr(Marker, "table", clock.slow(Marker.table, 0.01))
    run = watched(fit, DataLoader(Made(lambda i: time.sleep(0.002) or vector(i), 50), 5))
    assert run.as_dict()["loaders"][0]["seconds"]["wait"] == pytest.approx(0.2, abs=0.01)


def slow(seconds, size=80):
    return Made(lambda i: time.sleep(seconds) or vector(i + hash(seconds)), size)


def stepping(seconds):
    optimizer = new_optimizer()
    optimizer.register_step_pre_hook(lambda *_: time.sleep(seconds))
    return optimizer


def line(run, label):
    return next(one for one in str(run).splitlines() if one.startswith(label))


def test_the_wait_of_a_thread_that_reads_ahead_is_not_the_loops(clock):
    optimizer = stepping(0.1)
    with watch() as run, ThreadPoolExecutor(1) as pool:
        batches = iter(DataLoader(slow(0.02), 4))
        while pool.submit(next, batches, None).result() is not None:
            optimizer.step()
    assert "was not seen" in line(run, "Speed") and "num_workers" not in str(run)


def test_a_loop_in_a_thread_of_its_own_is_a_loop(clock):
    with watch() as run, ThreadPoolExecutor(1) as pool:
        pool.submit(fit, DataLoader(slow(0.02), 4), optimizer=stepping(0.02)).result()
    assert "80% of the run" in line(run, "Speed") and "num_workers" in line(run, "Next")


def test_the_waits_for_loaders_side_by_side_add_up(clock):
    optimizer = stepping(0.12)
    with watch() as run:
        for _ in zip(*[DataLoader(slow(0.01), 4) for _ in range(12)], strict=True):
            optimizer.step()
    assert "80% of the run" in line(run, "Speed") and "num_workers" in line(run, "Next")


def test_steps_on_batches_that_were_kept_count_for_the_run(clock):
    optimizer = stepping(0.04)
    with watch() as run:
        for _ in list(DataLoader(slow(0.01), 4)) * 19:
            optimizer.step()
    assert "5% of the run" in line(run, "Speed") and "nothing to change" in line(run, "Next")


@pytest.mark.parametrize("lines", [1, 2, 5, 12])
@pytest.mark.parametrize("read", [0, 0.02])
def test_any_number_of_loaders_fits_in_fifteen_lines(lines, read, clock):
    def two_lines(i):
        time.sleep(read)
        time.sleep(read / 2)
        return vector(i)

    source = "\n".join(["list(DataLoader(held, 4))"] * lines)
    with watch() as run:
        fit(DataLoader(Made(two_lines, 80), 4), optimizer=stepping(0.02))
        exec(source, {"DataLoader": DataLoader, "held": Made(lambda i: vector(99 + i))})
    assert len(str(run).splitlines()) <= 15 and "Loader 1 (training)" in str(run), run
    assert ("time.sleep(read)" in str(run)) == bool(read)


def crash(loader, fails, wrap=iter, epochs=1):
    optimizer = new_optimizer()
    with pytest.raises(ZeroDivisionError), watch() as run:
        for epoch in range(1, epochs + 1):
            for batch in wrap(loader):
                print(1 / (epoch < epochs or not fails(batch)))
                optimizer.step()
    return " ".join(line for entry in run.as_dict()["loaders"] for line in entry["last_seen"])


def one_ahead(loader):
    return (batch for batch, _ in pairwise(chain(loader, [None])))


def test_the_batch_that_crashed_behind_a_wrapper_that_reads_ahead():
    rows = DataLoader(Made(lambda i: torch.ones(900 if i // 4 == 3 else 30)), 4)
    said = crash(rows, lambda batch: batch.shape[1] > 30, one_ahead)
    assert "came 1 earlier stands out. It held 4 samples: `batch` (4, 900)" in said
    assert "3 of the 4 before it held 4 samples: `batch` (4, 30)" in said


@pytest.mark.parametrize(
    "wrap",
    [
        iter,
        one_ahead,
        lambda first: (a for a, _ in zip(first, DataLoader(range(99)), strict=False)),
    ],
)
def test_a_short_last_batch_in_a_later_epoch(wrap):
    said = crash(DataLoader(Made(vector, 21), 4), lambda batch: len(batch) == 1, wrap, epochs=2)
    assert "That batch held 1 sample" in said and "drop_last=True" in said
    assert "10 of the 11 before it held 4 samples" in said


def test_drop_last_is_not_advised_for_validation():
    with pytest.raises(ZeroDivisionError), watch() as run:
        fit(DataLoader(Made(vector), 4))
        [1 / (len(batch) - 1) for batch in DataLoader(Made(lambda i: vector(99 + i), 9), 4)]
    assert "That batch held 1 sample" in str(run) and "drop_last" not in str(run)


def test_samples_that_stay_in_a_list_share_their_shapes():
    data = Made(lambda i: (vector(i), {"boxes": torch.ones(0 if i == 13 else 1 + i % 2, 4)}))
    loader = DataLoader(data, 8, collate_fn=lambda samples: tuple(zip(*samples, strict=True)))
    said = crash(loader, lambda batch: not all(len(one["boxes"]) for one in batch[1]))
    assert "held 8 samples: `batch[0][i]` (16), `batch[1][i]['boxes']` (0 to 2, 4)." in said


def test_hot_spots_of_several_lines_fit_in_a_healthy_report(clock):
    def decode(i):
        time.sleep(0.01)
        time.sleep(0.01)
        time.sleep(0.01)
        return vector(i)

    def collate(samples):
        time.sleep(0.04)
        time.sleep(0.04)
        time.sleep(0.04)
        return torch.stack(samples)

    training = DataLoader(Made(decode), 4, shuffle=True, collate_fn=collate)
    text = str(watched(fit, training, DataLoader(Made(lambda i: vector(99 + i)), 4)))
    assert "collate" in text and "decode" in text and len(text.splitlines()) <= 15
