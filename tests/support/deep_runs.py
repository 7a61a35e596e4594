"""Which lessons have changed since their deep runs last passed?

``deep_runs.py due`` prints them, and ``deep_runs.py passed NOTEBOOK...`` records a pass. The record
holds hashes, so it needs no git history, and a fresh clone gives the same answer.
"""

import hashlib
import json
import sys
from pathlib import Path

from lesson_files import ROOT, folder_of

RECORD = "tests/lessons/deep-runs.json"


def digest(lesson, root):
    """Of the notebook, the helpers that it can import, its tested answers and its edits."""
    folder, helpers = folder_of(lesson), root / "src/loaderlab/lessons"
    files = [lesson, *(root / "tests/lessons" / folder / n for n in ("answers.py", "edits.py"))]
    files += sorted([*(helpers / folder).rglob("*.py"), *(helpers / "common").rglob("*.py")])
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:16]


def due(root=ROOT):
    """The first lesson is always due: it is quick, and it tries the machinery that all share."""
    first, *others = sorted(root.glob("notebooks/*.ipynb"))
    record = json.loads((root / RECORD).read_bytes())
    return [first, *(one for one in others if record.get(one.name) != digest(one, root))]


def passed(lessons, root=ROOT):
    record = json.loads((root / RECORD).read_bytes())
    record |= {lesson.name: digest(lesson, root) for lesson in lessons}
    (root / RECORD).write_bytes(json.dumps(record, indent=1, sort_keys=True).encode() + b"\n")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["due"]:
            print(*(lesson.relative_to(ROOT).as_posix() for lesson in due()))
        case ["passed", *names]:
            passed(map(Path, names))
        case _:
            sys.exit(__doc__)
