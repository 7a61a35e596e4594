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
from loaderlab.lessons.several_ranks.jobs import Job
from loaderlab.lessons.several_ranks.logs import read_logs

MAX_RANKS = 8  # each is a Python with torch, which needs a few hundred MB
POLL_SECONDS = 0.1
HANG_SECONDS = 1  # how long a step that cannot end is left to wait


def torchrun(function: Callable[[], object], ranks: int, folder: str | Path | None = None) -> Job:
    """Run the ``%%importable`` cell that defines ``function`` on ``ranks`` ranks, on the CPU.

    The job works in ``folder``, or else in a temporary one.
    """
    if not getattr(function, "__module__", "").startswith(MODULE_PREFIX):
        raise ValueError("Give torchrun a function from a cell that begins with `%%importable`.")
    if not 1 <= ranks <= MAX_RANKS:
        raise ValueError(f"Use from 1 to {MAX_RANKS} ranks; got {ranks}.")
    if not (dist.is_available() and dist.is_gloo_available()):
        return Job([[] for _ in range(ranks)], error="This build of torch has no gloo.")
    script = Path(str(sys.modules[function.__module__].__file__))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        return _run(script, ranks, Path(folder or scratch), Path(scratch))


def command(script: Path, ranks: int, scratch: Path) -> list[str]:
    return [
        *(sys.executable, "-m", "torch.distributed.run"),  # the program that `torchrun` starts
        f"--nproc-per-node={ranks}",
        # The ranks find each other through files. The usual server listens to the whole network.
        *("--rdzv-backend=c10d", "--rdzv-conf=store_type=file"),
        f"--rdzv-endpoint={scratch / 'rendezvous'}",
        "--local-addr=127.0.0.1",
        str(Path(__file__).with_name("local_rank.py")),
        str(script),
    ]


def environment(scratch: Path) -> dict[str, str]:
    return os.environ | {
        "GLOO_SOCKET_IFNAME": loopback_interface(),
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
        "CUDA_VISIBLE_DEVICES": "-1",  # few learners have a GPU for each rank
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),  # the earlier cells
        "TMPDIR": str(scratch),  # torchrun does not remove its own folders
        "PYTHONIOENCODING": "utf-8",
        "NO_COLOR": "1",
    }


def _run(script: Path, ranks: int, folder: Path, scratch: Path) -> Job:
    streams = scratch / "stdout", scratch / "stderr"
    with streams[0].open("wb") as stdout, streams[1].open("wb") as stderr:
        launcher = psutil.Popen(
            command(script, ranks, scratch),
            cwd=folder,
            env=environment(scratch),
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )
    try:
        while (status := launcher.poll()) is None and not _hangs(folder, ranks):
            time.sleep(POLL_SECONDS)
        printed, errors = (path.read_text(encoding="utf-8", errors="replace") for path in streams)
        printed = re.sub(r"(?m)^.*\[Gloo\].*\n", "", printed)  # some releases greet each rank
        cause = _cause(errors, status) if status else ""
        return Job(read_logs(folder, ranks), printed, errors, cause)
    finally:
        _stop(launcher)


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
