"""Find a free-threaded Python, and run a script in another interpreter."""

import json
import os
import shutil
import subprocess
from typing import Any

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


def run_script(python: str, script: str) -> Any:
    """Run ``script`` in the interpreter ``python``, and return the JSON that it prints.

    >>> import sys
    >>> run_script(sys.executable, "print([1, 2])")
    [1, 2]
    """
    run = subprocess.run(
        [python, "-I", "-X", "utf8", "-c", script],
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    if run.returncode:
        raise RuntimeError(f"The script failed in {python}:\n{run.stderr}")
    return json.loads(run.stdout)
