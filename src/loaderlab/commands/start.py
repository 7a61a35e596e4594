"""Copy the lessons and open them in JupyterLab."""

import argparse
import os
import subprocess
import sys
import sysconfig
from collections import Counter
from itertools import islice
from pathlib import Path
from urllib.parse import quote

from loaderlab.course import verdicts
from loaderlab.course.copies import Outcome, copy_lessons
from loaderlab.course.shipped import shipped_lessons
from loaderlab.course.submissions import read_learner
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
        default=verdicts.own_lessons(),
        help="where your copy lives (default: my-lessons, or this folder if it is your copy)",
    )
    parser.add_argument("--no-launch", action="store_true", help="copy, but do not open JupyterLab")
    parser.add_argument(
        "--no-solutions",
        action="store_true",
        help="leave the solutions out and keep the hints; DIR remembers this",
    )
    parser.epilog = "Other options go to JupyterLab, such as --port 8890 or --no-browser."


def split_options(words: list[str]) -> tuple[list[str], list[str]]:
    """Our words, and JupyterLab's. A misspelt option stays with ours, so that it is refused.

    >>> split_options(["--port", "8890", "--no-browser", "DIR", "--no-solution"])
    (['DIR', '--no-solution'], ['--port', '8890', '--no-browser'])
    """
    ours: list[str] = []
    theirs: list[str] = []
    for word in (rest := iter(words)):
        name, equals, _ = word.lstrip("-").partition("=")
        if not word.startswith("-") or name in ("h", "help", "no-launch", "no-solutions"):
            ours.append(word)
            continue
        from jupyterlab.labapp import LabApp  # slow to import

        if name in LabApp.flags:
            theirs.append(word)
        elif name in LabApp.aliases or "." in name:  # as in --ServerApp.port
            theirs += [word] if equals else [word, *islice(rest, 1)]
        else:
            ours.append(word)
    return ours, theirs


def run(options: argparse.Namespace) -> int:
    folder = options.folder.expanduser().absolute()
    try:
        outcomes = copy_lessons(shipped_lessons(), folder, solutions=not options.no_solutions)
        _report(outcomes, folder)
        _keep_verdicts(folder)
    except OSError as error:
        print(f"loaderlab start: {error}", file=sys.stderr)
        return 2
    return 0 if options.no_launch else _launch(folder / outcomes[0].newest, options.further)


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


def _launch(lesson: Path, further: list[str]) -> int:
    command = [sys.executable, "-m", "jupyterlab", str(lesson)]
    # The browser is sent to the file, but the printed address goes to the default one.
    command.append(f"--LabApp.default_url=/lab/tree/{quote(lesson.name)}")
    if hasattr(os, "geteuid") and os.geteuid() == 0 and "--allow-root" not in further:
        command.append("--allow-root")  # containers often have no other user
    command += further
    # So that `loaderlab` works in JupyterLab's terminal, although no environment was activated.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    sys.stdout.flush()
    os.chdir(lesson.parent)
    if os.name == "posix":
        os.execv(sys.executable, command)  # Ctrl-C and kill then reach Jupyter itself
    return subprocess.call(command)
