"""Every code on plain records: those that raise it, and like ones that must not."""

import re

import pytest
from lesson_files import ROOT
from records import batch, counted
from torch import tensor

from loaderlab.findings import finding, judge
from loaderlab.findings.batches import Field
from loaderlab.findings.classes import Numbering
from loaderlab.findings.dropping import Swallowed
from loaderlab.findings.files import FileMoved
from loaderlab.findings.listings import Listed
from loaderlab.findings.memory import LargeContainer
from loaderlab.findings.padding import Padding
from loaderlab.findings.ranges import Spread
from loaderlab.findings.speed import Rows
from loaderlab.findings.state import Overwritten, Reread, Stored, Update
from loaderlab.findings.weights import Weights
from loaderlab.inspecting.pickling import Unpicklable
from loaderlab.recording.evidence import Evidence, Raised, Read, Settings, Size
from loaderlab.recording.fields import Fields
from loaderlab.recording.passes import Draw, Pass
from loaderlab.recording.rows import Table
from loaderlab.recording.sampling import Ranks, SamplerFacts
from loaderlab.sandbox.records import Busy, Died

# test_rules.py, test_ranges.py and tests/watching/test_growth.py have these.
ELSEWHERE = {"ranks-overlap", "resume-differs", "splits-overlap", "poorly-shuffled", "not-finite"}
ELSEWHERE |= {"threads-oversubscribed", "straggler", "stream-duplicated", "range-differs"}
ELSEWHERE |= {"memory-keeps-growing"}
SHUFFLER = SamplerFacts("sampler", "sampler", "", False, False, promised=((2,),) * 3)
READ_TWICE = Reread(tuple(range(8)), ({"": 1},) * 8, ({"": 1},) * 8, False, True)
KEYS = (3, 1, 4, 0, 5, 2, 7, 6)


def one(*records, **settings):
    return [Evidence(Settings(**{"workers": 2} | settings), records)]


def draws(*starts):
    """Each is an epoch, a worker and the state that it began in."""
    passes = {epoch: Pass("served", epoch) for epoch, _, _ in starts}
    for epoch, worker, state in starts:
        draw = Draw("sample", "dataset.rng", "Random", state, state + 1, worker=worker)
        passes[epoch].draws.append(draw)
    return list(passes.values())


def orders(*each):
    return [Pass.of("sampler", i, Table([*keys]), [4, 4], True) for i, keys in enumerate(each)]


def served(name, epoch, value, label=lambda key: key % 2):
    done = Pass(name, epoch, ended=True)
    done.add(batch(list(map(value, range(8))), label, keys=range(8)), worker=0)
    return done


def listings(label):
    passes = [served(name, e, int) for name in ("sorted", "sorted again") for e in (0, 1)]
    return one(Listed("photos"), *passes, *(served("shuffled", e, int, label) for e in (0, 1)))


def validation(*records):
    return one(role="training") + one(*records, role="validation")


def numbered(held, labels=(0,), trained=(0, 1)):
    """Validation has the table ``held``, and serves ``labels``."""
    table = Numbering("dataset.names", {"cat": 0, "dog": 1})
    first = served("served", 0, int, lambda key: trained[key % len(trained)])
    second = served("served", 0, lambda key: key + 9, lambda key: labels[key % len(labels)])
    training = one(table, first, role="training")
    return training + one(Numbering("dataset.names", held), second, role="validation")


def ranks(*each):
    return [one(*records, rank=rank, ranks=2)[0] for rank, records in enumerate(each)]


def cache(sizes):
    return Stored("dataset.seen", "container", sizes, (True, True, False), False, True, True)


def table(blank):
    return Stored("dataset.rows", "array", (8,) * 4, (True, True, False), True, blank, True)


PAIRS = {  # for each code: its level, the evidence that raises it, and the evidence that must not
    "worker-died": ("fault", one(Died(Busy(1, "sample", (3,)), -11)), one()),
    "sample-fails": ("fault", one(Raised("sample", (3,), "OSError: no")), one(Size(4))),
    "collate-fails": (
        "fault",
        one(Raised("collate", (3,), "TypeError", "[0]", "is None")),
        one(),
    ),
    "batch-not-sendable": ("fault", one(Field("unsendable", "[0]", "a generator")), one()),
    "not-picklable": (
        "fault",
        one(Unpicklable("dataset.f", "lambda"), start_method="spawn"),
        one(),
    ),
    "shared-file-offset": (
        "fault",
        one(FileMoved(0, 7, "dataset.file", "a"), FileMoved(1, 7, "dataset.file", "a")),
        one(FileMoved(0, 7, "dataset.file", "a"), FileMoved(1, 8, "dataset.other", "b")),
    ),
    "samples-aliased": ("fault", one(Overwritten("sample", 0, "[0]", "dataset.buffer")), one()),
    "dataset-mutated": ("risk", one(READ_TWICE, table(False)), one(READ_TWICE, table(True))),
    "samples-dropped": (
        "risk",
        one(Swallowed("OSError")),
        one(SHUFFLER, *orders(KEYS, KEYS[::-1], KEYS), Size(8)),
    ),
    "ranks-uneven": (
        "fault",
        ranks([counted(0, 4, 16, True)], [counted(0, 5, 17, True)]),
        ranks([counted(0, 4, 16, False)], [counted(0, 5, 17, True)]),
    ),
    "classes-differ": ("fault", numbered({"dog": 0}), numbered({"cat": 0})),
    "sampler-weights": (
        "fault",
        one(Size(8), Weights("sampler.weights", 2, True, False)),
        one(Size(8), Weights("sampler.weights", 8, True, False)),
    ),
    "rng-shared-by-workers": (
        "fault",
        one(*draws((0, 0, 10), (0, 1, 10))),
        one(*draws((0, 0, 10), (0, 1, 20))),
    ),
    "rng-repeats-each-epoch": (
        "fault",
        one(*draws((0, 0, 10), (1, 0, 10))),
        one(*draws((0, 0, 10), (1, 0, 10)), role="validation") + one(),
    ),
    "order-repeats-each-epoch": (
        "risk",
        one(SHUFFLER, *orders(KEYS, KEYS, KEYS)),
        one(SHUFFLER, *orders(KEYS, KEYS, KEYS[::-1])),
    ),
    "ranks-padded": ("risk", one(Ranks("sampler", 2, 10, (0,))), one(Ranks("sampler", 2, 10, ()))),
    "rng-shared-by-ranks": (
        "risk",
        ranks(draws((0, 0, 10)), draws((0, 0, 10))),
        ranks(draws((0, 0, 10)), draws((0, 0, 20))),
    ),
    "validation-random": (
        "risk",
        validation(served("served", 0, int), served("served", 1, lambda key: key + 9)),
        validation(served("served", 0, int), served("served", 1, int)),
    ),
    "listing-order": ("risk", listings(lambda key: 1 - key % 2), listings(lambda key: key % 2)),
    "padding-in-labels": ("risk", one(Padding(100, 40, 40)), one(Padding(100, 40, 0))),
    "mostly-padding": ("note", one(Padding(100, 80, 0)), one(Padding(100, 70, 0))),
    "worker-idle": (
        "risk",
        one(Pass("served", 0, steps=4, workers={0}, ended=True), stream=True),
        one(Pass("served", 0, steps=4, workers={0}), stream=True),
    ),
    "lists-transposed": ("risk", one(Field("transposed", "['tags']")), one()),
    "dataset-update-ignored": ("risk", one(Update("before_epoch", ("dataset.size",))), one()),
    "worker-state-lost": (
        "risk",
        one(READ_TWICE, cache((0, 4, 8, 8))),
        one(READ_TWICE, cache((0, 4, 8, 8)), persistent=True),
    ),
    "worker-memory-grows": ("risk", one(LargeContainer("dataset.rows", 9**6, 2**25, False)), one()),
    "oversized-storage": ("risk", one(Field("oversized", "[0]", "1 KiB on 1 MiB")), one()),
    "batch-not-pinnable": ("risk", one(Field("unpinned", ".x", "keeps 1 out of reach")), one()),
    "float64-batch": ("note", one(Field("float64", "[1]")), one()),
    "value-range": (
        "note",
        one(Spread("[0]", (0,), (0,), 0, 0.004, flat=0.004)),
        one(Spread("[0]", (0,), (0,), 0, 0.004, flat=0.004), Spread("[0]", (0,), (1,), 0, 1)),
    ),
    "per-item-fetch": (
        "note",
        one(Rows("dataset.x", 64), Size(5000), Read(0, (0,), (0.1,), True)),
        one(Rows("dataset.x", 64), Size(500)),
    ),
}


def verdicts(gathered):
    return [(found.code, found.level) for found in judge.judge(gathered)]


@pytest.mark.parametrize("code", PAIRS)
def test_a_code_on_plain_records(code):
    level, raising, healthy = PAIRS[code]
    assert (verdicts(raising), verdicts(healthy)) == ([(code, level)], [])


@pytest.mark.parametrize(
    ("options", "levels"),
    [
        ({"labels": (1,)}, []),  # they have been turned into training's numbers
        ({"labels": (0, 7), "trained": (0, 7)}, ["risk"]),  # no field goes by the tables
    ],
)
def test_tables_that_differ_are_a_fault_only_if_labels_follow_them(options, levels):
    assert [level for _, level in verdicts(numbered({"dog": 0}, **options))] == levels


def test_no_code_is_left_out():
    assert PAIRS.keys() | ELSEWHERE == finding.CODES.keys()


def test_the_contributors_example_is_a_whole_finding(monkeypatch):
    page = (ROOT / "docs/development.md").read_text(encoding="utf-8")
    [source] = re.findall(r"```python\n(.*?)```", page, flags=re.S)
    for name in ("rule", "look", "CODES"):
        copy = type(getattr(finding, name))(getattr(finding, name))
        monkeypatch.setattr(finding, name, copy), monkeypatch.setattr(judge, name, copy)
    scope = vars(finding) | {"Evidence": Evidence}
    exec(
        "import numpy as np; from loaderlab import lesson_links; from typing import Iterator",
        scope,
    )
    exec(source, scope)
    for labels, expected in (([0, -1], [("negative-labels", "risk")]), ([0, 1], [])):
        records = judge.examine(Fields.of(tensor(labels)), (0, 1), [], 1)
        assert verdicts(one(*records)) == expected
