"""Make one run of a lesson serve three ends: nbval's comparison, the claims, and the answers.

With ``--nbval --answers``, each exercise's answers are tried in nbval's own kernel, straight after
its check cell. So the cells below must also give their stored outputs to a learner who answered.
"""

import os
from textwrap import dedent

import pytest
from lesson_files import LESSONS, OTHER_SYSTEMS, answers, exercises, tags
from nbval.plugin import IPyNbCell

from loaderlab.course.errors import NO_ERROR

# The verdicts are not a learner's, so they stay out of the progress file.
BEFORE = """
__import__("loaderlab.course.verdicts").course.verdicts.remember = lambda *_: None
_names = set(globals())
"""
# A later cell must not lean on a name that only an answer defines.
AFTER = "[globals().pop(name) for name in set(globals()) - _names];"
NOT_ELSEWHERE = {"needs-linux", "needs-wids"}
NO_FORK = "no forked workers to try"  # a pass says so, since an answer may fail only under fork


def pytest_addoption(parser):
    parser.addoption("--answers", action="store_true", help="with --nbval: try every answer too")
    parser.addoption("--deep-lessons", help="leave out the deep runs of all but these notebooks")
    parser.addoption("--colab", help="the environment in which the standalone lessons run")
    parser.addoption(
        "--other-systems",
        action="store_true",
        help="with --nbval: take from the kernels what Windows or macOS lacks",
    )


def pytest_collection_finish(session):
    """Only now, so that the processes of xdist itself stay as they are."""
    if session.config.getoption("--other-systems"):
        environment = pytest.MonkeyPatch()
        session.config.add_cleanup(environment.undo)
        environment.setenv("PYTHONPATH", str(OTHER_SYSTEMS), prepend=os.pathsep)


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(config, items):
    extended = []
    for item in filter(_is_wanted, items):
        extended.append(item)
        if isinstance(item, IPyNbCell):
            # A notebook's cells share a kernel, so they stay on one worker, in order.
            if item.cell_num == 0:
                item.parent.add_marker(pytest.mark.xdist_group(item.path.stem))
            if config.getoption("--other-systems") and tags(item.cell) & NOT_ELSEWHERE:
                item.options["check"] = False  # it must still run, and say what it needs
            if config.getoption("--answers"):
                extended += _answers_after(item)
    items[:] = extended


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """nbval would miss this in a cell whose output it ignores."""
    result = yield
    if isinstance(item, IPyNbCell) and NO_ERROR in str(item.test_outputs):
        item.raise_cell_error("Its `with raises` block raised nothing")
    return result


def _is_wanted(item):
    """A deep run names its lesson in a parameter."""
    chosen = item.config.getoption("--deep-lessons")
    if chosen is None or not item.get_closest_marker("deep") or not hasattr(item, "callspec"):
        return True
    lessons = [value for value in item.callspec.params.values() if value in LESSONS]
    return all(lesson.name in chosen for lesson in lessons)


def _answers_after(item):
    notebook = item.parent.nb
    return [
        Answers.from_parent(item.parent, name=f"answers to {exercise.name}", exercise=exercise)
        for exercise in exercises(notebook)
        if notebook.cells[exercise.position + 1] is item.cell
    ]


class Answers(pytest.Item):
    """An exercise's stub, its printed solution, other right answers and plausible wrong ones."""

    def __init__(self, *, exercise, **options):
        super().__init__(**options)
        self.exercise = exercise

    def runtest(self):
        name, (wrong, right) = self.exercise.name, answers(self.path)
        attempts = [("", "not tried", "")]  # nbval has just run the stub
        attempts += [(code, "passed", "") for code in (self.exercise.solution, *right[name])]
        # A wrong answer comes last: the rest of the lesson must run on all the same.
        attempts += [(code, "wrong", feedback) for code, feedback in wrong[name]]
        surprises = []
        self.run(BEFORE)
        for code, status, feedback in attempts:
            self.run(dedent(code).strip())
            [verdict] = self.run(f'check("{name}")')
            message = verdict["data"]["text/plain"]
            if status == "wrong" and NO_FORK in message and self.config.option.other_systems:
                continue
            if verdict["metadata"]["loaderlab"]["status"] != status or feedback not in message:
                surprises.append(f"{code}\nexpected {status} {feedback!r}, got {message}")
        self.run(AFTER)
        if surprises:
            pytest.fail("\n\n".join(surprises), pytrace=False)

    def run(self, code):
        """Run a cell, and give its results. An error fails the test."""
        messages = []
        reply = self.parent.kernel.kc.execute_interactive(
            code,
            store_history=False,
            stop_on_error=False,
            timeout=self.config.option.nbval_cell_timeout,
            output_hook=messages.append,
        )["content"]
        if reply["status"] != "ok":
            pytest.fail("\n".join([code, *reply["traceback"]]), pytrace=False)
        return [m["content"] for m in messages if m["msg_type"] == "execute_result"]

    def reportinfo(self):
        return self.path, 0, f"{self.path.name}::{self.name}"
