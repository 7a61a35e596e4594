"""Copy the lessons and open them in JupyterLab."""

import argparse
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

from loaderlab.course.copies import Outcome, copy_lessons
from loaderlab.course.shipped import shipped_lessons
from loaderlab.draw import count

_COUNTED = {
    "copied": "copied",
    "updated": "updated",
    "current": "already up to date",
    "kept": "left as you changed them",
}
_NAMED = {
    "outdated": "a newer lesson exists, but your copy has changes and was kept. To get both, "
    "rename yours and run this again.",
    "has solutions": "your copy has changes and was kept, with its solutions.",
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
        lessons = shipped_lessons()
        _report(copy_lessons(lessons, folder, solutions=not options.no_solutions), folder)
    except OSError as error:
        print(f"loaderlab start: {error}", file=sys.stderr)
        return 2
    return 0 if options.no_launch else _launch(folder / lessons[0].name)


def _report(outcomes: list[Outcome], folder: Path) -> None:
    print(f"Your lessons are in {folder}")
    for action, number in Counter(outcome.action for outcome in outcomes).items():
        if action in _COUNTED:
            print(f"  {count(number, 'lesson')} {_COUNTED[action]}")
    for outcome in outcomes:
        if outcome.action in _NAMED:
            print(f"  {outcome.lesson}: {_NAMED[outcome.action]}")


def _launch(lesson: Path) -> int:
    command = [sys.executable, "-m", "jupyterlab", str(lesson)]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--allow-root")  # containers often have no other user
    sys.stdout.flush()
    os.chdir(lesson.parent)
    if os.name == "posix":
        os.execv(sys.executable, command)  # Ctrl-C and kill then reach Jupyter itself
    return subprocess.call(command)
