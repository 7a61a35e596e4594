"""Run a command on a cell's script, as you would in a terminal."""

import inspect
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loaderlab import draw
from loaderlab.lessons.common.processes import kill_with_children

_PROGRAMS = {"loaderlab": [sys.executable, "-m", "loaderlab"], "python": [sys.executable]}


@dataclass(frozen=True, repr=False)
class Finished(draw.Displayable):
    command: str
    status: int
    printed: str  # standard output and standard error, in order
    files: dict[str, bytes]  # those that the command wrote beside the script

    def picture(self) -> draw.Picture:
        screen = draw.element(draw.code(self.printed), style="font-size:12px")
        return draw.picture(f"$ {self.command}", screen, note=f"Exit status: {self.status}")


def in_a_terminal(command: str, *, script: Callable[..., Any], data: Path) -> Finished:
    """Run ``command`` in a temporary folder, which holds ``train.py`` and a copy of ``data``.

    ``train.py`` is the whole ``%%importable`` cell that defines the function ``script``.
    """
    program, *arguments = shlex.split(command) or [""]
    if program not in _PROGRAMS:
        raise ValueError(f"The command must begin with loaderlab or python; got {command!r}")
    source = Path(inspect.getfile(script))
    if script.__module__ == "__main__":
        raise ValueError(
            "The script's cell must begin with %%importable, which saves it as a file."
        )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder, scratch = Path(name, "project"), Path(name, "scratch")
        scratch.mkdir()
        shutil.copytree(data, folder / "data")
        shutil.copy(source, folder / "train.py")
        status, printed = _run([*_PROGRAMS[program], *arguments], folder, scratch)
        written = [path for path in folder.iterdir() if path.is_file() and path.name != "train.py"]
        files = {path.name: path.read_bytes() for path in written}
        return Finished(command, status, printed.replace(f"{folder}{os.sep}", "").strip(), files)


def _run(words: list[str], folder: Path, scratch: Path) -> tuple[int, str]:
    """An interrupt ends the command and all that it started. Their files are in ``scratch``."""
    settings = {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8", "NO_COLOR": "1"}
    with subprocess.Popen(
        words,
        cwd=folder,
        env=os.environ | settings | {"TMPDIR": str(scratch)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as child:
        try:
            while True:  # one long read could miss an interrupt that comes as it begins
                with suppress(subprocess.TimeoutExpired):
                    printed, _ = child.communicate(timeout=0.2)
                    return child.returncode, printed
        except BaseException:
            kill_with_children(child.pid)
            raise
