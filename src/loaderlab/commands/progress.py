"""Count the passed, wrong and untried exercises in saved lessons."""

import argparse
import csv
import glob
import io
import os
import re
import sys
from collections import Counter
from pathlib import Path

from loaderlab import draw
from loaderlab.course.classroom import read_learners
from loaderlab.course.progress import Learner, Syllabus, read_syllabus
from loaderlab.course.shipped import shipped_lessons
from loaderlab.course.submissions import is_litter
from loaderlab.course.verdicts import STATUSES, own_lessons
from loaderlab.text import printable

# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_TEXT = re.compile(
    r"[\W\d]|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d", re.I
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders",
        metavar="DIR",
        nargs="*",
        type=Path,
        help="a learner's folder, archive, notebook or verdict file, or a class's folder of those "
        "(default: your own lessons)",
    )
    parser.add_argument("--csv", action="store_true", help="print a row a learner and lesson")


def run(options: argparse.Namespace) -> int:
    syllabus = read_syllabus(shipped_lessons())
    places = [place for folder in options.folders or [own_lessons()] for place in _expand(folder)]
    own = not options.folders
    everyone = [one for place in places for one in read_learners(place, syllabus, own=own)]
    for problem in (problem for learner in everyone for problem in learner.problems):
        print(f"loaderlab progress: {printable(problem)}", file=sys.stderr)
    learners = [learner for learner in everyone if learner.found]
    if not learners:
        return 2
    _number_namesakes(learners)
    if options.csv:
        # Excel reads UTF-8 only after a byte order mark.
        sys.stdout.buffer.write(_as_csv(learners, syllabus).encode("utf-8-sig"))
        return 0
    print(_one(learners[0], syllabus) if len(everyone) == 1 else _many(learners, syllabus))
    exercises = _all(syllabus)
    for learner in learners:
        if retired := [f"{name} ({learner.verdicts[name]})" for name in learner.retired()]:
            print(
                f"{printable(learner.name)} also tried exercises that have left the course: "
                f"{', '.join(retired)}."
            )
        if names := learner.unchecked(exercises):
            print(
                f"{printable(learner.name)} has answers with no saved check, counted as not "
                f"tried: {', '.join(names)}. Run their checks and save."
            )
    return 0


def _number_namesakes(learners: list[Learner]) -> None:
    """An archive can hold one name twice, and a spreadsheet would add those rows up."""
    seen: Counter[str] = Counter()
    for learner in learners:
        seen[learner.name] += 1
        if seen[learner.name] > 1:
            learner.name += f" #{seen[learner.name]}"


def _expand(pattern: Path) -> list[Path]:
    """Windows passes ``handed-in/*`` on as it was typed. A folder of that very name comes first."""
    pattern = Path(os.path.expanduser(pattern))  # Path.expanduser fails on Excel's ~$marks.xlsx
    matches = [] if os.path.exists(pattern) else sorted(map(Path, glob.glob(str(pattern))))
    return [path for path in matches if not is_litter(path.name)] or [pattern]


def _all(syllabus: Syllabus) -> list[str]:
    return [name for exercises in syllabus.values() for name in exercises]


def _one(learner: Learner, syllabus: Syllabus) -> str:
    rows = []
    for lesson, exercises in (syllabus | {"all": _all(syllabus)}).items():
        wrong = [name for name in syllabus.get(lesson, ()) if learner.verdicts.get(name) == "wrong"]
        rows.append([lesson, *map(str, learner.tally(exercises)), ", ".join(wrong)])
    return draw.table(rows, header=("lesson", *STATUSES, "to look at again")).text


def _many(learners: list[Learner], syllabus: Syllabus) -> str:
    columns = {lesson[:2]: exercises for lesson, exercises in syllabus.items()}
    columns["all"] = _all(syllabus)
    rows = [
        [printable(learner.name)]
        + ["/".join(map(str, learner.tally(exercises))) for exercises in columns.values()]
        for learner in learners
    ]
    table = draw.table(rows, header=("learner", *columns)).text
    return f"{table}\nEach entry is passed/wrong/not tried."


def _as_csv(learners: list[Learner], syllabus: Syllabus) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["learner", "lesson", *STATUSES])
    for learner in learners:
        # Some spreadsheets split at a semicolon, so a formula could also start after one.
        name = re.sub(r"; *(?=[\"=+@-])", r"\g<0>'", printable(learner.name))
        name = f"'{name}" if _NOT_TEXT.match(name) else name
        rows = syllabus | ({"retired": learner.retired()} if learner.retired() else {})
        writer.writerows([name, lesson, *learner.tally(e)] for lesson, e in rows.items())
    return text.getvalue()
