"""The ``loaderlab`` command."""

import argparse
import io
import sys
from collections.abc import Sequence

from loaderlab.commands import check, diagnose, progress, start, watch

COMMANDS = {
    "start": start,
    "check": check,
    "progress": progress,
    "diagnose": diagnose,
    "watch": watch,
}


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows is not UTF-8
    parser = argparse.ArgumentParser(prog="loaderlab", description="A course on data loading.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        module.configure(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    options = parser.parse_args(arguments)
    status: int = COMMANDS[options.command].run(options)
    return status
