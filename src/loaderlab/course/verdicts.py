"""Keep a learner's verdicts in a file beside the lessons, where clearing outputs leaves them."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from loaderlab.files import atomic_write

FILE = "my-progress.json"
RECORD = ".loaderlab.json"  # `loaderlab start` marks a learner's folder with this
LOCK = ".loaderlab.lock"
GLOSSARY = "glossary.md"
NEWER = ".new"  # in the name of a newer lesson that lies beside the learner's changed one
STATUSES = ("passed", "wrong", "not tried")  # best first

_KERNEL_FOLDER = Path.cwd()  # the notebook's folder, even after a cell has called os.chdir


def best(*verdicts: Mapping[str, str]) -> dict[str, str]:
    """Each exercise's best status. To try something after a pass never takes the pass away.

    >>> best({"a": "wrong", "b": "passed"}, {"a": "passed", "b": "not tried"})
    {'a': 'passed', 'b': 'passed'}
    """
    found: dict[str, str] = {}
    for name, status in (pair for some in verdicts for pair in some.items()):
        found[name] = min(status, found.get(name, status), key=STATUSES.index)
    return found


def status_of(written: object) -> str | None:
    """A verdict may have been typed by hand.

    >>> status_of(" Passed"), status_of("done")
    ('passed', None)
    """
    status = str(written).strip().lower()
    return status if status in STATUSES else None


def parse(content: bytes) -> dict[str, object]:
    """Each exercise's status as it is written in the file."""
    try:
        saved = json.loads(content)
        found, version = dict(saved["verdicts"].items()), saved.get("format")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = error if isinstance(error, ValueError) else 'it has no table of "verdicts"'
        raise ValueError(
            f"{FILE} is damaged ({cause}). Rename it, and a new one is begun."
        ) from None
    if isinstance(version, int) and version > 1:
        raise ValueError(f"{FILE} has format {version}. Upgrade loaderlab to read it.")
    return found


def add(folder: Path, verdicts: Mapping[str, str]) -> None:
    """Several kernels may do this at once. A damaged file is an error, and is left as it is."""
    tried = {name: status for name, status in verdicts.items() if status in ("passed", "wrong")}
    if not tried:
        return
    path = folder / FILE
    with FileLock(folder / LOCK):
        content = path.read_bytes() if path.exists() else b""
        saved = parse(content) if content else {}
        earlier = {name: status for name in tried if (status := status_of(saved.get(name)))}
        merged = saved | best(earlier, tried)
        with atomic_write(path) as file:
            file.write(json.dumps({"format": 1, "verdicts": merged}, indent=1).encode())


def own_lessons() -> Path:
    """The commands' default folder. JupyterLab's terminal opens inside it."""
    return Path() if Path(RECORD).exists() else Path("my-lessons")


def own_folder() -> Path | None:
    """The folder that `loaderlab start` made, at or above this notebook; else the notebook's own.

    None in a program that is no kernel and has no notebook beside it. Colab's kernel has none.
    """
    for folder in (_KERNEL_FOLDER, *_KERNEL_FOLDER.parents):
        if (folder / RECORD).exists():
            return folder
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    is_lesson = hasattr(shell, "kernel") or any(_KERNEL_FOLDER.glob("*.ipynb"))
    return _KERNEL_FOLDER if is_lesson else None


def remember(exercise: str, status: str) -> None:
    if folder := own_folder():
        add(folder, {exercise: status})
