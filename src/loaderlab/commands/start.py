"""Copy the lessons and open them in JupyterLab."""

import argparse
import os
import subprocess
import sys
import sysconfig
from collections import Counter
from pathlib import Path
from urllib.parse import quote

from loaderlab.course import verdicts
from loaderlab.course.copies import Outcome, copy_lessons
from loaderlab.course.progress import read_learner
from loaderlab.course.shipped import shipped_lessons
from loaderlab.draw import count
from loaderlab.text import printable

_COUNTED = {
    "copied": "copied",
    "updated": "updated",
    "current": "already up to date",
    "kept": "left as you changed them",
}
_BESIDE = "The newest version is beside it, in {newest}. Yours may import helpers that are gone."
_NAMED = {
    "outdated": f"a newer lesson exists, but your copy has changes and was kept. {_BESIDE}",
    "has solutions": "your copy has changes and was kept, with its solutions.",
    "unknown": "it differs from the lesson, and there is no record of what you were given, so it "
    f"was kept. {_BESIDE}",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        metavar="DIR",
        nargs="?",
        type=Path,
        default=Path("my-lessons"),
        help="where your copy lives (default: my-lessons)",
    )
    parser.add_argument("--no-launch", action="store_true", help="copy, but do not open JupyterLab")
    parser.add_argument(
        "--no-solutions",
        action="store_true",
        help="leave the solutions out and keep the hints; DIR remembers this",
    )


def run(options: argparse.Namespace) -> int:
    folder = options.folder.expanduser().absolute()
    try:
        outcomes = copy_lessons(shipped_lessons(), folder, solutions=not options.no_solutions)
        _report(outcomes, folder)
        _keep_verdicts(folder)
    except OSError as error:
        print(f"loaderlab start: {error}", file=sys.stderr)
        return 2
    return 0 if options.no_launch else _launch(folder / outcomes[0].newest)


def _report(outcomes: list[Outcome], folder: Path) -> None:
    print(f"Your lessons are in {printable(folder)}")
    for action, number in Counter(outcome.action for outcome in outcomes).items():
        if action in _COUNTED:
            print(f"  {count(number, 'lesson')} {_COUNTED[action]}")
    for outcome in outcomes:
        if outcome.action in _NAMED:
            print(f"  {outcome.lesson}: {_NAMED[outcome.action].format(newest=outcome.newest)}")


def _keep_verdicts(folder: Path) -> None:
    """A verdict may be only in a notebook's output, which the learner may yet clear."""
    try:
        verdicts.add(folder, read_learner(folder).verdicts)
    except ValueError as error:
        print(f"loaderlab start: {error}", file=sys.stderr)


def _launch(lesson: Path) -> int:
    command = [sys.executable, "-m", "jupyterlab", str(lesson)]
    # The browser is sent to the file, but the printed address goes to the default one.
    command.append(f"--LabApp.default_url=/lab/tree/{quote(lesson.name)}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--allow-root")  # containers often have no other user
    # So that `loaderlab` works in JupyterLab's terminal, although no environment was activated.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    sys.stdout.flush()
    os.chdir(lesson.parent)
    if os.name == "posix":
        os.execv(sys.executable, command)  # Ctrl-C and kill then reach Jupyter itself
    return subprocess.call(command)
