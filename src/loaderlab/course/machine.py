"""Which of the lessons' experiments this machine can run."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec

VARIABLE = "LOADERLAB_FREE_THREADED_PYTHON"
_NAMES = ("python3.15t", "python3.14t", "python3.13t")
_PROBE = "import sys; sys.exit(sys._is_gil_enabled())"


def free_threaded_python() -> str | None:
    """The interpreter that ``LOADERLAB_FREE_THREADED_PYTHON`` names, else one on the PATH."""
    if named := os.environ.get(VARIABLE):
        if not _runs_without_gil(named):
            raise ValueError(f"{VARIABLE} is {named!r}, which is not a free-threaded Python.")
        return named
    found = filter(None, map(shutil.which, _NAMES))
    # A version manager's shim can be on the PATH and still refuse to run.
    return next(filter(_runs_without_gil, found), None)


def _runs_without_gil(python: str) -> bool:
    try:
        run = subprocess.run([python, "-I", "-c", _PROBE], capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return run.returncode == 0


def _has_free_threaded_python() -> bool:
    with suppress(ValueError):  # the lesson's own cell explains a wrong setting
        return free_threaded_python() is not None
    return False


# A cell's tag, what it needs in words, and whether that is here.
NEEDS = {
    "needs-linux": ("Linux", lambda: sys.platform == "linux"),
    "needs-wids": ("wids, which Windows cannot run", lambda: find_spec("wids") is not None),
    "needs-free-threading": ("a free-threaded Python", _has_free_threaded_python),
}


def unmet_need(tags: Iterable[str]) -> str | None:
    """What a cell with these tags needs and this machine lacks."""
    needs = (NEEDS[tag] for tag in tags if tag in NEEDS)
    return next((words for words, is_here in needs if not is_here()), None)
