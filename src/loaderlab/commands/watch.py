"""Run a training script or a command, and report on every DataLoader in it."""

import argparse
import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from loaderlab.text import printable
from loaderlab.watching import launch
from loaderlab.watching.folder import new_folder
from loaderlab.watching.outputs import Output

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
        "--strict", action="store_true", help="exit with 1 if the report is not clean"
    )
    parser.add_argument("--verbose", action="store_true", help="print the whole report")
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def run(options: argparse.Namespace) -> int:
    words = options.words[options.words[:1] == ["--"] :]
    if not words:
        _say("name a script, as in `loaderlab watch train.py`, or a command after `--`")
        return 2
    paths = {name: path.expanduser() for name in _OUTPUTS if (path := getattr(options, name))}
    if (outputs := _outputs(paths, words)) is None:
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

            result = read(
                folder, "signal" if stopped or status < 0 else "error" if status else "well"
            )
            _print(f"\n{result.picture(options.verbose)}")
            saved = [_save(result, name, output) for name, output in outputs.items()]
            failed = not all(saved) or not result.report.ok
        except Exception as error:
            _say(f"the report could not be made: {error!r}")
            failed = True
    return launch.leave_as(status) or int(options.strict and failed)


def _outputs(paths: dict[str, Path], words: list[str]) -> dict[str, Output] | None:
    named = [*words, *(word.partition("=")[2] for word in words if "=" in word)]
    outputs: dict[str, Output] = {}
    for name, path in paths.items():
        try:
            outputs[name] = Output(path, named, list(outputs.values()))
        except OSError as error:
            _say(f"cannot write {path}: {error.strerror}")
            return None
    return outputs


def _save(result: "Result", name: str, output: Output) -> bool:
    try:
        with output.writing(saw_a_loader=bool(result.loaders)) as file:
            if name == "trace":
                result.write_trace(file)
            else:
                text = result.page() if name == "html" else json.dumps(result.as_dict(), indent=2)
                file.write(f"{text}\n".encode())
    except OSError as error:
        _say(f"cannot write {output.path}: {error.strerror}")
        return False
    return True


def _say(message: str) -> None:
    _print(f"loaderlab watch: {printable(message)}")


def _print(text: str) -> None:
    with suppress(OSError):  # the terminal has gone, but the files can still be written
        print(text, file=sys.stderr, flush=True)
