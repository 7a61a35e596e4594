"""Run a training script or a command, and report on every DataLoader in it."""

import argparse
import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from loaderlab.files import atomic_write
from loaderlab.watching import launch
from loaderlab.watching.folder import new_folder

if TYPE_CHECKING:
    from loaderlab.watching.reporting.result import Result

_OUTPUTS = {
    "json": "write the summaries and the report as JSON",
    "trace": "write one timeline of all ranks, which Perfetto opens",
    "html": "write the pictures as one page",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] SCRIPT.py [arguments]\n       %(prog)s [options] -- COMMAND"
    parser.epilog = "The report goes to standard error. The exit status is the command's."
    for name, what in _OUTPUTS.items():
        parser.add_argument(f"--{name}", metavar="FILE", type=Path, help=what)
    parser.add_argument(
        "--strict", action="store_true", help="exit with 1 if the command succeeds with a fault"
    )
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def run(options: argparse.Namespace) -> int:
    words = options.words[options.words[:1] == ["--"] :]
    files = {name: path.expanduser() for name in _OUTPUTS if (path := getattr(options, name))}
    if problem := _misuse(words, list(files.values())):
        _say(problem)
        return 2
    if words[0].endswith(".py") and os.path.isfile(words[0]):
        words = [sys.executable, *words]
    elif not os.path.exists(words[0]) and not shutil.which(words[0]):
        _say(f"there is no script or command {words[0]}")
        return 127
    with new_folder() as folder, launch.signals_held() as received:
        try:
            status, stopped = launch.run(words, folder, received)
        except OSError as error:
            _say(f"cannot run {words[0]}: {error.strerror}. Is it a script? Put `python` first.")
            return 126
        try:
            from loaderlab.watching.reporting.result import read  # only now, since it needs torch

            result = read(folder, ended_well=status == 0 and not stopped)
            _print(f"\n{result}")
            saved = [_save(result, name, path) for name, path in files.items()]
            failed = not all(saved) or result.report.status == "fault"
        except Exception as error:
            _say(f"the report could not be made: {error!r}")
            failed = True
    return launch.leave_as(status) or int(options.strict and failed)


def _misuse(words: list[str], files: list[Path]) -> str:
    """Say so now, and not after hours of training."""
    if not words:
        return "name a script, as in `loaderlab watch train.py`, or a command after `--`"
    for path in files:
        if path.is_dir():
            return f"cannot write {path}: that is a folder"
        if not path.parent.is_dir():
            return f"cannot write {path}: there is no folder {path.parent}"
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            return f"cannot write {path}: permission denied"
        if path.suffix == ".py" or sum(path.resolve() == other.resolve() for other in files) > 1:
            return f"will not write over {path}. Each of --json, --trace and --html needs a file"
    return ""


def _save(result: "Result", name: str, path: Path) -> bool:
    try:
        # A link, a pipe or /dev/stdout is written through, and never replaced.
        special = path.is_symlink() or (path.exists() and not path.is_file())
        with path.open("wb") if special else atomic_write(path) as file:
            if name == "trace":
                result.write_trace(file)
            else:
                text = result.page() if name == "html" else json.dumps(result.as_dict(), indent=2)
                file.write(f"{text}\n".encode())
    except OSError as error:
        _say(f"cannot write {path}: {error.strerror}")
        return False
    return True


def _say(message: str) -> None:
    _print(f"loaderlab watch: {message}")


def _print(text: str) -> None:
    with suppress(OSError):  # the terminal has gone, but the files can still be written
        print(text, file=sys.stderr, flush=True)
