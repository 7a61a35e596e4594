"""Run a cell as a script under the real torchrun, inside this machine, and stop it if it hangs."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
import torch.distributed as dist

from loaderlab.course.importable import MODULE_PREFIX
from loaderlab.lessons.common.processes import loopback_interface
from loaderlab.lessons.several_ranks.jobs import Job, read_logs

MAX_RANKS = 8  # each is a Python with torch, which needs a few hundred MB
POLL_SECONDS = 0.1
HANG_SECONDS = 1  # how long a step that cannot end is left to wait


def torchrun(function: Callable[[], object], ranks: int) -> Job:
    """Run the ``%%importable`` cell that defines ``function`` on ``ranks`` ranks."""
    if not getattr(function, "__module__", "").startswith(MODULE_PREFIX):
        raise ValueError("Give torchrun a function from a cell that begins with `%%importable`.")
    if not 1 <= ranks <= MAX_RANKS:
        raise ValueError(f"Use from 1 to {MAX_RANKS} ranks; got {ranks}.")
    if not (dist.is_available() and dist.is_gloo_available()):
        return Job([[] for _ in range(ranks)], error="This build of torch has no gloo.")
    command = [
        *(sys.executable, "-m", "torch.distributed.run"),  # the program that `torchrun` starts
        f"--nproc-per-node={ranks}",
        # The ranks find each other through files. The usual server listens to the whole network.
        *("--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--rdzv-endpoint=rendezvous"),
        "--local-addr=127.0.0.1",
        str(sys.modules[function.__module__].__file__),
    ]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        return _run(command, Path(name), ranks)


def _run(command: list[str], folder: Path, ranks: int) -> Job:
    environment = _environment(folder)
    with (folder / "output").open("wb") as file:
        launcher = psutil.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=file, stderr=file
        )
    try:
        while (status := launcher.poll()) is None and not _hangs(folder, ranks):
            time.sleep(POLL_SECONDS)
        output = (folder / "output").read_text(encoding="utf-8", errors="replace")
        return Job(read_logs(folder, ranks), output, _cause(output, status) if status else "")
    finally:
        _stop(launcher)


def _environment(folder: Path) -> dict[str, str]:
    return os.environ | {
        "GLOO_SOCKET_IFNAME": loopback_interface(),
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
        "MEETING_FILE": f"file://{folder.as_posix()}/meeting",
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),  # the earlier cells
        "TMPDIR": str(folder),  # torchrun does not remove its own folders
        "PYTHONIOENCODING": "utf-8",
        "NO_COLOR": "1",
    }


def _hangs(folder: Path, ranks: int) -> bool:
    """The logs are read one after another, so only a second, equal reading proves a hang."""
    logs = read_logs(folder, ranks)
    if not Job(logs).is_stuck:
        return False
    time.sleep(HANG_SECONDS)
    return read_logs(folder, ranks) == logs


def _cause(output: str, status: int) -> str:
    """The first error in the output. Later ones only say that a rank has gone.

    >>> _cause("[rank1]: KeyError: 3\\n[rank0]: RuntimeError: Connection closed by peer", 1)
    '[rank1]: KeyError: 3'
    """
    errors = re.findall(r"^(?:\[rank\d+\]: )?[\w.]*(?:Error|Exception)\b.*", output, flags=re.M)
    errors = [error for error in errors if "ChildFailedError" not in error]  # torchrun's own
    errors.sort(key=lambda error: "by peer" in error)
    return str(errors[0]).strip() if errors else f"torchrun ended with status {status}."


def _stop(launcher: psutil.Popen) -> None:
    if launcher.poll() is not None:
        return
    with suppress(psutil.NoSuchProcess):
        launcher.suspend()  # so that it starts no rank after we have listed them
        for process in launcher.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        launcher.terminate()  # not `kill`: it must still collect the ranks that have ended
        launcher.resume()
    launcher.wait()
