"""The rules on plain records, with no loader and no process."""

import random

import pytest
from records import batch, served

from loaderlab.diagnosis.limits import is_blind, not_checked
from loaderlab.findings.classes import Numbering
from loaderlab.findings.judge import judge
from loaderlab.findings.ranks import Team
from loaderlab.findings.resume import Saved, Stopped
from loaderlab.findings.speed import Pool, straggler
from loaderlab.findings.values import NotFinite, Searched, SteppedOn
from loaderlab.recording.evidence import Evidence, Offered, Raised, Read, Settings
from loaderlab.recording.passes import Draw, Pass


def verdicts(*gathered):
    return [(finding.code, finding.level) for finding in judge(list(gathered))]


def on_ranks(*shares, alone=None):
    ranks = [
        Evidence(Settings(stream=True, rank=rank, ranks=len(shares)), [served(share)])
        for rank, share in enumerate(shares)
    ]
    ranks[0].add([served(alone, "one rank")] if alone else [])
    return verdicts(*ranks)


@pytest.mark.parametrize(
    ("shares", "alone", "codes"),
    [
        ((range(32), range(32, 64)), range(64), []),
        ((range(30), [*range(30, 59), 0]), range(59), []),  # padding
        ((range(32), range(32)), None, ["ranks-overlap"]),
        ((range(40), range(20, 60)), None, ["ranks-overlap"]),
        ((range(40), range(40, 64)), range(64), ["ranks-uneven"]),
        ((range(16), range(16, 32)), range(64), ["samples-dropped"]),
        ((range(32), range(32, 64)), range(70), []),  # drop_last
    ],
)
def test_ranks(shares, alone, codes):
    assert [code for code, _ in on_ranks(*shares, alone=alone)] == codes


@pytest.mark.parametrize("seed", range(100))
def test_ranks_that_draw_with_replacement_do_not_overlap(seed):
    rng = random.Random(seed)
    size, draws = rng.choice([40, 200, 2000]), rng.choice([64, 200])
    assert on_ranks(*([rng.randrange(size) for _ in range(draws)] for _ in range(2))) == []


@pytest.mark.parametrize(
    ("rest", "complete", "level"),
    [
        (range(16, 200), True, None),
        (range(199, 15, -1), True, "note"),
        (range(15, 200), True, "fault"),
        (range(17, 200), True, "fault"),
        (range(16, 100), False, None),
        (range(100), False, "fault"),
        (range(24, 150), False, "fault"),
    ],
)
def test_a_resume_after_two_steps(rest, complete, level):
    saved = Saved("unbroken", 0, 2)
    passes = [served(range(200), "unbroken"), served(rest, saved.resumed, complete=complete)]
    evidence = Evidence(
        Settings(stream=True), [*passes, Stopped(saved), Offered("state", "dataset")]
    )
    assert verdicts(evidence) == [("resume-differs", level)] * bool(level)


@pytest.mark.parametrize(("held", "faults"), [(range(64, 80), 0), (range(63, 80), 1)])
def test_splits_share_their_labels_and_must_not_share_a_sample(held, faults):
    training = Evidence(Settings(stream=True, role="training"), [served(range(64))])
    validation = Evidence(Settings(stream=True, role="validation"), [served(held)])
    assert verdicts(training, validation) == [("splits-overlap", "fault")] * faults


@pytest.mark.parametrize(("names", "level"), [("bcdefgh", "fault"), ("cg", "risk")])
def test_a_test_set_of_a_few_classes_may_number_them_itself(names, level):
    def evidence(role, start, names):
        table = Numbering("dataset.table", {name: i for i, name in enumerate(names)})
        one = served(range(start, start + 64), label=lambda sample: sample % len(names))
        return Evidence(Settings(stream=True, role=role), [one, table])

    both = evidence("training", 0, "abcdefgh"), evidence("validation", 64, names)
    assert verdicts(*both) == [("classes-differ", level)]


@pytest.mark.parametrize(("role", "level"), [("training", "risk"), ("unknown", "note")])
def test_sorted_classes_by_role(role, level):
    def evidence(role, start):
        one = served(range(start, start + 128), label=lambda sample: sample % 128 // 32)
        return Evidence(Settings(stream=True, role=role), [one])

    assert verdicts(evidence(role, 0), evidence("validation", 128)) == [("poorly-shuffled", level)]


@pytest.mark.parametrize("seed", range(100))
def test_a_real_shuffle_is_never_poor(seed):
    rng = random.Random(seed)
    size, classes = rng.choice([32, 64, 400]), rng.choice([2, 3, 8])
    one = served(rng.sample(range(size), size), label=lambda sample: sample * classes // size)
    assert verdicts(Evidence(Settings(stream=True, role="training"), [one])) == []


@pytest.mark.parametrize(("bad", "level"), [((3,), "fault"), ((0, 1, 2), "note")])
def test_nan_in_one_sample_or_in_most(bad, level):
    records = [Searched(4), NotFinite("[0]", bad, "NaN", len(bad))]
    assert verdicts(Evidence(Settings(), records)) == [("not-finite", level)]


@pytest.mark.parametrize(
    ("bad", "gaps", "spoiled", "level"),
    [
        (10, False, None, "fault"),
        (30, False, None, "risk"),  # as in a mask
        (10, True, None, "risk"),  # missing labels among known ones
        (1, True, None, "fault"),
        (10, False, False, "risk"),  # the step deals with it
        (1, False, False, "risk"),
        (10, True, True, "fault"),
        (90, True, True, "fault"),
        (90, False, False, "note"),
    ],
)
def test_nan_that_may_mark_a_missing_value(bad, gaps, spoiled, level):
    records = [Searched(100), NotFinite("[0]", tuple(range(bad)), "NaN", bad, gaps)]
    records += [] if spoiled is None else [SteppedOn("[0]", spoiled)]
    assert verdicts(Evidence(Settings(), records)) == [("not-finite", level)]


@pytest.mark.parametrize(("threads", "notes"), [(1, 0), (2, 0), (8, 1)])
def test_thread_pools_against_the_cores(threads, notes):
    evidence = Evidence(Settings(workers=4), [Pool("openblas", threads, 8)])
    assert verdicts(evidence) == [("threads-oversubscribed", "note")] * notes


@pytest.mark.parametrize(
    ("slow_in_each_epoch", "expected"),
    [
        (({9}, {9}), [("straggler", "note")]),
        (({0}, {0}), []),  # opening the stream, in one worker only
        (({2, 5, 9}, {3, 7, 9}), []),  # shuffled, so position 9 is not one sample
    ],
)
def test_a_straggler_in_a_stream(slow_in_each_epoch, expected):
    reads = [
        Read(worker, (n,), (0.5 if not worker and n in slow else 0.001,), n == 0)
        for slow in slow_in_each_epoch
        for worker in range(2)
        for n in range(12)
    ]
    found = straggler(Evidence(Settings(stream=True, workers=2), reads))
    assert [(finding.code, finding.level) for finding in found] == expected


@pytest.mark.parametrize(
    ("shares", "records", "level"),
    [
        ((range(32), range(32)), [], "risk"),
        ((range(32), range(32)), [Team(replicas=True)], "fault"),
        ((range(32), range(31, -1, -1)), [], "fault"),
        ((range(32), range(31, -1, -1)), [Team(apart=True)], "risk"),
        ((range(32), range(32), range(32, 64), range(32, 64)), [Team(replicas=True)], "note"),
        ((range(32), range(32), range(16, 48), range(16, 48)), [], "fault"),
    ],
)
def test_watched_ranks_with_equal_batches_may_share_one_model(shares, records, level):
    settings = {"stream": True, "watched": True, "ranks": len(shares)}
    ranks = [
        Evidence(Settings(rank=rank, **settings), [served(share), *records])
        for rank, share in enumerate(shares)
    ]
    (finding,) = judge(ranks)
    assert (finding.code, finding.level) == ("ranks-overlap", level)
    assert "accelerator.prepare(loader)" in finding.fix


@pytest.mark.parametrize(
    ("epochs", "expected"),
    [
        ((("ab", "cd"), ("da", "cb")), []),
        ((("ab", "cd"), ("da", "ab")), [("stream-duplicated", "risk")]),
        ((("ab", "bd"), ("da", "cb")), [("stream-duplicated", "risk")]),
    ],
)
def test_workers_take_their_shards_from_a_shuffled_list(epochs, expected):
    noise = random.Random(0)

    def read(name, epoch, *shares):
        done = Pass(name, epoch, draws=[Draw("sample", "dataset.rng", "Random", 1, 2)], ended=True)
        for worker, shards in enumerate(shares):
            samples = [(noise.random(), f"{shard}{i}") for shard in shards for i in range(8)]
            done.add(batch(samples, label=lambda sample: sample[1]), worker)
        return done

    records = [read("alone", 0, "abcd"), read("alone", 1, "cadb")]
    records += [read("served", epoch, *shares) for epoch, shares in enumerate(epochs)]
    assert verdicts(Evidence(Settings(stream=True, workers=2), records)) == expected


@pytest.mark.parametrize(
    "error",
    [
        "RuntimeError: Cannot re-initialize CUDA in forked subprocess.",
        "AcceleratorError: CUDA error: initialization error",
    ],
)
def test_cuda_fails_in_our_fork_and_is_a_fault_only_in_the_loaders_own(error):
    in_a_read, in_the_loop = Raised("sample", (0,), error), Pass("served", 0, error=error)
    for workers, record in ((0, in_a_read), (0, in_the_loop), (2, in_the_loop)):
        gathered = [Evidence(Settings(workers=workers, wrapped=True), [record])]
        assert verdicts(*gathered) == [] and is_blind(gathered)
        assert "cannot use CUDA. `loaderlab watch`" in not_checked(gathered)[0].why
    assert verdicts(Evidence(Settings(workers=2), [in_a_read])) == [("sample-fails", "fault")]


def resumed(unbroken, rest, following=(), epoch=0, keyed=False):
    saved = Saved("unbroken", epoch, 2)

    def one(samples, name, number):
        done = served(samples, name, number, complete=bool(following))
        done.table.keys = list(samples) if keyed else done.table.keys
        return done

    records = [one(unbroken, "unbroken", number) for number in range(2)]
    records += [Stopped(saved), one(rest, saved.resumed, epoch)]
    records += [one(following, saved.resumed, epoch + 1)] if following else []
    return verdicts(Evidence(Settings(), [Offered("state", "loader"), *records]))


@pytest.mark.parametrize(("epoch", "found"), [(0, [("resume-differs", "fault")]), (1, [])])
def test_a_short_epoch_after_a_resume_needs_an_unbroken_one_beside_it(epoch, found):
    assert resumed(range(200), range(16, 200), range(160), epoch) == found


def test_one_repeated_key_shows_that_an_epoch_draws_with_replacement():
    found = resumed([*range(199), 50], [3, *range(1000, 1100)], keyed=True)
    assert found == [("resume-differs", "note")]
