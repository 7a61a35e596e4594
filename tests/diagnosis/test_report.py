import json
import re
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from diagnosis_cases import Made, loader
from diagnosis_cases.randomness import as_a_bound_method_in_the_collate_object
from diagnosis_cases.samplers import weights_follow_the_subset
from torch.utils.data import DataLoader

import loaderlab
from loaderlab import diagnose
from loaderlab.findings.judge import CODES

ROOT = Path(__file__).parents[2]


def test_a_report_reads_in_both_forms_and_user_text_stays_text():
    def read(i):
        if i == 2:
            raise OSError("<script>alert(1)</script> cat.jpg")
        return i

    report = diagnose(loader(Made(read, 5), workers=0))
    forms = report._repr_mimebundle_()
    assert not report.ok
    assert "<script>" not in forms["text/html"] and "&lt;script&gt;" in forms["text/html"]
    assert forms["text/plain"] == str(report)
    for expected in ("1 fault", "FAULT sample-fails at dataset[2]", "cat.jpg", "Read 4 of 5"):
        assert expected in str(report)
    plain = json.loads(json.dumps(report.as_dict()))
    assert set(plain["findings"][0]) == {"code", "level", "where", "evidence", "fix", "lesson"}


def test_a_pasted_fix_leaves_the_bad_samples_out():
    names = {"torch": torch, "dataset": Made(lambda i: None if i in (2, 3, 9) else i)}
    exec(diagnose(loader(names["dataset"], workers=0)).findings[0].fix, names)
    report = diagnose(loader(names["dataset"], workers=0))
    assert (report.findings, report.samples_read) == ((), 21)


def test_a_pasted_fix_reseeds_the_workers():
    module = pytest.importorskip("augmentation_duplicated_across_workers")
    names = {"torch": torch, "np": module.np}
    exec(diagnose(module.broken()).findings[0].fix, names)
    assert diagnose(loader(module.NoisyPoints(), worker_init_fn=names["reseed"])).ok


class Steps(Made):
    def __init__(self, name):
        self.size, self.steps = 16, {name: np.random.default_rng(0)}
        self.held = dict(self.steps)  # as a transform may hold the dataset's generator

    def __getitem__(self, i):
        return torch.tensor([step.random() for step in self.held.values()])


@pytest.mark.parametrize("name", ["crop", "random crop", "size < 9"])
def test_the_fix_for_a_generator_works_under_any_key(name):
    exec(diagnose(loader(Steps(name))).findings[0].fix, names := {"torch": torch, "np": np})
    assert diagnose(loader(Steps(name), worker_init_fn=names["reseed"])).ok


def test_thread_local_data_is_no_local_function():
    data = Made(int)
    data.connections = {"train.db": threading.local()}
    assert "'connections': None" in diagnose(loader(data)).findings[0].fix


def test_a_traced_loader_stands_for_its_original():
    traced = loaderlab.trace(as_a_bound_method_in_the_collate_object(None))
    assert diagnose(traced).findings[0].code == "rng-shared-by-workers"


@pytest.mark.parametrize(
    ("subject", "options", "error", "message"),
    [
        ([1, 2], {}, TypeError, "got list. Wrap a dataset"),
        (None, {}, TypeError, "needs a DataLoader"),
        (DataLoader([1]), {"seconds": 0}, ValueError, "positive"),
        (DataLoader([1]), {"seconds": float("nan")}, ValueError, "finite"),
        (DataLoader([1]), {"seconds": "5"}, TypeError, "a number"),
        (DataLoader([1]), {"label": 1}, TypeError, "label must be a function"),
        (DataLoader([1]), {"before_epoch": lambda epoch: 0}, ValueError, "before_epoch.*TypeError"),
        (weights_follow_the_subset(None), {"label": lambda s: s[1]}, ValueError, "label.*KeyError"),
    ],
)
def test_misuse_is_named(subject, options, error, message):
    with pytest.raises(error, match=message):
        diagnose(subject, **options)


def test_too_little_time_is_reported(clock):
    report = diagnose(DataLoader(range(8)), before_epoch=lambda *_: clock.advance(60))
    assert report.samples_read == 0 and "Time ran out" in str(report) and not report.ok


def test_names_cannot_forge_a_line_or_send_an_escape_code():
    odd = "a\x1b[2J\nFORGED"
    data = type(odd, (Made,), {})(lambda i: {odd: getattr(data, odd).random()})
    setattr(data, odd, np.random.default_rng(0))
    report = diagnose(loader(data))
    texts = [str(report), *(text for one in report.findings for text in vars(one).values())]
    assert report.findings[0].where == "dataset.a\\x1b[2J\\nFORGED"
    assert not [text for text in texts if re.search(r"\x1b|\n *FORGED", text)]
    with pytest.raises(TypeError, match=r"got a\\x1b\[2J\\nFORGED"):
        diagnose(data)


class Chained:
    def __init__(self, *loaders):
        self.loaders = loaders

    def __iter__(self):
        for one in self.loaders:
            yield from one


AT_IMPORT = np.random.default_rng(0)


def from_a_global(i):
    return AT_IMPORT.random()


@pytest.mark.parametrize(
    ("subject", "options", "what"),
    [
        (Chained(DataLoader([1]), DataLoader([2])), {}, "its other DataLoaders"),
        (loader(Made(abs), 0), {"validation": DataLoader([])}, "whether the splits overlap"),
        (loader(Made(from_a_global), multiprocessing_context="spawn"), {}, "whether workers share"),
    ],
)
def test_a_check_that_could_not_be_made_is_never_clean(subject, options, what):
    report = diagnose(subject, **options)
    assert not report.ok and any(what in gap.what for gap in report.not_checked)
    assert replace(report, findings=()).status == "inconclusive"


def test_an_empty_dataset_has_no_fault():
    assert diagnose(DataLoader([])).findings == ()


def test_every_code_leads_to_a_lesson_and_is_documented():
    pages = [
        (ROOT / "docs" / name).read_text(encoding="utf-8")
        for name in ("findings.md", "troubleshooting.md")
    ]
    for code, lesson in ((code.name, code.lesson) for code in CODES.values()):
        assert (ROOT / "notebooks" / f"{lesson}.ipynb").exists()
        for page in pages:
            assert re.search(rf"^\|.*`{code}`.*{lesson}", page, re.MULTILINE), code


def test_samples_are_counted_when_a_key_is_a_whole_batch():
    batches = torch.utils.data.BatchSampler(torch.utils.data.RandomSampler(range(40)), 8, False)
    assert diagnose(DataLoader(torch.arange(40), None, sampler=batches)).samples_read == 40


def test_sparse_samples_can_be_examined():
    rows = [torch.eye(3).to_sparse() * i for i in range(8)]
    assert diagnose(DataLoader(rows, 2, collate_fn=torch.stack)).ok
