"""Which of the lessons' experiments this machine can run."""

import os
import subprocess
import sys
from collections.abc import Iterable
from importlib.util import find_spec

VARIABLE = "LOADERLAB_FREE_THREADED_PYTHON"


def _has_free_threaded_python() -> bool:
    """Lesson 09's choice. A version manager's shim can be on the PATH and still refuse to run."""
    python, probe = os.environ.get(VARIABLE, "python3.14t"), "sys.exit(sys._is_gil_enabled())"
    try:
        command = [python, "-I", "-c", f"import sys; {probe}"]
        return subprocess.run(command, capture_output=True, timeout=30).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def _has_gloo() -> bool:
    import torch.distributed as dist  # slow, and only builds for Windows are known to lack gloo

    return dist.is_available() and dist.is_gloo_available()


# A cell's tag, what it needs in words, and whether that is here.
NEEDS = {
    "needs-linux": ("Linux", lambda: sys.platform == "linux"),
    "needs-wids": ("wids, which Windows cannot run", lambda: find_spec("wids") is not None),
    "needs-gloo": ("a torch with gloo", lambda: sys.platform != "win32" or _has_gloo()),
    "needs-free-threading": ("a free-threaded Python", _has_free_threaded_python),
}


def unmet_need(tags: Iterable[str]) -> str | None:
    """What a cell with these tags needs and this machine lacks."""
    needs = (NEEDS[tag] for tag in tags if tag in NEEDS)
    return next((words for words, is_here in needs if not is_here()), None)
