"""No verdict depends on a name that the user invented."""

import sys
from importlib import import_module
from pathlib import Path

import pytest
from diagnosis_cases import Case, all_cases
from forks import cheap_forks  # noqa: F401
from renamed import write_renamed
from watched import fit, on_ranks, seed

from loaderlab import diagnose, watch

pytestmark = [
    pytest.mark.filterwarnings("ignore:unclosed file:ResourceWarning"),
    pytest.mark.usefixtures("smaller_budgets"),
]

TIMED = ("straggler", "threads-oversubscribed")  # these codes depend on the machine's load
QUICK = {  # each has a name that a rule could be tempted to read
    *("a_switch_of_its_own_drops_the_tail", "a_sampler_ignores_its_rank", "custom_drop_last"),
    *("class_weights_in_a_custom_sampler", "sorted_by_a_field_with_any_name", "padded_by_hand"),
    *("batches_of_like_lengths", "labels_are_positions_in_a_list", "shuffled_once_when_made"),
}
SCRIPTS = sorted(path.stem for path in Path(__file__).parents[1].glob("*_faults/[a-z]*.py"))


@pytest.fixture(scope="module")
def renamed(tmp_path_factory):
    """The renamed cases, by their names."""
    folder = tmp_path_factory.mktemp("renamed")
    write_renamed(folder, seed=0)
    sys.path.append(str(folder))
    yield {case.name: case for case in import_module("renamed_diagnosis_cases").all_cases()}
    sys.path.remove(str(folder))


def diagnosed(case, folder):
    return diagnose(case.subject(folder), **case.options)


def watched(case, folder):
    def work(_=0):
        made = case.make(folder)
        loaders = made if isinstance(made, tuple) else [made]
        fit(*loaders, before_epoch=case.options.get("before_epoch"), steps=60)

    with watch() as run:
        on_ranks(work, case.options["ranks"]) if "ranks" in case.options else work()
    return run.report


def verdict(instrument, case, folder):
    folder.mkdir()
    seed(0)
    findings = instrument(case, folder).findings
    return sorted((one.code, one.level) for one in findings if one.code not in TIMED)


def assert_equal_verdicts(instrument, case, twin, folder):
    assert verdict(instrument, twin, folder / "b") == verdict(instrument, case, folder / "a")


def chosen(cases):
    slow = pytest.mark.launches
    return [
        pytest.param(case, id=case.name, marks=[slow] * (case.make.__name__ not in QUICK))
        for case in cases
    ]


@pytest.mark.parametrize("case", chosen(all_cases()))
def test_diagnose(case, renamed, tmp_path):
    assert_equal_verdicts(diagnosed, case, renamed[case.name], tmp_path)


def can_be_trained_on(case):
    """A loop gets through it, and its workers are forked, which is quick."""
    part = case.name.partition(".")[0]
    fails = case.code in ("sample-fails", "dataset-mutated") or "for_the_whole" in case.name
    slow = "spawn" in case.name or "unpickled" in case.name
    return part in ("randomness", "runs", "samplers", "streams") and not fails and not slow


@pytest.mark.parametrize("case", chosen(filter(can_be_trained_on, all_cases())))
def test_watch(case, renamed, tmp_path):
    assert_equal_verdicts(watched, case, renamed[case.name], tmp_path)


@pytest.mark.launches
@pytest.mark.usefixtures("renamed")
@pytest.mark.parametrize("name", [name for name in SCRIPTS if not name.startswith("healthy")])
def test_a_reproduction(name, tmp_path):
    def case(module):
        options = {"ranks": 1 + name.startswith("ranks")}
        options["before_epoch"] = getattr(module, "before_epoch", None)
        return Case(lambda _: module.broken(), None, "", "", options, factory=True)

    pair = (case(import_module(prefix + name)) for prefix in ("", "renamed_"))
    assert_equal_verdicts(diagnosed, *pair, tmp_path)


def test_the_quick_cases_exist_and_are_renamed(renamed):
    assert {case.make.__name__ for case in all_cases()} >= QUICK
    sampler = renamed["samplers.custom_drop_last"].make(None).batch_sampler
    assert len(vars(sampler)) == 2 and not vars(sampler).keys() & {"make", "drop_last"}
