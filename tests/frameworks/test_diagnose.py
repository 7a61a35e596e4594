"""Each pipeline gets the result that its docstring gives, and no other finding."""

import subprocess
import sys
from importlib import import_module

import pytest
from torch.utils.data import DataLoader

from loaderlab import diagnose

RNG = "rng-shared-by-workers"
RESULTS = {
    "accelerate_loader": {"healthy": None, "seedable": None, "broken": RNG},
    "albu_seed": {"healthy": None, "broken": RNG, "unseeded": RNG},
    "ddp_torchrun": {
        "healthy": None,
        "broken": "ranks-overlap",
        "no_set_epoch": "order-repeats-each-epoch",
        "same_noise": "rng-shared-by-ranks",
        "uneven": "ranks-uneven",
    },
    "hf_iterable": {
        "healthy": None,
        "persistent": None,
        "broken": "order-repeats-each-epoch",
        "one_shard": "worker-idle",
    },
    "hf_map": {
        "healthy": None,
        "on_the_fly": None,
        "broken": "collate-fails",
        "max_length": "mostly-padding",
    },
    "hf_trainer": {"healthy": None, "broken": RNG},
    "lightning_dm": {"healthy": None, "broken": RNG},
    "lmdb_dataset": {"healthy": None, "default_locks": None, "broken": "sample-fails"},
    "torchdata_nodes": {"healthy": None},
    "torchdata_stateful": {
        "healthy": None,
        "healthy_stream": None,
        "resumed": None,
        "broken": "resume-differs",
        "broken_rng": RNG,
    },
    "tv_imagefolder": {
        "healthy": None,
        "broken": "sample-fails",
        "unshuffled": "poorly-shuffled",
        "double_scaled": "value-range",
    },
    "wds_pipeline": {
        "healthy": None,
        "webloader": None,
        "resampled": None,
        "resampled_in_order": None,
        "broken": "stream-duplicated",
        "broken_webloader": "stream-duplicated",
        "swallowed": "samples-dropped",
    },
}
MENTIONS = {
    "albu_seed": "set_random_seed",
    "hf_map": "['text']",
    "lmdb_dataset": "in each worker",
    "torchdata_stateful": "repeats",
    "tv_imagefolder": "0037.jpg",
    "wds_pipeline": "split_by_worker",
}
SETS_THE_EPOCH = ("healthy", "persistent", "one_shard", "same_noise")


@pytest.mark.parametrize(
    ("library", "name"), [(k, name) for k, names in RESULTS.items() for name in names]
)
def test_a_pipeline_gets_its_result(library, name):
    module, code = import_module(library), RESULTS[library][name]
    report = diagnose(
        getattr(module, name),
        seconds=60,
        ranks=2 if library == "ddp_torchrun" else 1,
        before_epoch=getattr(module, "before_epoch", None) if name in SETS_THE_EPOCH else None,
    )
    assert [finding.code for finding in report.findings] == [code] * bool(code), report
    assert report.samples_read, report
    if name == "swallowed":  # webdataset sleeps for 0.5 s after each error, so a check may not fit
        assert report.ok or any("a larger `seconds`" in gap.why for gap in report.not_checked)
    else:
        assert report.status != "inconclusive", report
    if name == "broken" and library in MENTIONS:
        assert MENTIONS[library] in str(report)


def test_the_fix_for_albumentations_works_when_pasted():
    module = import_module("albu_seed")
    exec(
        diagnose(module.broken, seconds=60).findings[0].fix,
        names := {"torch": import_module("torch")},
    )
    mended = DataLoader(module.Images(137), 8, num_workers=2, worker_init_fn=names["reseed"])
    assert diagnose(mended, seconds=60).ok  # a function from exec cannot be pickled: only a risk


def test_accelerate_on_two_ranks():
    """In a new process, since Accelerate remembers the first job that it meets."""
    command = [
        "-m",
        "loaderlab",
        "diagnose",
        "accelerate_loader:healthy",
        "--ranks",
        "2",
        "--seconds",
        "90",
    ]
    done = subprocess.run([sys.executable, *command], capture_output=True, encoding="utf-8")
    assert done.stdout.startswith("Diagnosis: no fault found\nRead 64 of 64"), done
