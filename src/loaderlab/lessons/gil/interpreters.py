"""Run a script in another interpreter."""

import json
import subprocess
from typing import Any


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
