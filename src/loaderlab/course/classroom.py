"""Tell whose work each file is, in a folder or archive that may hold a whole class."""

import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

from loaderlab.course.progress import Learner, Syllabus
from loaderlab.course.submissions import Entry, gather, read_entry
from loaderlab.course.verdicts import FILE, GLOSSARY, NEWER, RECORD

MAX_NAMED = 5  # of the other files in a learner's subfolders, which may be a whole dataset
_NEWER_COPY = re.compile(rf"{re.escape(NEWER)}\d*(?=\.ipynb$)")


def read_learners(place: Path, syllabus: Syllabus, *, own: bool = False) -> list[Learner]:
    """A learner for each hand-in, even one that cannot be read. ``own`` work is never a class."""
    top = read_entry(place)
    known = {name for exercises in syllabus.values() for name in exercises}
    learners = []
    for entry in [top] if own else _split(top, syllabus):
        learners.append(learner := gather(entry))
        if unknown := sorted(set(learner.tried()) - known - set(learner.retired())):
            learner.problems.append(f"{entry.name}: not in this course: {', '.join(unknown)}")
        learner.problems += _left_out(entry)
        if not own and _may_be_several(entry, is_top=entry is top):
            learner.problems.append(
                f"{entry.name} counts as one learner, but may hold the work of several. If it "
                f"does, name the files: {entry.name}/*"
            )
    return learners


def _split(entry: Entry, syllabus: Syllabus) -> list[Entry]:
    """One entry for each learner. Together they hold every part of ``entry``."""
    if not _is_class(entry):
        return [entry]
    # A teacher may collect the hand-ins in the folder of their own lessons.
    own_names = {RECORD, FILE, GLOSSARY, *(f"{lesson}.ipynb" for lesson in syllabus)}
    own = replace(entry, parts=[])
    hand_ins: list[Entry] = []
    for part in entry.parts:
        (own.parts if _NEWER_COPY.sub("", part.basename) in own_names else hand_ins).append(part)
    found, is_wrapper, folders = [], sum(map(_holds_work, hand_ins)) == 1, len(_folders(entry))
    for part in hand_ins:
        is_the_group = folders == 1 and len(_folders(part)) > 1  # beside late hand-ins
        if is_wrapper or is_the_group or sum(map(_is_marked, part.walk())) > 1 + _is_marked(part):
            found += _split(part, syllabus)  # or it is one of several groups
        else:
            found.append(part)
    if any(part.content or part.problem for part in own.walk()):  # more than a bare mark
        found.insert(0, own)
    return found if len(found) > 1 else [entry]


def _is_class(entry: Entry) -> bool:
    """A folder with lessons of its own is one learner's, unless its subfolders show otherwise."""
    below = [inner for folder in _folders(entry) for inner in folder.walk()]
    lessons = Counter(name for folder in below for name in _checks_in(folder))
    has_lessons = _checks_in(entry) or any(part.basename == RECORD for part in entry.parts)
    return (
        bool(below and not has_lessons)
        or sum(map(_is_verdict_file, entry.parts)) > 1
        or any(map(_is_marked, below))
        or max(lessons.values(), default=0) > 1
    )


def _may_be_several(entry: Entry, is_top: bool) -> bool:
    """The newer copy that `loaderlab start` puts beside a lesson is no second hand-in."""
    files = [
        (part.basename, part.content)
        for part in entry.walk()
        if part.content and not _NEWER_COPY.search(part.basename)
    ]
    copies = Counter(name for _, work in files for name in work.checks)
    verdict_files = [name for name, work in files if not work.is_notebook]
    if max(copies.values(), default=0) > 1 or len(verdict_files) > 1:
        return True
    is_mixed = len(_folders(entry)) > 1 or verdict_files not in ([], [FILE])
    return is_top and len(files) > 1 and is_mixed


def _left_out(entry: Entry) -> list[str]:
    """Name the files and empty folders that gave nothing, although nothing went wrong."""

    def gave_nothing(part: Entry) -> bool:
        is_ours = part.basename in (RECORD, GLOSSARY) and part is not entry
        return not (part.parts or part.content or part.problem or is_ours)

    names = [part.name for part in entry.parts or [entry] if gave_nothing(part)]
    deeper = [
        p.name for part in entry.parts for p in islice(part.walk(), 1, None) if gave_nothing(p)
    ]
    names += deeper[:MAX_NAMED]
    if len(deeper) > MAX_NAMED:
        names.append(f"and {len(deeper) - MAX_NAMED:,} more")
    found = []
    if entry.is_folder and not any(part.content or part.problem for part in entry.walk()):
        found.append(f"{entry.name}: no notebook or verdict file in this folder")
    if names and (entry.parts or not entry.is_folder):
        found.append(f"{', '.join(names)}: not a lesson, a verdict file, or a zip or tar of them")
    return found


def _checks_in(folder: Entry) -> set[str]:
    """The exercises of the notebooks in this very folder."""
    return {name for part in folder.parts if part.content for name in part.content.checks}


def _folders(entry: Entry) -> list[Entry]:
    """The folders and archives in ``entry`` that hold some work."""
    return [part for part in entry.parts if part.parts and _holds_work(part)]


def _holds_work(entry: Entry) -> bool:
    return any(part.content for part in entry.walk())


def _is_marked(entry: Entry) -> bool:
    """Whether `loaderlab start` or a check has worked in this very folder."""
    return any(part.basename == RECORD or _is_verdict_file(part) for part in entry.parts)


def _is_verdict_file(entry: Entry) -> bool:
    return bool(entry.content and not entry.content.is_notebook)
