import pytest

from loaderlab.lessons.several_ranks.jobs import Job
from loaderlab.lessons.several_ranks.logs import read_logs


def log(steps, then=None, run="run"):
    """``steps`` finished steps, and then the start of a "batch" or the "end" of the loop."""
    entries = [e for n in range(steps) for e in [(run, "batch", [n]), (run, "weight", n / 2)]]
    return entries + {None: [], "batch": [(run, then, [steps])], "end": [(run, then, 9.0)]}[then]


@pytest.mark.parametrize(
    ("logs", "stuck"),
    [
        ([log(2, "batch"), log(2, "end")], True),
        ([log(0, "end"), log(0, "batch")], True),
        ([log(2, "batch"), log(2, "end"), log(2, "batch")], True),
        ([log(1, "batch"), log(2, "end")], False),  # slow in a step that both ranks take
        ([log(2), log(2, "end")], False),  # still waiting for its loader
        ([log(2, "batch"), log(2, "end"), log(2)], False),  # the picture would still change
        ([log(3, "batch"), log(2)], False),  # rank 1 is in `join`
        ([log(4, "end"), log(2, "end")], False),
        ([log(2, "batch"), log(2, "batch")], False),
        ([[], log(0, "end")], False),
        ([[], []], False),
    ],
)
def test_a_job_is_stuck_only_when_no_rank_can_go_on(logs, stuck):
    assert Job(logs).is_stuck == stuck


def test_two_runs_with_one_name_stay_apart():
    job = Job([log(2, "end") + log(1, "batch"), log(2, "end") + log(1, "end")])
    assert [run.is_stuck for run in job.runs] == [False, True]


def test_a_line_that_is_still_being_written_is_not_read(tmp_path):
    (tmp_path / "rank0.jsonl").write_text('["a", "batch", [1]]\n["a", "wei', encoding="utf-8")
    assert read_logs(tmp_path, 2) == [[("a", "batch", [1])], []]


def test_the_picture_says_where_each_rank_waits():
    lines = Job([log(1, "batch"), log(1, "end")]).picture().text.splitlines()
    assert lines[3].split() == ["rank", "0", "[0]", "[1]", "not", "reached"]
    assert lines[4].split() == ["0.000", "waits"]
    assert lines[5].endswith("(no batch)  has left the loop")
    assert "stopped from outside" in lines[-1]


def test_a_job_that_failed_in_an_uneven_step_was_not_stopped_from_outside():
    text = Job([log(1, "batch"), log(1, "end")], error="closed by peer").picture().text
    assert "closed by peer" in text and "from outside" not in text


def test_a_long_run_still_shows_its_last_step():
    text = Job([log(50, "batch"), log(50, "end")]).picture().text
    assert "step 50" in text and "…" in text and "step 20" not in text


def test_a_failed_job_shows_its_error_and_no_hang():
    text = Job([log(1, "batch"), log(1)], error="KeyError: 3").picture().text
    assert "KeyError: 3" in text and "stopped" in text and "waits" not in text
    assert "No rank logged a step." in Job([[], []], error="no gloo").picture().text
